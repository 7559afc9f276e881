/* Finds the name that a mistyped one was probably meant to be. */
#pragma once

#include <stddef.h>

/* Set `typed` and offer each candidate; `best` stays NULL when none is near. */
typedef struct {
	const char *typed;
	const char *best;
	size_t distance;
} Suggestion;

void suggestion_consider(Suggestion *suggestion, const char *candidate);
