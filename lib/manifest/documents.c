#include "documents.h"

#include <errno.h>
#include <string.h>

#define ESCAPED_NUL "\\u0000"
#define ESCAPED_REPLACEMENT "\\ufffd"

typedef struct {
	cJSON *member;
	size_t position;
} Placed;

static int compare_placed(const void *left, const void *right)
{
	const Placed *a = left, *b = right;
	int order = strcmp(a->member->string, b->member->string);

	return order ? order : a->position < b->position ? -1 : 1;
}

void drop_repeated_members(cJSON *object, cJSON *dropped)
{
	size_t count = (size_t)cJSON_GetArraySize(object);

	if (count < 2)
		return;
	AUTO(void) memory = xcalloc(count, sizeof(Placed));
	Placed *placed = memory;
	cJSON *member = object->child;
	for (size_t i = 0; i < count; i++, member = member->next)
		placed[i] = (Placed){member, i};
	qsort(placed, count, sizeof(*placed), compare_placed);
	for (size_t i = 0; i + 1 < count; i++)
		if (strcmp(placed[i].member->string, placed[i + 1].member->string) == 0)
			cJSON_AddItemToArray(dropped, cJSON_DetachItemViaPointer(object, placed[i].member));
}

static void drop_repeated_members_below(cJSON *value, cJSON *dropped)
{
	if (cJSON_IsObject(value))
		drop_repeated_members(value, dropped);
	for (cJSON *child = value->child; child; child = child->next)
		drop_repeated_members_below(child, dropped);
}

int usage_add_values(Usage *usage, size_t count, size_t line, Error *err)
{
	usage->values += count;
	if (usage->values > MANIFEST_MAX_VALUES)
		return fail(err, EFBIG, "line %zu: more than the limit of %d values; split the input", line,
		            MANIFEST_MAX_VALUES);
	return 0;
}

static bool begins(const char *text, const char *end, const char *prefix)
{
	return (size_t)(end - text) >= strlen(prefix) && memcmp(text, prefix, strlen(prefix)) == 0;
}

static bool is_space(char c)
{
	return c == ' ' || c == '\t' || c == '\r' || c == '\n';
}

const char *next_line(const char *text, const char *end)
{
	while (text < end && *text != '\n' && *text != '\r')
		text++;
	return text + (begins(text, end, "\r\n") ? 2 : text < end);
}

const char *skip_blank(const char *text, const char *end)
{
	while (text < end) {
		if (is_space(*text))
			text++;
		else if (*text == '#')
			text = next_line(text, end);
		else if (begins(text, end, UTF8_MARK))
			text += strlen(UTF8_MARK);
		else
			break;
	}
	return text;
}

/* Joining files leaves their byte-order marks in the middle. */
static const char *skip_mark(const char *text, const char *end)
{
	return begins(text, end, UTF8_MARK) ? text + strlen(UTF8_MARK) : text;
}

/* What follows the `---` that this line starts with, or NULL. */
static const char *after_separator(const char *line, const char *end)
{
	line = skip_mark(line, end);
	return begins(line, end, "---") && (line + 3 == end || is_space(line[3])) ? line + 3 : NULL;
}

/* Moves past the separator and directives at the offset, and finds the next separator. */
static const char *open_section(Documents *documents)
{
	const char *end = documents->text + documents->size;
	const char *start = documents->text + documents->offset;

	for (const char *at; (at = skip_blank(start, end)) < end && *at == '%';)
		start = next_line(at, end);
	start = after_separator(start, end) ?: start;
	const char *line = next_line(start, end);
	while (line < end && !after_separator(line, end) && !begins(line, end, "%YAML "))
		line = next_line(line, end);
	documents->section_end = (size_t)(line - documents->text);
	return start;
}

static void advance(Documents *documents, const char *to)
{
	const char *from = documents->text + documents->offset;

	documents->line += count_line_ends(from, (size_t)(to - from));
	documents->offset = (size_t)(to - documents->text);
}

typedef struct {
	size_t size;
	size_t values; /* an upper bound */
	size_t depth;
} Extent;

/* Up to the bracket that closes the first, so that limits apply before any memory is spent. */
static Extent measure_json(const char *text, size_t size)
{
	Extent extent = {.size = size};
	size_t depth = 0;
	bool quoted = false;

	for (size_t i = 0; i < extent.size; i++) {
		if (text[i] == '"') {
			quoted = !quoted;
		} else if (quoted) {
			i += text[i] == '\\';
		} else if (text[i] == ',') {
			extent.values++;
		} else if (text[i] == '{' || text[i] == '[') {
			extent.values++;
			extent.depth += ++depth > extent.depth;
		} else if ((text[i] == '}' || text[i] == ']') && --depth == 0) {
			extent.size = i + 1;
		}
		if (depth > JSON_MAX_DEPTH)
			extent.size = i + 1;
	}
	return extent;
}

/* cJSON would end a string at a NUL and say nothing. NULL when there is none. */
static char *replace_nuls(const Source *source)
{
	if (!memmem(source->text, source->size, ESCAPED_NUL, strlen(ESCAPED_NUL)))
		return NULL;
	char *copy = xmemdup(source->text, source->size);
	for (size_t i = 0; i < source->size; i += copy[i] == '\\' ? 2 : 1)
		if (begins(copy + i, copy + source->size, ESCAPED_NUL))
			memcpy(copy + i, ESCAPED_REPLACEMENT, strlen(ESCAPED_REPLACEMENT));
	return copy;
}

/* Shortens `source` to the first value in it. */
static int json_load(Source *source, Usage *usage, cJSON **out, Error *err)
{
	Extent extent = measure_json(source->text, source->size);

	source->size = extent.size;
	source->json = true;
	if (extent.depth > JSON_MAX_DEPTH)
		return fail(err, EFBIG, "line %zu: nested deeper than the limit of %d levels",
		            source->line + count_line_ends(source->text, source->size), JSON_MAX_DEPTH);
	if (usage_add_values(usage, extent.values, source->line, err) < 0)
		return -1;

	AUTO(char) copy = replace_nuls(source);
	const char *text = copy ?: source->text;
	const char *end = memchr(text, '\0', source->size);
	cJSON *value = end ? NULL : cJSON_ParseWithLengthOpts(text, source->size, &end, false);
	if (!value)
		return fail(err, EINVAL, "line %zu: not valid JSON",
		            source->line + count_line_ends(text, (size_t)(end - text)));
	AUTO(cJSON) dropped = cJSON_CreateArray();
	drop_repeated_members_below(value, dropped);
	*out = value;
	return 0;
}

static int load_next(Documents *documents, Source *source, cJSON **out, Error *err)
{
	const char *start = documents->text + documents->offset;
	const char *end = documents->text + documents->section_end;
	const char *first = skip_blank(start, end);
	bool bracketed = first < end && (*first == '{' || *first == '[');
	Error yaml_error;

	/* YAML needs the indentation of its first line. */
	while (!bracketed && first > start && first[-1] == ' ')
		first--;
	advance(documents, first);
	const Source rest = {first, (size_t)(end - first), documents->line, false};
	*source = rest;
	if (!bracketed)
		return yaml_load(source, &documents->usage, out, err);
	if (json_load(source, &documents->usage, out, err) == 0)
		return 0;
	/* YAML's flow style starts as JSON does. */
	*source = rest;
	if (err->code == EFBIG)
		return -1;
	if (yaml_load(source, &documents->usage, out, &yaml_error) == 0)
		return 0;
	const char *second = skip_blank(first + 1, end);
	if (second < end && *second != '"' && *second != '{')
		*err = yaml_error;
	return -1;
}

int documents_next(Documents *documents, Source *source, cJSON **out, Error *err)
{
	while (documents->offset < documents->size) {
		AUTO(cJSON) value = NULL;

		if (documents->offset == documents->section_end)
			advance(documents, open_section(documents));
		const char *end = documents->text + documents->section_end;
		if (skip_blank(documents->text + documents->offset, end) == end) {
			advance(documents, end);
			continue;
		}
		if (load_next(documents, source, &value, err) < 0)
			return -1;
		advance(documents, source->text + source->size);
		if (!cJSON_IsNull(value)) {
			*out = STEAL(value);
			return 1;
		}
	}
	return 0;
}

int documents_open(Documents *documents, const char *bytes, size_t size, Error *err)
{
	*documents = (Documents){.text = size ? bytes : "", .size = size, .line = 1};
	if (size > MANIFEST_MAX_SIZE)
		return fail(err, EFBIG, "larger than the limit of %zu MiB; split the input",
		            MANIFEST_MAX_SIZE >> 20);
	documents->encoding = encoding_detect(bytes, size);
	if (documents->encoding.unit == 1)
		return 0;
	int result = encoding_to_utf8(documents->encoding, bytes, size, &documents->converted, err);
	documents->text = buffer_text(&documents->converted);
	documents->size = documents->converted.size;
	return result;
}

void documents_clear(Documents *documents)
{
	buffer_clear(&documents->converted);
}
