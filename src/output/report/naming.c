#include "output/report/naming.h"

void naming_find(struct naming *naming, struct images *images, place_t place,
		 enum naming_depth depth)
{
	struct image *image = images_at(images, place_image(place));
	const struct function *function = image ? image_function(image, place_offset(place)) : NULL;
	const struct source_frame *frame = NULL;
	size_t count = image && depth != NAME_FUNCTION
			       ? image_frames(image, place_offset(place), &frame)
			       : 0;

	naming->binary = image ? image_short_name(image) : "[unknown]";
	naming->function = function ? function_name(image, function)
				    : image_placeholder(image, naming->placeholder);
	naming->has_address = image && image_address(image, place_offset(place), &naming->address);
	naming->file = NULL;
	if (count && depth <= NAME_OWN_LINE)
		frame += count - 1;
	if (!count || !*frame->file)
		return;
	naming->file = frame->file;
	naming->line = depth == NAME_DECLARATION && frame->function_line ? frame->function_line
									 : frame->line;
	if (depth == NAME_INLINED && count > 1)
		naming->function = frame->name;
}

const char *view_name(enum view_by by)
{
	static const char *const names[] = { "function", "line",   "loop",  "branch",
					     "call",	 "binary", "thread" };

	return names[by];
}

void naming_of_row(struct naming *naming, const struct hot *hot, enum view_by by,
		   const struct hot_row *row, enum naming_depth function_depth)
{
	struct naming located;

	naming_find(naming, hot->images, row->place,
		    by == VIEW_FUNCTION ? function_depth
		    : by == VIEW_LINE	? NAME_INLINED
					: NAME_LINE);
	if (row->kind == ROW_OF_CUT_STACKS)
		*naming = (struct naming){ .function = CUT_FRAME_NAME };
	if (by != VIEW_LOOP)
		return;
	naming_find(&located, hot->images, row->located, NAME_OWN_LINE);
	naming->file = located.file;
	naming->line = located.line;
}

const char *heading_of(const struct measurement *measurement, const struct measured *measured)
{
	static const char *const headings[] = { [UNIT_INSTRUCTIONS] = "Instr",
						[UNIT_CYCLES] = "Cycles",
						[UNIT_NANOSECONDS] = "Time,ns",
						[UNIT_OTHER] = "Count" };

	return headings[measured && measured_beside(measurement) ? measured->unit : UNIT_OTHER];
}

const char *source_of(const struct measurement *measurement, const struct measured *measured,
		      char buffer[static 2 * NUMBER_SIZE])
{
	static const char *const sources[] = {
		[MEASURE_EXACT] = "counted in full trace",
		[MEASURE_WEIGHTED] = "estimated from sampled trace",
		[MEASURE_PARTIAL] = "seen in a part of the run",
		[MEASURE_RAW] = "seen in the samples",
		[MEASURE_SAMPLES] = "from the addresses of samples",
	};
	double share = evidence_share(&measurement->profile->evidence);
	char percent[EVIDENCE_PERCENT_SIZE];

	if (measured->measure == MEASURE_RAW && !measurement->profile->counted_event)
		return "seen in all or a part of the run";
	if (measured->measure != MEASURE_PARTIAL || share <= 0)
		return sources[measured->measure];
	snprintf(buffer, (size_t)2 * NUMBER_SIZE, "seen in about %s of the run",
		 spell_share(share, percent));
	return buffer;
}

static int most_frequent_first(const void *left, const void *right, void *images)
{
	const struct branch_count *a = left, *b = right;

	return a->count != b->count ? ORDER(b->count, a->count)
				    : place_compare(images, a->to, b->to);
}

struct branch_count *targets_in_order(const struct hot *hot, const struct hot_row *row)
{
	struct branch_count *targets = calloc(row->target_count, sizeof(*targets));

	if (!targets)
		return NULL;
	memcpy(targets, hot->measurement->profile->counts.branches.items + row->first_target,
	       row->target_count * sizeof(*targets));
	qsort_r(targets, row->target_count, sizeof(*targets), most_frequent_first, hot->images);
	return targets;
}
