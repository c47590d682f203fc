/* auxprof_info() and auxprof_dump(). */
#include "conversion/conversion.h"
#include "output/inspect/inspect.h"

static bool read_inputs(void *conversion, struct target *target)
{
	return conversion_read(conversion, target);
}

static enum auxprof_status inspect(const struct auxprof_options *options,
				   const struct inspector *inspector,
				   struct auxprof_report **report)
{
	struct conversion conversion;
	const char *path = options->output ? options->output : "-";

	if (conversion_begin(&conversion, options, inspector->sink) &&
	    overwrite_check_output(&conversion.overwrite, path, NULL, false, conversion.error)) {
		struct target target = conversion_target(&conversion);
		struct inspection inspection = { .file = outfile_open(path, OUTFILE_VERBATIM,
								      conversion.error),
						 .target = &target,
						 .filter = &options->settings.filter,
						 .json = options->json,
						 .read = read_inputs,
						 .context = &conversion };

		target.store.ledger.takes_repeats = true;
		if (inspection.file && inspector->write(&inspection))
			outfile_commit(inspection.file);
		outfile_close(inspection.file);
		target_free(&target);
	}
	return conversion_end(&conversion, report);
}

enum auxprof_status auxprof_info(const struct auxprof_options *options,
				 struct auxprof_report **report)
{
	return inspect(options, &info_inspector, report);
}

enum auxprof_status auxprof_dump(const struct auxprof_options *options,
				 struct auxprof_report **report)
{
	return inspect(options, &dump_inspector, report);
}
