#include "layout.h"

#include <yaml.h>

DEFINE_SCOPED(yaml_event_t, yaml_event_delete)
DEFINE_SCOPED(yaml_parser_t, yaml_parser_delete)

typedef struct {
	yaml_parser_t *parser;
	const char *text;
	size_t depth;
} Reader;

static bool read_node(Reader reader, const yaml_event_t *event, Layout *node);

static bool read_member(Reader reader, const yaml_event_t *key, Layout *member)
{
	SCOPED(yaml_event_t) event = {0};

	if (key->type != YAML_SCALAR_EVENT && key->type != YAML_ALIAS_EVENT)
		return false;
	member->key = xstrdup(key->type == YAML_SCALAR_EVENT ? (const char *)key->data.scalar.value : "*");
	return yaml_parser_parse(reader.parser, &event) && read_node(reader, &event, member);
}

static bool read_children(Reader reader, Layout *node)
{
	if (++reader.depth > JSON_MAX_DEPTH)
		return false;
	for (;;) {
		SCOPED(yaml_event_t) event = {0};

		if (!yaml_parser_parse(reader.parser, &event))
			return false;
		if (event.type == YAML_MAPPING_END_EVENT || event.type == YAML_SEQUENCE_END_EVENT) {
			if (node->flow)
				node->end = event.end_mark.index;
			return true;
		}
		if (node->kind == LAYOUT_MAP && node->count == 0)
			node->column = event.start_mark.column;
		Layout *child = ARRAY_PUSH(node->children, node->count);
		if (!(node->kind == LAYOUT_MAP ? read_member : read_node)(reader, &event, child))
			return false;
		node->end = child->end;
	}
}

static bool read_node(Reader reader, const yaml_event_t *event, Layout *node)
{
	node->start = event->start_mark.index;
	node->end = event->end_mark.index;
	switch (event->type) {
	case YAML_MAPPING_START_EVENT:
		node->kind = LAYOUT_MAP;
		node->flow = event->data.mapping_start.style == YAML_FLOW_MAPPING_STYLE;
		return read_children(reader, node);
	case YAML_SEQUENCE_START_EVENT:
		node->kind = LAYOUT_LIST;
		node->flow = event->data.sequence_start.style == YAML_FLOW_SEQUENCE_STYLE;
		/* The event ends before the first dash of an indented list, and after that of any other. */
		node->column = event->end_mark.column - (reader.text[node->end] != '-');
		return read_children(reader, node);
	case YAML_SCALAR_EVENT:
		node->kind = event->data.scalar.style >= YAML_LITERAL_SCALAR_STYLE ? LAYOUT_BLOCK_SCALAR
		                                                                   : LAYOUT_SCALAR;
		return true;
	default:
		node->kind = LAYOUT_ALIAS;
		return event->type == YAML_ALIAS_EVENT;
	}
}

/* libyaml counts characters where we need bytes, and refuses JSON's escaped surrogate pairs. */
static char *ascii_copy(const Source *source)
{
	char *text = xmemdup(source->text, source->size);

	for (size_t i = 0; i < source->size; i++) {
		if (source->json && text[i] == '\\' && text[++i] == 'u')
			text[i - 1] = 'x';
		else if ((unsigned char)text[i] > '~' ||
		         (source->json && (unsigned char)text[i] < ' ' && text[i] != '\n'))
			text[i] = source->json ? ' ' : 'x';
	}
	return text;
}

bool layout_read(const Source *source, Layout *out)
{
	AUTO(char) text = ascii_copy(source);
	SCOPED(yaml_parser_t) parser = {0};

	if (!yaml_parser_initialize(&parser))
		must_allocate(NULL);
	yaml_parser_set_input_string(&parser, (const unsigned char *)text, source->size);
	for (;;) {
		SCOPED(yaml_event_t) event = {0};

		if (!yaml_parser_parse(&parser, &event))
			return false;
		if (event.type != YAML_STREAM_START_EVENT && event.type != YAML_DOCUMENT_START_EVENT)
			return read_node((Reader){&parser, text, 0}, &event, out);
	}
}

void layout_clear(Layout *layout)
{
	for (size_t i = 0; i < layout->count; i++)
		layout_clear(&layout->children[i]);
	free(layout->children);
	free(layout->key);
	*layout = (Layout){0};
}
