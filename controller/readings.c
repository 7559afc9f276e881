#include "state.h"

#include <errno.h>
#include <string.h>

/* Rights change rarely, and each refusal is a line in someone's audit log. */
#define REFUSAL_HEARTBEATS 10
#define RETRY SECONDS(5)
#define MAX_READING ((size_t)256 << 10)

typedef struct {
	TableEntry entry; /* the path */
	Controller *controller;
	Trim *trim;
	Millis lifetime;
	Millis expires; /* 0 before the first answer */
	KubeCall *call;
	StringList waiting; /* the keys of sets */
	char *packed;
	char *failure;
	bool failed_before;
} Reading;

/* Returns how long the answer holds. */
static Millis keep_answer(Reading *reading, const KubeResponse *response)
{
	Millis heartbeat = reading->controller->settings->heartbeat;
	int code = response->error ? response->error->code : 0;
	bool failed = code && code != ENOENT;
	bool again = reading->failed_before;

	/* One failure proves little, and what we knew, a silence above all, is better than nothing. */
	reading->failed_before = failed;
	if (failed && (code != EACCES || !again) && reading->expires)
		return RETRY;
	free(STEAL(reading->packed));
	free(STEAL(reading->failure));
	if (failed) {
		reading->failure = xstrdup(response->error->text);
		return code == EACCES && again ? REFUSAL_HEARTBEATS * heartbeat : RETRY;
	}
	if (code)
		return heartbeat;
	AUTO(cJSON) trimmed = reading->trim(reading->controller, response->body);
	reading->packed = object_pack(trimmed);
	if (strlen(reading->packed) > MAX_READING) {
		free(STEAL(reading->packed));
		reading->failure = xasprintf("it is larger than the limit of %zu KiB", MAX_READING >> 10);
	}
	return reading->lifetime;
}

static void on_answer(void *arg, KubeResponse *response)
{
	Reading *reading = arg;

	reading->call = NULL;
	reading->expires = monotonic_now() + keep_answer(reading, response);
	for (size_t i = 0; i < reading->waiting.count; i++) {
		Set *set = table_find(&reading->controller->sets, reading->waiting.items[i]);

		if (set)
			wake(set);
	}
	string_list_clear(&reading->waiting);
	request_ended(reading->controller);
}

bool reading_get(Set *set, const char *path, Millis lifetime, Trim *trim, Sighting *out)
{
	Controller *controller = set->scope->controller;
	Reading *reading = table_find(&controller->readings, path)
	                           ?: table_add(&controller->readings, path, sizeof(*reading));
	Millis left = reading->expires - monotonic_now();

	if (left <= 0 && !reading->call) {
		reading->controller = controller;
		reading->trim = trim;
		reading->lifetime = lifetime;
		reading->call = kube_send(controller->kube, &(KubeRequest){.path = path}, on_answer, reading);
		controller->requests++;
	}
	if (reading->call)
		string_list_add_once(&reading->waiting, set->entry.key);
	else
		wake_in(set, left);
	/* An old answer serves while the new one is on its way, or a long queue could outlast every answer.
	 */
	if (!reading->expires)
		return false;
	*out = (Sighting){reading->packed ? object_unpack(reading->packed) : NULL, reading->failure};
	return true;
}

static void release_reading(void *record)
{
	Reading *reading = record;

	kube_cancel(reading->call);
	string_list_clear(&reading->waiting);
	free(reading->packed);
	free(reading->failure);
}

void readings_expire(Controller *controller)
{
	/* Whoever still needs one asks again as it expires, unless the queue is behind. */
	Millis limit = monotonic_now() - controller->settings->heartbeat;

	TABLE_EACH(Reading, reading, &controller->readings)
	{
		if (reading->call || reading->expires > limit || controller->queue)
			continue;
		release_reading(reading);
		table_remove(&controller->readings, reading);
	}
}

void readings_stop(Controller *controller)
{
	table_clear(&controller->readings, release_reading);
}
