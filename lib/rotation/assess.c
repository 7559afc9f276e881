/* From the pods' reports to a workload's Standing, and to what it tells the other users of its Secrets. */
#include "assess.h"

#include "tenantguard/base/text.h"
#include "tenantguard/secret/application.h"
#include "tenantguard/secret/uses.h"

#include <string.h>

/* The workload's part in one rotation, while its pods are gone through. */
typedef struct {
	Assessment *assessment;
	const Rotation *rotation;
	const char *subject;
	UserFacts facts;
	SecretStanding standing;
	KeySet refused; /* by its own server, at a login */
	bool serves;
	const PodSpec *spec; /* that was looked at last, and the keys that it takes */
	KeySet spec_keys;
} Part;

/* A pod's findings, silenced. */
typedef struct {
	Findings findings;
	bool says_stale;
	bool wants_cure;
} Said;

static void said_clear(Said *said)
{
	findings_clear(&said->findings);
}
DEFINE_SCOPED(Said, said_clear)

static time_t latest_of(const Rotation *rotation, KeySet keys)
{
	time_t latest = 0;

	for (size_t i = 0; i < rotation->change_count; i++)
		if (keys & KEY_BIT(i) && rotation->changes[i].at > latest)
			latest = rotation->changes[i].at;
	return latest;
}

static bool keeps_data(const Workload *workload, const PodSpec *spec)
{
	return spec->has_claim || pod_is_data_store(spec) ||
	       (workload->kind == &kind_stateful_set && spec->writes_empty_dir);
}

/* This needs no report, so it also covers a database that is unguarded, or whose pod was replaced. */
static KeySet take_spec(Part *part, const PodSpec *spec)
{
	const Workload *workload = part->assessment->view->workload;
	const Rotation *rotation = part->rotation;

	if (!spec || spec == part->spec)
		return spec ? part->spec_keys : 0;
	part->spec = spec;
	part->spec_keys = 0;
	for (size_t i = 0; i < rotation->change_count; i++) {
		const KeyChange *change = &rotation->changes[i];

		if (!pod_spec_takes(spec, rotation->secret, change->key))
			continue;
		part->spec_keys |= KEY_BIT(i);
		if (workload->meta.created <= change->at && keeps_data(workload, spec) &&
		    secret_key_is_first_start(spec, rotation->secret, change->key))
			part->facts.first_start |= KEY_BIT(i);
	}
	part->serves |= part->spec_keys && pod_is_data_store(spec);
	part->facts.taken |= part->spec_keys;
	return part->spec_keys;
}

static const Finding *fault_of(const Said *said, const UseState *use)
{
	for (size_t i = 0; i < said->findings.count; i++)
		if (said->findings.items[i].code == use->fault &&
		    text_equal(said->findings.items[i].subject, use->fault_subject))
			return &said->findings.items[i];
	return NULL;
}

/* Returns whether it objects. */
static bool take_soundness(Part *part, const UseState *use, const Said *said)
{
	Holds *holds = &part->assessment->out->holds;
	const Finding *fault = use->soundness == VALUE_FAULTY ? fault_of(said, use) : NULL;

	if (use->soundness == VALUE_SOUND || (fault && fault->silenced))
		return false;
	part->facts.unsound = true;
	if (use->soundness == VALUE_FAULTY)
		holds_add(holds, HOLD_VALUE_UNSOUND, part->subject,
		          "the change brought %s in %s, and the running pods may have the last good value",
		          code_info(use->fault)->name, use->fault_subject);
	else
		holds_add(holds, HOLD_VALUE_UNSOUND, part->subject, "%s",
		          use->soundness == VALUE_VANISHED
		                  ? "a key that the pods need is gone, so a new pod could not start"
		                  : "the guard could not read or check the new value");
	return true;
}

/* Its program may also have the value in its data, which is then the peer. */
static bool is_without_peers(const Part *part)
{
	const WorkloadView *view = part->assessment->view;
	const Profile *profile = pod_profile(part->spec);

	return view->pod_count == 1 && view->workload->replicas == 1 && !profile->shared_change &&
	       !profile->first_start_passwords;
}

static void take_stale_use(Part *part, const UseState *use, KeySet keys)
{
	Standing *out = part->assessment->out;
	const char *how = pod_profile(part->spec)->shared_change;

	if (!(use->traits & USE_IS_CERTIFICATE))
		part->facts.must_agree |= keys;
	part->serves |= (use->traits & USE_IS_SERVED) != 0;
	if (use->traits & USE_IS_SHARED && is_without_peers(part))
		part->facts.shared |= keys;
	else if (use->traits & USE_IS_SHARED)
		holds_add(&out->holds, HOLD_SHARED_VALUE, part->subject,
		          "peers must share the value, so a pod that is replaced alone could not rejoin "
		          "them%s%s",
		          how ? ". To change it: " : "", how ?: "");
	if (use->old_not_after && (!out->old_not_after || use->old_not_after < out->old_not_after)) {
		out->old_not_before = use->old_not_before;
		out->old_not_after = use->old_not_after;
	}
}

static bool has_changed_back(const UseState *use)
{
	return use->status == USE_CURRENT && use->evidence == EVIDENCE_START && use->changed_before;
}

/* Only a login, or the return of the value that it began with, shows that a database has the present one. */
static void take_password(Part *part, const UseState *use, KeySet keys, bool is_about_latest)
{
	bool by_login = use->evidence == EVIDENCE_LOGIN;

	if (!(use->traits & USE_IS_FIRST_START))
		return;
	part->facts.first_start |= keys;
	if (use->status == USE_STALE && by_login)
		part->refused |= keys;
	else if (use->status == USE_CURRENT && is_about_latest && (by_login || has_changed_back(use)))
		part->facts.accepted |= keys;
}

/* Gives the worst state of the pod's uses of this Secret, and the keys whose latest change it has seen. */
static StandingState take_uses(Part *part, const Pod *pod, const PodUses *uses, const Said *said,
                               KeySet *seen)
{
	static const StandingState states[USE_STATUS_COUNT] = {[USE_PENDING] = STANDING_PENDING,
	                                                       [USE_UNKNOWN] = STANDING_UNKNOWN,
	                                                       [USE_STALE] = STANDING_STALE};
	StandingState worst = STANDING_CURRENT;

	ARRAY_EACH (const UseState, use, uses->items, uses->count) {
		if (!text_equal(use->secret, part->rotation->secret))
			continue;
		KeySet keys = rotation_keys_like(part->rotation, use->key);
		time_t latest = latest_of(part->rotation, keys);
		bool has_seen = use_changed_at(use) >= latest - SIGHTING_SECONDS;
		StandingState state = states[use->status];

		part->facts.taken |= keys;
		*seen |= has_seen ? keys : 0;
		part->assessment->out->changed_back |= keys && has_seen && has_changed_back(use);
		/* Until its verdict on a password, it may turn out unable to follow. */
		part->facts.unseen |= state == STANDING_PENDING && !(use->traits & USE_IS_CERTIFICATE);
		part->facts.outdating |=
			state >= STANDING_UNKNOWN || use->soundness != VALUE_SOUND ? keys : 0;
		/* A staged copy that is held back has only the finding of its fault. */
		bool is_held_back = take_soundness(part, use, said) && !said->says_stale;
		take_password(part, use, keys, has_seen || pod->created >= latest);
		if (state >= STANDING_UNKNOWN && !said->wants_cure && !is_held_back)
			state = STANDING_SILENCED;
		if (state >= STANDING_UNKNOWN)
			take_stale_use(part, use, keys);
		worst = state > worst ? state : worst;
	}
	return worst;
}

/*
 * A pod may never report a change: it may have started with the new value, or missed one that was taken back.
 * So the wait ends once any kubelet would have delivered it.
 */
static StandingState await_pod(Part *part, const Pod *pod, const PodWord *word, time_t changed)
{
	const Assessment *assessment = part->assessment;
	time_t delivered = changed + assessment->grace;

	if (pod->created >= changed || text_starts_with(part->rotation->secret, VOLUME_PREFIX))
		return STANDING_CURRENT;
	if (assessment->now < delivered) {
		part->facts.unseen |= pod->ready;
		return STANDING_UNSEEN;
	}
	return word->heard_at >= delivered || pod->created >= changed - assessment->grace ? STANDING_CURRENT
	                                                                                  : STANDING_UNSEEN;
}

/* Such a pod may have no agent running, or be waiting for minutes in the kubelet's back-off. */
static bool fell_to_earlier_value(const Assessment *assessment, const Pod *pod, time_t changed)
{
	bool fell = false;

	for (size_t i = 0; assessment->records && i < assessment->records->count; i++) {
		const HealRecord *record = &assessment->records->items[i];

		if (!remedy_rotates(record->remedy) || !heal_record_acted(record) || !round_made(record, pod))
			continue;
		fell = record->round.changed_at < changed && record->result != HEAL_CURED;
	}
	return fell && pod_is_down(pod) && pod->created < changed;
}

static StandingState take_pod(Part *part, const Pod *pod, const PodWord *word, const Said *said)
{
	KeySet keys = take_spec(part, pod->spec);
	time_t changed = latest_of(part->rotation, keys);
	StandingState state = STANDING_CURRENT;
	KeySet seen = 0;

	if (pod_agent_state(pod) == AGENT_NONE) {
		part->facts.unguarded |= pod->created < changed;
		return pod->created < changed ? STANDING_UNGUARDED : STANDING_CURRENT;
	}
	if (word->uses) {
		state = take_uses(part, pod, word->uses, said, &seen);
		StandingState awaited = await_pod(part, pod, word, latest_of(part->rotation, keys & ~seen));
		state = awaited > state ? awaited : state;
	} else if (pod->created < changed) {
		part->facts.unseen |= pod->ready;
		state = STANDING_UNHEARD;
	}
	if (!part->rotation->reported || !fell_to_earlier_value(part->assessment, pod, changed))
		return state;
	part->facts.outdating |= word->uses ? 0 : keys;
	return STANDING_STALE;
}

static void read_said(const Assessment *assessment, size_t index, Said *said)
{
	const Findings *reported = assessment->words[index].findings;

	for (size_t i = 0; reported && i < reported->count; i++)
		findings_add_copy(&said->findings, &reported->items[i], NULL,
		                  assessment->view->pods[index]->name);
	if (said->findings.count)
		silence_workload(assessment->view, assessment->now, &said->findings);
	for (size_t i = 0; i < said->findings.count; i++) {
		bool is_stale = code_is_stale(said->findings.items[i].code);

		said->says_stale |= is_stale;
		said->wants_cure |= is_stale && !said->findings.items[i].silenced;
	}
}

static void assess_pod(Assessment *assessment, Part *parts, size_t index)
{
	const Pod *pod = assessment->view->pods[index];
	const PodWord *word = &assessment->words[index];
	Standing *out = assessment->out;
	PodStanding *standing = &out->pods[index];
	SCOPED(Said) said = {0};

	read_said(assessment, index, &said);
	if (!word->uses && pod_agent_state(pod) != AGENT_NONE)
		standing->state = STANDING_UNHEARD;
	ARRAY_EACH (Part, part, parts, assessment->user_count) {
		StandingState state = take_pod(part, pod, word, &said);

		part->standing.pods[state]++;
		part->facts.active |= state > STANDING_SILENCED;
		standing->state = state > standing->state ? state : standing->state;
	}
	for (size_t i = 0; i < said.findings.count && !standing->faulty; i++) {
		const Finding *finding = &said.findings.items[i];

		standing->faulty = finding_is_fault(finding);
		if (standing->faulty)
			holds_add(&out->holds, HOLD_POD_FAULTY, finding->subject,
			          "a pod reports %s, which a new pod might not survive",
			          code_info(finding->code)->name);
	}
	out->stores_data |= word->uses && word->uses->traits & POD_STORES_DATA;
	out->forbids_restart |= word->uses && word->uses->traits & POD_FORBIDS_RESTART;
}

/* What the pods showed earlier, and no longer can once they are replaced. */
static void take_stored_keys(Part *part)
{
	const Standing *stored = part->assessment->stored;

	for (size_t i = 0; stored && i < stored->secret_count; i++) {
		const SecretStanding *secret = &stored->secrets[i];

		for (size_t j = 0;
		     text_equal(secret->secret, part->rotation->secret) && j < secret->change_count; j++) {
			KeySet keys = rotation_keys_like(part->rotation, secret->changes[j].key) &
			              part->facts.taken;

			part->facts.first_start |= secret->changes[j].first_start ? keys : 0;
			part->facts.outdating |= secret->changes[j].outdates ? keys : 0;
		}
	}
}

/*
 * A change that the program takes by itself, as a short-lived certificate's, does not name the round. It
 * would end the round each time, and forgive its failure.
 */
static void name_change(Assessment *assessment, Part *parts)
{
	time_t outdating = 0;
	time_t any = 0;

	for (size_t i = 0; i < assessment->user_count; i++) {
		UserFacts *facts = &parts[i].facts;

		take_stored_keys(&parts[i]);
		facts->outdating |=
			facts->first_start | (assessment->users[i]->facts.outdating & facts->taken);
		facts->changed_at = latest_of(parts[i].rotation, facts->outdating ?: facts->taken);
		time_t *latest = facts->outdating ? &outdating : &any;
		*latest = facts->changed_at > *latest ? facts->changed_at : *latest;
	}
	assessment->out->changed_at = outdating ?: any;
}

static void hold_first_start(Part *part)
{
	UserFacts *facts = &part->facts;
	Standing *out = part->assessment->out;
	const char *how = part->spec ? pod_profile(part->spec)->password_change : NULL;
	/* An application may name its variable as its database does, and then goes by that one's login. */
	KeySet accepted = facts->accepted |
	                  (part->spec && pod_is_data_store(part->spec) ? 0 : part->rotation->accepted);

	facts->must_agree &= ~(facts->first_start & ~(accepted & ~facts->accepted));
	facts->first_start = (facts->first_start & ~accepted) | part->refused;
	facts->accepted &= ~part->refused;
	if (facts->first_start)
		holds_add(
			&out->holds, HOLD_FIRST_START_PASSWORD, part->subject,
			"it reads this password only when it creates its data, so it %s the earlier one%s%s",
			part->refused ? "still has" : "may still have", how ? ". Change it with " : "",
			how ?: "");
	if (standing_lifted(out) & HOLD_BIT(HOLD_FIRST_START_PASSWORD))
		facts->first_start = 0;
}

static void finish_part(Part *part, SecretUser *user)
{
	Assessment *assessment = part->assessment;
	const Rotation *rotation = part->rotation;
	Standing *out = assessment->out;
	UserFacts *facts = &part->facts;
	time_t delivered = latest_of(rotation, facts->taken) + assessment->grace;

	hold_first_start(part);
	if (facts->unseen)
		holds_add(&out->holds, HOLD_CHANGE_NOT_SEEN, part->subject,
		          "a pod has yet to report the change");
	if (facts->unguarded)
		holds_add(&out->holds, HOLD_POD_UNGUARDED, part->subject,
		          "a pod without the guard may keep the old value");
	if (assessment->now < delivered)
		standing_recheck_at(out, delivered);
	facts->active |= user->insists || facts->first_start ||
	                 (facts->taken && (assessment->now < delivered || assessment->round_is_open));
	facts->generation = rotation->generation;
	if (facts->generation != user->facts.generation)
		user->reasons = 0;
	if (memcmp(facts, &user->facts, sizeof(*facts)) != 0)
		rotation_unsettle(assessment->all, user->rotation);
	user->facts = *facts;
	if (!facts->taken)
		return;
	part->standing.secret = xstrdup(rotation->secret);
	for (size_t i = 0; i < rotation->change_count; i++)
		if (facts->taken & KEY_BIT(i))
			*ARRAY_PUSH(part->standing.changes, part->standing.change_count) = (KeyChange){
				xstrdup(rotation->changes[i].key), rotation->changes[i].at,
				(facts->outdating & KEY_BIT(i)) != 0, (facts->first_start & KEY_BIT(i)) != 0};
	*ARRAY_PUSH(out->secrets, out->secret_count) = part->standing;
}

static void assess_parts(Assessment *assessment)
{
	const WorkloadView *view = assessment->view;
	AUTO(void) memory = xcalloc(assessment->user_count + 1, sizeof(Part));
	SCOPED(StringList) subjects = {0};
	Part *parts = memory;
	Part *end = parts + assessment->user_count;
	bool serves = false;

	for (Part *part = parts; part < end; part++) {
		part->assessment = assessment;
		part->rotation = assessment->users[part - parts]->rotation;
		part->subject = *ARRAY_PUSH(subjects.items, subjects.count) =
			rotation_subject(part->rotation->secret);
		take_spec(part, view->workload->template);
	}
	for (size_t i = 0; i < view->pod_count; i++)
		if (pod_is_live(view->pods[i]))
			assess_pod(assessment, parts, i);
	name_change(assessment, parts);
	for (Part *part = parts; part < end; part++)
		serves |= part->serves;
	for (Part *part = parts; part < end; part++) {
		SecretUser *user = assessment->users[part - parts];

		if (user->member->serves != serves)
			rotation_unsettle(assessment->all, user->rotation);
		finish_part(part, user);
	}
	if (assessment->user_count)
		assessment->users[0]->member->serves = serves;
}

static void add_holds_of_others(Assessment *assessment, bool settle)
{
	for (size_t i = 0; i < assessment->user_count; i++) {
		SecretUser *user = assessment->users[i];
		AUTO(char) subject = rotation_subject(user->rotation->secret);

		/* Its key stays in the queue, for the rotation may have ended. */
		if (settle && user->rotation->unsettled)
			rotation_judge(assessment->all, user->rotation);
		if (!user->facts.taken)
			continue;
		holds_add_all(&assessment->out->holds, &user->holds);
		if (!user->reasons)
			holds_add(&assessment->out->holds, HOLD_USERS_UNCHECKED, subject,
			          USERS_UNCHECKED_MESSAGE);
	}
}

static bool claims_are_shared(const Assessment *assessment)
{
	const Workload *workload = assessment->view->workload;
	const PodSpec *spec = workload->template;
	const RotationSources *sources = &assessment->all->sources;
	bool shared = spec && spec->claim_count && kind_has_replica_sets(workload->kind) &&
	              workload->strategy != STRATEGY_RECREATE;

	for (size_t i = 0; shared && i < spec->claim_count; i++)
		shared = sources->claim_is_shared(sources->arg, &workload->key, spec->claims[i]);
	return shared;
}

static void assessment_clear(Assessment *assessment)
{
	free(assessment->words);
	free((void *)assessment->users);
}
DEFINE_SCOPED(Assessment, assessment_clear)

void rotations_assess(Rotations *all, const WorkloadView *view, const HealContext *context,
                      const Standing *stored, bool settle, Standing *out)
{
	const HealRecord *round = last_round(context->records, true);
	SCOPED(Assessment) assessment = {.all = all,
	                                 .view = view,
	                                 .records = context->records,
	                                 .stored = stored,
	                                 .now = context->now,
	                                 .grace = whole_seconds(context->rules->grace),
	                                 .round_is_open = round && (heal_record_is_unfinished(round) ||
	                                                            round->result == HEAL_INEFFECTIVE),
	                                 .words = xcalloc(view->pod_count + 1, sizeof(PodWord)),
	                                 .out = out};

	*out = (Standing){.pods = xcalloc(view->pod_count + 1, sizeof(PodStanding))};
	for (size_t i = 0; stored && i < stored->override_count; i++)
		standing_add_override(out, stored->overrides[i]);
	for (size_t i = 0; i < view->pod_count; i++)
		if (pod_is_live(view->pods[i]))
			assessment.words[i] = all->sources.word_of(all->sources.arg, view->pods[i]);
	assess_changes(&assessment);
	assess_parts(&assessment);
	assess_trust(&assessment, settle);
	add_holds_of_others(&assessment, settle);
	out->superseded = changes_are_superseded(&assessment);
	out->claims_shared = out->secret_count && claims_are_shared(&assessment);
}
