#include "tenantguard/rotation/hold.h"

#include "tenantguard/base/text.h"
#include "tenantguard/findings/findings.h"

#include <string.h>

#define HOLDS_MAX 100

enum {
	BINDS_DOWN_PODS = 1,
	FINAL = 2,
	REPORTED = 4
};

#define SCOPE_POD "pod"
#define SCOPE_WORKLOAD "workload"
#define SCOPE_SECRET "secret"

_Static_assert(HOLD_COUNT <= 64, "a HoldSet has a bit for each");

const HoldInfo *hold_info(HoldCode code)
{
	static const HoldInfo rows[HOLD_COUNT] = {
#define HOLD(id, name, scope, kind, flags, finder, why, release)                                  \
	{name,          SCOPE_##scope,   why, release, HOLD_KIND_##kind, (flags)&BINDS_DOWN_PODS, \
	 (flags)&FINAL, (flags)&REPORTED},
#include "tenantguard/rotation/holds.def"
#undef HOLD
	};

	return &rows[code];
}

HoldCode hold_code_named(const char *name)
{
	HoldCode code = 0;

	while (code < HOLD_COUNT && !text_equal(hold_info(code)->name, name))
		code++;
	return code;
}

void holds_add(Holds *holds, HoldCode code, const char *subject, const char *format, ...)
{
	AUTO(char) printable = text_printable(subject, FINDING_SUBJECT_MAX);
	size_t place = 0;
	va_list arguments;

	for (; place < holds->count && holds->items[place].code <= code; place++)
		if (holds->items[place].code == code && text_equal(holds->items[place].subject, printable))
			return;
	/* Past the cap a code is still kept once, so that no reason is lost. */
	if (holds->count >= HOLDS_MAX && place && holds->items[place - 1].code == code)
		return;
	va_start(arguments, format);
	AUTO(char) message = xvasprintf(format, arguments);
	va_end(arguments);
	ARRAY_PUSH(holds->items, holds->count);
	memmove(&holds->items[place + 1], &holds->items[place], (holds->count - 1 - place) * sizeof(Hold));
	holds->items[place] =
		(Hold){code, STEAL(printable), text_printable(message, FINDING_TEXT_MAX), false};
}

void holds_add_all(Holds *holds, const Holds *from)
{
	for (size_t i = 0; i < from->count; i++)
		holds_add(holds, from->items[i].code, from->items[i].subject, "%s", from->items[i].message);
}

HoldSet holds_in_force(const Holds *holds)
{
	HoldSet set = 0;

	for (size_t i = 0; i < holds->count; i++)
		if (!holds->items[i].lifted)
			set |= HOLD_BIT(holds->items[i].code);
	return set;
}

bool holds_have_kind(const Holds *holds, HoldKind kind)
{
	for (size_t i = 0; i < holds->count; i++)
		if (!holds->items[i].lifted && hold_info(holds->items[i].code)->kind == kind)
			return true;
	return false;
}

const Hold *holds_first(const Holds *holds)
{
	for (size_t i = 0; i < holds->count; i++)
		if (!holds->items[i].lifted && hold_info(holds->items[i].code)->kind != HOLD_KIND_REMARK)
			return &holds->items[i];
	return NULL;
}

void holds_clear(Holds *holds)
{
	for (size_t i = 0; i < holds->count; i++) {
		free(holds->items[i].subject);
		free(holds->items[i].message);
	}
	free(holds->items);
	*holds = (Holds){0};
}

cJSON *holds_to_json(const Holds *holds)
{
	cJSON *list = cJSON_CreateArray();

	ARRAY_EACH (const Hold, hold, holds->items, holds->count) {
		const HoldInfo *info = hold_info(hold->code);
		cJSON *entry = json_push_object(list);

		json_put_text(entry, "code", info->name);
		json_put_text(entry, "scope", info->scope);
		json_put_text(entry, "subject", hold->subject);
		json_put_text(entry, "message", hold->message);
		json_put_text(entry, "release", info->release);
		json_put_flag(entry, "lifted", hold->lifted);
	}
	return list;
}
