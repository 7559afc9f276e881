#include "logins.h"

#include "tenantguard/base/text.h"

#include <string.h>
#include <unistd.h>

/* The application's variables. */
typedef struct {
	LoginVariable *items;
	size_t count;
	const Use **uses; /* for each, what gives it its value, or NULL */
	size_t use_count;
	StringList names; /* what the items point to */
} Environment;

static void environment_clear(Environment *environment)
{
	free(environment->items);
	free(environment->uses);
	string_list_clear(&environment->names);
}
DEFINE_SCOPED(Environment, environment_clear)

static void add_variable(Environment *environment, LoginVariable variable, const Use *use)
{
	string_list_add(&environment->names, variable.name);
	variable.name = environment->names.items[environment->names.count - 1];
	*ARRAY_PUSH(environment->items, environment->count) = variable;
	*ARRAY_PUSH(environment->uses, environment->use_count) = use;
}

static void add_secrets(Environment *environment, const UsesInput *input, const Uses *uses, bool by_env_from)
{
	ARRAY_EACH (const Use, use, uses->items, uses->count) {
		const Mount *mount = use->volume->mount;
		SCOPED(StringList) names = {0};

		if (!mount || !use->is_applications || (use->state.route == ROUTE_ENV_FROM) != by_env_from)
			continue;
		const SecretFile *file = secret_files_find(&mount->contents.secret, use->file->entry.key);
		if (!file)
			continue;
		use_add_variables(input, use, &names);
		for (size_t i = 0; i < (names.count ?: 1); i++) {
			LoginVariable variable = {
				.name = names.count ? names.items[i] : "",
				.value = file->error ? LOGIN_VALUE_UNKNOWN : buffer_text(&file->content),
				.size = file->error ? strlen(LOGIN_VALUE_UNKNOWN) : file->content.size,
				.is_secret = !file->error,
				.is_file = *use->path == '/'};

			add_variable(environment, variable, use);
		}
	}
}

static void add_copies(Environment *environment)
{
	for (char **entry = environ; *entry; entry++) {
		const char *sign = strchr(*entry, '=');

		if (!sign || !text_starts_with(*entry, LOGIN_VARIABLE_PREFIX))
			continue;
		AUTO(char) name = xstrndup(*entry, (size_t)(sign - *entry));
		add_variable(environment,
		             (LoginVariable){.name = name + strlen(LOGIN_VARIABLE_PREFIX),
		                             .value = sign + 1,
		                             .size = strlen(sign + 1)},
		             NULL);
	}
}

static bool has_lockout(const UsesInput *input, const Environment *environment)
{
	bool found = false;

	for (size_t i = 0; i < input->volumes->count; i++)
		found |= input->volumes->items[i].mount &&
		         input->volumes->items[i].mount->contents.sets_lockout;
	for (size_t i = 0; i < environment->count; i++)
		found |= text_sets_lockout(environment->items[i].value);
	return found;
}

bool logins_are_wanted(const AgentSettings *settings, const Profile *profile)
{
	return settings->login == LOGIN_TRUE ||
	       (settings->login == LOGIN_AUTO && settings->pod_ip && database_of_profile(profile->name));
}

static void keep_probes(LoginWatch *watch, size_t count, const StringList *data)
{
	while (watch->count > count)
		login_probe_free(watch->probes[--watch->count]);
	while (watch->count < count)
		watch->probes[watch->count++] =
			login_probe_new(watch->loop, data, watch->answered, watch->arg);
}

/* A Secret often has one login in several forms, and the server is asked once. */
static const LoginResult *ask(LoginWatch *watch, const Logins *logins, size_t index)
{
	size_t first = 0;

	while (!login_equal(&logins->items[first], &logins->items[index]))
		first++;
	login_probe_set(watch->probes[index],
	                first == index ? &logins->items[index] : &(Login){.obstacle = "it is a repeat"});
	return login_probe_result(watch->probes[first]);
}

/* A mounted copy that no variable names is the same password. Under another variable it is another account's.
 */
static bool speaks_for(const UsesInput *input, const Use *source, const Use *use)
{
	SCOPED(StringList) names = {0};

	if (use == source || use->file != source->file || !use->is_applications)
		return use == source;
	use_add_variables(input, use, &names);
	return !names.count && use->state.traits & USE_IS_FIRST_START;
}

static void judge_servers_use(Use *use, LoginOutcome outcome)
{
	if (outcome == LOGIN_UNDER_WAY && use->is_listed)
		use->state.status = USE_PENDING;
	else if (outcome == LOGIN_ACCEPTED || outcome == LOGIN_REFUSED)
		use->state.status = outcome == LOGIN_ACCEPTED ? USE_CURRENT : USE_STALE;
	else
		return;
	use->state.evidence = EVIDENCE_LOGIN;
	use->state.traits |= USE_IS_FIRST_START | USE_IS_SERVED;
	use->is_listed = true;
}

static void judge_clients_use(Use *use, LoginOutcome outcome)
{
	if (outcome == LOGIN_REFUSED) {
		use->state.evidence = use->is_listed ? use->state.evidence : EVIDENCE_LOGIN;
		use->state.soundness = VALUE_FAULTY;
		use->state.fault = CODE_CREDENTIAL_REJECTED;
		use->state.fault_subject = use->subject;
		use->is_listed = true;
	} else if (outcome == LOGIN_REPLACED) {
		use->state.traits |= USE_IS_SUPERSEDED;
	} else if (use->is_listed && outcome != LOGIN_ACCEPTED && outcome != LOGIN_UNCHECKED) {
		use->state.status = USE_PENDING;
	}
}

/* The user and the host may be values of a Secret, so neither is named. */
static void add_finding(const Login *login, const Use *use, const LoginResult *result, Findings *findings)
{
	if (result->outcome == LOGIN_REFUSED)
		findings_add(findings, CODE_CREDENTIAL_REJECTED, SEVERITY_ERROR, use->subject,
		             "%s refuses the password in the key %s",
		             login->own_server ? "this pod's database" : "the database", use->key);
	else if (*result->reason)
		findings_add_unchecked(findings, use->subject,
		                       "the password in the key %s is not confirmed: %s", use->key,
		                       result->reason);
}

bool logins_judge(LoginWatch *watch, const UsesInput *input, Uses *uses, Findings *findings)
{
	/* Where one file serves two accounts, the worse answer counts. */
	static const int concern[] = {
		[LOGIN_REPLACED] = 0, [LOGIN_ACCEPTED] = 1, [LOGIN_UNCHECKED] = 2, [LOGIN_UNREACHED] = 3,
		[LOGIN_CUT_OFF] = 3,  [LOGIN_GIVEN_UP] = 3, [LOGIN_UNDER_WAY] = 4, [LOGIN_REFUSED] = 5};
	SCOPED(Environment) environment = {0};
	bool is_under_way = false;

	/* In the kubelet's order: env before envFrom. */
	add_secrets(&environment, input, uses, false);
	add_copies(&environment);
	add_secrets(&environment, input, uses, true);
	SCOPED(Logins) logins = logins_find(
		&(LoginSearch){environment.items, environment.count,
	                       database_of_profile(input->profile->name), input->settings->pod_ip,
	                       input->settings->login == LOGIN_TRUE, has_lockout(input, &environment)});
	const LoginResult *results[LOGINS_MAX + 1];

	keep_probes(watch, logins.count, &input->settings->guard.writable);
	for (size_t i = 0; i < logins.count; i++) {
		results[i] = ask(watch, &logins, i);
		is_under_way |= results[i]->outcome == LOGIN_UNDER_WAY;
		add_finding(&logins.items[i], environment.uses[logins.items[i].source], results[i], findings);
	}
	ARRAY_EACH (Use, use, uses->items, uses->count) {
		size_t worst = logins.count;

		for (size_t i = 0; i < logins.count; i++)
			if (speaks_for(input, environment.uses[logins.items[i].source], use) &&
			    (worst == logins.count ||
			     concern[results[i]->outcome] > concern[results[worst]->outcome]))
				worst = i;
		if (worst < logins.count)
			(logins.items[worst].own_server ? judge_servers_use
			                                : judge_clients_use)(use, results[worst]->outcome);
	}
	return is_under_way;
}

void login_watch_clear(LoginWatch *watch)
{
	keep_probes(watch, 0, NULL);
}
