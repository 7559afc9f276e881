#include "scalar.h"

#include <errno.h>
#include <math.h>
#include <string.h>

#define DIGITS "0123456789"
#define LONGEST_NUMBER 128

static const struct {
	cJSON *(*create)(void);
	const char *words[12];
} keywords[] = {
	{cJSON_CreateNull, {"", "~", "null", "Null", "NULL"}},
	{cJSON_CreateTrue, {"true", "True", "TRUE", "y", "Y", "yes", "Yes", "YES", "on", "On", "ON"}},
	{cJSON_CreateFalse, {"false", "False", "FALSE", "n", "N", "no", "No", "NO", "off", "Off", "OFF"}},
};

static bool parse_integer(const char *text, double *out)
{
	static const struct {
		const char *prefix;
		const char *digits;
		int base;
	} forms[] = {
		{"0x", DIGITS "abcdefABCDEF", 16},
		{"0o", "01234567", 8},
		{"0b", "01", 2},
		{"0", "01234567", 8},
		{"", DIGITS, 10},
	};

	for (size_t i = 0; i < COUNT_OF(forms); i++) {
		if (strncasecmp(text, forms[i].prefix, strlen(forms[i].prefix)) != 0)
			continue;
		const char *digits = text + strlen(forms[i].prefix);
		if (!*digits || digits[strspn(digits, forms[i].digits)])
			return false;
		errno = 0;
		*out = (double)strtoull(digits, NULL, forms[i].base);
		return errno == 0;
	}
	return false;
}

static bool parse_decimal(const char *text, double *out)
{
	char *end;

	if (!*text || !strchr(DIGITS ".", *text) || text[strspn(text, DIGITS ".eE+-")])
		return false;
	*out = strtod(text, &end);
	return !*end && isfinite(*out);
}

static bool parse_number(const char *text, double *out)
{
	char bare[LONGEST_NUMBER + 1] = "";
	size_t length = 0;

	if (!strchr(DIGITS "+-.", *text) || strnlen(text, sizeof(bare)) == sizeof(bare))
		return false;
	for (const char *c = text; *c; c++)
		if (*c != '_')
			bare[length++] = *c;
	const char *magnitude = bare + (*bare == '+' || *bare == '-');
	if (!parse_integer(magnitude, out) && !parse_decimal(magnitude, out))
		return false;
	if (*bare == '-')
		*out = -*out;
	return true;
}

cJSON *scalar_resolve(const char *text)
{
	double number;

	if (strnlen(text, sizeof("false")) < sizeof("false"))
		for (size_t i = 0; i < COUNT_OF(keywords); i++)
			for (const char *const *word = keywords[i].words; *word; word++)
				if (**word == *text && strcmp(*word, text) == 0)
					return keywords[i].create();
	return parse_number(text, &number) ? cJSON_CreateNumber(number) : cJSON_CreateString(text);
}
