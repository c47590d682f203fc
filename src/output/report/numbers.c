#include "output/report/numbers.h"

#include "base/array.h"

#include <math.h>
#include <stdio.h>

/* So that every number fits its buffer. */
static double bounded(double value)
{
	return MIN(fabs(value), 1e30);
}

const char *spell_decimal(double value, int decimals, char buffer[static NUMBER_SIZE])
{
	char digits[NUMBER_SIZE];
	double scaled = bounded(value);
	int whole;

	for (int i = 0; i < decimals; i++)
		scaled *= 10;
	whole = snprintf(digits, sizeof(digits), "%0*.0f", decimals + 1, scaled) - decimals;
	snprintf(buffer, NUMBER_SIZE, "%s%.*s%s%s", value < 0 && scaled > 0.5 ? "-" : "", whole,
		 digits, decimals ? "." : "", digits + whole);
	return buffer;
}

const char *spell_count(double count, char buffer[static NUMBER_SIZE])
{
	char digits[NUMBER_SIZE], *at = buffer;
	int length = snprintf(digits, sizeof(digits), "%.0f", bounded(count));

	for (int i = 0; i < length; i++) {
		if (i && (length - i) % 3 == 0)
			*at++ = ',';
		*at++ = digits[i];
	}
	*at = 0;
	return buffer;
}

void json_count(struct json *json, const char *key, double count)
{
	char buffer[NUMBER_SIZE];

	spell_decimal(count > 0 ? MAX(count, 1) : count, 0, buffer);
	json_raw(json, key, buffer, strlen(buffer));
}

void json_ratio(struct json *json, const char *key, double part, double whole)
{
	char buffer[NUMBER_SIZE] = "null";

	if (whole > 0) {
		char *end = buffer + strlen(spell_decimal(part / whole, 12, buffer));

		while (end[-1] == '0' && end[-2] != '.')
			*--end = 0;
	}
	json_raw(json, key, buffer, strlen(buffer));
}
