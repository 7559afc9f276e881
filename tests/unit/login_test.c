#include "tenantguard/base/buffer.h"
#include "tenantguard/base/string_list.h"
#include "tenantguard/base/text.h"
#include "tenantguard/login/login.h"

#include <criterion/criterion.h>
#include <string.h>

/* NAME=VALUE is literal, NAME<VALUE is from a Secret, and NAME>VALUE names a Secret's file. */
static void expect_logins(LoginSearch search, const char *environment, const char *expected)
{
	static const char *const tls_marks[] = {"", " tls", " verified"};
	SCOPED(StringList) entries = {0};
	SCOPED(Buffer) found = {0};
	LoginVariable variables[16];

	string_list_split(&entries, environment, " ");
	for (size_t i = 0; i < entries.count; i++) {
		char *sign = strpbrk(entries.items[i], "=<>");

		variables[i] = (LoginVariable){entries.items[i], sign + 1, strlen(sign + 1), *sign != '=',
		                               *sign == '>'};
		*sign = 0;
		for (char *line_break; (line_break = strchr(sign + 1, '~'));)
			*line_break = '\n';
	}
	search.variables = variables;
	search.count = entries.count;
	SCOPED(Logins) logins = logins_find(&search);
	ARRAY_EACH (const Login, login, logins.items, logins.count) {
		buffer_printf(&found, "%s%s: ", found.size ? "; " : "", variables[login->source].name);
		if (login->obstacle)
			buffer_add_text(&found, login->obstacle);
		else
			buffer_printf(&found, "%s %s %s %u%s", login->user, login->password,
			              login->address.host, login->address.port, tls_marks[login->tls]);
	}
	cr_expect(text_starts_with(buffer_text(&found), expected) && !found.size == !*expected,
	          "%s gives '%s'", environment, buffer_text(&found));
}

Test(login, a_servers_accounts_are_found_as_its_image_would_make_them)
{
	static const struct {
		Database server;
		const char *environment;
		const char *expected;
	} cases[] = {
		{DATABASE_POSTGRES, "POSTGRES_PASSWORD<a", "POSTGRES_PASSWORD: postgres a 10.0.0.1 5432"},
		{DATABASE_POSTGRES, "POSTGRES_PASSWORD_FILE>a~~ POSTGRES_USER_FILE>shop~ PGPORT=5",
	         "POSTGRES_PASSWORD_FILE: shop a 10.0.0.1 5"},
		{DATABASE_POSTGRES,
	         "POSTGRES_USER=shop POSTGRES_PASSWORD<a POSTGRES_POSTGRES_PASSWORD_FILE>b",
	         "POSTGRES_PASSWORD: shop a 10.0.0.1 5432; POSTGRES_POSTGRES_PASSWORD_FILE: postgres b "
	         "10.0.0.1 5432"},
		{DATABASE_POSTGRES, "POSTGRES_USER= POSTGRES_PASSWORD<$(a)",
	         "POSTGRES_PASSWORD: postgres $(a) "},
		{DATABASE_POSTGRES, "POSTGRES_USER<shop POSTGRES_USER=$(unknown) POSTGRES_PASSWORD<a",
	         "POSTGRES_PASSWORD: shop a "},
		{DATABASE_POSTGRES, "POSTGRES_PASSWORD<a POSTGRES_POSTGRES_PASSWORD<b",
	         "POSTGRES_PASSWORD: the user is not known"},
		{DATABASE_POSTGRES, "POSTGRES_USER=$(NAME) POSTGRES_PASSWORD<a",
	         "POSTGRES_PASSWORD: the user is not known"},
		{DATABASE_POSTGRES, "POSTGRES_USER_FILE=/user POSTGRES_PASSWORD<a",
	         "POSTGRES_PASSWORD: the user is not known"},
		{DATABASE_POSTGRES, "POSTGRES_PASSWORD<a~",
	         "POSTGRES_PASSWORD: the password has a line break"},
		{DATABASE_POSTGRES, "POSTGRES_PASSWORD=a MYSQL_ROOT_PASSWORD<b PGPASSWORD<c U<mysql://a:b@db",
	         ""},
		{DATABASE_MYSQL,
	         "MYSQL_ROOT_PASSWORD<a MARIADB_USER=shop MARIADB_PASSWORD_FILE>b MYSQL_ROOT_HOST=%",
	         "MYSQL_ROOT_PASSWORD: root a 10.0.0.1 3306; MARIADB_PASSWORD_FILE: shop b 10.0.0.1 3306"},
		{DATABASE_MYSQL, "MYSQL_PASSWORD<a", "MYSQL_PASSWORD: the user is not known"},
		{DATABASE_MYSQL, "MARIADB_ROOT_PASSWORD<a MARIADB_ROOT_HOST=localhost",
	         "MARIADB_ROOT_PASSWORD: the account"},
		{DATABASE_MYSQL, "MYSQL_ROOT_PASSWORD<a MYSQL_RANDOM_ROOT_PASSWORD=1",
	         "MYSQL_ROOT_PASSWORD: the account"},
		{DATABASE_NONE, "POSTGRES_PASSWORD<a", ""},
	};

	for (size_t i = 0; i < COUNT_OF(cases); i++)
		expect_logins((LoginSearch){.server = cases[i].server, .pod_ip = "10.0.0.1"},
		              cases[i].environment, cases[i].expected);
	expect_logins((LoginSearch){.server = DATABASE_POSTGRES}, "POSTGRES_PASSWORD<a", "");
	expect_logins((LoginSearch){.server = DATABASE_POSTGRES, .pod_ip = "fd00::1"}, "POSTGRES_PASSWORD<a",
	              "POSTGRES_PASSWORD: postgres a fd00::1 5432");
}

Test(login, a_clients_password_goes_only_where_the_client_would_send_it)
{
	static const char *const cases[][2] = {
		{"U<postgres://app:p%40s+s@db/shop", "U: app p@s+s db 5432"},
		{"U>postgresql+psycopg://app:a@[fd00::1]:6/shop?sslmode=require~", "U: app a fd00::1 6 tls"},
		{"U<postgres://app:a@db?sslmode=verify-full&ssl=0", "U: app a db 5432 verified"},
		{"U<jdbc:mariadb://my_db/shop?user=app&password=a%26b&useSSL=false", "U: app a&b my_db 3306"},
		{"U<mysql://app:a@db?ssl-mode=VERIFY_CA", "U: the application verifies"},
		{"U<postgres://app:a@db?host=other", "U: the database's address"},
		{"U<postgres://app:a@%2Frun%2Fpostgresql/shop", "U: the "},
		{"U<postgres://app:a@one,two/shop", "U: the "},
		{"U<postgres://app:a@b/c@db/shop", "U: the URL is malformed"},
		{"U<postgres://app@db/shop", "U: there is no password"},
		{"U<postgres://app:a%00b@db/shop", "U: there is no password"},
		{"U<postgres://db/shop?user=app&password=a%00b", "U: there is no password"},
		{"U=postgres://app:a@db V<redis://app:a@db W<postgres", ""},
		{"PGPASSWORD<a PGUSER=app PGHOST=db PGPORT<6 PGSSLMODE=require",
	         "PGPASSWORD: app a db 6 tls"},
		{"PGPASSWORD<a PGHOST=db", "PGPASSWORD: the user is not known"},
		{"PGPASSWORD<a PGUSER=app", "PGPASSWORD: the database's address"},
		{"PGPASSWORD<a PGUSER=app PGHOST=/run", "PGPASSWORD: the database's address"},
		{"PGPASSWORD<a PGUSER=app PGHOST=one,two", "PGPASSWORD: the database's address"},
		{"PGPASSWORD<a PGUSER=app PGHOST=db PGPORT=$(PORT)", "PGPASSWORD: the database's address"},
		{"PGPASSWORD<a PGUSER=app PGHOST=db PGHOSTADDR=10.0.0.2",
	         "PGPASSWORD: the database's address"},
	};

	for (size_t i = 0; i < COUNT_OF(cases); i++)
		expect_logins((LoginSearch){.as_client = true}, cases[i][0], cases[i][1]);
}
