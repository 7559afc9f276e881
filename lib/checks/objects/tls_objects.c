#include "objects.h"

#include "tenantguard/base/text.h"

#include <ctype.h>

typedef struct {
	cJSON *(*pick)(const cJSON *object);
	void (*check)(const Judged *judged);
} Kind;

static const Kind kinds[] = {
	{webhook_pick, check_webhook},
	{route_pick, check_route},
	{config_map_pick, check_config_map},
};

typedef struct {
	const Kind *kind;
	cJSON *object;
	const char *file;
	size_t line;
} Kept;

struct TlsObjects {
	Kept *kept;
	size_t count;
	Table scopes;
};

TlsObjects *tls_objects_new(void)
{
	return xcalloc(1, sizeof(TlsObjects));
}

void tls_objects_free(TlsObjects *objects)
{
	if (!objects)
		return;
	for (size_t i = 0; i < objects->count; i++)
		cJSON_Delete(objects->kept[i].object);
	free(objects->kept);
	scopes_clear(&objects->scopes);
	free(objects);
}

/* Other annotations are left out, since kubectl's last-applied one repeats the object. */
static void add_identity(cJSON *copy, const cJSON *object)
{
	static const char *const kept[] = {"name", "namespace", "creationTimestamp", NULL};
	cJSON *metadata = json_put(copy, "metadata", json_pick(json_member(object, "metadata"), kept));

	json_put_text(copy, "kind", json_text(object, "kind"));
	cJSON_AddStringToObject(cJSON_AddObjectToObject(metadata, "annotations"), ANNOTATION_SILENCE,
	                        json_annotation(object, ANNOTATION_SILENCE));
}

bool tls_objects_add(TlsObjects *objects, const cJSON *object, const char *file, size_t line)
{
	scopes_add(&objects->scopes, object);
	ARRAY_EACH (const Kind, kind, kinds, COUNT_OF(kinds)) {
		cJSON *copy = kind->pick(object);

		if (copy) {
			add_identity(copy, object);
			*ARRAY_PUSH(objects->kept, objects->count) = (Kept){kind, copy, file, line};
			return true;
		}
	}
	return false;
}

static char *subject_of(const ObjectMeta *meta)
{
	char *subject =
		xasprintf("%s/%s%s%s", meta->kind, meta->namespace, *meta->namespace ? "/" : "", meta->name);

	for (char *letter = subject; *letter != '/'; letter++)
		*letter = (char)tolower((unsigned char)*letter);
	return subject;
}

void check_tls_objects(const TlsObjects *objects, const Snapshot *snapshot, const UsageCheck *check,
                       Findings *findings)
{
	SCOPED(SecretCache) cache = {0};

	for (size_t at = 0; at < objects->count; at++) {
		const Kept *kept = &objects->kept[at];
		const ObjectMeta meta = object_meta_read(kept->object);
		const Namespace *namespace = snapshot_namespace(snapshot, meta.namespace);
		AUTO(char) subject = subject_of(&meta);
		SCOPED(Findings) found = {0};

		kept->kind->check(
			&(Judged){&objects->scopes, check, &cache, kept->object, meta, subject, &found});
		silence_by_object(&meta, check->rules.now, &found);
		silence_by_object(namespace ? &namespace->meta : NULL, check->rules.now, &found);
		for (size_t i = 0; i < found.count; i++)
			if (text_starts_with(found.items[i].subject, subject))
				finding_set_source(&found.items[i], kept->file, kept->line);
		findings_merge(findings, &found, NULL, NULL);
	}
}
