#include "tenantguard/base/json.h"

#include "tenantguard/base/buffer.h"
#include "tenantguard/base/timestamp.h"

#include <errno.h>
#include <string.h>

#define PICK_MAX_PATHS 128
#define LARGEST_EXACT_INTEGER 9007199254740992.0

void json_init(void)
{
	cJSON_InitHooks(&(cJSON_Hooks){.malloc_fn = xmalloc, .free_fn = free});
}

static size_t line_at(const char *bytes, size_t offset)
{
	size_t line = 1;

	for (size_t i = 0; i < offset; i++)
		line += bytes[i] == '\n';
	return line;
}

/* cJSON's own limit is fixed when it is built, and ten times what any caller here should recurse through. */
static int check_depth(const char *bytes, size_t size, Error *err)
{
	int depth = 0;
	bool quoted = false;

	for (size_t i = 0; i < size; i++) {
		char c = bytes[i];

		if (c == '"')
			quoted = !quoted;
		else if (quoted)
			i += c == '\\';
		else if (c == '}' || c == ']')
			depth -= depth > 0;
		else if ((c == '{' || c == '[') && ++depth > JSON_MAX_DEPTH)
			return fail(err, EFBIG, "line %zu: nested deeper than the limit of %d levels",
			            line_at(bytes, i), JSON_MAX_DEPTH);
	}
	return 0;
}

/* Far quicker than check_depth(), which knows the line. */
static bool is_deeper(const cJSON *value, int levels)
{
	for (const cJSON *item = value->child; item && levels; item = item->next)
		if (item->type & (cJSON_Array | cJSON_Object) && is_deeper(item, levels - 1))
			return true;
	return !levels;
}

int json_parse(const char *bytes, size_t size, cJSON **out, Error *err)
{
	const char *end = bytes;

	if (size == 0)
		return fail(err, EINVAL, "empty, where JSON was expected");
	AUTO(cJSON) value = cJSON_ParseWithLengthOpts(bytes, size, &end, false);
	size_t offset = (size_t)(end - bytes);
	while (value && offset < size && bytes[offset] && strchr(" \t\r\n", bytes[offset]))
		offset++;
	if ((!value || is_deeper(value, JSON_MAX_DEPTH)) && check_depth(bytes, size, err) < 0)
		return -1;
	if (!value || offset < size)
		return fail(err, EINVAL, "line %zu: not valid JSON", line_at(bytes, offset));
	*out = STEAL(value);
	return 0;
}

char *json_print(const cJSON *value)
{
	return value ? must_allocate(cJSON_PrintUnformatted(value)) : xstrdup("null");
}

const cJSON *json_first(const cJSON *container)
{
	return container ? container->child : NULL;
}

/*
 * The name ends at `stop` or at its NUL. If it is found, `name` is moved to that end. Decoding is mostly
 * these lookups, and most members differ in their first letter, so a call to compare would dominate.
 */
static cJSON *find_member(const cJSON *object, const char **name, char stop)
{
	const char *wanted = *name;

	for (cJSON *member = object && object->type & cJSON_Object ? object->child : NULL; member;
	     member = member->next) {
		const char *key = member->string;
		size_t at = 0;

		while (key && key[at] == wanted[at] && key[at] && key[at] != stop)
			at++;
		if (key && !key[at] && (!wanted[at] || wanted[at] == stop)) {
			*name += at;
			return member;
		}
	}
	return NULL;
}

const cJSON *json_member(const cJSON *object, const char *name)
{
	return find_member(object, &name, '\0');
}

const cJSON *json_get(const cJSON *value, const char *path)
{
	while (value && *path) {
		value = find_member(value, &path, '.');
		path += *path == '.';
	}
	return value;
}

const char *json_text(const cJSON *value, const char *path)
{
	const char *text = cJSON_GetStringValue(json_get(value, path));

	return text ? text : "";
}

bool json_text_is(const cJSON *value, const char *path, const char *expected)
{
	return strcmp(json_text(value, path), expected) == 0;
}

int64_t json_int(const cJSON *value, const char *path, int64_t fallback)
{
	double number = cJSON_GetNumberValue(json_get(value, path));

	/* Not a number fails both comparisons. */
	return number >= -LARGEST_EXACT_INTEGER && number <= LARGEST_EXACT_INTEGER ? (int64_t)number
	                                                                           : fallback;
}

bool json_bool(const cJSON *value, const char *path, bool fallback)
{
	const cJSON *found = json_get(value, path);

	return cJSON_IsBool(found) ? cJSON_IsTrue(found) != 0 : fallback;
}

time_t json_time(const cJSON *value, const char *path)
{
	const char *text = json_text(value, path);
	time_t time;
	Error ignored;

	return !*text || timestamp_parse(text, &time, &ignored) < 0 ? 0 : time;
}

const cJSON *json_find(const cJSON *array, const char *path, const char *expected)
{
	JSON_EACH (item, array) {
		if (json_text_is(item, path, expected))
			return item;
	}
	return NULL;
}

const char *json_label(const cJSON *object, const char *name)
{
	return json_text(json_member(json_get(object, "metadata.labels"), name), "");
}

const char *json_annotation(const cJSON *object, const char *name)
{
	return json_text(json_member(json_get(object, "metadata.annotations"), name), "");
}

static void set_member(cJSON *object, const char *name, cJSON *value)
{
	if (json_member(object, name))
		cJSON_ReplaceItemInObjectCaseSensitive(object, name, value);
	else
		cJSON_AddItemToObject(object, name, value);
}

cJSON *json_put(cJSON *object, const char *path, cJSON *value)
{
	for (const char *dot; (dot = strchr(path, '.')); path = dot + 1) {
		cJSON *inner = find_member(object, &(const char *){path}, '.');

		if (!cJSON_IsObject(inner)) {
			AUTO(char) name = xmemdup(path, (size_t)(dot - path));

			inner = cJSON_CreateObject();
			set_member(object, name, inner);
		}
		object = inner;
	}
	set_member(object, path, value);
	return value;
}

void json_put_time(cJSON *object, const char *path, time_t time)
{
	if (time)
		json_put(object, path, cJSON_CreateString(timestamp_text(time).text));
}

void json_put_flag(cJSON *object, const char *path, bool flag)
{
	if (flag)
		json_put(object, path, cJSON_CreateTrue());
}

void json_put_text(cJSON *object, const char *path, const char *text)
{
	json_put(object, path, cJSON_CreateString(text));
}

cJSON *json_push_object(cJSON *array)
{
	cJSON *object = cJSON_CreateObject();

	cJSON_AddItemToArray(array, object);
	return object;
}

/* NULL when no path leads into this member. */
static cJSON *pick_member(const cJSON *member, const char *const *paths)
{
	const char *below[PICK_MAX_PATHS + 1];
	size_t count = 0;
	size_t length = strlen(member->string);

	for (; *paths; paths++) {
		if (strncmp(*paths, member->string, length) != 0)
			continue;
		if (!(*paths)[length])
			return cJSON_Duplicate(member, true);
		if ((*paths)[length] == '.' && count < PICK_MAX_PATHS)
			below[count++] = *paths + length + 1;
	}
	below[count] = NULL;
	return count ? json_pick(member, below) : NULL;
}

cJSON *json_pick(const cJSON *value, const char *const *paths)
{
	cJSON *picked = cJSON_Duplicate(value, false);

	JSON_EACH (item, value) {
		cJSON *copy = cJSON_IsArray(value) ? json_pick(item, paths) : pick_member(item, paths);

		/* A copy keeps its member name, so appending serves objects too. */
		if (copy)
			cJSON_AddItemToArray(picked, copy);
	}
	return picked;
}

void json_patch_add(cJSON *patch, const char *operation, const char *pointer, cJSON *value)
{
	cJSON *entry = json_push_object(patch);

	json_put_text(entry, "op", operation);
	json_put_text(entry, "path", pointer);
	if (value)
		json_put(entry, "value", value);
}

char *json_pointer_member(const char *parent, const char *name)
{
	Buffer pointer = {0};

	buffer_printf(&pointer, "%s/", parent);
	for (; *name; name++)
		if (*name == '~' || *name == '/')
			buffer_add_text(&pointer, *name == '~' ? "~0" : "~1");
		else
			buffer_add(&pointer, name, 1);
	return buffer_take(&pointer);
}
