/* rotation_plan(), at the end of this file, is the whole story: review, choose a pod, find holds, take a
 * step. */
#include "planner.h"
#include "tenantguard/base/buffer.h"

#include <string.h>

/* A round follows another closely within this. cert-manager's shortest certificates are renewed after 40
 * minutes. */
#define STREAK_GAP_SECONDS 1800

void rotation_outcome_clear(RotationOutcome *outcome)
{
	holds_clear(&outcome->holds);
	*outcome = (RotationOutcome){0};
}

static bool has_stale_finding(const Planner *planner)
{
	for (size_t i = 0; i < planner->findings->count; i++)
		if (code_is_stale(planner->findings->items[i].code))
			return true;
	return false;
}

static bool is_higher_ordinal(const Pod *a, const Pod *b)
{
	size_t length = strlen(a->name);

	return length != strlen(b->name) ? length > strlen(b->name) : strcmp(a->name, b->name) > 0;
}

/*
 * Pods that are down go first, the lowest first since a StatefulSet makes them in that order. Leaders go
 * last. Of the rest, one that an earlier value reached goes first, and then the highest ordinal, as in a
 * rollout.
 */
static bool goes_before(const Planner *planner, const Pod *a, const Pod *b)
{
	if (pod_is_down(a) || pod_is_down(b))
		return pod_is_down(a) && (!pod_is_down(b) || is_higher_ordinal(b, a));
	if (a->leader != b->leader)
		return b->leader;
	if (round_made(planner->last, a) != round_made(planner->last, b))
		return round_made(planner->last, a);
	return is_higher_ordinal(a, b);
}

/* Where no pod may go, one that would is chosen all the same, so that its holds are shown. */
static void choose_pod(Planner *planner)
{
	bool suspected = has_stale_finding(planner);

	for (size_t i = 0; i < planner->view->pod_count; i++) {
		const Pod *pod = planner->view->pods[i];
		StandingState state = standing_of(planner->standing, i).state;
		bool is_stale = state >= STANDING_UNKNOWN;
		bool is_shown = state == STANDING_SILENCED ||
		                (state == STANDING_UNHEARD && suspected && !round_made(planner->last, pod));

		if (!pod_is_live(pod) || *pod->released || !(is_stale || is_shown) ||
		    !(planner_counts(planner, pod) || pod_is_down(pod)))
			continue;
		if (planner->pod && (is_stale != (planner->pod_state >= STANDING_UNKNOWN)
		                             ? !is_stale
		                             : !goes_before(planner, pod, planner->pod)))
			continue;
		planner->pod = pod;
		planner->pod_state = state;
		planner->pod_is_down = is_stale && pod_is_down(pod);
	}
}

static void choose_round(Planner *planner)
{
	const WorkloadView *view = planner->view;
	const HealRecord *last = planner->last;
	const HealRecord *tried = last_round(&planner->plan->records, false);
	HealRound *round = &planner->round;

	planner->begins_round = !last || !heal_record_is_unfinished(last);
	if (!planner->begins_round) {
		*round = last->round;
		round->step = (Step){0};
		return;
	}
	*round = (HealRound){.changed_at = planner->standing->changed_at,
	                     .streak = 1,
	                     .no_room_at = tried ? tried->round.no_room_at : 0};
	if (last && round->changed_at < last->round.step.time + STREAK_GAP_SECONDS)
		round->streak += last->round.streak;
	/* After a failure on this very change, only a person starts another. */
	if (last && last->result == HEAL_INEFFECTIVE)
		round->streak = last->round.streak;
	for (size_t i = 0; i < view->pod_count; i++)
		if (view->pods[i]->created > round->newest_old_pod)
			round->newest_old_pod = view->pods[i]->created;
}

/* A pod that is down serves nobody, so there is nothing to keep it for. */
static void choose_remedy(Planner *planner)
{
	const HealPolicy *policy = planner->context->policy;
	const PodSpec *spec = planner->pod->spec;
	bool may_surge = remedy_is_enabled(policy, REMEDY_SURGE) && planner->workload->can_surge &&
	                 !spec->claim_count && !spec->has_host_port && *planner->pod->origin->revision;
	time_t no_room_at = planner->round.no_room_at;

	planner->lacks_room =
		may_surge && no_room_at && planner_waits_until(planner, no_room_at + NO_ROOM_SECONDS);
	bool evicts = planner->lacks_room && remedy_is_enabled(policy, REMEDY_RESTART);
	planner->remedy = may_surge && !evicts ? REMEDY_SURGE : REMEDY_RESTART;
	planner->surges = planner->remedy == REMEDY_SURGE && !planner->pod_is_down;
}

/* A database's own report says nothing once its pod is replaced, or where it has no guard. */
static void add_findings(const Planner *planner)
{
	const Standing *standing = planner->standing;
	bool is_said = findings_find(planner->findings, CODE_SECRET_STALE);
	AUTO(char) place = workload_key_text(&planner->workload->key);
	SCOPED(Findings) added = {0};

	for (size_t i = 0; !is_said && i < standing->secret_count; i++)
		for (size_t j = 0; j < standing->secrets[i].change_count; j++) {
			const KeyChange *change = &standing->secrets[i].changes[j];
			AUTO(char) subject = xasprintf("secret/%s", standing->secrets[i].secret);

			if (change->first_start)
				findings_add(&added, CODE_SECRET_STALE, SEVERITY_WARNING, subject,
				             "%s changed, and the data may still have the earlier password",
				             *change->key ? change->key : "a key");
		}
	if (planner->last && planner->last->result == HEAL_INEFFECTIVE)
		finding_set_fix(findings_add(&added, CODE_HEAL_INEFFECTIVE, SEVERITY_ERROR,
		                             planner->last->target, "%s", planner->last->message),
		                "Look for the cause in the new pod's events and log. %s",
		                hold_info(HOLD_ROUND_FAILED)->release);
	if (added.count)
		silence_workload(planner->view, planner->now, &added);
	findings_merge(planner->findings, &added, place, NULL);
}

static char *note_of(const Planner *planner)
{
	const HealAction *action = &planner->plan->action;
	Buffer note = {0};

	if (action->count && remedy_rotates(action->remedy))
		return xasprintf("%s %s", action->dry_run ? "dry run: would" : "about to", action->summary);
	ARRAY_EACH (const Hold, hold, planner->holds->items, planner->holds->count)
		if (!hold->lifted && hold_info(hold->code)->kind != HOLD_KIND_REMARK)
			buffer_printf(&note, "%s%s (%s): %s", note.size ? "; " : "",
			              hold_info(hold->code)->name, hold->subject, hold->message);
	return note.size ? buffer_take(&note) : NULL;
}

/* The program's own way to change a shared value may be to delete all its pods together. */
static bool keeps_own_advice(const Planner *planner)
{
	const HoldSet against_deletion = HOLD_BIT(HOLD_CONCURRENT_WRITERS) |
	                                 HOLD_BIT(HOLD_DATA_WITHOUT_CLAIM) |
	                                 HOLD_BIT(HOLD_RESTART_FORBIDDEN) | HOLD_BIT(HOLD_NOT_RECREATED) |
	                                 HOLD_BIT(HOLD_DO_NOT_DISRUPT);
	const Hold *first = holds_first(planner->holds);

	return first && first->code == HOLD_SHARED_VALUE &&
	       !(holds_in_force(planner->holds) & against_deletion);
}

/* Only here are the holds known, so only here can advice be safe. */
static void advise(const Planner *planner, HealNotes *notes)
{
	const Hold *first = keeps_own_advice(planner) ? NULL : holds_first(planner->holds);
	AUTO(char) note = note_of(planner);

	for (size_t i = 0; note && i < planner->findings->count; i++) {
		Finding *finding = &planner->findings->items[i];

		if (!code_is_stale(finding->code))
			continue;
		heal_notes_set(notes, finding, "%s", note);
		if (first && (hold_info(first->code)->kind == HOLD_KIND_PASSES ||
		              hold_info(first->code)->kind == HOLD_KIND_TURN))
			finding_set_fix(
				finding,
				"Leave the pods as they are: the report's holds say what healing waits for.");
		else if (first)
			finding_set_fix(finding, "It is held by %s: %s. %s", hold_info(first->code)->name,
			                first->message, hold_info(first->code)->release);
	}
}

static TurnState turn_state(const Planner *planner)
{
	const Holds *holds = planner->holds;

	if (!planner->pod || planner->pod_state == STANDING_SILENCED)
		return TURN_NOT_NEEDED;
	if (holds_have_kind(holds, HOLD_KIND_BLOCKS))
		return TURN_BLOCKED;
	if (holds_have_kind(holds, HOLD_KIND_POLICY) ||
	    heal_mode_of(planner->view, planner->workload) != HEAL_MODE_ON)
		return TURN_NOT_ALLOWED;
	return holds_have_kind(holds, HOLD_KIND_FOLLOWS) || holds_have_kind(holds, HOLD_KIND_PASSES)
	               ? TURN_LATER
	               : TURN_WANTED;
}

static bool awaits_only_window(const Planner *planner)
{
	HoldSet holds = holds_in_force(planner->holds);
	HoldSet others = holds & ~(HOLD_BIT(HOLD_WINDOW_SHUT) | HOLD_BIT(HOLD_ONLY_POD));

	for (HoldCode code = 0; code < HOLD_COUNT; code++)
		if (others & HOLD_BIT(code) &&
		    (hold_info(code)->kind == HOLD_KIND_BLOCKS || hold_info(code)->kind == HOLD_KIND_POLICY))
			return false;
	return holds & HOLD_BIT(HOLD_WINDOW_SHUT) && planner_window(planner).days &&
	       heal_mode_of(planner->view, planner->workload) == HEAL_MODE_ON;
}

static Turn turn_of(const Planner *planner)
{
	const HealRecord *last = planner->last;
	TurnState state = turn_state(planner);
	bool failed = last && last->result == HEAL_INEFFECTIVE;

	return (Turn){.state = state,
	              .allowed = heal_mode_of(planner->view, planner->workload) == HEAL_MODE_ON &&
	                         !holds_have_kind(planner->holds, HOLD_KIND_POLICY),
	              .surges = planner->surges,
	              .stepping = last && last->round.step.state,
	              .down = planner->awaits_new_pod || (last && last->round.step.state == STEP_EVICTING) ||
	                      (planner->pod_is_down && state == TURN_WANTED),
	              .proven = failed                          ? 0
	                        : planner->standing->superseded ? planner->standing->changed_at
	                        : last && last->round.proven    ? last->round.changed_at
	                                                        : 0,
	              .failed = failed ? last->round.changed_at : 0,
	              .window = planner->pod ? planner_window(planner) : (Window){0},
	              .awaits_window = awaits_only_window(planner)};
}

/* Shortly before the wait for other Secrets ends, so that their changes can still be reported. */
static time_t refresh_time(const Planner *planner)
{
	time_t time = planner->standing->changed_at + whole_seconds(planner->context->policy->steady) / 3;
	bool is_settling = holds_in_force(planner->holds) & HOLD_BIT(HOLD_SECRETS_SETTLING);

	return is_settling && !planner_waits_until(planner, time) ? time : 0;
}

void rotation_plan(const WorkloadView *view, const Standing *standing, const HealContext *context,
                   Findings *findings, HealNotes *notes, HealPlan *plan, RotationOutcome *outcome)
{
	Planner planner = {.view = view,
	                   .workload = view->workload,
	                   .standing = standing,
	                   .context = context,
	                   .now = context->now,
	                   .findings = findings,
	                   .plan = plan,
	                   .holds = &outcome->holds,
	                   .last = last_round(&plan->records, true)};

	bool replaced = review_round(&planner);
	planner.last = last_round(&plan->records, true);
	plan_for_released_pod(&planner, replaced);
	add_findings(&planner);
	choose_pod(&planner);
	if (planner.pod) {
		choose_round(&planner);
		planner.round.proven |= standing->superseded;
		choose_remedy(&planner);
	}
	bool unfinished = planner.last && heal_record_is_unfinished(planner.last);
	outcome->under_way = planner.pod || unfinished || standing->secret_count;
	if (outcome->under_way)
		find_holds(&planner);
	outcome->turn = turn_of(&planner);
	outcome->refresh_at = refresh_time(&planner);
	if (planner.pod_state >= STANDING_UNKNOWN && !holds_first(planner.holds))
		plan_step(&planner);

	advise(&planner, notes);
	findings_recheck_at(findings, standing->recheck_at);
	plan->waiting |= (planner.last && planner.last->round.step.state) || (unfinished && !planner.pod) ||
	                 (planner.pod && !holds_have_kind(planner.holds, HOLD_KIND_BLOCKS) &&
	                  !holds_have_kind(planner.holds, HOLD_KIND_POLICY) &&
	                  !holds_have_kind(planner.holds, HOLD_KIND_FOLLOWS));
}
