#include "tenantguard/rotation/progress.h"

#include "tenantguard/base/text.h"
#include "tenantguard/rotation/confirmed.h"
#include "tenantguard/secret/application.h"
#include "tenantguard/secret/uses.h"

#include <string.h>

/* Between two clocks: each time is cut to seconds, and takes a moment to be recorded. */
#define MARGIN_SECONDS 5

static const struct {
	const char *name;
	const char *advice;
} doubts[DOUBT_COUNT] = {
	[DOUBT_NONE] = {"Done", ""},
	[DOUBT_UNCONFIRMED] = {"Unconfirmed",
                               "Its agent has not confirmed the new value yet. A change takes up to two "
                               "minutes to arrive, and a Ready pod that it does not concern calls within "
                               "15."},
	[DOUBT_PENDING] = {"Pending",
                           "The new value has arrived, and the agent waits for the program to take "
                           "it."},
	[DOUBT_NOT_STARTED] = {"NotStarted",
                               "A container could still start with the old value. That passes by itself."},
	[DOUBT_TERMINATING] = {"Terminating", "A pod from before the change is still ending."},
	[DOUBT_REMOVAL] = {"KeyMayBeGone",
                           "A pod may have a key that was removed since, which leaves no date. Replace "
                           "it, or give the time of the last change with --changed-at."},
	[DOUBT_JOB] = {"JobRunning", "A pod from before the change still runs. Let it finish, or delete it."},
	[DOUBT_UNGUARDED] = {"Unguarded",
                             "A pod is not newer than the change, and has no agent to say which value "
                             "it uses. Replace it."},
	[DOUBT_UNWATCHED] = {"Unwatched",
                             "A pod is not newer than the change, and its agent does not follow this "
                             "use. Replace it."},
	[DOUBT_NO_CONTROLLER] = {"NoController",
                                 "No running controller reports on it, so its agents are not heard."},
	[DOUBT_NO_CLOCK] = {"NoClock", "The controller's Lease could not be read, so its times cannot be "
                                       "compared with the Secret's."},
	[DOUBT_DROPPED_CA] = {"DroppedCa",
                              "A pod may still trust a CA that has left its bundle. Healing does not "
                              "act on that, so replace it."},
	[DOUBT_MADE_AGAIN] = {"MadeAgain",
                              "The Secret was made after a pod had started, and no change has arrived "
                              "there. None will if the earlier one was immutable: then replace it."},
	[DOUBT_OVERSIZED] = {"Oversized", "A pod is too large to read, and may use the Secret."},
	[DOUBT_UNDATED] = {"Undated", "The Secret's last change has no date that could be read. Give "
                                      "--changed-at."},
	[DOUBT_KEY_GONE] = {"KeyGone", "A pod needs a key that the Secret no longer has, and keeps its last "
                                       "value."},
	[DOUBT_IMMUTABLE] = {"ImmutableMadeAgain",
                             "A node gives the earlier Secret even to new pods while any pod there "
                             "uses the name. Use a new name, or stop all its users at once and add "
                             "--override ImmutableMadeAgain."},
	[DOUBT_STALE] = {"Stale",
                         "Its agent reports that it may have the old value. Unless a hold forbids it, "
                         "`tenantguard heal` replaces the pod."},
	[DOUBT_FIRST_START] = {"FirstStartPassword",
                               "Its data keeps the password of its first start. Change it in the "
                               "database. Where no agent logs in to see that, add --override "
                               "FirstStartPassword."},
	[DOUBT_ABSENT] = {"SecretGone", "The Secret is gone, and its pods keep what they had."},
};

const char *doubt_name(Doubt doubt)
{
	return doubts[doubt].name;
}

const char *doubt_advice(Doubt doubt)
{
	return doubts[doubt].advice;
}

static bool is_use_of(const SecretUse *use, const char *secret)
{
	return !use->container->ours && text_equal(use->secret, secret);
}

static bool pulls_with(const PodSpec *spec, const char *secret)
{
	for (size_t i = 0; i < spec->pull_secret_count; i++)
		if (text_equal(spec->pull_secrets[i], secret))
			return true;
	return false;
}

bool pod_spec_needs_secret(const PodSpec *spec, const char *secret)
{
	for (size_t i = 0; i < spec->use_count; i++)
		if (is_use_of(&spec->uses[i], secret))
			return true;
	return pulls_with(spec, secret);
}

void pod_spec_add_routes(const PodSpec *spec, const char *secret, StringList *routes)
{
	static const char *const words[ROUTE_COUNT] = {
		[ROUTE_FILE] = "file",        [ROUTE_VARIABLE] = "env",   [ROUTE_ENV_FROM] = "envFrom",
		[ROUTE_SUB_PATH] = "subPath", [ROUTE_COPY] = "init-copy", [ROUTE_INIT_ONLY] = "init"};

	for (size_t i = 0; i < spec->use_count; i++)
		if (is_use_of(&spec->uses[i], secret))
			string_list_add_once(routes, words[spec->uses[i].route]);
	if (pulls_with(spec, secret))
		string_list_add_once(routes, "pull");
}

bool pod_stores_password(const Pod *pod, const char *secret)
{
	return pod->origin->kind != &kind_job && (pod->spec->has_claim || pod_is_data_store(pod->spec)) &&
	       secret_key_is_first_start(pod->spec, secret, "");
}

/* One workload, while its pods are gone through. */
typedef struct {
	const Inquiry *inquiry;
	const SecretDates *secret;
	const Consumer *consumer;
	Confirmed confirmed;
	time_t ask;
	time_t confirmed_since; /* the creation of the oldest pod whose agent vouches for it, or 0 */
} Judge;

/* The Nth key that the use names, or NULL. It names none if it takes them all. */
static const char *named_key(const SecretUse *use, size_t index)
{
	if (use->item_count)
		return index < use->item_count ? use->items[index].key : NULL;
	const char *key = *use->key || strchr(use->sub_path, '$') ? use->key : use->sub_path;
	return *key && !index ? key : NULL;
}

static time_t any_change(const SecretDates *secret)
{
	return secret->removed > secret->changed ? secret->removed : secret->changed;
}

/* 0 if a key that it needs is gone. `any` is the date for keys that it does not name, or that are gone. */
static time_t changed_for(const SecretDates *secret, const SecretUse *use, time_t any)
{
	time_t changed = 0;
	const char *name;

	for (size_t i = 0; secret->keys.count && (name = named_key(use, i)); i++) {
		const KeyDate *key = table_find(&secret->keys, name);
		time_t at = key ? key->changed : any;

		if (!key && !use->optional)
			return 0;
		changed = at > changed ? at : changed;
	}
	return changed ?: any;
}

/*
 * A node's clock may be wrong, so a start is counted from the pod's creation by what that clock measured
 * since the node took the pod. The result is never too late.
 */
static time_t earliest_start(const Pod *pod, const ContainerStatus *status)
{
	time_t started = status->running_since ?: status->last_started;

	return started && pod->started ? pod->created + (started - pod->started) : pod->created;
}

/* The kubelet takes a variable from the Secret itself, which a mount trails. */
static bool starts_with_new(const Judge *judge, const Pod *pod, const SecretUse *use, time_t changed)
{
	const ContainerStatus *status = pod_status_of(pod, use->container);
	time_t from = changed + MARGIN_SECONDS + (*use->volume ? judge->inquiry->grace : 0);

	if (use->route == ROUTE_INIT_ONLY && status->completed)
		return true;
	return !use->staged && earliest_start(pod, status) >= from;
}

static bool has_yet_to_start(const Pod *pod, const SecretUse *use)
{
	const ContainerStatus *status = pod_status_of(pod, use->container);

	return status->state == CONTAINER_WAITING && !status->last_started && !use->staged;
}

static bool agent_mounts(const PodSpec *spec, const SecretUse *use, const char *key)
{
	ARRAY_EACH (const SecretUse, ours, spec->uses, spec->use_count)
		if (ours->container == spec->agent && text_equal(ours->secret, use->secret) &&
		    *ours->volume && !*ours->sub_path &&
		    (!ours->item_count || (key && use_takes_key(ours, key))))
			return true;
	return false;
}

static bool is_watched(const Judge *judge, const PodSpec *spec, const SecretUse *use)
{
	const char *key = named_key(use, 0);
	bool watched = container_is_followed(spec, use->container) && use->route != ROUTE_INIT_ONLY &&
	               agent_mounts(spec, use, key);

	for (size_t i = 1; watched && (key = named_key(use, i)); i++)
		watched = !use_takes_key(use, key) || agent_mounts(spec, use, key);
	JSON_EACH (entry, json_get(judge->consumer->report, "unchecked")) {
		const char *subject = json_text(entry, "subject");

		watched &= !json_get(entry, "pod") || !text_starts_with(subject, "secret/") ||
		           !text_equal(subject + strlen("secret/"), use->secret);
	}
	return watched;
}

static bool covers(Confirmation confirmation, time_t created, time_t time)
{
	return created <= confirmation.created_by && confirmation.as_of >= time;
}

/* A pod that only waited for its Secret has had no other. */
bool pod_predates_secret(const Pod *pod, const SecretDates *secret)
{
	for (size_t i = 0; pod->created < secret->created && i < pod->spec->use_count; i++) {
		const SecretUse *use = &pod->spec->uses[i];
		const ContainerStatus *status = pod_status_of(pod, use->container);

		if (is_use_of(use, secret->name) && !has_yet_to_start(pod, use) &&
		    (status->restarts || earliest_start(pod, status) < secret->created))
			return true;
	}
	return false;
}

/* By the controller's clock. */
static time_t surely_after(const Judge *judge, time_t time)
{
	return time + judge->consumer->controller.offset + MARGIN_SECONDS;
}

/* For the pod of that creation. That nothing has arrived says nothing where the Secret was made again. */
static bool is_confirmed(const Judge *judge, time_t created, time_t changed, bool made_again)
{
	const Confirmed *confirmed = &judge->confirmed;
	const ControllerClock *controller = &judge->consumer->controller;

	if (!controller->has_offset)
		return false;
	return covers(confirmed->seen, created, surely_after(judge, changed)) ||
	       (covers(confirmed->asked, created, surely_after(judge, changed)) &&
	        (!made_again ||
	         covers(confirmed->seen, created, judge->secret->created + controller->offset)));
}

static Doubt by_agent(Judge *judge, const Pod *pod, const SecretUse *use, time_t changed)
{
	const ControllerClock *controller = &judge->consumer->controller;
	time_t wanted = surely_after(judge, changed);

	if (!is_watched(judge, pod->spec, use))
		return DOUBT_UNWATCHED;
	if (judge->confirmed.trusts_dropped_ca)
		return DOUBT_DROPPED_CA;
	if (is_confirmed(judge, pod->created, changed, pod_predates_secret(pod, judge->secret))) {
		if (!judge->confirmed_since || pod->created < judge->confirmed_since)
			judge->confirmed_since = pod->created;
		return DOUBT_NONE;
	}
	if (!judge->consumer->report || controller->stopped)
		return DOUBT_NO_CONTROLLER;
	if (!controller->has_offset)
		return DOUBT_NO_CLOCK;
	/* Until then, the pods' own news may make the question needless. */
	if (judge->inquiry->now < changed + judge->inquiry->grace)
		return DOUBT_UNCONFIRMED;
	judge->ask = wanted > judge->ask ? wanted : judge->ask;
	return is_confirmed(judge, pod->created, changed, false) ? DOUBT_MADE_AGAIN : DOUBT_UNCONFIRMED;
}

static Doubt doubt_since(Judge *judge, const Pod *pod, const SecretUse *use, time_t changed)
{
	if (has_yet_to_start(pod, use) && !changed)
		return DOUBT_NONE;
	if (!changed)
		return DOUBT_KEY_GONE;
	if (pod->created > changed || starts_with_new(judge, pod, use, changed))
		return DOUBT_NONE;
	if (pod->deleting)
		return DOUBT_TERMINATING;
	if (has_yet_to_start(pod, use) && pod->phase == POD_PENDING)
		return judge->inquiry->now > changed + judge->inquiry->grace + MARGIN_SECONDS
		               ? DOUBT_NONE
		               : DOUBT_NOT_STARTED;
	if (pod->origin->kind == &kind_job)
		return DOUBT_JOB;
	if (pod_agent_state(pod) == AGENT_NONE)
		return DOUBT_UNGUARDED;
	return pod->origin->kind->long_running ? by_agent(judge, pod, use, changed) : DOUBT_UNWATCHED;
}

/* Where only a removal is in question, the person may know better, and is told so. */
static Doubt doubt_of_use(Judge *judge, const Pod *pod, const SecretUse *use)
{
	const SecretDates *secret = judge->secret;
	Doubt doubt = doubt_since(judge, pod, use, changed_for(secret, use, any_change(secret)));

	if (doubt != DOUBT_JOB && doubt != DOUBT_UNGUARDED && doubt != DOUBT_UNWATCHED)
		return doubt;
	return doubt_since(judge, pod, use, changed_for(secret, use, secret->changed)) ? doubt
	                                                                               : DOUBT_REMOVAL;
}

static bool is_overridden(const Judge *judge, Doubt doubt)
{
	return judge->inquiry->overridden & 1U << doubt;
}

/* The kubelet reads a pull secret afresh for each pull, so that use alone leaves no doubt. */
static Doubt doubt_of_pod(Judge *judge, const Pod *pod)
{
	const SecretDates *secret = judge->secret;
	Doubt worst = DOUBT_NONE;

	if (pod->spec->oversized && pod->created <= any_change(secret))
		return DOUBT_OVERSIZED;
	if (secret->absent)
		return DOUBT_ABSENT;
	if (secret->immutable && secret->made_again &&
	    (pod->created <= secret->created || !is_overridden(judge, DOUBT_IMMUTABLE)))
		return DOUBT_IMMUTABLE;
	if (!secret->changed)
		return DOUBT_UNDATED;
	if (!*pod->node && pod->phase == POD_PENDING)
		return DOUBT_NONE;
	for (size_t i = 0; i < pod->spec->use_count; i++) {
		const SecretUse *use = &pod->spec->uses[i];
		Doubt doubt = is_use_of(use, secret->name) ? doubt_of_use(judge, pod, use) : DOUBT_NONE;

		worst = doubt > worst ? doubt : worst;
	}
	return worst;
}

static bool was_lifted(const Judge *judge, time_t changed)
{
	const ControllerClock *controller = &judge->consumer->controller;
	const cJSON *lifted = json_find(json_get(judge->consumer->report, "overrides"), "code",
	                                hold_info(HOLD_FIRST_START_PASSWORD)->name);

	/* Its change is dated by the first report of it, which can follow within the second. */
	return controller->has_offset && json_time(lifted, "changedAt") >= changed + controller->offset - 1;
}

/* The keys whose present value the workload's own server has taken. */
static void add_logins(const Judge *judge, StringList *keys)
{
	JSON_EACH (login, judge->confirmed.logins) {
		const KeyDate *key = table_find(&judge->secret->keys, json_text(login, "key"));
		time_t changed = key ? key->changed : judge->secret->changed;
		time_t created = json_time(login, "podCreated");

		if (created > changed || is_confirmed(judge, created, changed, false))
			string_list_add_once(keys, json_text(login, "key"));
	}
}

/* An application may name its variable as its database does, and then goes by that one's login. */
static bool data_has_key(const Judge *judge, const Pod *pod, const char *key, time_t changed)
{
	SCOPED(StringList) own = {0};
	const StringList *logins = pod_is_data_store(pod->spec) ? &own : &judge->inquiry->logins;

	if (judge->consumer->created >= changed ||
	    (judge->confirmed_since && judge->confirmed_since <= changed) || was_lifted(judge, changed) ||
	    !secret_key_is_first_start(pod->spec, judge->secret->name, key))
		return true;
	add_logins(judge, &own);
	return *key ? string_list_has(logins, key) : logins->count > 0;
}

/* The controller cannot hold for a change that no agent saw, as when the database's pod was replaced first.
 */
static bool data_has_password(const Judge *judge, const Pod *pod)
{
	bool has_all = judge->secret->keys.count || data_has_key(judge, pod, "", judge->secret->changed);

	TABLE_EACH(const KeyDate, key, &judge->secret->keys)
	{
		has_all &= data_has_key(judge, pod, key->entry.key, key->changed);
	}
	return has_all;
}

static void raise_doubt(Progress *progress, Doubt doubt, const Pod *pod)
{
	if (doubt <= progress->doubt)
		return;
	progress->doubt = doubt;
	progress->pod = pod;
}

static size_t larger(size_t a, size_t b)
{
	return a > b ? a : b;
}

/* What agents say against their pods counts whatever the dates are: a new pod's login can be refused. */
static void add_reported(const Judge *judge, Progress *progress)
{
	const cJSON *report = judge->consumer->report;
	SCOPED(Standing) standing = {0};

	standing_from_report(report, NULL, &standing);
	for (size_t i = 0; i < standing.secret_count; i++) {
		const SecretStanding *secret = &standing.secrets[i];
		const uint32_t *pods = secret->pods;
		size_t total = progress->new_pods + progress->old_pods + progress->unknown_pods;
		size_t stale = (size_t)pods[STANDING_STALE] + pods[STANDING_SILENCED];

		if (!text_equal(secret->secret, judge->secret->name))
			continue;
		size_t not_new = larger(total - progress->new_pods,
		                        stale + pods[STANDING_UNKNOWN] + pods[STANDING_PENDING]);
		progress->old_pods = larger(progress->old_pods, stale);
		progress->unknown_pods = not_new - progress->old_pods;
		progress->new_pods = larger(total, not_new) - not_new;
		if (stale || pods[STANDING_UNKNOWN] || pods[STANDING_PENDING]) {
			raise_doubt(progress, stale || pods[STANDING_UNKNOWN] ? DOUBT_STALE : DOUBT_PENDING,
			            NULL);
			progress->ask = 0;
		}
		for (size_t j = 0; j < secret->change_count; j++)
			if (secret->changes[j].first_start)
				raise_doubt(progress, DOUBT_FIRST_START, NULL);
	}
}

static Judge judge_of(const Inquiry *inquiry, const Consumer *consumer)
{
	const char *name = inquiry->secret->name;
	Judge judge = {inquiry, inquiry->secret, consumer,
	               .confirmed = confirmed_from_report(consumer->report, name)};

	/* That a pod was heard says nothing of its value, and being awaited hides that it is stale but
	 * silenced. */
	if (json_int(json_find(json_get(consumer->report, "rotation.secrets"), "secret", name), "pods.unseen",
	             0))
		judge.confirmed.asked = (Confirmation){0};
	return judge;
}

void inquiry_note_logins(Inquiry *inquiry, const Consumer *consumer)
{
	Judge judge = judge_of(inquiry, consumer);

	add_logins(&judge, &inquiry->logins);
}

Progress progress_of(const Inquiry *inquiry, const Consumer *consumer)
{
	Judge judge = judge_of(inquiry, consumer);
	Progress progress = {0};

	for (size_t i = 0; i < consumer->pod_count; i++) {
		const Pod *pod = consumer->pods[i];
		Doubt doubt = doubt_of_pod(&judge, pod);

		raise_doubt(&progress, doubt, pod);
		progress.unknown_pods += doubt != DOUBT_NONE;
		/* A replacement that fails, or is taken back, is no progress. */
		progress.new_pods += !doubt && pod->ready && !pod->deleting;
	}
	progress.ask = judge.ask;
	for (size_t i = 0; i < consumer->pod_count && !progress.doubt; i++) {
		const Pod *pod = consumer->pods[i];

		if ((i && pod->spec == consumer->pods[i - 1]->spec) ||
		    is_overridden(&judge, DOUBT_FIRST_START) ||
		    !pod_stores_password(pod, inquiry->secret->name) || data_has_password(&judge, pod))
			continue;
		progress = (Progress){
			.unknown_pods = consumer->pod_count, .doubt = DOUBT_FIRST_START, .pod = pod};
	}
	if (json_get(consumer->report, "rotation"))
		add_reported(&judge, &progress);
	return progress;
}
