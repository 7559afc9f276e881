/* Finds each use of a Secret in a pod, and the route by which its value reaches a program. */
#include "command.h"
#include "pod_parts.h"

#include "tenantguard/base/text.h"

#define DEFAULT_MODE 0644

/* How a pod names one kind of object. */
typedef struct {
	const char *prefix;
	const char *key_ref;
	const char *env_from;
	const char *volume;
	const char *volume_name;
} Source;

static const Source sources[] = {
	{"", "valueFrom.secretKeyRef", "secretRef", "secret", "secretName"},
	{CONFIG_MAP_PREFIX, "valueFrom.configMapKeyRef", "configMapRef", "configMap", "name"},
};

typedef struct {
	PodParts *parts;
	Decoder *decoder;
	SecretUse *uses;
	size_t use_count;
	FileVariable *file_variables;
	size_t file_variable_count;
	cJSON *staged; /* by the name of a copy's volume, our mount of its source */
	/* Of the container in hand. */
	const Container *container;
	size_t source_count;
	bool copies;
} Uses;

static SecretUse *add_use(Uses *uses, const char *prefix, const char *name, SecretRoute route)
{
	AUTO(char) secret = xasprintf("%s%s", prefix, name);
	SecretUse *use = ARRAY_PUSH(uses->uses, uses->use_count);

	if (container_runs_once(uses->container))
		route = uses->copies ? ROUTE_COPY : ROUTE_INIT_ONLY;
	*use = (SecretUse){.container = uses->container,
	                   .key = "",
	                   .variable = "",
	                   .volume = "",
	                   .mount_path = "",
	                   .sub_path = ""};
	keep_number(uses->decoder, uses->container - uses->parts->containers);
	use->route = (SecretRoute)keep_number(uses->decoder, route);
	use->secret = keep_text(uses->decoder, secret);
	return use;
}

static void add_variable(Uses *uses, const Source *source, const cJSON *reference, SecretRoute route,
                         const char *variable)
{
	if (!*json_text(reference, "name"))
		return;
	SecretUse *use = add_use(uses, source->prefix, json_text(reference, "name"), route);
	use->key = keep_text(uses->decoder, json_text(reference, "key"));
	use->variable = keep_text(uses->decoder, variable);
	use->optional = keep_flag(uses->decoder, json_bool(reference, "optional", false));
}

static void add_variables(Uses *uses, const cJSON *json)
{
	ARRAY_EACH (const Source, source, sources, uses->source_count) {
		JSON_EACH (entry, json_member(json, "env"))
			add_variable(uses, source, json_get(entry, source->key_ref), ROUTE_VARIABLE,
			             json_text(entry, "name"));
		JSON_EACH (entry, json_member(json, "envFrom"))
			add_variable(uses, source, json_member(entry, source->env_from), ROUTE_ENV_FROM,
			             json_text(entry, "prefix"));
	}
}

static int keep_mode(Decoder *decoder, const cJSON *holder, const char *name, int fallback)
{
	return (int)keep_number(decoder, json_int(holder, name, fallback) & 07777);
}

static void add_items(Decoder *decoder, const cJSON *list, SecretUse *use)
{
	SecretItem *items = keep_array(decoder, (size_t)cJSON_GetArraySize(list), sizeof(*items));

	use->items = items;
	JSON_EACH (json, list) {
		SecretItem *item = &items[use->item_count++];

		item->key = keep_text(decoder, json_text(json, "key"));
		item->path = keep_text(decoder, json_text(json, "path"));
		item->mode = keep_mode(decoder, json, "mode", use->mode);
	}
}

/* A projected volume mixes the Secret's keys with tokens, ConfigMaps and fields of the pod. */
static void add_other_paths(Uses *uses, const cJSON *projections, const cJSON *own, SecretUse *use)
{
	SCOPED(StringList) paths = {0};

	JSON_EACH (projection, projections) {
		JSON_EACH (source, projection) {
			const cJSON *items = json_member(source, "items");

			JSON_EACH (item, parts_spend(uses->parts, items) ? items : NULL)
				string_list_add(&paths, json_text(item, "path"));
			if (*json_text(source, "path"))
				string_list_add(&paths, json_text(source, "path"));
			else
				use->ambiguous |=
					source != own && *json_text(source, "name") && !json_first(items);
		}
	}
	keep_flag(uses->decoder, use->ambiguous);
	use->other_paths = keep_texts(uses->decoder, &paths);
	use->other_path_count = (uint32_t)paths.count;
}

/* `source` is the part of the volume that has the `items`. */
static void add_mounted(Uses *uses, const cJSON *mount, const cJSON *volume, const cJSON *source,
                        const char *prefix, const char *name)
{
	Decoder *decoder = uses->decoder;
	const cJSON *projected = json_member(volume, "projected");
	const char *sub_path = json_text(mount, *json_text(mount, "subPath") ? "subPath" : "subPathExpr");

	if (!*name || !parts_spend(uses->parts, json_member(projected, "sources")))
		return;
	SecretUse *use = add_use(uses, prefix, name, *sub_path ? ROUTE_SUB_PATH : ROUTE_FILE);
	use->optional = keep_flag(decoder, json_bool(source, "optional", false));
	use->volume = keep_text(decoder, json_text(volume, "name"));
	use->staged = keep_flag(decoder, !json_text_is(mount, "name", use->volume));
	use->mount_path = keep_text(decoder, json_text(mount, "mountPath"));
	use->sub_path = keep_text(decoder, sub_path);
	use->source_count =
		(uint32_t)keep_number(decoder, cJSON_GetArraySize(json_member(projected, "sources")) ?: 1);
	use->mode = keep_mode(decoder, projected ?: source, "defaultMode", DEFAULT_MODE);
	add_items(decoder, json_member(source, "items"), use);
	if (!use->item_count)
		add_other_paths(uses, json_member(projected, "sources"), source, use);
}

static void add_pod_certificate(Uses *uses, const cJSON *mount, const cJSON *volume, const cJSON *certificate)
{
	AUTO(cJSON) source = cJSON_CreateObject();
	cJSON *items = cJSON_AddArrayToObject(source, "items");

	JSON_EACH (member, certificate) {
		if (!text_ends_with(member->string ?: "", "Path"))
			continue;
		cJSON *item = json_push_object(items);
		json_put_text(item, "key", json_text(member, ""));
		json_put_text(item, "path", json_text(member, ""));
	}
	add_mounted(uses, mount, volume, source, VOLUME_PREFIX, json_text(volume, "name"));
}

static void add_projection(Uses *uses, const cJSON *mount, const PodVolume *volume, const cJSON *projection)
{
	const cJSON *certificate = json_member(projection, "podCertificate");
	/* The ConfigMap beside a token is the API server's CA, or our controller's. */
	size_t count =
		uses->source_count > 1 && !json_find(volume->projections, "serviceAccountToken.path", "token")
			? uses->source_count
			: 1;

	ARRAY_EACH (const Source, source, sources, count) {
		const cJSON *part = json_member(projection, source->volume);

		if (part)
			add_mounted(uses, mount, volume->json, part, source->prefix, json_text(part, "name"));
	}
	if (json_first(certificate) && !uses->container->injected)
		add_pod_certificate(uses, mount, volume->json, certificate);
}

static void add_mount(Uses *uses, const cJSON *mount)
{
	const cJSON *original =
		uses->container->ours ? NULL : json_member(uses->staged, json_text(mount, "name"));
	const PodVolume *volume = parts_volume(uses->parts, original ?: mount);

	ARRAY_EACH (const Source, source, sources, uses->source_count) {
		const cJSON *part = json_member(volume->json, source->volume);

		if (part)
			add_mounted(uses, mount, volume->json, part, source->prefix,
			            json_text(part, source->volume_name));
	}
	JSON_EACH (projection, volume->projections) {
		if (parts_spend(uses->parts, volume->projections))
			add_projection(uses, mount, volume, projection);
	}
	if (volume->store && !uses->container->injected)
		add_mounted(uses, mount, volume->json, NULL, VOLUME_PREFIX, volume->name);
}

/* The container's own mounts start at `first`. */
static void add_file_variables(Uses *uses, const cJSON *json, size_t first)
{
	JSON_EACH (variable,
	           first < uses->use_count && !uses->container->ours ? json_member(json, "env") : NULL) {
		const char *path = json_text(variable, "value");
		const cJSON *mount = parts_deepest_mount(uses->parts, json, path);
		size_t at = first;

		while (mount && at < uses->use_count &&
		       !json_text_is(mount, "mountPath", uses->uses[at].mount_path))
			at++;
		uses->parts->steps += at - first;
		if (!mount || at == uses->use_count)
			continue;
		FileVariable *file = ARRAY_PUSH(uses->file_variables, uses->file_variable_count);
		file->container = uses->container;
		file->mount_path = uses->uses[at].mount_path;
		file->variable = keep_text(uses->decoder, json_text(variable, "name"));
		file->path = keep_text(uses->decoder, path);
	}
}

/* Under --stage SRC:DST only we mount the Secret, and the application mounts our copy. */
static void find_staged(Uses *uses, const cJSON *ours)
{
	SCOPED(StringList) stages = {0};

	command_option_values(ours, "--stage", "TENANTGUARD_STAGE", &stages);
	for (size_t i = 0; i < stages.count && parts_spend(uses->parts, uses->staged); i++) {
		SCOPED(StringList) paths = {0};

		string_list_split(&paths, stages.items[i], ":");
		const cJSON *from =
			paths.count == 2 ? parts_deepest_mount(uses->parts, ours, paths.items[0]) : NULL;
		const cJSON *to = from ? parts_deepest_mount(uses->parts, ours, paths.items[1]) : NULL;
		if (to && !json_member(uses->staged, json_text(to, "name")))
			cJSON_AddItemReferenceToObject(uses->staged, json_text(to, "name"), (cJSON *)from);
	}
}

static bool can_write(PodParts *parts, const cJSON *mount)
{
	const PodVolume *volume = parts_volume(parts, mount);

	return !volume->filled && !volume->store && !json_bool(mount, "readOnly", false);
}

/* Whether the container sees what is written to the mount: as files, or through fileKeyRef. */
static bool reads(PodParts *parts, const cJSON *container, const cJSON *written)
{
	const cJSON *mounts = json_member(container, "volumeMounts"), *env = json_member(container, "env");
	const char *volume = json_text(written, "name"), *part = json_text(written, "subPath");

	if (!parts_spend(parts, mounts) || !parts_spend(parts, env))
		return false;
	JSON_EACH (mount, mounts) {
		const char *seen = json_text(mount, "subPath");

		if (json_text_is(mount, "name", volume) &&
		    (!*part || !*seen || path_below(part, seen) || path_below(seen, part)))
			return true;
	}
	return json_find(env, "valueFrom.fileKeyRef.volumeName", volume);
}

/* Marks the containers that keep running, and the init containers whose files reach one, also through
 * another. */
static void find_consumers(PodParts *parts, bool *consumes)
{
	for (size_t i = parts->count; i-- > 0;) {
		if (parts->containers[i].ours)
			continue;
		consumes[i] = !container_runs_once(&parts->containers[i]);
		JSON_EACH (mount, consumes[i] ? NULL : json_member(parts->json[i], "volumeMounts")) {
			for (size_t j = can_write(parts, mount) ? i + 1 : parts->count; j < parts->count; j++)
				consumes[i] |= consumes[j] && reads(parts, parts->json[j], mount);
		}
	}
}

void decode_uses(PodParts *parts, PodSpec *spec)
{
	AUTO(cJSON) staged = cJSON_CreateObject();
	AUTO(void) memory = xcalloc(parts->count + 1, sizeof(bool));
	bool *consumes = memory;
	bool config_maps = text_equal(json_annotation(parts->pod, ANNOTATION_CONFIG_MAPS), "true");
	Uses uses = {.parts = parts, .decoder = parts->decoder, .staged = staged};

	find_consumers(parts, consumes);
	for (size_t i = 0; i < parts->count; i++)
		if (parts->containers[i].ours)
			find_staged(&uses, parts->json[i]);
	for (size_t i = 0; i < parts->count; i++) {
		uses.container = &parts->containers[i];
		uses.source_count = config_maps ? COUNT_OF(sources) : 1;
		uses.copies = consumes[i];
		add_variables(&uses, parts->json[i]);
		size_t first_mounted = uses.use_count;
		JSON_EACH (mount, json_member(parts->json[i], "volumeMounts")) {
			if (parts_spend(parts, staged))
				add_mount(&uses, mount);
		}
		add_file_variables(&uses, parts->json[i], first_mounted);
	}
	spec->uses = keep_copy(uses.decoder, uses.uses, uses.use_count, sizeof(SecretUse));
	spec->use_count = uses.use_count;
	spec->file_variables =
		keep_copy(uses.decoder, uses.file_variables, uses.file_variable_count, sizeof(FileVariable));
	spec->file_variable_count = uses.file_variable_count;
	free(uses.uses);
	free(uses.file_variables);
}
