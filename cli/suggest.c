#include "suggest.h"

#include <ctype.h>
#include <stdbool.h>
#include <string.h>
#include <sys/param.h>

#define NAME_LIMIT 48

static bool same_letter(char a, char b)
{
	return tolower((unsigned char)a) == tolower((unsigned char)b);
}

/* Letters added, dropped, replaced, or swapped with a neighbour. */
static size_t edit_distance(const char *a, size_t a_length, const char *b, size_t b_length)
{
	size_t cost[NAME_LIMIT + 1][NAME_LIMIT + 1] = {0};

	for (size_t i = 0; i <= a_length; i++) {
		for (size_t j = 0; j <= b_length; j++) {
			if (!i || !j) {
				cost[i][j] = i + j;
				continue;
			}
			size_t least = MIN(cost[i - 1][j], cost[i][j - 1]) + 1;
			least = MIN(least, cost[i - 1][j - 1] + !same_letter(a[i - 1], b[j - 1]));
			if (i > 1 && j > 1 && same_letter(a[i - 1], b[j - 2]) &&
			    same_letter(a[i - 2], b[j - 1]))
				least = MIN(least, cost[i - 2][j - 2] + 1);
			cost[i][j] = least;
		}
	}
	return cost[a_length][b_length];
}

void suggestion_consider(Suggestion *suggestion, const char *candidate)
{
	size_t typed_length = strnlen(suggestion->typed, NAME_LIMIT);
	size_t length = strnlen(candidate, NAME_LIMIT);
	size_t distance = edit_distance(suggestion->typed, typed_length, candidate, length);
	bool is_part = typed_length >= 3 && strcasestr(candidate, suggestion->typed);
	bool is_near = distance <= MAX(typed_length, length) / 3;

	if ((is_near || is_part) && (!suggestion->best || distance < suggestion->distance)) {
		suggestion->best = candidate;
		suggestion->distance = distance;
	}
}
