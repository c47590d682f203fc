/* auxprof_read_counts(): a profile's ranges and branches, one at a time. */
#include "api/location.h"
#include "conversion/conversion.h"
#include "summary/diagnosis.h"

struct auxprof_count {
	enum auxprof_count_kind kind;
	struct auxprof_location from, to;
	uint64_t count;
};

struct count_visitor {
	struct images *images;
	auxprof_count_fn *function;
	void *context;
	bool any, stopped;
};

static enum auxprof_count_kind kind_of(uint64_t kind)
{
	switch (kind) {
	case BRANCH_JUMP:
		return AUXPROF_COUNT_JUMP;
	case BRANCH_CONDITIONAL:
		return AUXPROF_COUNT_CONDITIONAL;
	case BRANCH_INDIRECT:
		return AUXPROF_COUNT_INDIRECT_JUMP;
	case BRANCH_CALL:
		return AUXPROF_COUNT_CALL;
	case BRANCH_INDIRECT_CALL:
		return AUXPROF_COUNT_INDIRECT_CALL;
	case BRANCH_RETURN:
		return AUXPROF_COUNT_RETURN;
	default:
		return AUXPROF_COUNT_OTHER_BRANCH;
	}
}

static bool is_selected(const struct auxprof_location *location)
{
	return location->image && image_selected(location->image);
}

static void pass(struct count_visitor *visit, enum auxprof_count_kind kind, place_t from,
		 place_t to, uint64_t count)
{
	struct auxprof_count own = { kind, location_of(visit->images, from),
				     location_of(visit->images, to), count };

	if (visit->stopped || !(is_selected(&own.from) || is_selected(&own.to)))
		return;
	visit->any = true;
	visit->stopped = visit->function(visit->context, &own);
}

static void pass_all(struct count_visitor *visit, const struct counts *counts)
{
	for (size_t i = 0; i < counts->ranges.count;) {
		const struct range_count *range = &counts->ranges.items[i];
		uint64_t count = 0;

		/* A range is listed once for each way in which it was entered. */
		for (; i < counts->ranges.count && counts->ranges.items[i].start == range->start &&
		       counts->ranges.items[i].end == range->end;
		     i++)
			count += counts->ranges.items[i].count;
		pass(visit, AUXPROF_COUNT_RANGE, range->start, range->end, count);
	}
	array_each(branch, &counts->branches)
		pass(visit, kind_of(branch->kind), branch->from, branch->to, branch->count);
}

static void read_and_pass(struct conversion *conversion, struct count_visitor visit)
{
	struct target target = conversion_target(conversion);
	const char *cause;

	if (conversion_read(conversion, &target)) {
		pass_all(&visit, &target.profile.counts);
		cause = conversion->summary->totals.records
				? summary_explain_empty(conversion->summary,
							&conversion->options->settings,
							NEEDS_COUNTS)
				: NULL;
		if (images_check(conversion->images, conversion->error) && !visit.any)
			error_set(conversion->error, ERROR_EMPTY, "there are no counts: %s",
				  cause ? cause : "no branch was found in the binaries asked for");
	}
	target_free(&target);
}

enum auxprof_status auxprof_read_counts(const struct auxprof_options *options,
					auxprof_count_fn *function, void *context,
					struct auxprof_report **report)
{
	struct conversion conversion;

	if (conversion_begin(&conversion, options,
			     (struct sink){ .name = "ranges and branches", .needs = NEEDS_COUNTS }))
		read_and_pass(&conversion, (struct count_visitor){ conversion.images, function,
								   .context = context });
	return conversion_end(&conversion, report);
}

enum auxprof_count_kind auxprof_count_kind_of(const struct auxprof_count *count)
{
	return count->kind;
}

const struct auxprof_location *auxprof_count_from(const struct auxprof_count *count)
{
	return location_or_null(&count->from);
}

const struct auxprof_location *auxprof_count_to(const struct auxprof_count *count)
{
	return location_or_null(&count->to);
}

uint64_t auxprof_count_times(const struct auxprof_count *count)
{
	return count_rounded(count->count);
}
