/* What has become of the last round: its step's state, and how it ends. */
#include "planner.h"
#include "tenantguard/base/text.h"

/* A container that ends after this long had started well, so trying again will not help it. */
#define LATE_CRASH_SECONDS 10
#define SAME_MOMENT_SECONDS 2

static time_t verify_seconds(const Planner *planner)
{
	return remedy_seconds_allowed(planner->context->policy, REMEDY_RESTART);
}

static void end_round(Planner *planner, HealResult result, const char *why)
{
	HealRecord *record = planner->last;
	const char *remedy = remedy_names[record->remedy];

	heal_round_end_step(&record->round);
	if (result == HEAL_CURED)
		heal_plan_settle(planner->plan, record, result, "%s cured %s, by replacing %lld pod(s)",
		                 remedy, record->target, (long long)record->round.evictions);
	else if (result == HEAL_INEFFECTIVE)
		heal_plan_settle(planner->plan, record, result, "%s replaced a pod at %s, but %s", remedy,
		                 timestamp_text(record->round.step.time).text, why);
	else
		heal_plan_settle(planner->plan, record, result, "the %s of %s ended unverified: %s", remedy,
		                 record->target, why);
}

/* A stale pod that is no younger than the change was not made with the new value, whatever the times say. */
static bool is_replacement(const Planner *planner, size_t index)
{
	const Pod *pod = planner->view->pods[index];

	if (standing_of(planner->standing, index).state >= STANDING_UNKNOWN &&
	    pod->created <= planner->last->round.changed_at + SAME_MOMENT_SECONDS)
		return false;
	return pod_is_live(pod) && !*pod->released && round_made(planner->last, pod);
}

/* How long the run lasted after which a container crashed late; 0 if none did. */
static time_t late_crash(const Pod *pod, time_t *running_since)
{
	for (size_t i = 0; i < pod->spec->container_count; i++) {
		const Container *container = &pod->spec->containers[i];
		const ContainerStatus *status = &pod->statuses[i];
		time_t run = status->last_started ? status->last_finished - status->last_started : 0;

		*running_since = status->running_since;
		if (run >= LATE_CRASH_SECONDS && !container->ours && !container_runs_once(container))
			return run;
	}
	return 0;
}

/* With `still`, a crash counts only until the container has outlasted that run twice over. */
static const char *crash_of(const Planner *planner, const Pod *pod, bool still)
{
	time_t running_since = 0;
	time_t run = late_crash(pod, &running_since);

	if (pod_keeps_crashing(pod))
		return "the new pod keeps crashing";
	if (run && (!still || !running_since || planner_waits_until(planner, running_since + 2 * run)))
		return "the new pod crashed after it had started";
	return NULL;
}

static const char *failure_of(const Planner *planner, size_t index)
{
	const Pod *pod = planner->view->pods[index];
	PodStanding standing = standing_of(planner->standing, index);

	if (standing.faulty)
		return "the new pod reports an error";
	if (standing.state >= STANDING_UNKNOWN)
		return "the new pod is stale too";
	if (pod_agent_state(pod) == AGENT_NONE)
		return "the new pod has no guard, so nothing shows what it started with";
	/* A step has a deadline of its own. A pod that was only just made has no Ready condition. */
	time_t unready_since = pod->ready_changed > pod->created ? pod->ready_changed : pod->created;
	if (!planner->last->round.step.state && !pod->ready &&
	    !planner_waits_until(planner, unready_since + planner_start_seconds(planner)))
		return "the new pod did not stay ready";
	return crash_of(planner, pod, false);
}

static const char *find_failure(const Planner *planner, bool only_crashes)
{
	const char *failure = NULL;

	for (size_t i = 0; !failure && i < planner->view->pod_count; i++)
		if (is_replacement(planner, i))
			failure = only_crashes ? crash_of(planner, planner->view->pods[i], true)
			                       : failure_of(planner, i);
	return failure;
}

/* The pods that a step waits for. */
typedef struct {
	bool any; /* or else the old ones vouch, which says nothing of the value */
	bool unready;
	bool unplaced;
	bool unheard;
	time_t steady_seconds;
} NewPods;

/* Where none can be told from the old ones, as after a scale-down, all pods must vouch. */
static NewPods look_at_new_pods(const Planner *planner)
{
	const WorkloadView *view = planner->view;
	NewPods pods = {0};

	for (size_t i = 0; i < view->pod_count; i++)
		pods.any |= is_replacement(planner, i);
	for (size_t i = 0; i < view->pod_count; i++) {
		const Pod *pod = view->pods[i];

		if (pods.any ? !is_replacement(planner, i) : !planner_counts(planner, pod))
			continue;
		pods.unready |= !planner_is_healthy(planner, pod);
		pods.unplaced |= *pod->unschedulable != '\0';
		pods.unheard |= pods.any && standing_of(planner->standing, i).state == STANDING_UNHEARD;
		pods.steady_seconds = planner_steady_seconds(planner, pod);
	}
	if (planner->last->round.proven && planner->last->round.step.state == STEP_SURGING)
		pods.steady_seconds = (time_t)planner->workload->min_ready_seconds;
	return pods;
}

static void set_time(Planner *planner, time_t *field, time_t time)
{
	planner->plan->records_changed |= *field != time;
	*field = time;
}

static void finish_step(Planner *planner)
{
	HealRecord *record = planner->last;
	AUTO(char) message = xasprintf("%lld pod(s) replaced so far", (long long)record->round.evictions);

	heal_round_end_step(&record->round);
	heal_record_set(record, HEAL_APPLIED, message);
	planner->plan->records_changed = true;
}

/* That says nothing of the value, so the round goes on by other means if it may. */
static void give_up_surge(Planner *planner, const char *why)
{
	HealRecord *record = planner->last;

	heal_round_end_step(&record->round);
	heal_plan_settle(planner->plan, record, HEAL_SKIPPED, "the surge of %s was given up: %s",
	                 record->target, why);
}

static void give_up_for_room(Planner *planner, const char *why)
{
	planner->last->round.no_room_at = planner->now;
	give_up_surge(planner, why);
}

static void review_unready(Planner *planner, const NewPods *pods, const Pod *old)
{
	Step *step = &planner->last->round.step;
	bool surging = step->state == STEP_SURGING;
	bool lacking = planner_lacks_pods(planner);

	set_time(planner, &step->ready_at, 0);
	/* The new pod's time must not run out while the old one uses a long termination grace period. */
	if (old && old->deleting && lacking) {
		if (!planner_waits_until(planner, step->time + (verify_seconds(planner) + 1) / 2))
			set_time(planner, &step->time, planner->now);
		return;
	}
	time_t allowed = lacking || pods->unplaced ? verify_seconds(planner) : planner_start_seconds(planner);
	if (!(surging && lacking && *planner->workload->create_error) &&
	    planner_waits_until(planner, step->time + allowed))
		return;
	if (surging && (lacking || pods->unplaced)) {
		give_up_for_room(planner, "there was no room for one more pod");
	} else {
		end_round(planner, HEAL_INEFFECTIVE,
		          lacking ? "no new pod was made" : "the new pod does not become ready");
	}
}

/* Steadiness is timed here, since a node's clock may be wrong. */
static bool new_pods_are_steady(Planner *planner, const Pod *old)
{
	Step *step = &planner->last->round.step;
	NewPods pods = look_at_new_pods(planner);

	if (pods.unready || planner_lacks_pods(planner)) {
		review_unready(planner, &pods, old);
		return false;
	}
	if (pods.steady_seconds || pods.unheard)
		set_time(planner, &step->ready_at, step->ready_at ?: planner->now);
	if (planner_waits_until(planner, step->ready_at + pods.steady_seconds))
		return false;
	if (pods.unheard && step->state == STEP_SURGING &&
	    !planner_waits_until(planner, step->ready_at + pods.steady_seconds + verify_seconds(planner)))
		end_round(planner, HEAL_SUPERSEDED, "the new pod does not report");
	planner->last->round.proven |= pods.any && !pods.unheard;
	return !pods.unheard;
}

/* Each request names the pod's uid, so one that never arrived can safely be sent again. */
static void review_untouched(Planner *planner)
{
	HealRecord *record = planner->last;

	if (planner_waits_until(planner, record->round.step.time + verify_seconds(planner)))
		return;
	if (record->result == HEAL_CLAIMED)
		heal_plan_settle(planner->plan, record, HEAL_SKIPPED,
		                 "the request for pod %s never took effect", record->round.step.pod);
	else
		end_round(planner, HEAL_INEFFECTIVE, "the old pod is still there");
}

/* The old pod may have the last good value, so what the pods and the other users say counts until it is gone.
 */
static bool may_retire(Planner *planner, const Pod *old)
{
	const Holds *holds = &planner->standing->holds;
	const Step *step = &planner->last->round.step;
	HoldSet lifted = standing_lifted(planner->standing);
	time_t deadline = (step->ready_at ?: step->time) + verify_seconds(planner);

	if (pod_is_down(old))
		return true;
	ARRAY_EACH (const Hold, hold, holds->items, holds->count) {
		const HoldInfo *info = hold_info(hold->code);

		if (lifted & HOLD_BIT(hold->code) || info->kind == HOLD_KIND_TURN ||
		    info->kind == HOLD_KIND_REMARK)
			continue;
		if (info->kind != HOLD_KIND_PASSES || !planner_waits_until(planner, deadline))
			give_up_surge(planner, info->name);
		return false;
	}
	return true;
}

/* A budget that refuses even beside an extra pod may do so for ever. */
static bool is_refused_again(const Planner *planner)
{
	const HealRecord *record = planner->last;

	return (record->result == HEAL_REFUSED || record->result == HEAL_FAILED) &&
	       record->round.step.time >= record->round.step.ready_at + verify_seconds(planner);
}

static bool review_step(Planner *planner)
{
	Step *step = &planner->last->round.step;
	const Pod *old = view_pod(planner->view, step->pod);

	if (old && (!text_equal(old->uid, step->pod_uid) || pod_has_ended(old)))
		old = NULL;
	bool stays = old && !old->deleting;
	bool is_released = stays && *old->released;

	if (step->state == STEP_SURGING && is_released &&
	    (planner->workload->rolling || planner->workload->paused))
		end_round(planner, HEAL_SUPERSEDED, "a rollout has begun");
	else if (stays && (step->state != STEP_SURGING || !is_released))
		review_untouched(planner);
	else if (step->state != STEP_RETIRING && !new_pods_are_steady(planner, old))
		return false;
	else if (is_released && is_refused_again(planner))
		give_up_for_room(planner, "the eviction of the old pod was refused again");
	else if (is_released)
		return may_retire(planner, old);
	else
		finish_step(planner);
	return false;
}

/* A pod that keeps crashing is Ready in between, so wellness has to last. It is timed by our own clock. */
static bool has_stayed_well(Planner *planner, bool is_well)
{
	Step *step = &planner->last->round.step;
	time_t wait = 0;

	for (size_t i = 0; i < planner->view->pod_count; i++) {
		const Pod *pod = planner->view->pods[i];
		time_t running_since = 0;
		time_t run = late_crash(pod, &running_since);
		time_t steady = planner_steady_seconds(planner, pod);

		if (!is_replacement(planner, i) ||
		    standing_of(planner->standing, i).state >= STANDING_UNKNOWN)
			continue;
		wait = steady > wait ? steady : wait;
		wait = 2 * run > wait ? 2 * run : wait;
	}
	set_time(planner, &step->ready_at, is_well && wait ? step->ready_at ?: planner->now : 0);
	return is_well && !planner_waits_until(planner, step->ready_at + wait);
}

/* `cured` means that every pod has the new value and is well. */
static void review_end(Planner *planner)
{
	const WorkloadView *view = planner->view;
	HoldSet holds = holds_in_force(&planner->standing->holds);
	bool doubt = holds & HOLD_BIT(HOLD_POD_UNGUARDED);
	bool is_well = !planner_lacks_pods(planner) && !(holds & HOLD_BIT(HOLD_USERS_UNCHECKED));
	bool any_pod = false;

	for (size_t i = 0; i < view->pod_count; i++) {
		const Pod *pod = view->pods[i];
		PodStanding standing = standing_of(planner->standing, i);

		if (!pod_is_live(pod))
			continue;
		any_pod = true;
		if (!planner_counts(planner, pod) && !*pod->released && standing.state < STANDING_UNKNOWN)
			doubt = true;
		else if (*pod->released || standing.state > STANDING_SILENCED || standing.faulty ||
		         !planner_is_healthy(planner, pod))
			is_well = false;
		doubt |= standing.state == STANDING_SILENCED;
	}
	/* People scale a crashing workload to zero. That must not clear the value for its other users. */
	if (planner->last->result == HEAL_INEFFECTIVE ? has_stayed_well(planner, is_well && any_pod)
	                                              : is_well && !find_failure(planner, true))
		end_round(planner, doubt ? HEAL_UNVERIFIED : HEAL_CURED,
		          "a pod that is unguarded, silenced or down may still have the old value");
}

static bool crashed_before(const Pod *pod, time_t time)
{
	for (size_t i = 0; i < pod->spec->container_count; i++)
		if (pod->statuses[i].restarts && pod->statuses[i].last_started < time)
			return true;
	return false;
}

/* The Secret can change again just before the new pod starts, which makes that the canary of the next value.
 */
static void review_superseded(Planner *planner)
{
	HealRound *round = &planner->last->round;
	time_t changed_at = planner->standing->changed_at;
	bool is_well = !planner_lacks_pods(planner);

	if (!round->evictions || changed_at <= round->changed_at ||
	    !planner_waits_until(planner, round->step.time + 2 * verify_seconds(planner)))
		return;
	for (size_t i = 0; i < planner->view->pod_count; i++) {
		const Pod *pod = planner->view->pods[i];
		PodStanding standing = standing_of(planner->standing, i);
		bool is_canary = is_replacement(planner, i) && standing.state == STANDING_CURRENT &&
		                 !standing.faulty && !crashed_before(pod, changed_at);
		const char *failure = is_canary ? failure_of(planner, i) : NULL;

		if (failure) {
			round->changed_at = changed_at;
			end_round(planner, HEAL_INEFFECTIVE, failure);
			return;
		}
		is_well &= !planner_counts(planner, pod) || !round_made(planner->last, pod) || pod->ready;
	}
	planner->awaits_new_pod = !has_stayed_well(planner, is_well);
}

bool review_round(Planner *planner)
{
	HealRecord *record = planner->last;
	bool changed_again = record && planner->standing->changed_at > record->round.changed_at;
	bool replaced = false;

	if (record && record->result == HEAL_SUPERSEDED)
		review_superseded(planner);
	if (!record || record->result == HEAL_SUPERSEDED || record->settled)
		return false;
	if (record->result == HEAL_CURED || record->result == HEAL_UNVERIFIED) {
		bool recent = !changed_again &&
		              planner->now < record->round.step.time + 2 * verify_seconds(planner);
		const char *relapse = recent ? find_failure(planner, true) : NULL;

		if (relapse)
			end_round(planner, HEAL_INEFFECTIVE, relapse);
		return false;
	}
	const char *failure = heal_record_is_unfinished(record) ? find_failure(planner, false) : NULL;
	if (changed_again) {
		end_round(planner, HEAL_SUPERSEDED, "the Secret changed again");
		review_superseded(planner);
	} else if (failure) {
		end_round(planner, HEAL_INEFFECTIVE, failure);
	} else if (record->round.step.state) {
		replaced = review_step(planner);
	}
	if (!record->round.step.state && !record->settled)
		review_end(planner);
	return replaced;
}
