#include "in_effect.h"

#include "tenantguard/base/text.h"
#include "verdict_output.h"

/* Programs that watch their files take up to 8 seconds. */
#define SHORT_WAIT SECONDS(15)
/* The kubelet cuts start times to whole seconds. */
#define START_PRECISION SECONDS(1)
/* The runtime dates a start when it hears of it. On a busy node the program has opened its files by then. */
#define START_LAG SECONDS(30)
/* A container may have run for this long before the pod's description says so. */
#define DESCRIPTION_LAG SECONDS(5)

Millis short_wait(Millis grace)
{
	return grace == DEFAULT_GRACE ? SHORT_WAIT : grace;
}

static void conclude(Use *use, UseStatus status, UseEvidence evidence)
{
	use->state.status = status;
	use->state.evidence = evidence;
}

/* Only a CA that was added counts: one that was dropped or renewed makes no peer fail. */
static bool will_do(const Use *use, const Version *version)
{
	const Version *present = present_version(use->file);
	bool trusts_all = use->state.route == ROUTE_FILE && use_is_bundle(use);

	if (versions_equal(version, present))
		return true;
	for (size_t i = 0; trusts_all && i < present->tls.trusts.count; i++)
		trusts_all = string_list_has(&version->tls.trusts, present->tls.trusts.items[i]);
	return trusts_all;
}

/* Whether the agent's first reading is younger than the start, so that it cannot say what was there. */
static bool missed_start(const Use *use)
{
	return use->starts && use->file->versions->since >= use->starts->latest + START_PRECISION;
}

static const Version *version_at(const WatchedFile *file, Millis time)
{
	const Version *version = file->versions;

	while (version < present_version(file) && version->until <= time)
		version++;
	return version;
}

/* For a program that took one of the file's values between `from` and `to`. */
static UseStatus status_between(const Use *use, Millis from, Millis to)
{
	const Version *first = version_at(use->file, from);
	bool may_be_old = first->since >= from + START_PRECISION;
	bool may_be_new = may_be_old;

	for (const Version *version = first; version <= present_version(use->file) && version->since < to;
	     version++)
		*(will_do(use, version) ? &may_be_new : &may_be_old) = true;
	return !may_be_old ? USE_CURRENT : may_be_new ? USE_UNKNOWN : USE_STALE;
}

static UseStatus status_if_taken_at(const Use *use, Millis start)
{
	return status_between(use, start, start + START_PRECISION + use->delay);
}

/* The wait begins with the first value that the program lacks, so that frequent changes cannot prolong it. */
static Millis lacking_since(const Use *use)
{
	if (use->held < present_version(use->file))
		return use->held[1].seen;
	/* The agent missed the change. Opens need time to be seen, and a port does not. */
	return use->port ? use->held->since : use->held->seen;
}

static Millis time_to_take(const Use *use, const Evidence *evidence)
{
	bool by_profile = use->is_applications && use->state.traits & USE_IS_CERTIFICATE &&
	                  evidence->profile->reloads_itself;

	return short_wait(evidence->grace) +
	       (by_profile ? SECONDS(evidence->profile->reload_delay_seconds) : 0);
}

static const FileOpens *opens_of(const Use *use)
{
	return use->sees_opens ? table_find(&use->volume->opens.files, use->file->entry.key) : NULL;
}

/* A start takes a few opens too, as by a script that tests the configuration. */
static bool is_opened_again_and_again(const Use *use, const Evidence *evidence)
{
	const FileOpens *opens = opens_of(use);

	return opens && use->opens_alone && use->starts && opens->at[OPENS_KEPT - 1] &&
	       opens->at[OPENS_KEPT - 1] > use->starts->latest + START_PRECISION + evidence->grace;
}

/* The version of the file that the port serves. NULL if it serves another file's. */
static const Version *version_served(const Use *use, const WatchedFile *file, const Port *port)
{
	AUTO(char) subject = volume_subject(use->volume, file);
	X509 *served = port_certificate(port);

	if (!served || port->awaited || (use->starts && port->asked_at < use->starts->latest))
		return NULL;
	if (port->successor)
		return text_equal(port->successor, subject) ? file->versions : NULL;
	const Version *version = version_with_leaf(file, served);
	const Leaf *mounted = leaves_find(&use->volume->tls.leaves, served);
	if (mounted && text_equal(mounted->subject, subject))
		return use->volume->held_back ? version : present_version(file);
	return port->is_mounted && version != present_version(file) ? NULL : version;
}

static void hear_ports(Use *use, const WatchedFile *file, const Ports *ports, UseStatus *worst)
{
	ARRAY_EACH (const Port, port, ports->items, ports->count) {
		const Version *served = version_served(use, file, port);
		bool is_old = served && (port->successor || !versions_equal(served, present_version(file)));

		if (!served || *worst == USE_STALE)
			continue;
		use->port = port;
		use->held = file == use->file ? served : version_at(use->file, served->since);
		*worst = is_old ? USE_STALE : USE_CURRENT;
	}
}

static bool by_handshake(Use *use, const Evidence *evidence)
{
	const TlsFile *tls = &present_version(use->file)->tls;
	const Profile *profile = evidence->profile;
	UseStatus status = USE_CURRENT;

	if (!use->has_ports || !(use->state.traits & USE_IS_CERTIFICATE))
		return false;
	const Version *at_start = use->held;
	hear_ports(use, use->file, evidence->ports, &status);
	/* A file can change around the same certificate, as a keystore does when it gains a CA. */
	if (status == USE_CURRENT && !versions_equal(at_start, present_version(use->file)) && tls->leaf &&
	    at_start->tls.leaf && X509_cmp(at_start->tls.leaf, tls->leaf) == 0) {
		use->port = NULL;
		use->held = at_start;
	}
	/* A key goes with the certificates beside it. */
	if (!use->port && tls->subject && !tls->leaf && !tls->trusts.count) {
		TABLE_EACH(WatchedFile, beside, &use->volume->files)
		hear_ports(use, beside, evidence->ports, &status);
	}
	if (!use->port)
		return false;
	conclude(use, status, EVIDENCE_HANDSHAKE);
	use->state.traits |= USE_IS_SERVED;
	bool never_reloads = use->is_applications && !profile->reloads_itself &&
	                     (profile->tls_ports || profile->reload_signal);
	if (use->state.route == ROUTE_FILE && !never_reloads)
		use->due = lacking_since(use) + time_to_take(use, evidence) +
		           (is_opened_again_and_again(use, evidence) ? evidence->grace : 0);
	return true;
}

/* The database keeps the password of its first start, whatever a restarted container is given. */
static void weigh_first_start(Use *use)
{
	bool had_password = version_at(use->file, use->starts->first)->kind == CONTENT_FILLED;

	if (!(use->state.traits & USE_IS_FIRST_START) || use->starts->first == use->starts->latest)
		return;
	bool data_is_current = !had_password || status_if_taken_at(use, use->starts->first) == USE_CURRENT;
	if (!data_is_current && use->state.status == USE_CURRENT)
		conclude(use, USE_UNKNOWN, EVIDENCE_PROFILE);
	else if (data_is_current && had_password && use->state.status != USE_CURRENT)
		use->state.traits &= ~(unsigned)USE_IS_FIRST_START;
}

static const Version *version_opened(const Use *use)
{
	const FileOpens *opens = opens_of(use);
	const Version *version = present_version(use->file);

	if (!opens || !opens->at[0] || (use->starts && opens->at[0] < use->starts->latest))
		return NULL;
	while (version > use->file->versions && version->generation > opens->generation)
		version--;
	return version;
}

/* Whether the watch shows that no program has opened the file since then. */
static bool is_unopened_since(const Use *use, Millis time)
{
	const FileOpens *opens = opens_of(use);

	return opens && (!opens->at[0] || opens->at[0] < time - START_LAG) && opens->watched_since <= time &&
	       use->volume->opens.unseen_until <= time &&
	       present_version(use->file)->kind != CONTENT_UNREADABLE;
}

static void by_opens(Use *use, const Evidence *evidence)
{
	const Version *present = present_version(use->file);
	const Version *opened = version_opened(use);
	Millis start = use->starts->latest;

	if (opened && use->opens_alone)
		use->held = opened;
	if (use->is_unread) {
		conclude(use, USE_CURRENT, EVIDENCE_NEVER_OPENED);
	} else if (opened && use->opens_alone
	                   ? will_do(use, opened)
	                   : opened && status_between(use, start, opened->until) == USE_CURRENT) {
		conclude(use, USE_CURRENT, opened == present ? EVIDENCE_OPENS : EVIDENCE_START);
	} else if (!missed_start(use) && will_do(use, use->held) &&
	           is_unopened_since(use, use->held->until)) {
		conclude(use, USE_CURRENT, EVIDENCE_START);
	} else if (is_opened_again_and_again(use, evidence)) {
		conclude(use, USE_CURRENT, EVIDENCE_OPENS);
		use->held = present;
	} else {
		/* So soon after its start, the program may have written the Secret itself. */
		bool is_sure = opened && !will_do(use, use->held) && !missed_start(use) &&
		               (present->opens_in_time || !use->opens_alone) &&
		               present->since >= start + START_PRECISION + use->delay;

		conclude(use, is_sure ? USE_STALE : USE_UNKNOWN, is_sure ? EVIDENCE_OPENS : EVIDENCE_NONE);
		if (use->is_running && (use->opens_alone || use->state.traits & USE_IS_CERTIFICATE))
			use->due = lacking_since(use) + time_to_take(use, evidence);
	}
}

/* The strongest evidence decides. */
static void weigh(Use *use, const Evidence *evidence)
{
	const Starts *starts = use->starts;
	bool is_file = use->state.route == ROUTE_FILE;

	use->held = starts            ? version_at(use->file, starts->latest)
	            : use->is_running ? use->file->versions
	                              : present_version(use->file);
	if (use->state.route == ROUTE_INIT_ONLY) {
		conclude(use, USE_CURRENT, EVIDENCE_ROUTE);
	} else if (use->volume->held_back && use->file->count > 1 && !will_do(use, use->held)) {
		conclude(use, USE_STALE, EVIDENCE_ROUTE);
	} else if (by_handshake(use, evidence)) {
		return;
	} else if (!starts) {
		use->held = use->is_running ? version_opened(use) ?: use->held : use->held;
		conclude(use, will_do(use, use->held) ? USE_CURRENT : USE_UNKNOWN,
		         use->is_running ? EVIDENCE_NONE : EVIDENCE_START);
	} else {
		UseStatus status = is_file && !use->is_read_once
		                           ? status_between(use, starts->latest, FOR_EVER)
		                           : status_if_taken_at(use, starts->latest);

		use->is_unread = is_unopened_since(use, use->starts->latest);
		if (status == USE_CURRENT)
			conclude(use, status, EVIDENCE_START);
		else if (status == USE_STALE && (!is_file || use->is_read_once))
			conclude(use, status, is_file ? EVIDENCE_PROFILE : EVIDENCE_ROUTE);
		else if (!is_file || use->is_read_once)
			conclude(use, status, EVIDENCE_NONE);
		else
			by_opens(use, evidence);
		weigh_first_start(use);
	}
}

static void blame(Use *use, Code code, const char *subject)
{
	use->state.soundness = VALUE_FAULTY;
	use->state.fault = code;
	use->state.fault_subject = use->fault_subject = xstrdup(subject);
}

static bool lies_in_changed_volume(const Volumes *volumes, const char *subject)
{
	for (size_t i = 0; i < volumes->count; i++)
		if (volumes->items[i].has_changed && volume_has_subject(&volumes->items[i], subject))
			return true;
	return false;
}

/* The worst in the use's own volume. A change can also spoil another folder, as a CA does its certificates.
 */
static const Finding *fault_of(const Use *use, const Evidence *evidence)
{
	bool is_unseen = use->file->count == 1;
	const Finding *found = NULL;

	for (size_t i = 0; i < evidence->findings->count; i++) {
		const Finding *finding = &evidence->findings->items[i];
		bool is_own = volume_has_subject(use->volume, finding->subject);
		bool is_brought = verdict_has_finding(evidence->faults, finding, false);

		/* An extension's findings say that a value is not in effect, and nothing against the value.
		 */
		if (finding->code == CODE_SECRET_STALE || finding->code == CODE_TRUST_BUNDLE_STALE)
			continue;
		if (is_own && finding->severity == SEVERITY_ERROR)
			return finding;
		if (is_own ? is_brought || is_unseen
		           : is_brought &&
		                     !lies_in_changed_volume(evidence->ports->volumes, finding->subject))
			found = found ?: finding;
	}
	return found;
}

static bool is_unreadable(const Use *use, const Evidence *evidence, const char *subject)
{
	for (size_t i = 0; use->volume->tls.leaves.incomplete && i < evidence->findings->unchecked_count; i++)
		if (text_equal(evidence->findings->unchecked[i].subject, subject))
			return true;
	return present_version(use->file)->kind == CONTENT_UNREADABLE || !use->volume->checked ||
	       use->volume->held_back;
}

static void judge_soundness(Use *use, const Evidence *evidence, Findings *findings)
{
	const Version *present = present_version(use->file);
	/* A program that has taken the new one by itself still has connections that were made with the old.
	 */
	const Version *first = use->starts ? version_at(use->file, use->starts->latest) : use->file->versions;
	X509 *earlier = use->port && use->port->successor ? port_certificate(use->port) : first->tls.leaf;
	const Finding *fault = fault_of(use, evidence);
	AUTO(char) subject = volume_subject(use->volume, use->file);
	SCOPED(Findings) regression = {.ignored = evidence->ignored};

	if (present->kind == CONTENT_ABSENT && use->is_required) {
		use->state.soundness = VALUE_VANISHED;
		conclude(use, USE_CURRENT, EVIDENCE_NONE);
	} else if (fault) {
		blame(use, fault->code, fault->subject);
	} else if (is_unreadable(use, evidence, subject)) {
		use->state.soundness = VALUE_UNREADABLE;
	} else if (check_regression(subject, earlier, present->tls.leaf, &regression)) {
		blame(use, CODE_CERT_REGRESSED, subject);
		findings_merge(findings, &regression, NULL, NULL);
	}
}

static bool awaits_port(const Use *use, const Ports *ports)
{
	return !use->port && use->has_ports && use->state.traits & USE_IS_CERTIFICATE &&
	       !use_is_bundle(use) && ports_are_awaited(ports);
}

/* A reload reads the same files again, so it cannot bring in what was copied or set at the pod's start. */
static bool reload_can_help(const Use *use)
{
	return use->state.route == ROUTE_FILE && use->state.traits & USE_IS_CERTIFICATE &&
	       use->is_applications && use->is_running && !use->is_read_once &&
	       (use->port || use->is_followed);
}

/* A container may have started, on either value, since the agent last heard of it. */
static bool awaits_description(const Use *use, const Evidence *evidence)
{
	Millis lag = !use->is_running && use->state.route != ROUTE_COPY && use->state.status == USE_CURRENT
	                     ? DESCRIPTION_LAG
	                     : 0;

	return *use->state.container && !use->port && use->state.route != ROUTE_INIT_ONLY &&
	       evidence->described_at < present_version(use->file)->since + lag;
}

/* Makes pending what time or a reload may yet cure. */
static void settle(Use *use, const Evidence *evidence, bool may_reload, Wanted *wanted)
{
	const Version *present = present_version(use->file);
	Millis known_at = use->port ? use->port->asked_at : evidence->now;
	bool waits = awaits_port(use, evidence->ports);

	wanted->all_ports |= !use->port && present->tls.leaf;
	if (!waits && may_reload && reload_can_help(use)) {
		bool has_asked = evidence->reload_asked_at >= present->seen;
		/* One that was delivered before this change says nothing of the next. */
		bool has_failed = evidence->reload_failed && (has_asked || !evidence->reload_asked_at);
		bool is_patient = evidence->reloads_unasked && evidence->profile->reloads_itself;

		wanted->reload |= !has_asked && (!is_patient || known_at >= use->due);
		waits = !has_asked && !has_failed;
		if (has_asked && !has_failed)
			use->due = evidence->reload_asked_at + evidence->time_to_reload;
	}
	if (known_at < use->due && use->due < wanted->look_again)
		wanted->look_again = use->due;
	if (waits || known_at < use->due)
		use->state.status = USE_PENDING;
}

static void date(Use *use)
{
	const Version *present = present_version(use->file);
	bool has_older = use->held != present && (use->is_followed || version_opened(use));
	X509 *old = use->port ? port_certificate(use->port) : has_older ? use->held->tls.leaf : NULL;

	use->state.changed = present->since;
	use->state.changed_before = use->file->count > 2 ? present[-1].since : 0;
	if (old && use->state.status != USE_CURRENT)
		certificate_dates(old, &use->state.old_not_before, &use->state.old_not_after);
}

Wanted uses_judge(Uses *uses, const Evidence *evidence, Findings *findings)
{
	Wanted wanted = {.look_again = FOR_EVER};
	bool may_reload = evidence->can_reload;

	ARRAY_EACH (Use, use, uses->items, uses->count) {
		weigh(use, evidence);
		use->is_listed =
			use->file->count > 1 || missed_start(use) || use->state.status != USE_CURRENT;
		if (!use->is_listed)
			continue;
		judge_soundness(use, evidence, findings);
		date(use);
		may_reload &= use->state.soundness == VALUE_SOUND || use->state.route != ROUTE_FILE ||
		              use->is_unread;
	}
	ARRAY_EACH (Use, use, uses->items, uses->count) {
		if (use->is_listed && awaits_description(use, evidence)) {
			use->state.status = USE_PENDING;
			wanted.newer_description = true;
		} else if (use->state.status != USE_CURRENT) {
			settle(use, evidence, may_reload, &wanted);
		}
	}
	return wanted;
}
