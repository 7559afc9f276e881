#include "emit.h"

#include "scalar.h"

#include <ctype.h>
#include <string.h>

#define BLOCK_STEP 2

static bool may_be_plain(const char *text)
{
	AUTO(cJSON) resolved = scalar_resolve(text);

	if (!cJSON_IsString(resolved) || !(isalpha((unsigned char)*text) || *text == '/'))
		return false;
	for (; *text; text++)
		if (!isalnum((unsigned char)*text) && !strchr("-_./@=,", *text) && !(*text == ':' && text[1]))
			return false;
	return true;
}

static void emit_compact(const Emitter *emitter, const cJSON *value)
{
	AUTO(char) text = json_print(value);

	buffer_add_text(emitter->out, text);
}

void emit_scalar(const Emitter *emitter, const cJSON *value)
{
	if (cJSON_IsString(value) && may_be_plain(value->valuestring))
		buffer_add_text(emitter->out, value->valuestring);
	else
		emit_compact(emitter, value);
}

static void emit_key(const Emitter *emitter, const cJSON *member,
                     void (*write)(const Emitter *, const cJSON *))
{
	AUTO(cJSON) key = cJSON_CreateString(member->string);

	write(emitter, key);
	buffer_add_text(emitter->out, ":");
}

/* From where the line stands. */
static void emit_block_rest(const Emitter *emitter, const cJSON *entry, bool keyed, size_t column)
{
	if (keyed)
		emit_key(emitter, entry, emit_scalar);
	else
		buffer_add_text(emitter->out, "-");
	if (keyed && entry->child) {
		buffer_add_text(emitter->out, emitter->newline);
		emit_block_children(emitter, entry, column);
		return;
	}
	buffer_add_text(emitter->out, " ");
	if (!entry->child) {
		emit_scalar(emitter, entry);
		buffer_add_text(emitter->out, emitter->newline);
	}
	JSON_EACH (child, entry)
		(child == entry->child ? emit_block_rest : emit_block_entry)(
			emitter, child, cJSON_IsObject(entry), column + BLOCK_STEP);
}

void emit_block_entry(const Emitter *emitter, const cJSON *entry, bool keyed, size_t column)
{
	buffer_printf(emitter->out, "%*s", (int)column, "");
	emit_block_rest(emitter, entry, keyed, column);
}

void emit_block_children(const Emitter *emitter, const cJSON *container, size_t column)
{
	bool keyed = cJSON_IsObject(container);

	JSON_EACH (child, container)
		emit_block_entry(emitter, child, keyed, keyed ? column + BLOCK_STEP : column);
}

void emit_json(const Emitter *emitter, const cJSON *entry, bool keyed, const char *margin)
{
	if (keyed) {
		emit_key(emitter, entry, emit_compact);
		buffer_add_text(emitter->out, " ");
	}
	if (!margin || !entry->child) {
		emit_compact(emitter, entry);
		return;
	}
	bool object = cJSON_IsObject(entry);
	AUTO(char) inner = xasprintf("%s%s", margin, emitter->step);
	JSON_EACH (child, entry) {
		buffer_printf(emitter->out, "%s%s%s",
		              child != entry->child ? ","
		              : object              ? "{"
		                                    : "[",
		              emitter->newline, inner);
		emit_json(emitter, child, object, inner);
	}
	buffer_printf(emitter->out, "%s%s%s", emitter->newline, margin, object ? "}" : "]");
}
