/* Numbers in reports. printf() would take its decimal point from the host program's locale. */
#pragma once

#include "base/json.h"

enum {
	NUMBER_SIZE = 64
};

/* These return the buffer. */
const char *spell_decimal(double value, int decimals, char buffer[static NUMBER_SIZE]);
/* Rounded, and with commas. */
const char *spell_count(double count, char buffer[static NUMBER_SIZE]);

/* These add a comma and a JSON member. A count is rounded, but never to 0. */
void json_count(struct json *json, const char *key, double count);
/* `part` divided by `whole`, or null if that is 0. */
void json_ratio(struct json *json, const char *key, double part, double whole);
