/* `--plan`: the controller's own plan, on made-up reports of a change that has just reached every pod. */
#include "rotation.h"

#include "new_secret.h"
#include "tenantguard/base/text.h"
#include "tenantguard/rotation/rotations.h"
#include "tenantguard/secret/application.h"
#include "tenantguard/secret/uses.h"

#include <string.h>

/* Each user's holds depend on the others' turns, and those on their own holds. */
#define PASSES 3

typedef struct {
	TableEntry entry; /* the name of its report */
	WorkloadView view;
	const PodSpec *spec;
	PodUses uses;
	Findings said;
	RotationOutcome outcome;
	bool is_affected; /* it keeps a key that changes */
	bool is_stale;
	bool is_sure; /* otherwise the program may read the new file by itself */
	bool serves;
} User;

typedef struct {
	Survey *survey;
	const char *secret;
	time_t now;
	Change change;
	Table users;
	Findings faults;
} Preview;

static void release_user(void *record)
{
	User *user = record;

	workload_view_clear(&user->view);
	pod_uses_clear(&user->uses);
	findings_clear(&user->said);
	rotation_outcome_clear(&user->outcome);
}

static void preview_clear(Preview *preview)
{
	table_clear(&preview->users, release_user);
	change_clear(&preview->change);
	findings_clear(&preview->faults);
}
DEFINE_SCOPED(Preview, preview_clear)

/* Without the new Secret, only its name tells. */
static bool is_certificate(const Change *change, const char *key)
{
	static const char *const endings[] = {".crt", ".key", ".pem", ".p12", ".jks"};

	for (size_t i = 0; !change->store && i < COUNT_OF(endings); i++)
		if (text_ends_with(key, endings[i]))
			return true;
	return change_tls_file(&change->tls, key);
}

static void add_trust(Trust *trust, const TlsFile *file)
{
	if (!file)
		return;
	authorities_add_identifiers(&trust->trusts, &file->trusts);
	authorities_add_identifiers(&trust->issuers, &file->issuers);
}

static void make_up_use(const Preview *preview, User *user, const SecretUse *use, const char *key)
{
	const Profile *profile = container_profile(user->spec, use->container);
	const TlsFile *tls = change_tls_file(&preview->change.tls, key);
	AUTO(char) place = use_place_of(use, key);
	bool certificate = is_certificate(&preview->change, key);
	bool is_bundle = tls ? tls->trusts.count && !tls->leaf : certificate && text_starts_with(key, "ca");
	bool is_read_once = use->route != ROUTE_FILE || (is_bundle && profile->reads_cas_once);
	bool reloads = !is_read_once && certificate && profile->reloads_itself;
	bool shared = profile_lists_name(profile->shared_secrets, *use->volume || !place ? key : place);

	user->is_affected = true;
	user->is_stale |= !reloads;
	user->is_sure |= is_read_once;
	pod_uses_add(&user->uses, &(UseState){.secret = preview->secret,
	                                      .key = key,
	                                      .route = use->route,
	                                      .status = reloads ? USE_CURRENT : USE_STALE,
	                                      .evidence = EVIDENCE_ROUTE,
	                                      .traits = (certificate ? USE_IS_CERTIFICATE : 0) |
	                                                (shared ? USE_IS_SHARED : 0),
	                                      .changed = SECONDS(preview->now)});
}

static void make_up_report(const Preview *preview, User *user)
{
	const Change *change = &preview->change;
	const PodSpec *spec = user->spec;
	AUTO(char) subject = xasprintf("secret/%s", preview->secret);

	ARRAY_EACH (const SecretUse, use, spec->uses, spec->use_count) {
		if (!text_equal(use->secret, preview->secret) || use->route == ROUTE_INIT_ONLY ||
		    !container_is_followed(spec, use->container))
			continue;
		for (size_t i = 0; i < change->keys.count && user->uses.count < USES_MAX; i++)
			if (use_takes_key(use, change->keys.items[i]))
				make_up_use(preview, user, use, change->keys.items[i]);
	}
	for (size_t i = 0; i < change->tls.file_count; i++) {
		const char *key = strrchr(change->tls.files[i].subject, '/') + 1;

		if (!pod_spec_takes(spec, preview->secret, key))
			continue;
		add_trust(&user->uses.loaded, change_tls_file(&change->earlier_tls, key));
		add_trust(&user->uses.mounted, &change->tls.files[i]);
	}
	user->uses.traits = pod_profile(spec)->verifies_peers ? POD_VERIFIES_PEERS : 0;
	user->serves = pod_is_data_store(spec);
	if (user->is_stale)
		findings_add(&user->said, CODE_SECRET_STALE, SEVERITY_WARNING, subject, "it would be stale");
}

static void add_user(Preview *preview, Snapshot *snapshot, const Workload *workload)
{
	SCOPED(WorkloadView) view = {0};
	const PodSpec *spec = workload->template && workload->kind != &kind_job &&
	                                      pod_spec_needs_secret(workload->template, preview->secret)
	                              ? workload->template
	                              : NULL;

	snapshot_view(snapshot, workload, &view);
	for (size_t i = 0; !spec && i < view.pod_count; i++)
		if (!pod_has_ended(view.pods[i]) &&
		    pod_spec_needs_secret(view.pods[i]->spec, preview->secret))
			spec = view.pods[i]->spec;
	if (!spec)
		return;
	AUTO(char) name = workload_report_name(&workload->key);
	User *user = table_find_or_add(&preview->users, name, sizeof(*user));
	if (user->spec)
		return;
	user->view = STEAL(view);
	user->spec = spec;
	make_up_report(preview, user);
	change_add_faults(&preview->change, &user->view, preview->now, &preview->faults);
}

static PodWord word_of(void *arg, const Pod *pod)
{
	const Preview *preview = arg;
	AUTO(char) name = workload_report_name(&pod->origin->key);
	const User *user = table_find(&preview->users, name);

	return user ? (PodWord){&user->uses, &user->said, preview->now} : (PodWord){0};
}

static bool is_planned(const User *user)
{
	return user->view.workload->kind->long_running && user->is_affected;
}

static void visit_users(void *arg, const char *namespace, WorkloadVisitor *visitor, void *context)
{
	const Preview *preview = arg;

	(void)namespace;
	TABLE_EACH(const User, user, &preview->users)
	{
		if (!is_planned(user))
			continue;
		visitor(context, user->view.workload, NULL);
		for (size_t i = 0; i < user->view.pod_count; i++)
			visitor(context, user->view.workload, user->view.pods[i]);
	}
}

static void wake_none(void *arg, const char *key)
{
	(void)arg, (void)key;
}

static bool claim_is_shared(void *arg, const WorkloadKey *workload, const char *claim)
{
	AUTO(cJSON) object = NULL;
	Error counts_as_unshared;

	survey_get(((Preview *)arg)->survey, (KubeResource){"v1", "persistentvolumeclaims"},
	           workload->namespace, claim, &object, &counts_as_unshared);
	return json_find(json_get(object, "spec.accessModes"), "", "ReadWriteMany");
}

static void plan_user(Rotations *rotations, const HealContext *context, bool settle, User *user)
{
	SCOPED(Standing) standing = {0};
	SCOPED(Findings) findings = {0};
	SCOPED(HealNotes) notes = {0};
	SCOPED(HealPlan) plan = {0};

	rotation_outcome_clear(&user->outcome);
	rotations_assess(rotations, &user->view, context, NULL, settle, &standing);
	rotation_plan(&user->view, &standing, context, &findings, &notes, &plan, &user->outcome);
}

/* The users are judged together once a pass, and not once for each. */
static void plan_all(Preview *preview, const HealContext *context)
{
	AUTO(Rotations) rotations =
		rotations_new(&(RotationSources){word_of, visit_users, claim_is_shared, wake_none, preview});

	for (int pass = 0; pass < PASSES; pass++) {
		bool settle = pass > 0;

		TABLE_EACH(User, user, &preview->users)
		{
			if (!is_planned(user))
				continue;
			plan_user(rotations, context, settle, user);
			rotations_set_turn(rotations, &user->view.workload->key, &user->outcome.turn);
			settle = false;
		}
	}
}

static size_t count_pods(const User *user, bool unguarded)
{
	size_t count = 0;

	for (size_t i = 0; i < user->view.pod_count; i++) {
		const Pod *pod = user->view.pods[i];

		count += !pod->deleting && !pod_has_ended(pod) &&
		         (!unguarded || pod_agent_state(pod) == AGENT_NONE);
	}
	return count;
}

static bool is_replaced(const User *user)
{
	return user->outcome.turn.state != TURN_NOT_NEEDED;
}

static const char *step_of(const User *user)
{
	if (is_replaced(user))
		return user->outcome.turn.surges ? "surge" : "restart";
	if (!user->is_affected || !count_pods(user, false))
		return "none";
	if (user->view.workload->kind == &kind_job)
		return "finish";
	return user->is_stale ? "by-hand" : "reloads-itself";
}

static int rank_of(const User *user)
{
	return is_replaced(user) ? !user->serves : user->is_affected && count_pods(user, false) ? 2 : 3;
}

static int compare_users(const void *left, const void *right)
{
	const User *a = *(const User *const *)left;
	const User *b = *(const User *const *)right;

	return rank_of(a) - rank_of(b) ?: strcmp(a->entry.key, b->entry.key);
}

static void put_user(cJSON *list, const Preview *preview, const User *user, size_t order)
{
	const Holds *all = &user->outcome.holds;
	SCOPED(StringList) routes = {0};
	SCOPED(Holds) holds = {0};

	pod_spec_add_routes(user->spec, preview->secret, &routes);
	cJSON *entry = rotation_add_user(list, &user->view.workload->key, &routes);
	json_put(entry, "pods.total", cJSON_CreateNumber((double)count_pods(user, false)));
	json_put(entry, "pods.unguarded", cJSON_CreateNumber((double)count_pods(user, true)));
	json_put_text(entry, "step", step_of(user));
	json_put_flag(entry, "onlyIfStale", is_replaced(user) && !user->is_sure);
	if (is_replaced(user))
		json_put(entry, "order", cJSON_CreateNumber((double)order));
	/* The order stands for those that only a turn or a moment ends. */
	ARRAY_EACH (const Hold, hold, all->items, all->count)
		if (!hold->lifted && hold_info(hold->code)->kind != HOLD_KIND_TURN &&
		    hold_info(hold->code)->kind != HOLD_KIND_PASSES && hold->code != HOLD_SERVERS_FIRST &&
		    (hold->code != HOLD_POD_UNGUARDED || count_pods(user, true)))
			holds_add(&holds, hold->code, hold->subject, "%s", hold->message);
	json_put(entry, "holds", holds_to_json(&holds));
}

/* Returns whether a new pod and a running one would refuse each other. */
static bool put_users(cJSON *document, const Preview *preview)
{
	AUTO(void) memory = xcalloc(preview->users.count + 1, sizeof(User *));
	const User **users = memory;
	HoldSet holds = 0;
	size_t count = 0;

	TABLE_EACH(const User, user, &preview->users)
	{
		users[count++] = user;
		holds |= holds_in_force(&user->outcome.holds);
	}
	qsort((void *)users, count, sizeof(User *), compare_users);
	cJSON *list = cJSON_AddArrayToObject(document, "users");
	for (size_t i = 0; i < count; i++)
		put_user(list, preview, users[i], i + 1);
	return holds & HOLD_BIT(HOLD_TRUST_SPLIT);
}

static void add_immutable(Preview *preview)
{
	AUTO(char) subject = secret_subject(preview->survey->namespace, preview->secret, NULL);

	finding_set_fix(findings_add(&preview->faults, CODE_SECRET_STALE, SEVERITY_WARNING, subject,
	                             "the Secret is immutable, so no change of it reaches a running pod"),
	                "Give the new Secret another name, and put that in the workloads.");
}

/* A user's report names its controller, whose own report has the remedies. */
static int read_remedies(const Preview *preview, StringList *remedies, Error *err)
{
	Survey *survey = preview->survey;
	const User *first = NULL;
	AUTO(cJSON) report = NULL;
	AUTO(cJSON) own = NULL;

	TABLE_EACH(const User, user, &preview->users)
	{
		if (is_planned(user) && (!first || strcmp(user->entry.key, first->entry.key) < 0))
			first = user;
	}
	if (!first)
		return 0;
	if (survey_get(survey, KUBE_GUARD_REPORTS, survey->namespace, first->entry.key, &report, err) < 0)
		return -1;
	const char *lease = json_text(report, "status.controller");
	const char *slash = strchr(lease, '/');
	if (slash) {
		AUTO(char) namespace = xstrndup(lease, (size_t)(slash - lease));
		AUTO(char) name = xasprintf("%s" OWN_REPORT_SUFFIX, slash + 1);

		if (survey_get(survey, KUBE_GUARD_REPORTS, namespace, name, &own, err) < 0)
			return -1;
	}
	JSON_EACH (remedy, json_get(own, "status.remedies"))
		string_list_add(remedies, json_text(remedy, ""));
	if (json_get(own, "status.remedies"))
		return 0;
	string_list_add(remedies, remedy_names[REMEDY_RESTART]);
	findings_add_unchecked(survey->findings, "the controller's remedies",
	                       "its report was not read, so this plan is for restart; --remedy names others");
	return 0;
}

int preview_change(Scan *scan, const WorkloadRules *rules, HealPolicy *policy, const char *secret,
                   const char *file, cJSON **out, Error *err)
{
	/* No pod is as new as the change. */
	SCOPED(Preview) preview = {.survey = &scan->survey, .secret = secret, .now = scan->now + 1};
	const Change *change = &preview.change;

	if (change_read(&scan->survey, secret, file, &preview.change, err) < 0 ||
	    scan_workloads(scan, err) < 0)
		return -1;
	for (size_t i = 0; snapshot_workload_at(scan->snapshot, i); i++)
		add_user(&preview, scan->snapshot, snapshot_workload_at(scan->snapshot, i));
	if (!preview.users.count)
		change_add_faults(change, NULL, preview.now, &preview.faults);
	if (!policy->remedies.count && read_remedies(&preview, &policy->remedies, err) < 0)
		return -1;
	if (change->is_immutable)
		add_immutable(&preview);
	else
		plan_all(&preview, &(HealContext){.policy = policy, .rules = rules, .now = preview.now});

	cJSON *document = *out = rotation_document(&scan->survey, secret);
	cJSON *keys = cJSON_AddArrayToObject(document, "keys");
	for (size_t i = 0; i < change->keys.count; i++)
		cJSON_AddItemToArray(keys, cJSON_CreateString(change->keys.items[i]));
	bool splits_trust = put_users(document, &preview);
	cJSON *findings = cJSON_AddArrayToObject(document, "findings");
	findings_sort(&preview.faults);
	for (size_t i = 0; i < preview.faults.count; i++)
		cJSON_AddItemToArray(findings, finding_to_json(&preview.faults.items[i]));
	if (file)
		cJSON_AddBoolToObject(document, "sound", !preview.faults.count && !splits_trust);
	rotation_add_unchecked(document, &scan->survey);
	return 0;
}
