#include "output/writer.h"

#include <strings.h>

const struct format *const formats[] = { &pprof_format,
					 &chrome_format,
					 &bolt_format,
					 &autofdo_format,
					 &llvm_format,
					 &perfscript_format,
					 &perfdata_format,
					 &folded_format,
					 &jsonl_format,
					 &counts_format,
					 NULL };

const struct format *format_by_name(const char *name)
{
	for (const struct format *const *format = formats; *format; format++)
		if (strcasecmp((*format)->name, name) == 0)
			return *format;
	return NULL;
}

static bool ends_with(const char *path, const char *ending)
{
	return strlen(path) >= strlen(ending) &&
	       strcasecmp(path + strlen(path) - strlen(ending), ending) == 0;
}

const struct format *format_by_extension(const char *path)
{
	for (const struct format *const *format = formats; *format; format++)
		if (ends_with(path, (*format)->extension))
			return *format;
	return ends_with(path, ".json.gz") ? &chrome_format : NULL;
}
