/* perf's --itrace letters. They are the one place where letter case matters. */
#include "options/options.h"

#include <ctype.h>
#include <errno.h>

enum {
	DEFAULT_BRANCHES = 64,
	DEFAULT_CALLERS = 16,
	BARE_ITRACE_INTERVAL = 100000
};

/* `fallback` if there are no digits; 0 if the number is too large. */
static uint64_t take_number(const char **at, uint64_t fallback, uint64_t limit)
{
	uint64_t value;
	char *end;

	if (!isdigit((unsigned char)**at))
		return fallback;
	errno = 0;
	value = strtoull(*at, &end, 10);
	*at = end;
	return errno || value > limit ? 0 : value;
}

static void take_interval(struct itrace *itrace, const char **at)
{
	static const struct {
		const char *suffix;
		uint64_t nanoseconds;
	} units[] = { { "ms", 1000000 }, { "us", 1000 }, { "ns", 1 }, { "i", 0 } };
	bool has_number = isdigit((unsigned char)**at);

	/* For perf, an interval of 0 means every instruction. */
	if (**at == '0' && !isdigit((unsigned char)(*at)[1])) {
		++*at;
		itrace->interval = 1;
	} else {
		itrace->interval = take_number(at, BARE_ITRACE_INTERVAL, UINT64_C(1) << 40);
	}
	itrace->interval_is_time = false;
	for (size_t i = 0; has_number && i < COUNT_OF(units); i++) {
		if (strncmp(*at, units[i].suffix, strlen(units[i].suffix)) != 0)
			continue;
		*at += strlen(units[i].suffix);
		itrace->interval_is_time = units[i].nanoseconds;
		itrace->interval *= MAX(units[i].nanoseconds, 1);
		break;
	}
}

bool itrace_parse(struct itrace *itrace, const char *spec, struct error *error)
{
	*itrace = (struct itrace){ 0 };
	for (const char *at = spec; *at;) {
		char letter = *at++;
		bool in_range = true;

		if (letter == 'L' || letter == 'l') {
			itrace->branches = (size_t)take_number(&at, DEFAULT_BRANCHES, MAX_HISTORY);
			in_range = itrace->branches;
		} else if (letter == 'G' || letter == 'g') {
			itrace->callers = (size_t)take_number(&at, DEFAULT_CALLERS, MAX_HISTORY);
			in_range = itrace->callers;
		} else if (letter == 'i') {
			take_interval(itrace, &at);
			in_range = itrace->interval;
		} else if (letter == 'Z') {
			itrace->ignore_time = true;
		} else if (letter != ' ' && letter != ',') {
			return fail(
				error, ERROR_USAGE,
				"--itrace=%s: '%c' is not supported; use L or l for branches, G or "
				"g for callers, i with a number and i, ms, us or ns, and Z",
				spec, letter);
		}
		if (!in_range)
			return fail(error, ERROR_USAGE,
				    "--itrace=%s: the number after '%c' must be from 1 to %s", spec,
				    letter, letter == 'i' ? "2^40" : "65536");
	}
	return true;
}
