#include "namespace_cache.h"

#include "tenantguard/base/text.h"
#include "tenantguard/inject/injection.h"
#include "tenantguard/kube/informer.h"

#include <string.h>

/* Deleting the waiting pod is how people get out, and its replacement must not wait again. */
#define PULL_FAILURE_MEMORY MINUTES(60)

typedef enum {
	LIMIT_RANGES,
	QUOTAS,
	AUTOSCALERS,
	PODS,
	WATCHED_COUNT
} Watched;

/* The informers of one namespace, or of the whole cluster. */
typedef struct {
	const char *namespace;
	Informer *informers[WATCHED_COUNT];
} Scope;

/* A pod that has not ended, and so counts against quotas. */
typedef struct {
	Digest workload;
	bool cannot_pull;
	bool deleting;
} PodRecord;

typedef struct {
	TableEntry entry; /* the namespace */
	size_t waiting;
	Millis until;
} PullFailure;

struct NamespaceCache {
	InformerGroup group;
	const char *image;
	Digest seed;
	Table pull_failures;
	Scope *scopes;
	size_t count;
};

static void *decode_bound(void *arg, const cJSON *object)
{
	static const char *const kept[] = {"metadata.name", "spec", "status.used", NULL};

	(void)arg;
	return json_pick(object, kept);
}

/* Sets `kind` as an autoscaler would name it. */
static char *workload_of(const cJSON *pod, const char **kind)
{
	const WorkloadKind *row = workload_kind_of_pod(pod);
	ObjectRef owner = object_meta_read(pod).owner;

	*kind = row->plural ? row->name : owner.kind;
	return row->workload_name(pod, &owner) ?: xstrdup("");
}

static Digest digest_workload(const NamespaceCache *cache, const cJSON *pod)
{
	const char *kind;
	AUTO(char) name = workload_of(pod, &kind);

	return digest_text(digest_text(cache->seed, kind), name);
}

/* By our record on the pod, since another webhook may have renamed the image. */
static bool was_given_image(const cJSON *pod, const char *container, const char *image)
{
	const char *record = json_annotation(pod, ANNOTATION_IMAGES);
	AUTO(cJSON) images = NULL;
	Error ignored;

	return json_parse(record, strlen(record), &images, &ignored) == 0 &&
	       json_text_is(json_member(images, container), "", image);
}

/* The init container comes first, so it is the one that waits. */
static bool waits_for_image(const cJSON *pod, const char *image)
{
	JSON_EACH (status, json_get(pod, "status.initContainerStatuses")) {
		/* ErrImagePull, ImagePullBackOff, ErrImageNeverPull, InvalidImageName or ImageInspectError.
		 */
		const char *reason = json_text(status, "state.waiting.reason");

		if ((strstr(reason, "Image") || text_equal(reason, "RegistryUnavailable") ||
		     text_equal(reason, "SignatureValidationFailed")) &&
		    was_given_image(pod, json_text(status, "name"), image))
			return true;
	}
	return false;
}

static void *decode_pod(void *arg, const cJSON *pod)
{
	const NamespaceCache *cache = arg;
	const PodRecord record = {digest_workload(cache, pod), waits_for_image(pod, cache->image),
	                          json_get(pod, "metadata.deletionTimestamp")};

	if (json_text_is(pod, "status.phase", "Succeeded") || json_text_is(pod, "status.phase", "Failed"))
		return NULL;
	return xmemdup(&record, sizeof(record));
}

static void release_pod(void *arg, void *record)
{
	(void)arg;
	free(record);
}

static bool has_lapsed(const PullFailure *failure)
{
	return !failure->waiting && monotonic_now() >= failure->until;
}

static void on_pod(void *arg, const char *key, void *old, void *record)
{
	NamespaceCache *cache = arg;
	const PodRecord *before = old, *after = record;
	bool waits = after && after->cannot_pull;

	if (waits == (before && before->cannot_pull))
		return;
	AUTO(char) namespace = xstrndup(key, strcspn(key, "/"));
	PullFailure *failure = table_find_or_add(&cache->pull_failures, namespace, sizeof(*failure));
	if (waits) {
		failure->waiting++;
	} else {
		failure->waiting--;
		failure->until = after && !after->deleting ? 0 : monotonic_now() + PULL_FAILURE_MEMORY;
	}
	TABLE_EACH(PullFailure, other, &cache->pull_failures)
	{
		if (has_lapsed(other))
			table_remove(&cache->pull_failures, other);
	}
}

NamespaceCache *namespace_cache_new(Kube *kube, const StringList *namespaces, const char *image,
                                    const Log *log)
{
	static const InformerHandler bounds = {.decode = decode_bound, .release = informer_release_json};
	static const InformerHandler pods = {.decode = decode_pod, .release = release_pod, .changed = on_pod};
	static const KubeResource resources[] = {
		[LIMIT_RANGES] = {"v1", "limitranges"},
		[QUOTAS] = {"v1", "resourcequotas"},
		[AUTOSCALERS] = {"autoscaling/v2", "horizontalpodautoscalers"},
		[PODS] = {"v1", "pods"}};
	NamespaceCache *cache = xmalloc(sizeof(*cache));

	*cache = (NamespaceCache){.group = {.kube = kube, .log = log},
	                          .image = image,
	                          .seed = digest_random_seed(),
	                          .count = namespaces->count ?: 1};
	cache->scopes = xcalloc(cache->count, sizeof(Scope));
	for (size_t i = 0; i < cache->count; i++) {
		Scope *scope = &cache->scopes[i];

		scope->namespace = namespaces->count ? namespaces->items[i] : NULL;
		for (size_t j = 0; j < WATCHED_COUNT; j++) {
			const KubeQuery query = {.resource = resources[j], .namespace = scope->namespace};

			scope->informers[j] =
				informer_new(&cache->group, &query, j == PODS ? &pods : &bounds, cache);
		}
	}
	return cache;
}

void namespace_cache_free(NamespaceCache *cache)
{
	if (!cache)
		return;
	for (size_t i = 0; i < cache->count; i++)
		for (size_t j = 0; j < WATCHED_COUNT; j++)
			informer_free(cache->scopes[i].informers[j]);
	table_clear(&cache->pull_failures, NULL);
	free(cache->scopes);
	free(cache);
}

bool namespace_cache_settled(const NamespaceCache *cache)
{
	ARRAY_EACH (const Scope, scope, cache->scopes, cache->count)
		for (size_t i = 0; i < WATCHED_COUNT; i++)
			if (!informer_has_synced(scope->informers[i]) &&
			    !informer_failure(scope->informers[i]))
				return false;
	return true;
}

/* NULL until all of it has been listed. */
static const Scope *scope_of(const NamespaceCache *cache, const char *namespace)
{
	ARRAY_EACH (const Scope, scope, cache->scopes, cache->count) {
		if (scope->namespace && !text_equal(scope->namespace, namespace))
			continue;
		for (size_t i = 0; i < WATCHED_COUNT; i++)
			if (!informer_has_synced(scope->informers[i]))
				return NULL;
		return scope;
	}
	return NULL;
}

typedef struct {
	const char *prefix; /* NAMESPACE/ */
	cJSON *copies;
	Digest workload;
	int64_t pods;
} Selection;

static void copy_if_selected(void *arg, const char *key, void *record)
{
	const Selection *selection = arg;

	if (text_starts_with(key, selection->prefix))
		cJSON_AddItemToArray(selection->copies, cJSON_Duplicate(record, true));
}

static void count_if_selected(void *arg, const char *key, void *record)
{
	Selection *selection = arg;

	selection->pods += ((const PodRecord *)record)->workload == selection->workload &&
	                   text_starts_with(key, selection->prefix);
}

static cJSON *copy_all(const Scope *scope, Watched watched, const char *namespace)
{
	AUTO(char) prefix = xasprintf("%s/", namespace);
	Selection selection = {.prefix = prefix, .copies = cJSON_CreateArray()};

	informer_each(scope->informers[watched], copy_if_selected, &selection);
	return selection.copies;
}

bool namespace_cache_has_quota(const NamespaceCache *cache, const char *namespace)
{
	const Scope *scope = scope_of(cache, namespace);
	AUTO(cJSON) quotas = scope ? copy_all(scope, QUOTAS, namespace) : NULL;

	return json_first(quotas);
}

NamespaceFacts namespace_cache_get(const NamespaceCache *cache, const char *namespace, const cJSON *pod)
{
	const Scope *scope = scope_of(cache, namespace);
	const PullFailure *failure = table_find(&cache->pull_failures, namespace);
	const char *kind;

	if (!scope)
		return (NamespaceFacts){0};
	AUTO(char) name = workload_of(pod, &kind);
	AUTO(char) prefix = xasprintf("%s/", namespace);
	AUTO(cJSON) autoscalers = copy_all(scope, AUTOSCALERS, namespace);
	cJSON *quotas = copy_all(scope, QUOTAS, namespace);
	Selection siblings = {.prefix = prefix, .workload = digest_workload(cache, pod)};
	if (quotas->child)
		informer_each(scope->informers[PODS], count_if_selected, &siblings);
	return (NamespaceFacts){
		.known = true,
		.limit_ranges = copy_all(scope, LIMIT_RANGES, namespace),
		.quotas = quotas,
		.autoscaler = cJSON_Duplicate(injection_find_autoscaler(autoscalers, kind, name), true),
		.siblings = siblings.pods,
		.cannot_pull = failure && !has_lapsed(failure)};
}

void namespace_facts_clear(NamespaceFacts *facts)
{
	cJSON_Delete(facts->limit_ranges);
	cJSON_Delete(facts->quotas);
	cJSON_Delete(facts->autoscaler);
}
