#include "use_report.h"

#include "tenantguard/base/text.h"

#include <string.h>

#define MOST_KEYS_NAMED 12

static bool may_be_stale(const Use *use)
{
	return use->state.status == USE_STALE || use->state.status == USE_UNKNOWN;
}

static bool is_reported(const Use *use)
{
	return use->is_followed || use->port || use->state.evidence == EVIDENCE_PROFILE ||
	       use->state.evidence == EVIDENCE_LOGIN;
}

static const char *secret_word(const Use *use)
{
	return strchr(use->state.secret, '/') ? NULL : use->state.secret;
}

/* Whether a pod may go is for the controller to say, which knows the holds. */
static void advise(const UseReport *report, const Use *use, Finding *finding)
{
	const Reloader *reloader = report->reloader;
	bool is_reloadable = use->state.route == ROUTE_FILE && use->state.traits & USE_IS_CERTIFICATE;
	AUTO(char) secret = text_shell_word(use->state.secret);
	AUTO(char) next = secret_word(use) ? xasprintf("tenantguard rotation %s", secret)
	                                   : xstrdup("tenantguard status");
	AUTO(char) first = NULL;

	if (use->state.traits & USE_IS_FIRST_START)
		first = xasprintf("Clients that take the new password are locked out until %s has it too. "
		                  "Change it with %s.",
		                  report->profile->program,
		                  report->profile->password_change ?: "the database's own command");
	else if (use->state.traits & USE_IS_SHARED)
		first = xstrdup("All peers must have the same value: keep the old one valid for now.");
	else if (is_reloadable && reloader->failure)
		first = xasprintf("The agent could not reload the application: %s.", reloader->failure);
	else if (is_reloadable && reloader->asked_at >= present_version(use->file)->seen)
		first = xstrdup(
			"The agent's reload did not help and is not repeated. See the application's log.");
	else if (is_reloadable && !use->is_read_once)
		first = xstrdup("Have the application reload, which tenantguard.dev/reload can do.");
	finding_set_fix(finding, "%s For the next step and what holds it, run: %s",
	                first ?: "Keep the old value valid for now.", next);
}

static const char *describe_why(const Use *use)
{
	static const char *const routes[ROUTE_COUNT] = {
		[ROUTE_FILE] = "its program reads the file only at start",
		[ROUTE_VARIABLE] = "it takes this Secret through variables",
		[ROUTE_ENV_FROM] = "it takes this Secret through variables",
		[ROUTE_SUB_PATH] = "it takes this Secret through a subPath mount",
		[ROUTE_COPY] = "it is an init container, and the application uses the copy that it made"};

	if (use->state.evidence == EVIDENCE_OPENS)
		return use->opens_alone ? "it opened the old file and has not opened the new one"
		                        : "the old file was opened, and an exec probe or another container "
		                          "opens it too";
	if (use->state.status == USE_STALE)
		return routes[use->state.route];
	if (use->file->count == 1)
		return "the volume changed while the agent was not running";
	return use->state.route == ROUTE_FILE && !use->is_read_once
	               ? "nothing shows that it has read the new file"
	               : "it changed close to that start";
}

static Code code_of(const Use *use)
{
	return use->state.route == ROUTE_FILE && use_is_bundle(use) ? CODE_TRUST_BUNDLE_STALE
	                                                            : CODE_SECRET_STALE;
}

static const char *subject_of(const Use *use)
{
	const Mount *mount = use->volume->mount;

	return code_of(use) == CODE_SECRET_STALE ? use->subject : mount->stage_to ?: mount->path;
}

/* A port has a finding of its own, unless its file no longer has a server's certificate to compare with. */
static bool is_left_to_port(const Use *use)
{
	const X509 *leaf = present_version(use->file)->tls.leaf;

	if (!use->port || use->state.route != ROUTE_FILE)
		return false;
	return use->state.soundness != VALUE_SOUND ||
	       !version_with_leaf(use->file, port_certificate(use->port)) ||
	       (leaf && leaves_find(&use->volume->tls.leaves, leaf));
}

/* What keeps a staged copy back is a finding already. */
static bool needs_finding(const Use *use)
{
	if (use->state.evidence == EVIDENCE_LOGIN && !use->state.changed)
		return false;
	return may_be_stale(use) && is_reported(use) && !use->volume->held_back && !is_left_to_port(use);
}

static bool share_finding(const Use *a, const Use *b)
{
	return text_equal(a->state.secret, b->state.secret) &&
	       text_equal(a->state.container, b->state.container);
}

static int concern(const Use *use)
{
	return 2 * !!(use->state.traits & USE_IS_FIRST_START) + (use->state.status == USE_STALE);
}

static void add_finding(const UseReport *report, const Use *use, const char *keys, bool has_expired,
                        Findings *findings)
{
	TimeText started = timestamp_text(use->starts ? use->starts->date : 0);
	const char *has = use->state.status == USE_STALE ? "still has" : "may still have";
	AUTO(char) message = NULL;

	if (use->state.traits & USE_IS_FIRST_START)
		message = xasprintf(
			"%s changed, but %s reads that password only when it creates its data, so it "
			"still has the earlier one unless somebody changed it there too",
			keys, report->profile->program);
	else if (code_of(use) == CODE_TRUST_BUNDLE_STALE)
		message = xasprintf(
			"container %s started at %s and %s the earlier CAs of %s, since %s; it then refuses "
			"certificates from a new one",
			use->state.container, started.text, has, keys, describe_why(use));
	else
		message = xasprintf("container %s started at %s and %s the earlier value of %s, since %s",
		                    use->state.container, started.text, has, keys, describe_why(use));
	advise(report, use,
	       findings_add(findings, code_of(use), has_expired ? SEVERITY_ERROR : SEVERITY_WARNING,
	                    subject_of(use), "%s", message));
}

/* One for a container's uses of one Secret, in the words of the most serious. */
static void add_finding_of_group(const UseReport *report, const Use *first, const Use *end, Code code,
                                 Findings *findings)
{
	SCOPED(StringList) keys = {0};
	const Use *worst = NULL;
	bool has_expired = false;

	for (const Use *use = first; use < end; use++)
		if (needs_finding(use) && code_of(use) == code && (!worst || concern(use) > concern(worst)))
			worst = use;
	for (const Use *use = first; worst && use < end; use++) {
		if (!needs_finding(use) || code_of(use) != code || concern(use) / 2 != concern(worst) / 2)
			continue;
		string_list_add_once(&keys, keys.count < MOST_KEYS_NAMED ? use->key : "and more");
		has_expired |= use->state.status == USE_STALE && use->state.old_not_after &&
		               use->state.old_not_after < report->now;
	}
	AUTO(char) text = string_list_join(&keys, ", ");
	if (worst)
		add_finding(report, worst, text, has_expired, findings);
}

static void keep_old_end(const Use *use, const char *subject, Findings *findings)
{
	ARRAY_EACH (Expiry, entry, findings->expiries, findings->expiry_count) {
		if (text_equal(entry->subject, subject) && use->state.old_not_after < entry->not_after) {
			entry->not_before = use->state.old_not_before;
			entry->not_after = use->state.old_not_after;
		}
	}
}

static void add_doubts(const Use *use, Findings *findings)
{
	AUTO(char) subject = volume_subject(use->volume, use->file);

	if (use->state.old_not_after && !use->port)
		keep_old_end(use, subject, findings);
	if (use->state.soundness == VALUE_VANISHED)
		findings_add_unchecked(findings, use->subject,
		                       "%s is gone, and container %s cannot start again without it", use->key,
		                       use->state.container);
	else if (use->is_listed && use->state.status != USE_CURRENT && !is_reported(use) &&
	         use->volume->mount && !use->volume->held_back &&
	         (use->starts || use->state.traits & USE_IS_CERTIFICATE) &&
	         (may_be_stale(use) || !use->starts))
		findings_add_unchecked(findings, subject,
		                       "it changed after the application started, and nothing shows whether "
		                       "the new %s is in use",
		                       use_is_bundle(use)                       ? "CA"
		                       : use->state.traits & USE_IS_CERTIFICATE ? "certificate"
		                                                                : "value");
}

static void mark_as_served(const Leaves *leaves, X509 *served, Findings *findings)
{
	for (size_t i = 0; i < leaves->count; i++) {
		for (size_t j = 0; j < findings->expiry_count; j++)
			if (text_equal(findings->expiries[j].subject, leaves->items[i].subject))
				findings->expiries[j].served |=
					X509_cmp(served, leaves->items[i].certificate) == 0;
	}
}

/* The stale use whose file has a sound certificate that the port should serve. */
static const Use *use_behind(const UseReport *report, const Port *port, Leaf **successor)
{
	const Leaves *leaves = &report->ports->mounted.leaves;

	ARRAY_EACH (const Use, use, report->uses->items, report->uses->count) {
		AUTO(char) subject =
			use->port && may_be_stale(use) ? volume_subject(use->volume, use->file) : NULL;

		if (!subject ||
		    !(port->successor ? text_equal(port->successor, subject)
		                      : version_with_leaf(use->file, port_certificate(port)) != NULL))
			continue;
		for (*successor = leaves->items; *successor && *successor < leaves->items + leaves->count;
		     ++*successor)
			if (text_equal((*successor)->subject, subject))
				return use;
	}
	return NULL;
}

static void check_port(const UseReport *report, const Port *port, Findings *findings)
{
	const TlsSummary *mounted = &report->ports->mounted;
	X509 *served = port_certificate(port);
	Leaf *successor;

	if (!served) {
		if (port->named_by_user)
			findings_add_unchecked(findings, port->name, "%s", port->error.text);
		return;
	}
	if (port->is_mounted) {
		mark_as_served(&mounted->leaves, served, findings);
		check_served_chain(port->name, served, port->chain, &mounted->leaves, &mounted->authorities,
		                   findings);
		return;
	}
	const Use *use = use_behind(report, port, &successor);
	size_t before = findings->count;
	list_served_certificate(port->name, served, findings);
	if (port->is_ahead)
		findings_add_unchecked(
			findings, port->name,
			"it serves a newer certificate than the mounted one, from another source");
	else if (use)
		check_served_certificate(port->name, served, &(Leaves){.items = successor, .count = 1},
		                         report->now, findings);
	else if (served_state(served, &mounted->leaves) == SERVED_UNKNOWN)
		check_served_certificate(port->name, served, &mounted->leaves, report->now, findings);
	if (use && findings->count > before)
		advise(report, use, &findings->items[before]);
}

void uses_add_findings(const UseReport *report, Findings *findings)
{
	const Use *first = report->uses->items;
	const Use *end = first ? first + report->uses->count : NULL;

	for (const Use *use = first; use < end; use++) {
		add_doubts(use, findings);
		if (use + 1 < end && share_finding(use, use + 1))
			continue;
		add_finding_of_group(report, first, use + 1, CODE_SECRET_STALE, findings);
		add_finding_of_group(report, first, use + 1, CODE_TRUST_BUNDLE_STALE, findings);
		first = use + 1;
	}
	for (size_t i = 0; i < report->ports->count; i++)
		check_port(report, &report->ports->items[i], findings);
}

static void add_trust(Trust *trust, const TlsFile *file)
{
	authorities_add_identifiers(&trust->trusts, &file->trusts);
	authorities_add_identifiers(&trust->issuers, &file->issuers);
}

static bool are_alike(const UseState *a, const UseState *b)
{
	return text_equal(a->secret, b->secret) && text_equal(a->container, b->container) &&
	       a->route == b->route && a->status == b->status && a->soundness == b->soundness &&
	       a->traits == b->traits;
}

/* Returns whether an entry that is there already now stands for this use too. */
static bool fold_into(PodUses *states, const UseState *state)
{
	ARRAY_EACH (UseState, alike, states->items, states->count) {
		if (!are_alike(alike, state) || state->old_not_after)
			continue;
		alike->key = "";
		alike->changed = state->changed > alike->changed ? state->changed : alike->changed;
		return true;
	}
	return false;
}

void uses_add_states(const Uses *uses, PodUses *states)
{
	ARRAY_EACH (const Use, use, uses->items, uses->count) {
		if (use->state.route != ROUTE_INIT_ONLY && !use->is_unread) {
			add_trust(&states->loaded, &use->held->tls);
			add_trust(&states->mounted, &present_version(use->file)->tls);
		}
		if (use->is_listed && is_reported(use) &&
		    !(states->count >= USES_MAX / 2 && fold_into(states, &use->state)))
			pod_uses_add(states, &use->state);
	}
}
