#include "tenantguard/base/timestamp.h"

#include "tenantguard/base/memory.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>

#define DAY ((time_t)86400)
#define LONGEST_DURATION SECONDS(DAY * 36500)

/* In `shape`, 0 stands for any digit. */
static bool has_shape(const char *text, const char *shape)
{
	for (; *shape; text++, shape++)
		if (*shape == '0' ? !isdigit((unsigned char)*text) : toupper((unsigned char)*text) != *shape)
			return false;
	return true;
}

/* Its shape has been checked. Every pod has a dozen times, and strtol() is most of their cost. */
static int number_at(const char *text)
{
	int number = 0;

	for (; isdigit((unsigned char)*text); text++)
		number = number * 10 + *text - '0';
	return number;
}

static bool parse_offset(const char *text, time_t *seconds)
{
	*seconds = 0;
	if (has_shape(text, "Z"))
		return !text[1];
	if ((*text != '+' && *text != '-') || !has_shape(text + 1, "00:00") || text[6])
		return false;
	int hours = number_at(text + 1);
	int minutes = number_at(text + 4);
	*seconds = (time_t)(hours * 60 + minutes) * (*text == '-' ? -60 : 60);
	return hours < 24 && minutes < 60;
}

static bool parse_time(const char *text, time_t *out)
{
	if (!has_shape(text, "0000-00-00T00:00:00"))
		return false;
	struct tm given = {
		.tm_year = number_at(text) - 1900,
		.tm_mon = number_at(text + 5) - 1,
		.tm_mday = number_at(text + 8),
		.tm_hour = number_at(text + 11),
		.tm_min = number_at(text + 14),
		.tm_sec = number_at(text + 17),
	};
	const char *rest = text + 19;
	if (has_shape(rest, ".0"))
		rest += 1 + strspn(rest + 1, "0123456789");

	/* timegm() carries 30 February over into March; a field that moved was out of range. */
	struct tm carried = given;
	time_t time = timegm(&carried);
	time_t offset;
	if (!parse_offset(rest, &offset) || carried.tm_mon != given.tm_mon ||
	    carried.tm_mday != given.tm_mday || carried.tm_hour != given.tm_hour ||
	    carried.tm_min != given.tm_min)
		return false;
	*out = time - offset;
	return true;
}

int timestamp_parse(const char *text, time_t *out, Error *err)
{
	if (!parse_time(text, out))
		return fail(err, EINVAL, "'%s' is not an RFC 3339 time such as 2030-01-31T12:00:00Z", text);
	return 0;
}

TimeText timestamp_text(time_t time)
{
	TimeText out = {"an unknown time"};
	struct tm parts;

	if (gmtime_r(&time, &parts))
		strftime(out.text, sizeof(out.text), "%Y-%m-%dT%H:%M:%SZ", &parts);
	return out;
}

static Millis take_unit(char **text)
{
	static const struct {
		const char *name;
		Millis size;
	} units[] = {
		{"ms", 1}, {"s", SECONDS(1)}, {"m", MINUTES(1)}, {"h", MINUTES(60)}, {"d", SECONDS(DAY)}};

	for (size_t i = 0; i < COUNT_OF(units); i++) {
		size_t length = strlen(units[i].name);

		if (strncmp(*text, units[i].name, length) == 0) {
			*text += length;
			return units[i].size;
		}
	}
	return 0;
}

int duration_parse(const char *text, Millis *out, Error *err)
{
	Millis total = 0;

	for (const char *rest = text; strcmp(text, "0") != 0 && (rest == text || *rest);) {
		char *end;
		long long count = strtoll(rest, &end, 10);
		Millis unit = isdigit((unsigned char)*rest) ? take_unit(&end) : 0;

		if (!unit)
			return fail(err, EINVAL, "'%s' is not a duration such as 500ms, 90s, 1h30m or 7d",
			            text);
		if (count > (LONGEST_DURATION - total) / unit)
			return fail(err, ERANGE, "'%s' is longer than 100 years", text);
		total += count * unit;
		rest = end;
	}
	*out = total;
	return 0;
}

TimeText duration_text(time_t seconds)
{
	static const struct {
		const char *name;
		time_t size;
	} units[] = {{"day", DAY}, {"hour", 3600}, {"minute", 60}, {"second", 1}};
	TimeText out;
	size_t i = 0;

	while (units[i].size > 1 && seconds < units[i].size)
		i++;
	long long count = seconds / units[i].size;
	snprintf(out.text, sizeof(out.text), "%lld %s%s", count, units[i].name, count == 1 ? "" : "s");
	return out;
}
