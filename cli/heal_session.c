#include "heal_session.h"

#include "command.h"
#include "tenantguard/base/text.h"
#include "tenantguard/output/output.h"

#include <errno.h>

#define PASS_INTERVAL SECONDS(1)
#define CONFLICTS_MAX 10

typedef struct {
	HealTask task;
	Loop *loop;
	Timer *timer;
	HealRun *run;
	Millis give_up_at; /* moves on with each action */
	int conflicts;
	bool retry;  /* the action found its object changed */
	bool halted; /* it was refused, or its fate is unknown */
	bool spoke;
	int status;
	Error error;
} Session;

static void say(Session *session, const char *prefix, const char *text)
{
	AUTO(char) printable = text_printable(text, (size_t)4 * FINDING_TEXT_MAX);
	AUTO(char) line = xasprintf("%s%s\n", prefix, printable);
	Error ignored;

	/* A closed pipe is no reason to leave a heal half done. */
	(void)output_text(line, &ignored);
	session->spoke = true;
}

static Millis give_up_time(const HealTask *task)
{
	return monotonic_now() + task->policy->verify + SECONDS(10);
}

static void on_result(void *arg, const ObjectMeta *object, Remedy remedy, HealResult result,
                      const char *message, bool repeated)
{
	Session *session = arg;
	bool deletes_next =
		remedy == REMEDY_EVICT && remedy_is_enabled(session->task.policy, REMEDY_DELETE_STUCK);

	(void)object;
	(void)repeated;
	if (result != HEAL_INEFFECTIVE && (result != HEAL_SUPERSEDED || remedy_rotates(remedy)))
		say(session, "", message);
	if (result == HEAL_APPLIED || result == HEAL_CURED)
		session->give_up_at = give_up_time(&session->task);
	session->retry = heal_result_info(result)->pending || remedy_rotates(remedy) ||
	                 result == HEAL_SKIPPED || result == HEAL_REFUSED;
	session->halted =
		result == HEAL_CLAIMED || result == HEAL_FAILED || (result == HEAL_REFUSED && !deletes_next);
}

void heal_arrange(Findings *findings)
{
	/* Each stuck pod has a note of its own. */
	if (findings_find(findings, CODE_POD_STUCK_ON_OLD_REVISION))
		findings_sort(findings);
	else
		findings_fold(findings);
}

bool heal_concerns(const Finding *finding)
{
	return code_is_stale(finding->code) || repair_remedy_for(finding->code) != REMEDY_COUNT ||
	       finding->code == CODE_HEAL_INEFFECTIVE;
}

/* Returns how many of them stop a step. */
static size_t print_holds(Session *session, const Holds *holds)
{
	size_t count = 0;

	ARRAY_EACH (const Hold, hold, holds->items, holds->count) {
		const HoldInfo *info = hold_info(hold->code);
		AUTO(char) line = xasprintf("%s %s: %s", info->name, hold->subject, hold->message);

		say(session, hold->lifted ? "lifted: " : "hold: ", line);
		if (!hold->lifted)
			say(session, "  ", info->release);
		count += !hold->lifted && info->kind != HOLD_KIND_REMARK;
	}
	return count;
}

static int print_outcome(Session *session, const HealOutcome *outcome)
{
	size_t left = 0;

	heal_arrange(outcome->findings);
	for (size_t i = 0; i < outcome->findings->count; i++) {
		const Finding *finding = &outcome->findings->items[i];
		const char *note = heal_note(outcome->notes, finding);

		if (!heal_concerns(finding))
			continue;
		/* The holds follow, and say it all. */
		bool is_held = code_is_stale(finding->code) && !outcome->plan->action.count;
		AUTO(char) line = code_is_stale(finding->code)
		                          ? xasprintf("%s %s: %s", code_info(finding->code)->name,
		                                      finding->subject, finding->message)
		                          : finding_to_line(finding);
		say(session, "", line);
		if (note && !session->halted && !is_held)
			say(session, "  heal: ", note);
		left += !finding->silenced;
	}
	left += print_holds(session, &outcome->rotation->holds);
	if (session->task.dry_run && outcome->plan->action.count)
		return EXIT_SUCCESS;
	if (outcome->plan->waiting && !session->task.dry_run && !session->halted) {
		say(session, "", "Stopped waiting; the workload has not settled yet.");
		return EXIT_FINDINGS;
	}
	if (session->spoke)
		return left ? EXIT_FINDINGS : EXIT_SUCCESS;
	say(session, "",
	    outcome->findings->recheck_at ? "Nothing to heal yet: a grace period is running (--grace)."
	                                  : "Nothing to heal.");
	for (size_t i = 0; i < outcome->findings->unchecked_count; i++) {
		const Unchecked *entry = &outcome->findings->unchecked[i];
		AUTO(char) line = xasprintf("%s: %s", entry->subject, entry->reason);

		say(session, "  unchecked: ", line);
	}
	return EXIT_SUCCESS;
}

static void on_done(void *arg, const HealOutcome *outcome)
{
	Session *session = arg;
	bool conflict = outcome->error && outcome->error->code == EEXIST;

	session->run = NULL;
	session->conflicts = conflict ? session->conflicts + 1 : 0;
	bool more = outcome->error ? conflict && session->conflicts < CONFLICTS_MAX
	                           : session->retry || outcome->plan->waiting;
	if (more && !session->task.dry_run && !session->halted && monotonic_now() < session->give_up_at) {
		timer_start(session->timer, PASS_INTERVAL);
		return;
	}
	if (outcome->error)
		session->error = *outcome->error;
	session->status = outcome->error ? -1 : print_outcome(session, outcome);
	event_base_loopbreak(session->loop);
}

static void start_pass(void *arg)
{
	Session *session = arg;

	session->retry = false;
	session->run = heal_run_start(&session->task);
}

int heal_session_run(const HealTask *task, Error *err)
{
	SCOPED(HealMemory) memory = {0};
	Session session = {
		.task = *task, .loop = kube_loop(task->kube), .give_up_at = give_up_time(task), .status = -1};
	AUTO(Timer) timer = timer_new(session.loop, start_pass, &session);

	session.task.memory = &memory;
	session.task.on_result = on_result;
	session.task.done = on_done;
	session.task.arg = &session;
	session.timer = timer;
	error_set(&session.error, EINTR, "interrupted; what was done so far stays done");
	timer_start(timer, 0);
	int result = loop_run(session.loop, err);
	heal_run_cancel(session.run);
	if (result >= 0 && session.status < 0)
		*err = session.error;
	return result < 0 ? -1 : session.status;
}
