/* A trimmed pod or StatefulSet at rest. Its pod spec, about half of it, is shared with its siblings. */
#pragma once

#include "shared_text.h"

/* Past it an object is kept as its identity alone, with the member below: a tenant could fill our memory
 * otherwise. */
#define STORED_MAX ((size_t)64 << 10)
#define STORED_OVERSIZED "oversized"

#define POD_SPEC_HOLDER ""
#define SET_SPEC_HOLDER "spec.template"

/* A zeroed Stored is empty. */
typedef struct {
	char *packed;
	SharedText *spec;
} Stored;

/* Takes `trimmed`, whose pod spec is the `spec` of what lies at `holder`. Returns whether anything changed.
 */
bool stored_put(Stored *stored, Table *specs, const char *holder, cJSON *trimmed);
/* For the caller to delete; NULL when empty. */
cJSON *stored_get(const Stored *stored, const char *holder);
void stored_clear(Stored *stored, Table *specs);
