/*
 * The decision to heal: objects, findings and past attempts in; at most one action out. It does no I/O.
 *
 * Attempts are kept in the `heals` list of the GuardReport. A `cause` names the state that the attempt
 * answered, and no remedy is applied twice to one target for one cause.
 *
 *     {"remedy", "target", "cause", "time", "result", "message"}
 */
#pragma once

#include "tenantguard/workload.h"

typedef enum {
	REMEDY_EVICT,
	REMEDY_DELETE_STUCK,
	REMEDY_SYNC_IMAGE,
	REMEDY_REISSUE,
	REMEDY_ADD_STATUS,
	REMEDY_COUNT
} Remedy;

/* NULL-terminated. */
extern const char *const remedy_names[];

typedef struct {
	StringList remedies;
	StringList crds;    /* the only ones that add-status may touch */
	StringList secrets; /* NAMESPACE/NAME: the only ones that reissue may touch */
	bool paused;
	int64_t namespace_rate; /* actions in ten minutes */
	int64_t overall_rate;
	Millis verify; /* how long a remedy has to work */
} HealPolicy;

/* Why the cure of a finding has not been applied, or how it is going. A zeroed HealNotes is empty. */
typedef struct {
	struct HealNote *items;
	size_t count;
} HealNotes;

/* NULL where there is nothing to say. The text changes only when the state does. */
const char *heal_note(const HealNotes *notes, const Finding *finding);
void heal_notes_clear(HealNotes *notes);
DEFINE_SCOPED(HealNotes, heal_notes_clear)
