#include "material.h"

#include "tenantguard/checks/workload_facts.h"
#include "tenantguard/secret/soundness.h"
#include "verdict_output.h"

/* After this long a verdict goes out with the unfinished checks listed as unchecked. */
#define LONGEST_WAIT_FOR_CHECKS SECONDS(2)
#define LONGEST_REST SECONDS(1)

static void mark_emptied_files(const Volume *volume, SecretFiles *secret)
{
	ARRAY_EACH (SecretFile, file, secret->files, secret->count) {
		const WatchedFile *watched =
			file->content.size ? NULL : table_find(&volume->files, file->name);

		for (size_t i = 0; watched && i < watched->count; i++)
			file->was_filled |= watched->versions[i].kind == CONTENT_FILLED;
	}
}

static void on_mount_changed(void *arg, size_t index)
{
	Material *material = arg;
	Mount *mount = &material->mounts.items[index];

	mark_emptied_files(&material->volumes.items[index], &mount->contents.secret);
	material->change_is_unjudged |= material->volumes.items[index].has_changed;
	if (!mount->contents.secret.atomic && !mount->stage_to)
		material->loose_change_at = monotonic_now();
	material->busy_since = material->busy_since ?: monotonic_now();
	material->outdated = true;
	mount_checker_changed(material->checker, index);
	/* A flood of changes must not restart the checks for ever. */
	mount_watch_pause(material->watch, LONGEST_WAIT_FOR_CHECKS);
	if (material->has_results)
		material->spec.files_changed(material->spec.arg);
}

static void on_timer(void *arg)
{
	const Material *material = arg;

	material->spec.results_changed(material->spec.arg);
}

static void on_progress(void *arg)
{
	Material *material = arg;

	if (material->busy_since && mount_checker_is_idle(material->checker)) {
		Millis took = monotonic_now() - STEAL(material->busy_since);

		mount_watch_pause(material->watch, took < LONGEST_REST ? took : LONGEST_REST);
	}
	material->outdated = true;
	on_timer(material);
}

static void on_file_opened(void *arg)
{
	const Material *material = arg;

	material->spec.file_opened(material->spec.arg);
}

static void on_controller_dir_changed(void *arg)
{
	const Material *material = arg;

	material->spec.controller_dir_changed(material->spec.arg);
}

static void note_checks(Material *material, Millis now)
{
	for (size_t i = 0; i < material->mounts.count; i++) {
		Volume *volume = &material->volumes.items[i];

		tls_summary_clear(&volume->tls);
		volume->checked = mount_checker_tls(material->checker, i, &volume->tls);
		volume->held_back = mount_checker_holds_back(material->checker, i);
		volume_note_check(volume, now);
	}
}

/* A warning that was there at first, or that a date has brought, is no fault of a change. */
static void note_faults(Material *material)
{
	SCOPED(Findings) earlier = STEAL(material->faults);
	SCOPED(Findings) tolerated = {0};

	for (size_t i = 0; i < material->findings.count; i++) {
		const Finding *finding = &material->findings.items[i];
		bool is_fault =
			finding_spoils_change(finding, &material->tolerated) &&
			(material->change_is_unjudged || verdict_has_finding(&earlier, finding, false));

		findings_add_copy(is_fault ? &material->faults : &tolerated, finding, NULL, NULL);
	}
	material->change_is_unjudged &= !material->complete;
	/* A fault can hide the warnings of its file. */
	if (!material->faults.count && !material->change_is_unjudged) {
		findings_clear(&material->tolerated);
		material->tolerated = STEAL(tolerated);
	}
}

/* Files that are replaced one by one pass through states, such as a mismatched pair, that are no fault. */
static Millis time_to_settle(Material *material, const Findings *findings, Millis now)
{
	Millis left = material->loose_change_at + SETTLE_TIME - now;
	bool has_new_fault = false;

	for (size_t i = 0; material->has_results && left > 0 && i < findings->count && !has_new_fault; i++)
		has_new_fault = !verdict_has_finding(&material->findings, &findings->items[i], false);
	if (!has_new_fault)
		return 0;
	material->settling_since = material->settling_since ?: now;
	return now - material->settling_since < LONGEST_SETTLE ? left : 0;
}

static MaterialState wait_for(Material *material, Millis delay)
{
	timer_start(material->timer, delay);
	return MATERIAL_BUSY;
}

MaterialState material_update(Material *material, Moment now)
{
	const AgentExtension *extension = material->spec.extension;
	time_t recheck_at = material->findings.recheck_at;
	SCOPED(Findings) findings = {0};

	mount_checker_review_dates(material->checker);
	if (!material->outdated && now.date >= material->date && !(recheck_at && now.date >= recheck_at))
		return MATERIAL_UNCHANGED;
	if (!mount_checker_is_idle(material->checker)) {
		material->busy_since = material->busy_since ?: now.at;
		if (now.at < material->busy_since + LONGEST_WAIT_FOR_CHECKS)
			return wait_for(material, material->busy_since + LONGEST_WAIT_FOR_CHECKS - now.at);
	}
	mount_checker_findings(material->checker, &findings);
	pod_excuse_empty_passwords(*material->spec.facts, &findings);
	Millis unsettled = time_to_settle(material, &findings, now.at);
	if (unsettled)
		return wait_for(material, unsettled);

	note_checks(material, now.at);
	pod_uses_clear(&material->extension_uses);
	if (extension->check) {
		Leaves leaves = {0};

		extension->check(extension->arg, now.date, &findings, &leaves, &material->extension_uses);
		volume_note_leaves(&material->volumes.items[material->mounts.count], &leaves, now.at);
	}
	findings_clear(&material->findings);
	material->findings = STEAL(findings);
	material->complete = mount_checker_is_complete(material->checker);
	material->date = now.date;
	material->settling_since = 0;
	material->outdated = false;
	material->has_results = true;
	note_faults(material);
	return MATERIAL_UPDATED;
}

bool material_is_changing(const Material *material)
{
	return material->outdated || mount_watch_has_unread(material->watch);
}

void material_recheck(Material *material)
{
	material->outdated = true;
}

void material_rescan(Material *material)
{
	mount_watch_rescan(material->watch);
	mount_checker_review_copies(material->checker);
}

void material_start(Material *material, const MaterialSpec *spec)
{
	const AgentSettings *settings = spec->settings;

	*material = (Material){.spec = *spec,
	                       .mounts = mounts_new(&settings->guard, &settings->pod),
	                       .timer = timer_new(spec->loop, on_timer, material),
	                       .outdated = true,
	                       .loose_change_at = -SETTLE_TIME};
	for (size_t i = 0; i < material->mounts.count; i++)
		*ARRAY_PUSH(material->volumes.items, material->volumes.count) =
			(Volume){.mount = &material->mounts.items[i], .opens.wait = spec->wait_for_opens};
	if (spec->extension->check)
		*ARRAY_PUSH(material->volumes.items, material->volumes.count) = (Volume){0};
	material->checker = mount_checker_new(spec->loop, &(MountCheckerSpec){&material->mounts, spec->rules,
	                                                                      &settings->guard.ignored,
	                                                                      on_progress, material});
	material->watch = mount_watch_new(
		spec->loop, &(MountWatchSpec){&material->mounts, &material->volumes,
	                                      settings->pod.controller_dir, spec->log, on_mount_changed,
	                                      on_file_opened, on_controller_dir_changed, material});
}

void material_clear(Material *material)
{
	mount_watch_free(material->watch);
	mount_checker_free(material->checker);
	timer_free(material->timer);
	volumes_clear(&material->volumes);
	pod_uses_clear(&material->extension_uses);
	findings_clear(&material->faults);
	findings_clear(&material->tolerated);
	findings_clear(&material->findings);
	mounts_clear(&material->mounts);
	*material = (Material){0};
}
