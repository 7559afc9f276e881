#include "splice.h"

#include "emit.h"
#include "layout.h"

#include "tenantguard/base/text.h"

#include <errno.h>
#include <string.h>

typedef struct {
	const Source *source;
	Emitter emitter;
	size_t copied; /* the text before this has been written or skipped */
	/* Also writes out what a change nearby can alter: aliases, and a block scalar that ends the file in
	 * mid-line. */
	bool literal;
} Splicer;

static void splice(Splicer *splicer, const Layout *parent, const Layout *node, const cJSON *before,
                   const cJSON *after);

/* cJSON_Compare takes time that doubles with each level of nesting. */
static bool same_value(const cJSON *a, const cJSON *b)
{
	if (!a || !b || (!a->child && !b->child))
		return cJSON_Compare(a, b, true);
	if (cJSON_IsObject(a) != cJSON_IsObject(b) || cJSON_GetArraySize(a) != cJSON_GetArraySize(b))
		return false;
	for (const cJSON *left = a->child, *right = b->child; left; left = left->next, right = right->next) {
		bool aligned = !cJSON_IsObject(a) || text_equal(left->string, right->string);

		if (!same_value(left, aligned ? right : json_member(b, left->string)))
			return false;
	}
	return true;
}

static bool is_line_end(char c)
{
	return c == '\n' || c == '\r';
}

static void copy_to(Splicer *splicer, size_t offset)
{
	if (offset <= splicer->copied)
		return;
	buffer_add(splicer->emitter.out, splicer->source->text + splicer->copied, offset - splicer->copied);
	splicer->copied = offset;
}

/* Copies up to `offset` and through the rest of its line, so that a comment stays beside its value. */
static void finish_line(Splicer *splicer, size_t offset)
{
	const Source *source = splicer->source;
	Buffer *out = splicer->emitter.out;

	copy_to(splicer, offset);
	if (out->size && is_line_end(out->data[out->size - 1]))
		return;
	size_t end = splicer->copied;
	while (end < source->size && !is_line_end(source->text[end]))
		end++;
	if (end + 1 < source->size && source->text[end] == '\r' && source->text[end + 1] == '\n')
		end++;
	copy_to(splicer, end + (end < source->size));
	if (end == source->size)
		buffer_add_text(out, splicer->emitter.newline);
}

/* The indentation of the line that holds `offset`, or NULL on the line of `outer`. */
static char *margin_at(const Source *source, size_t outer, size_t offset)
{
	size_t start = offset, end;

	while (start > outer && !is_line_end(source->text[start - 1]))
		start--;
	for (end = start; end < offset && (source->text[end] == ' ' || source->text[end] == '\t');)
		end++;
	return start > outer ? xmemdup(source->text + start, end - start) : NULL;
}

static void replace(Splicer *splicer, const Layout *parent, const Layout *node, const cJSON *value)
{
	const Source *source = splicer->source;
	bool block = !parent->flow && parent->kind == LAYOUT_MAP && value->child;
	size_t start = node->start;

	while (block && start > 0 && source->text[start - 1] == ' ')
		start--;
	copy_to(splicer, start);
	splicer->copied = node->end;
	if (block) {
		finish_line(splicer, node->end);
		emit_block_children(&splicer->emitter, value, parent->column);
	} else if (parent->flow) {
		AUTO(char) margin = source->json ? margin_at(source, parent->start, node->start) : NULL;

		emit_json(&splicer->emitter, value, false, margin);
	} else {
		buffer_add_text(splicer->emitter.out, node->start == node->end ? " " : "");
		emit_scalar(&splicer->emitter, value);
		if (node->kind == LAYOUT_BLOCK_SCALAR)
			buffer_add_text(splicer->emitter.out, splicer->emitter.newline);
	}
}

static void append(Splicer *splicer, const Layout *node, const cJSON *entry)
{
	bool keyed = node->kind == LAYOUT_MAP;

	if (!node->flow) {
		finish_line(splicer, node->end);
		emit_block_entry(&splicer->emitter, entry, keyed, node->column);
		return;
	}
	AUTO(char) margin = margin_at(splicer->source, node->start, node->children[0].start);
	copy_to(splicer, node->children[node->count - 1].end);
	buffer_printf(splicer->emitter.out, ",%s%s", margin ? splicer->emitter.newline : "", margin ?: " ");
	emit_json(&splicer->emitter, entry, keyed, margin);
}

/* Of equal keys, the last. */
static const Layout *written_member(const Layout *map, const char *key)
{
	for (size_t i = map->count; i > 0; i--)
		if (text_equal(map->children[i - 1].key, key))
			return &map->children[i - 1];
	return NULL;
}

static cJSON *merged_members(const Layout *map, const cJSON *value)
{
	cJSON *merged = cJSON_CreateObject();

	JSON_EACH (member, value) {
		if (!written_member(map, member->string))
			cJSON_AddItemToObject(merged, member->string, cJSON_Duplicate(member, true));
	}
	return merged;
}

static void splice_map(Splicer *splicer, const Layout *node, const cJSON *before, const cJSON *after)
{
	ARRAY_EACH (const Layout, child, node->children, node->count) {
		const cJSON *member = json_member(after, child->key);

		if (member && child == written_member(node, child->key)) {
			splice(splicer, node, child, json_member(before, child->key), member);
		} else if (splicer->literal && text_equal(child->key, "<<") &&
		           (child->flow || !child->count)) {
			AUTO(cJSON) merged = merged_members(node, before);

			replace(splicer, node, child, merged);
		}
	}
	JSON_EACH (member, after) {
		if (!written_member(node, member->string) &&
		    !same_value(json_member(before, member->string), member))
			append(splicer, node, member);
	}
}

static void splice_list(Splicer *splicer, const Layout *node, const cJSON *before, const cJSON *after)
{
	const cJSON *old = json_first(before);
	size_t index = 0;

	JSON_EACH (item, after) {
		if (index < node->count)
			splice(splicer, node, &node->children[index++], old, item);
		else
			append(splicer, node, item);
		old = old ? old->next : NULL;
	}
}

static bool is_fragile(const Source *source, const Layout *node)
{
	return node->kind == LAYOUT_ALIAS ||
	       (node->kind == LAYOUT_BLOCK_SCALAR && !is_line_end(source->text[node->end - 1]));
}

static void splice(Splicer *splicer, const Layout *parent, const Layout *node, const cJSON *before,
                   const cJSON *after)
{
	bool same = same_value(before, after);

	if (same && !splicer->literal)
		return;
	if (node->count && node->kind == LAYOUT_MAP && cJSON_IsObject(after))
		splice_map(splicer, node, before, after);
	else if (node->count && node->kind == LAYOUT_LIST && cJSON_IsArray(after))
		splice_list(splicer, node, before, after);
	else if (!same || is_fragile(splicer->source, node))
		replace(splicer, parent, node, after);
}

static const char *newline_of(const Source *source)
{
	const char *cr = memchr(source->text, '\r', source->size);

	return !cr ? "\n" : memchr(source->text, '\n', source->size) ? "\r\n" : "\r";
}

static bool reads_as(const Buffer *text, const cJSON *expected)
{
	SCOPED(Documents) documents = {0};
	AUTO(cJSON) value = NULL;
	Source source;
	Error ignored;

	if (documents_open(&documents, text->data, text->size, &ignored) < 0)
		return false;
	if (documents_next(&documents, &source, &value, &ignored) <= 0)
		return false;
	return documents.offset == documents.size && same_value(value, expected);
}

int splice_document(const Source *source, const cJSON *before, const cJSON *after, Buffer *out, Error *err)
{
	SCOPED(Layout) root = {0};
	bool mapped = layout_read(source, &root) ? root.count > 0 : false;
	AUTO(char) step = mapped && source->json ? margin_at(source, 0, root.children[0].start) : NULL;

	for (int attempt = 0; mapped && attempt < 2; attempt++) {
		SCOPED(Buffer) text = {0};
		Splicer splicer = {source, {&text, newline_of(source), step ?: "  "}, .literal = attempt > 0};

		splice(&splicer, &root, &root, before, after);
		copy_to(&splicer, source->size);
		if (reads_as(&text, after)) {
			buffer_add(out, text.data, text.size);
			return 0;
		}
	}
	return fail(err, EINVAL,
	            "line %zu: this document cannot be changed in place without altering its other values; "
	            "write it without merge keys and anchors",
	            source->line);
}
