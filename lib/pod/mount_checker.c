#include "tenantguard/pod/mount_checker.h"

#include "folder_check.h"
#include "staging.h"
#include "tenantguard/sys/child.h"

/* Two, so that one slow folder delays no other. They share the memory allowance. */
#define MOST_CHILDREN 2
/* The joint check starts without a folder whose own check has run for this long. */
#define JOINT_WAIT SECONDS(2)

typedef struct {
	const Mount *mount;
	bool was_read;
	Millis changed_at;
	FolderCheck source;

	/* With --stage. */
	bool stages;
	StagedCopy copy;
	FolderCheck copy_check; /* of a current copy only the modes, of an older one everything */
	bool copy_is_held;
} Folder;

struct MountChecker {
	MountCheckerSpec spec;
	CheckPool pool;
	Timer *timer;
	Folder *folders;
	size_t count;
	FolderCheck joint;
	bool *in_joint; /* one for each folder */
	size_t joint_count;
};

static bool has_hostnames(const MountChecker *checker)
{
	return checker->spec.rules->hostnames && checker->spec.rules->hostnames->count;
}

static bool is_in_joint(const MountChecker *checker, const Folder *folder)
{
	return checker->joint.state != CHECK_UNWANTED && checker->in_joint[folder - checker->folders];
}

/* The check whose findings stand for the folder. */
static const FolderCheck *best_check(const MountChecker *checker, const Folder *folder)
{
	return is_in_joint(checker, folder) && checker->joint.has_result ? &checker->joint : &folder->source;
}

/* Of a folder whose own check has a result. */
static const TlsSummary *best_tls(const MountChecker *checker, const Folder *folder)
{
	size_t position = 0;

	if (best_check(checker, folder) == &folder->source)
		return folder->source.tls;
	for (const Folder *earlier = checker->folders; earlier < folder; earlier++)
		position += is_in_joint(checker, earlier);
	return &checker->joint.tls[position];
}

/* A hostname may be covered by any folder, so it can be judged only when all that were read take part. */
static bool joint_has_all(const MountChecker *checker)
{
	for (size_t i = 0; i < checker->count; i++)
		if (!checker->in_joint[i] && !checker->folders[i].mount->contents.failed &&
		    !mount_has_nothing_to_check(checker->folders[i].mount))
			return false;
	return true;
}

static void choose_joint_folders(MountChecker *checker)
{
	bool changed = false;

	checker->joint_count = 0;
	for (size_t i = 0; i < checker->count; i++) {
		const FolderCheck *source = &checker->folders[i].source;
		bool takes_part = source->has_result && !source->slow &&
		                  !mount_has_nothing_to_check(checker->folders[i].mount);

		changed |= takes_part != checker->in_joint[i];
		checker->in_joint[i] = takes_part;
		checker->joint_count += takes_part;
	}
	bool wanted = checker->joint_count > 1 ||
	              (checker->joint_count && checker->count > 1 && has_hostnames(checker));
	if (changed || wanted == (checker->joint.state == CHECK_UNWANTED))
		folder_check_reset(&checker->joint, wanted ? CHECK_DUE : CHECK_UNWANTED);
}

static void check_current_copy(const MountChecker *checker, Folder *folder)
{
	bool own_user = staging_is_for_own_user(&checker->spec.rules->app_user);

	folder_check_reset(&folder->copy_check,
	                   own_user || !folder->copy.exists ? CHECK_UNWANTED : CHECK_DUE);
	staging_forget(&folder->copy);
	folder->copy_is_held = false;
}

/* A copy that stays behind can expire, so it is checked in its own right. */
static void check_held_copy(Folder *folder)
{
	if (!folder->copy_is_held)
		folder_check_reset(&folder->copy_check, folder->copy.exists ? CHECK_DUE : CHECK_UNWANTED);
	folder->copy_is_held = true;
}

static bool may_decide_first_copy(MountChecker *checker, const Folder *folder)
{
	Millis wait_left = folder->changed_at + FIRST_COPY_WAIT - monotonic_now();

	if (!folder_check_is_pending(&folder->source) || wait_left <= 0)
		return true;
	timer_start_by(checker->timer, wait_left);
	return false;
}

static bool may_decide_later_copy(const MountChecker *checker, const Folder *folder)
{
	return !folder_check_is_pending(&folder->source) &&
	       !(is_in_joint(checker, folder) && folder_check_is_pending(&checker->joint)) &&
	       (folder->copy.older_is_known || !folder_check_is_pending(&folder->copy_check));
}

static StagingEvidence evidence_for(const MountChecker *checker, const Folder *folder)
{
	const FolderCheck *check = best_check(checker, folder);
	StagingEvidence evidence = {.ignored = checker->spec.ignored};
	/* What a folder's own check left open, such as a keystore, only the joint one could have settled. */
	bool left_open = is_in_joint(checker, folder) && checker->joint.failure.code &&
	                 folder->source.findings.unchecked_count && folder->copy.exists;

	for (const Folder *earlier = checker->folders; earlier < folder; earlier++)
		evidence.memory_used += earlier->copy.footprint;
	if (!check->has_result || left_open)
		return evidence;
	evidence.findings = &check->findings;
	evidence.tls = best_tls(checker, folder);
	return evidence;
}

static void stage(MountChecker *checker, Folder *folder)
{
	if (!folder->stages || !folder->was_read || folder->copy.current)
		return;
	if (folder->copy_is_held && folder->copy_check.has_result && !folder->copy.older_is_known)
		staging_remember(&folder->copy, folder->copy_check.tls, &folder->copy_check.findings);
	if (folder->mount->contents.failed || (folder->copy.exists && !folder->copy.older_is_known))
		check_held_copy(folder);
	if (folder->mount->contents.failed)
		return;
	if (folder->copy.exists ? !may_decide_later_copy(checker, folder)
	                        : !may_decide_first_copy(checker, folder))
		return;

	StagingEvidence evidence = evidence_for(checker, folder);
	staging_update(&folder->copy, folder->mount, &evidence, &checker->spec.rules->app_user);
	if (folder->copy.current)
		check_current_copy(checker, folder);
	else
		check_held_copy(folder);
}

static size_t free_children(const MountChecker *checker)
{
	size_t running = checker->joint.state == CHECK_RUNNING;

	for (size_t i = 0; i < checker->count; i++)
		running += (size_t)(checker->folders[i].source.state == CHECK_RUNNING) +
		           (size_t)(checker->folders[i].copy_check.state == CHECK_RUNNING);
	return (checker->count > 1 ? MOST_CHILDREN : 1) - running;
}

static CheckInput input_for(const MountChecker *checker, const bool *chosen, bool with_hostnames)
{
	CheckInput input = {.mounts = checker->spec.mounts, .chosen = chosen, .rules = *checker->spec.rules};

	input.rules.now = time(NULL);
	if (!with_hostnames)
		input.rules.hostnames = NULL;
	return input;
}

static void start_if_due(MountChecker *checker, const Folder *folder, FolderCheck *check)
{
	if (check->state != CHECK_DUE || !free_children(checker))
		return;
	AUTO(void) storage = xcalloc(checker->count, sizeof(bool));
	bool *chosen = storage;
	bool is_copy = check == &folder->copy_check;
	CheckInput input = input_for(checker, chosen, checker->count == 1 && !is_copy);

	chosen[folder - checker->folders] = true;
	input.staged_copy = is_copy;
	if (is_copy && folder->copy.current)
		input.rules.max_rounds = NO_KEY_DERIVATION;
	folder_check_start(check, &checker->pool, &input);
}

static void start_joint_if_due(MountChecker *checker)
{
	if (checker->joint.state != CHECK_DUE || !free_children(checker))
		return;
	ARRAY_EACH (const Folder, folder, checker->folders, checker->count) {
		Millis wait_left = folder->source.started.at + JOINT_WAIT - monotonic_now();

		if (!folder->was_read)
			return;
		if (folder->source.state == CHECK_RUNNING && wait_left > 0) {
			timer_start_by(checker->timer, wait_left);
			return;
		}
	}
	CheckInput input = input_for(checker, checker->in_joint, joint_has_all(checker));
	folder_check_start(&checker->joint, &checker->pool, &input);
}

static void advance(void *arg)
{
	MountChecker *checker = arg;

	choose_joint_folders(checker);
	for (size_t i = 0; i < checker->count; i++)
		stage(checker, &checker->folders[i]);
	/* The sources of --stage are the first mounts, so they go first. */
	ARRAY_EACH (Folder, folder, checker->folders, checker->count) {
		start_if_due(checker, folder, &folder->source);
		start_if_due(checker, folder, &folder->copy_check);
	}
	start_joint_if_due(checker);
	checker->spec.progressed(checker->spec.arg);
}

static void inspect_copy(MountChecker *checker, Folder *folder)
{
	staging_inspect(&folder->copy, folder->mount, &checker->spec.rules->app_user);
	if (folder->copy.current)
		check_current_copy(checker, folder);
}

void mount_checker_changed(MountChecker *checker, size_t index)
{
	Folder *folder = &checker->folders[index];

	if (folder->copy.current && folder->source.has_result)
		staging_remember(&folder->copy, best_tls(checker, folder),
		                 &best_check(checker, folder)->findings);
	folder->was_read = true;
	folder->changed_at = monotonic_now();
	folder_check_reset(&folder->source, folder->mount->contents.failed ? CHECK_UNWANTED : CHECK_DUE);
	if (mount_has_nothing_to_check(folder->mount))
		folder_check_set_empty(&folder->source);
	folder_check_reset(&checker->joint, CHECK_UNWANTED);
	choose_joint_folders(checker);
	if (folder->stages)
		inspect_copy(checker, folder);
	timer_start(checker->timer, 0);
}

void mount_checker_review_dates(MountChecker *checker)
{
	bool was_idle = mount_checker_is_idle(checker);
	bool retry_staging = false;
	Moment now = moment_now();

	folder_check_review(&checker->joint, now);
	ARRAY_EACH (Folder, folder, checker->folders, checker->count) {
		time_t retry_at = folder->copy.problems.recheck_at;

		folder_check_review(&folder->source, now);
		folder_check_review(&folder->copy_check, now);
		retry_staging |= retry_at && now.date >= retry_at;
	}
	/* While it is busy, the end of the next check starts what has become due. */
	if (was_idle && (retry_staging || !mount_checker_is_idle(checker)))
		timer_start(checker->timer, 0);
}

void mount_checker_review_copies(MountChecker *checker)
{
	ARRAY_EACH (Folder, folder, checker->folders, checker->count) {
		if (!folder->copy.current || !folder->copy.exists)
			continue;
		staging_inspect(&folder->copy, folder->mount, &checker->spec.rules->app_user);
		if (!folder->copy.current)
			timer_start(checker->timer, 0);
	}
}

void mount_checker_give_up(MountChecker *checker)
{
	for (size_t i = 0; i < checker->count; i++) {
		folder_check_give_up(&checker->folders[i].source);
		folder_check_give_up(&checker->folders[i].copy_check);
	}
	folder_check_give_up(&checker->joint);
	for (size_t i = 0; i < checker->count; i++)
		stage(checker, &checker->folders[i]);
}

bool mount_checker_is_idle(const MountChecker *checker)
{
	ARRAY_EACH (const Folder, folder, checker->folders, checker->count)
		if (!folder->was_read || folder_check_is_pending(&folder->source) ||
		    folder_check_is_pending(&folder->copy_check))
			return false;
	return !folder_check_is_pending(&checker->joint);
}

bool mount_checker_is_complete(const MountChecker *checker)
{
	for (size_t i = 0; i < checker->count; i++)
		if (checker->folders[i].source.failure.code ||
		    folder_contents_hang(&checker->folders[i].mount->contents))
			return false;
	return mount_checker_is_idle(checker) && !checker->joint.failure.code;
}

static const char *why_no_result(const FolderCheck *check)
{
	return check->failure.code ? check->failure.text : "it is still being checked";
}

static void add_source_findings(const MountChecker *checker, const Folder *folder, Findings *findings)
{
	const Mount *mount = folder->mount;
	SecretRules rules = *checker->spec.rules;

	rules.now = time(NULL);
	if (mount->contents.failed) {
		check_unread_secret(mount->path, &mount->contents.error, &rules, findings);
	} else if (!folder->source.has_result) {
		findings_add_unchecked(findings, mount->path, "%s", why_no_result(&folder->source));
	} else if (best_check(checker, folder) == &folder->source) {
		findings_merge(findings, &folder->source.findings, NULL, NULL);
		if (folder->source.slow && checker->count > 1)
			findings_add_unchecked(
				findings, mount->path,
				"it takes so long to check that it is not compared with the other folders");
	}
}

static void add_joint_findings(const MountChecker *checker, Findings *findings)
{
	const FolderCheck *joint = &checker->joint;

	if (joint->has_result)
		findings_merge(findings, &joint->findings, NULL, NULL);
	else if (joint->state != CHECK_UNWANTED)
		findings_add_unchecked(findings, "the folders together", "%s", why_no_result(joint));
	if (checker->count > 1 && has_hostnames(checker) && !joint_has_all(checker))
		findings_add_unchecked(findings, "hostnames", "not every folder could be searched for them");
}

/* A current copy has the findings of its source, apart from those about its own modes. */
static void add_copy_findings(const Folder *folder, Findings *findings)
{
	const Findings *own = &folder->copy_check.findings;

	if (folder->copy_is_held) {
		findings_merge(findings, own, NULL, NULL);
		if (folder->copy.exists && !folder->copy_check.has_result &&
		    !folder->copy.problems.unchecked_count)
			findings_add_unchecked(findings, folder->mount->stage_to, "%s",
			                       why_no_result(&folder->copy_check));
		return;
	}
	for (size_t i = 0; i < own->count; i++)
		if (own->items[i].code == CODE_MODE_TOO_OPEN || own->items[i].code == CODE_PATH_NOT_READABLE)
			findings_add_copy(findings, &own->items[i], NULL, NULL);
}

void mount_checker_findings(const MountChecker *checker, Findings *findings)
{
	for (size_t i = 0; i < checker->count; i++)
		add_source_findings(checker, &checker->folders[i], findings);
	add_joint_findings(checker, findings);
	ARRAY_EACH (const Folder, folder, checker->folders, checker->count) {
		if (!folder->mount->stage_to)
			continue;
		staging_explain(&folder->copy, folder->mount, findings);
		add_copy_findings(folder, findings);
	}
	findings_ignore(findings, checker->spec.ignored);
}

bool mount_checker_holds_back(const MountChecker *checker, size_t index)
{
	return checker->folders[index].stages && !checker->folders[index].copy.current;
}

bool mount_checker_tls(const MountChecker *checker, size_t index, TlsSummary *out)
{
	const Folder *folder = &checker->folders[index];

	if (mount_checker_holds_back(checker, index)) {
		tls_summary_add(out, &folder->copy.older_tls);
		return folder->copy.older_is_known;
	}
	if (folder->source.has_result)
		tls_summary_add(out, best_tls(checker, folder));
	return folder->source.has_result;
}

MountChecker *mount_checker_new(Loop *loop, const MountCheckerSpec *spec)
{
	MountChecker *checker = xmalloc(sizeof(*checker));
	size_t count = spec->mounts->count;

	*checker =
		(MountChecker){.spec = *spec,
	                       .pool = {.loop = loop,
	                                .memory = child_memory_allowance() / (count > 1 ? MOST_CHILDREN : 1),
	                                .ended = advance,
	                                .arg = checker},
	                       .timer = timer_new(loop, advance, checker),
	                       .folders = xcalloc(count, sizeof(Folder)),
	                       .count = count,
	                       .in_joint = xcalloc(count, sizeof(bool))};
	for (size_t i = 0; i < count; i++) {
		Folder *folder = &checker->folders[i];

		folder->mount = &spec->mounts->items[i];
		if (folder->mount->stage_to)
			folder->stages =
				!staging_is_shadowed(spec->mounts, folder->mount, &folder->copy.problems);
	}
	return checker;
}

void mount_checker_free(MountChecker *checker)
{
	if (!checker)
		return;
	ARRAY_EACH (Folder, folder, checker->folders, checker->count) {
		folder_check_reset(&folder->source, CHECK_UNWANTED);
		folder_check_reset(&folder->copy_check, CHECK_UNWANTED);
		findings_clear(&folder->copy.problems);
		staging_forget(&folder->copy);
	}
	folder_check_reset(&checker->joint, CHECK_UNWANTED);
	job_runner_clear(&checker->pool.runner);
	timer_free(checker->timer);
	free(checker->folders);
	free(checker->in_joint);
	free(checker);
}
