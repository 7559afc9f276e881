#include "target.h"

#include "tenantguard/base/text.h"

#include <string.h>

#define VALUE_MAX 4096
#define FILE_SUFFIX "_FILE"
#define NAMES(...) ((const char *const[]){__VA_ARGS__, NULL})

/* The variables for one account. In each list the first that is set counts. */
typedef struct {
	Database database;
	bool own_server;
	const char *const *password;
	const char *const *user;
	const char *usual_user;
	const char *const *unusual; /* with any of these set, the usual user is not taken for granted */
	const char *const *host;
	const char *const *port;
	const char *const *name;
	const char *const *tls;
	const char *const *elsewhere; /* with any of these set, other than to %, it is not for us to reach */
} Account;

#define POSTGRES_ADMIN NAMES("POSTGRESQL_POSTGRES_PASSWORD", "POSTGRES_POSTGRES_PASSWORD")
#define POSTGRES_SERVER \
	.database = DATABASE_POSTGRES, .own_server = true, .port = NAMES("POSTGRESQL_PORT_NUMBER", "PGPORT")
#define MYSQL_SERVER                                    \
	.database = DATABASE_MYSQL, .own_server = true, \
	.port = NAMES("MARIADB_PORT_NUMBER", "MYSQL_PORT_NUMBER", "MYSQL_TCP_PORT")

/* Of the official images, of Bitnami's, and of libpq. Not for replication: a replica is its client too. */
static const Account accounts[] = {
	{POSTGRES_SERVER, .password = NAMES("POSTGRES_PASSWORD", "POSTGRESQL_PASSWORD"),
         .user = NAMES("POSTGRES_USER", "POSTGRES_USERNAME", "POSTGRESQL_USER", "POSTGRESQL_USERNAME"),
         .usual_user = "postgres", .unusual = POSTGRES_ADMIN,
         .name = NAMES("POSTGRES_DB", "POSTGRES_DATABASE", "POSTGRESQL_DATABASE")},
	{POSTGRES_SERVER, .password = POSTGRES_ADMIN, .usual_user = "postgres"},
	{MYSQL_SERVER, .password = NAMES("MARIADB_ROOT_PASSWORD", "MYSQL_ROOT_PASSWORD"),
         .user = NAMES("MARIADB_ROOT_USER", "MYSQL_ROOT_USER"), .usual_user = "root",
         .elsewhere = NAMES("MARIADB_ROOT_HOST", "MYSQL_ROOT_HOST", "MARIADB_RANDOM_ROOT_PASSWORD",
                            "MYSQL_RANDOM_ROOT_PASSWORD")},
	{MYSQL_SERVER, .password = NAMES("MARIADB_PASSWORD", "MYSQL_PASSWORD"),
         .user = NAMES("MARIADB_USER", "MYSQL_USER"), .elsewhere = NAMES("MARIADB_USER_HOST")},
	{.database = DATABASE_POSTGRES,
         .password = NAMES("PGPASSWORD"),
         .user = NAMES("PGUSER"),
         .host = NAMES("PGHOST"),
         .port = NAMES("PGPORT"),
         .name = NAMES("PGDATABASE"),
         .tls = NAMES("PGSSLMODE"),
         .elsewhere = NAMES("PGHOSTADDR", "PGSERVICE")},
};

/* NAME, or NAME_FILE. */
static bool is_named(const char *variable, const char *name)
{
	return text_starts_with(variable, name) &&
	       (!variable[strlen(name)] || text_equal(variable + strlen(name), FILE_SUFFIX));
}

/* The images take an empty variable for one that is not set. */
static const LoginVariable *find(const LoginSearch *search, const char *const *names)
{
	for (; names && *names; names++)
		for (size_t i = 0; i < search->count; i++)
			if (search->variables[i].size && is_named(search->variables[i].name, *names))
				return &search->variables[i];
	return NULL;
}

/* NULL when it is not known or is no text. The images' scripts drop the last line breaks of a file. */
static char *text_of(const LoginVariable *variable)
{
	size_t size = variable->size;

	while (variable->is_file && size && variable->value[size - 1] == '\n')
		size--;
	if (size > VALUE_MAX || memchr(variable->value, 0, size) ||
	    (!variable->is_file && text_ends_with(variable->name, FILE_SUFFIX)) ||
	    (!variable->is_secret && memmem(variable->value, size, "$(", 2)))
		return NULL;
	return xstrndup(variable->value, size);
}

/* `usual` if none is set, and "" if it is not known. */
static char *value_of(const LoginSearch *search, const char *const *names, const char *usual)
{
	const LoginVariable *variable = find(search, names);

	if (!variable)
		return usual ? xstrdup(usual) : NULL;
	return text_of(variable) ?: xstrdup("");
}

static Login read_account(const LoginSearch *search, const Account *account, const LoginVariable *password)
{
	AUTO(char) host = value_of(search, account->host, account->own_server ? search->pod_ip : "");
	AUTO(char) port = value_of(search, account->port, NULL);
	AUTO(char) tls = value_of(search, account->tls, "prefer");
	AUTO(char) elsewhere = value_of(search, account->elsewhere, "%");
	Login login = {
		.database = account->database,
		.own_server = account->own_server,
		.user = value_of(search, account->user,
	                         find(search, account->unusual) ? NULL : account->usual_user),
		.password = text_of(password),
		.name = value_of(search, account->name, account->own_server ? "postgres" : ""),
	};

	login_set_address(&login, host, port);
	login_ask_for_tls(&login, tls);
	if (!text_equal(elsewhere, "%"))
		login.obstacle = account->own_server
		                         ? "the account is not set up to take it from the pod's address"
		                         : OBSTACLE_SERVER;
	if (account->own_server && search->has_lockout)
		login.obstacle = OBSTACLE_LOCKOUT;
	/* One image keeps it when it makes the account, and another does not. */
	if (account->own_server && strchr(login.password ?: "", '\n'))
		login.obstacle = "the password has a line break";
	if (account->own_server && strchr(login.user ?: "", '\n'))
		login.obstacle = OBSTACLE_USER;
	return login;
}

static void add(Logins *logins, Login login, size_t source)
{
	login.source = source;
	if (!login.obstacle && !*(login.user ?: ""))
		login.obstacle = OBSTACLE_USER;
	if (!login.obstacle && !*(login.password ?: ""))
		login.obstacle = "there is no password, or it is not text";
	if (logins->count >= LOGINS_MAX)
		login.obstacle = "the pod has too many logins";
	*ARRAY_PUSH(logins->items, logins->count) = login;
}

Logins logins_find(const LoginSearch *search)
{
	Logins logins = {0};

	ARRAY_EACH (const Account, account, accounts, COUNT_OF(accounts)) {
		const LoginVariable *password = find(search, account->password);
		bool wanted = account->own_server ? search->pod_ip && account->database == search->server
		                                  : search->as_client;

		if (wanted && password && password->is_secret)
			add(&logins, read_account(search, account, password),
			    (size_t)(password - search->variables));
	}
	for (size_t i = 0; search->as_client && i < search->count && logins.count <= LOGINS_MAX; i++) {
		AUTO(char) text = search->variables[i].is_secret ? text_of(&search->variables[i]) : NULL;
		Login login = {0};

		if (text && login_read_url(text, &login))
			add(&logins, login, i);
	}
	return logins;
}

bool login_reads_variable(const char *name)
{
	ARRAY_EACH (const Account, account, accounts, COUNT_OF(accounts)) {
		const char *const *lists[] = {account->user, account->host,      account->port,
		                              account->name, account->elsewhere, account->tls};

		for (size_t i = 0; i < COUNT_OF(lists); i++)
			for (const char *const *each = lists[i]; each && *each; each++)
				if (is_named(name, *each))
					return true;
	}
	return false;
}
