/* The holds that follow from the workload itself, each as one function. holds.def has their rows. */
#include "planner.h"
#include "tenantguard/base/text.h"
#include "tenantguard/secret/application.h"

/* An old certificate is about to end in the last tenth of its life, but at most this long before. */
#define URGENT_SECONDS 86400
#define QUICK_RETRY_SECONDS 2
/* How many rounds may follow each other closely: for a doubt, for a stale pod, and where that costs no
 * serving pod or undoes harm. */
#define STREAK_IN_DOUBT 2
#define STREAK_MAX 3
#define STREAK_TO_MEND 6

/* Gives the message, for the caller to free, or NULL. It may name a pod as the hold's subject. */
typedef char *Finder(const Planner *planner, const Pod **subject);
#define FINDER(name) static char *name(const Planner *planner, __attribute__((unused)) const Pod **subject)

/* The kubelet, or our watch of the Secrets, tells of one that is gone while the pods still see its files. */
FINDER(secret_missing)
{
	for (size_t i = 0; i < planner->findings->count; i++) {
		const Finding *finding = &planner->findings->items[i];

		if (finding->code == CODE_CREDENTIAL_MISSING && finding_is_fault(finding))
			return xstrdup("a Secret or key that the pods need is missing, so a new pod could "
			               "not start");
	}
	return NULL;
}

static bool stores_data(const Planner *planner)
{
	return planner->standing->stores_data || pod_is_data_store(planner->pod->spec);
}

/* A ReplicaSet starts the new pod as soon as the old one begins to terminate. */
FINDER(concurrent_writers)
{
	if (!kind_has_replica_sets(planner->workload->kind))
		return NULL;
	if (planner->workload->strategy == STRATEGY_RECREATE)
		return xstrdup("its strategy is Recreate, and after an eviction the new pod would start "
		               "beside the old");
	if (!planner->pod->spec->claim_count || (planner->standing->claims_shared && !stores_data(planner)))
		return NULL;
	return xasprintf("%s, and after an eviction the new pod would start while the old one still writes",
	                 stores_data(planner) ? "it is a data store on a claim"
	                                      : "it writes a claim that is not known to be ReadWriteMany");
}

/*
 * An image such as Thanos's has stateless roles too. With nowhere to write, it is in one of those. A program
 * that is always a data store may keep its data in memory.
 */
static bool is_stateless_role(const PodSpec *spec)
{
	const Container *application = application_container_of(spec);

	return pod_is_data_store(spec) && !pod_profile(spec)->data_store && !application->writes_files;
}

FINDER(data_without_claim)
{
	const PodSpec *spec = planner->pod->spec;

	if (spec->has_claim)
		return NULL;
	if (stores_data(planner) && !is_stateless_role(spec))
		return xstrdup("it is a data store with no PersistentVolumeClaim, so its data would go with "
		               "the pod");
	if (planner->workload->kind == &kind_stateful_set &&
	    (spec->writes_empty_dir || spec->has_ephemeral_claim))
		return xstrdup("it is a StatefulSet with no PersistentVolumeClaim, and what it writes would "
		               "go with the pod");
	return NULL;
}

FINDER(restart_forbidden)
{
	const Profile *profile = pod_profile(planner->pod->spec);

	if (profile->restart_forbidden)
		return xasprintf("%s needs a person after a restart, because %s", profile->program,
		                 profile->restart_forbidden);
	return planner->standing->forbids_restart ? xstrdup("its program needs a person after a restart")
	                                          : NULL;
}

FINDER(run_by_operator)
{
	if (planner->workload->template)
		return NULL;
	return xasprintf("it is a %s with no pod template, so the order of restarts is not ours to choose",
	                 planner->workload->meta.kind);
}

static bool is_ordered_by_others(const Workload *workload)
{
	return workload->strategy == STRATEGY_ON_DELETE || workload->strategy == STRATEGY_OTHER;
}

FINDER(on_delete)
{
	if (!planner->workload->template || !is_ordered_by_others(planner->workload))
		return NULL;
	return xasprintf(
		"its update strategy is %s, so an operator or a person chooses the order of restarts",
		planner->workload->strategy_name);
}

FINDER(not_recreated)
{
	const Workload *workload = planner->workload;

	if (workload->misscheduled > 0)
		return xstrdup("a pod runs on a node where the DaemonSet would not make it again, as under a "
		               "later taint");
	if (*workload->create_error)
		return xasprintf("the %s cannot create pods", workload->meta.kind);
	if (workload->kind == &kind_stateful_set && stateful_set_index(workload, planner->pod->name) < 0)
		return xasprintf("the StatefulSet is scaling down, and would not make pod %s again",
		                 planner->pod->name);
	return NULL;
}

FINDER(do_not_disrupt)
{
	if (!planner->pod->spec->do_not_disrupt)
		return NULL;
	*subject = planner->pod;
	return xstrdup("it has karpenter.sh/do-not-disrupt, or "
	               "cluster-autoscaler.kubernetes.io/safe-to-evict: \"false\"");
}

FINDER(round_failed)
{
	if (!planner->last || planner->last->result != HEAL_INEFFECTIVE)
		return NULL;
	return xstrdup("a new pod has failed on this value, so no other is replaced");
}

/*
 * A pod that writes its own Secret some time after its start would be replaced for ever. Nothing tells that
 * from a person's changes, so the less a round costs, the more may follow each other.
 */
FINDER(secret_keeps_changing)
{
	int64_t most = STREAK_MAX;

	if (planner->pod_is_down || planner->standing->changed_back || planner->surges)
		most = STREAK_TO_MEND;
	else if (planner->pod_state == STANDING_UNKNOWN && round_made(planner->last, planner->pod) &&
	         !planner->last->round.proven)
		most = STREAK_IN_DOUBT;
	if (!planner->begins_round || planner->round.streak <= most)
		return NULL;
	return xasprintf(
		"the Secret has changed soon after each of the last %lld rounds, so a pod may be writing it",
		(long long)planner->round.streak - 1);
}

static const HealRecord *awaited_retry(const Planner *planner, bool quick)
{
	const HealRecord *record = last_round(&planner->plan->records, false);

	if (!record || !heal_result_info(record->result)->changed_nothing || planner->context->manual ||
	    (record->result == HEAL_SKIPPED) != quick ||
	    record->round.changed_at < planner->standing->changed_at)
		return NULL;
	time_t pause = quick ? QUICK_RETRY_SECONDS : whole_seconds(planner->context->policy->verify);
	return planner_waits_until(planner, heal_record_last_action(record) + pause) ? record : NULL;
}

FINDER(step_refused)
{
	const HealRecord *record = awaited_retry(planner, false);

	return record ? xstrdup(record->message) : NULL;
}

FINDER(no_room_to_surge)
{
	if (!planner->lacks_room || planner->remedy != REMEDY_SURGE)
		return NULL;
	return xstrdup("one more pod could not be created or scheduled, or the old one could not be evicted");
}

static const char *window_of(const WorkloadView *view)
{
	const char *text = view->workload->meta.window;

	if (!*text && view->owner)
		text = view->owner->meta.window;
	return !*text && view->namespace ? view->namespace->meta.window : text;
}

Window planner_window(const Planner *planner)
{
	Window window;
	Error ignored;

	return window_parse(window_of(planner->view), &window, &ignored) == 0 ? window : (Window){0};
}

static bool window_is_open(const Planner *planner)
{
	Window window = planner_window(planner);

	return window.days && window_opens_at(&window, planner->now) == planner->now;
}

/* Its expiry would be a longer outage. */
static bool certificate_is_ending(const Planner *planner)
{
	const Standing *standing = planner->standing;
	time_t tenth = (standing->old_not_after - standing->old_not_before) / 10;

	return standing->old_not_after &&
	       !planner_waits_until(planner, standing->old_not_after -
	                                             (tenth < URGENT_SECONDS ? tenth : URGENT_SECONDS));
}

FINDER(only_pod)
{
	size_t count = 0;

	for (size_t i = 0; i < planner->view->pod_count; i++)
		count += planner_counts(planner, planner->view->pods[i]);
	if (planner->surges || count > 1 || planner_lacks_pods(planner) || window_is_open(planner) ||
	    certificate_is_ending(planner))
		return NULL;
	return xasprintf(
		"it is the only pod, so an eviction is an outage%s%s",
		planner->lacks_room ? ", and a quota, the scheduler or a disruption budget stopped its surge"
				    : "",
		planner->standing->old_not_after ? ". It is evicted shortly before its certificate ends"
						 : "");
}

FINDER(window_shut)
{
	const char *text = window_of(planner->view);
	time_t ends = planner->standing->old_not_after;
	Window window;
	Error err;

	if (!*text)
		return NULL;
	if (window_parse(text, &window, &err) < 0)
		return xasprintf("the annotation " ANNOTATION_WINDOW
		                 " cannot be read: %s. Write `always`, or a time such "
		                 "as `Sat,Sun 02:00-05:00 +01:00`",
		                 err.text);
	time_t opens_at = window_opens_at(&window, planner->now);
	if (!planner_waits_until(planner, opens_at) || (ends && ends <= opens_at))
		return NULL;
	return xasprintf("the window (%s) is shut until %s", text, timestamp_text(opens_at).text);
}

static bool is_starting(const Planner *planner, const Pod *pod)
{
	return !pod_keeps_crashing(pod) &&
	       planner_waits_until(planner, pod->created + planner_start_seconds(planner));
}

/* Under OrderedReady, a pod is made again only once every lower one is ready. */
static bool keeps_next_pod_away(const Planner *planner, const Pod *pod)
{
	const Workload *set = planner->workload;

	return set->kind == &kind_stateful_set && !set->set.parallel &&
	       stateful_set_index(set, pod->name) < stateful_set_index(set, planner->pod->name);
}

FINDER(pod_down)
{
	for (size_t i = 0; i < planner->view->pod_count; i++) {
		const Pod *pod = planner->view->pods[i];

		if (!planner_counts(planner, pod) || planner_is_healthy(planner, pod) ||
		    is_starting(planner, pod) || (pod == planner->pod && planner->pod_is_down))
			continue;
		*subject = pod;
		return xstrdup("it is not Ready, and only one pod may be down");
	}
	return NULL;
}

FINDER(rollout_under_way)
{
	const WorkloadView *view = planner->view;
	bool rolling = planner->workload->rolling;

	if (planner->workload->paused)
		return xasprintf("the %s is paused", planner->workload->meta.kind);
	/* During a rollback the status has one revision, and only the pods show the other. */
	for (size_t i = 0; i < view->pod_count; i++)
		rolling |= pod_is_live(view->pods[i]) &&
		           pod_revision(view, view->pods[i]) == POD_REVISION_OUTDATED;
	return rolling && planner->workload->template ? xstrdup("a rollout is under way") : NULL;
}

FINDER(silenced)
{
	if (planner->pod_state != STANDING_SILENCED)
		return NULL;
	*subject = planner->pod;
	return xstrdup("the finding is silenced");
}

FINDER(remedy_off)
{
	return heal_remedy_obstacle(planner->context, planner->remedy);
}

/* A person needs no annotation, but the window may be on the owner too. */
FINDER(not_allowed)
{
	return heal_workload_obstacle(planner->context, planner->view)
	               ?: heal_unreadable_obstacle(planner->view);
}

/* Pods that are down follow each other at once, but a StatefulSet's only when the last one is back. */
static bool may_follow_at_once(const Planner *planner)
{
	const HealRecord *record = planner->last;
	const Pod *old = view_pod(planner->view, record->round.step.pod);

	if (!planner->pod_is_down || record->round.step.state != STEP_EVICTING ||
	    (old && !old->deleting && text_equal(old->uid, record->round.step.pod_uid)))
		return false;
	return planner->workload->kind != &kind_stateful_set || !planner_lacks_pods(planner);
}

FINDER(step_under_way)
{
	const HealRecords *records = &planner->plan->records;
	const Step *step = planner->last ? &planner->last->round.step : &(Step){0};

	if (step->state && !may_follow_at_once(planner))
		return xasprintf("pods go one at a time, and pod %s is being replaced", step->pod);
	for (size_t i = 0; i < planner->view->pod_count; i++) {
		const Pod *pod = planner->view->pods[i];

		if (*pod->released && pod_is_live(pod))
			return xasprintf("pod %s is released from its ReplicaSet", pod->name);
		if (planner->pod_is_down && pod_is_live(pod) && !pod->ready &&
		    keeps_next_pod_away(planner, pod))
			return xasprintf("pod %s would not be made again until pod %s is ready",
			                 planner->pod->name, pod->name);
	}
	for (size_t i = 0; i < records->count; i++)
		if (!remedy_rotates(records->items[i].remedy) &&
		    heal_result_info(records->items[i].result)->pending)
			return xasprintf("it waits for the result of %s",
			                 remedy_names[records->items[i].remedy]);
	if (planner->plan->action.count || awaited_retry(planner, true))
		return xstrdup("another request comes first");
	return NULL;
}

/* The round has timed its own pods. For the others, only their node's clock says since when they are Ready.
 */
FINDER(pod_starting)
{
	for (size_t i = 0; i < planner->view->pod_count; i++) {
		const Pod *pod = planner->view->pods[i];

		if (!planner_counts(planner, pod) || (pod == planner->pod && planner->pod_is_down))
			continue;
		bool is_vouched_for = planner->surges ||
		                      (!planner->begins_round && round_made(planner->last, pod)) ||
		                      pod == planner->pod;
		time_t ready_at = pod->ready_changed <= planner->now ? pod->ready_changed : pod->created;
		if (planner_is_healthy(planner, pod)
		            ? is_vouched_for ||
		                      !planner_waits_until(planner,
		                                           ready_at + planner_steady_seconds(planner, pod))
		            : !is_starting(planner, pod))
			continue;
		*subject = pod;
		return xstrdup("it is not steadily Ready yet");
	}
	if (planner_lacks_pods(planner))
		return xstrdup("a pod is missing");
	return planner->awaits_new_pod && !planner->surges && !planner->pod_is_down
	               ? xstrdup("the last new pod is not steadily Ready yet")
	               : NULL;
}

FINDER(pod_unheard)
{
	for (size_t i = 0; i < planner->view->pod_count; i++) {
		*subject = planner->view->pods[i];
		if (standing_of(planner->standing, i).state == STANDING_UNHEARD &&
		    planner_counts(planner, *subject))
			return xstrdup("its agent has not said which values it uses, and may have a reason "
			               "against a restart");
	}
	return NULL;
}

static bool takes_several_secrets(const PodSpec *spec)
{
	for (size_t i = 1; i < spec->use_count; i++)
		if (!text_equal(spec->uses[i].secret, spec->uses[0].secret))
			return true;
	return false;
}

/* One upgrade changes several Secrets, moments apart. A surge needs no wait, since it can be taken back. */
FINDER(secrets_settling)
{
	time_t settled = planner->standing->changed_at + whole_seconds(planner->context->policy->steady) / 2;

	if (!planner->begins_round || planner->surges || !takes_several_secrets(planner->pod->spec) ||
	    !planner_waits_until(planner, settled))
		return NULL;
	return xstrdup("another of its Secrets may have changed too");
}

/* A round that closely follows another mends what that one did, and the streak limits those. */
FINDER(rate_reached)
{
	if (!planner->begins_round || planner->round.streak > 1 || !planner->context->rate_frees_at)
		return NULL;
	findings_recheck_at(planner->findings, planner->context->rate_frees_at);
	return xstrdup("the number of heals allowed in ten minutes has been reached");
}

void find_holds(Planner *planner)
{
	static Finder *const finders[HOLD_COUNT] = {
#define HOLD(id, name, scope, kind, flags, finder, why, release) finder,
#include "tenantguard/rotation/holds.def"
#undef HOLD
	};
	/* With no pod left to replace, these still say why the rotation is not over. */
	const HoldSet without_pod = HOLD_BIT(HOLD_VALUE_UNSOUND) | HOLD_BIT(HOLD_FIRST_START_PASSWORD) |
	                            HOLD_BIT(HOLD_STEP_REFUSED) | HOLD_BIT(HOLD_STEP_UNDER_WAY) |
	                            HOLD_BIT(HOLD_POD_UNHEARD) | HOLD_BIT(HOLD_CHANGE_NOT_SEEN) |
	                            HOLD_BIT(HOLD_POD_UNGUARDED);
	HoldSet wanted = planner->pod ? ~(HoldSet)0 : without_pod;
	HoldSet lifted = standing_lifted(planner->standing);
	const Holds *reported = &planner->standing->holds;

	if (planner->last &&
	    standing_override_time(planner->standing, HOLD_ROUND_FAILED) < planner->last->round.step.time)
		lifted &= ~HOLD_BIT(HOLD_ROUND_FAILED);
	ARRAY_EACH (const Hold, hold, reported->items, reported->count)
		if (wanted & HOLD_BIT(hold->code))
			holds_add(planner->holds, hold->code, hold->subject, "%s", hold->message);
	for (HoldCode code = 0; code < HOLD_COUNT; code++) {
		const Pod *pod = NULL;
		AUTO(char) message =
			finders[code] && wanted & HOLD_BIT(code) ? finders[code](planner, &pod) : NULL;

		if (!message)
			continue;
		AUTO(char) subject =
			pod ? xasprintf("pod/%s", pod->name) : workload_subject(&planner->workload->key);
		holds_add(planner->holds, code, subject, "%s", message);
	}
	ARRAY_EACH (Hold, hold, planner->holds->items, planner->holds->count)
		hold->lifted = lifted & HOLD_BIT(hold->code) ||
		               (planner->pod_is_down && !hold_info(hold->code)->binds_down_pods);
}
