#include "output/writer.h"

#include <strings.h>

#define ADDRESS(name) &name##_format,
const struct format *const formats[] = { FOR_EACH_FORMAT(ADDRESS) NULL };

void formats_list(struct text *text)
{
	for (const struct format *const *format = formats; *format; format++)
		text_printf(text, "%s%s", format == formats ? "" : ", ", (*format)->name);
}

const struct format *format_by_name(const char *name)
{
	for (const struct format *const *format = formats; *format; format++)
		if (strcasecmp((*format)->name, name) == 0)
			return *format;
	return NULL;
}
