/* auxprof_info() and auxprof_dump(). */
#include "conversion/conversion.h"
#include "output/inspect/inspect.h"

static bool read_inputs(void *conversion, struct target *target)
{
	return conversion_read(conversion, target);
}

static enum auxprof_status inspect(const struct auxprof_options *options, const char *command,
				   const struct inspector *inspector,
				   struct auxprof_report **report)
{
	struct conversion conversion;
	struct outfile *file;

	if (conversion_begin(&conversion, options, inspector->sink) &&
	    (file = conversion_open_text(&conversion, command))) {
		struct target target = conversion_target(&conversion);
		struct inspection inspection = { .file = file,
						 .target = &target,
						 .filter = &options->settings.filter,
						 .json = options->json,
						 .read = read_inputs,
						 .context = &conversion };

		target.store.ledger.takes_repeats = true;
		if (inspector->write(&inspection))
			outfile_commit(file);
		outfile_close(file);
		target_free(&target);
	}
	return conversion_end(&conversion, report);
}

enum auxprof_status auxprof_info(const struct auxprof_options *options,
				 struct auxprof_report **report)
{
	return inspect(options, "info", &info_inspector, report);
}

enum auxprof_status auxprof_dump(const struct auxprof_options *options,
				 struct auxprof_report **report)
{
	return inspect(options, "dump", &dump_inspector, report);
}
