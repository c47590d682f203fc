#include "analysis/coverage.h"

#include "base/sort.h"

struct range_end {
	place_t place;
	uint64_t count;
};

uint64_t coverage_step(struct images *images, place_t place)
{
	struct image *image = images_at(images, place_image(place));

	return image ? image_isa(image)->size : 1;
}

static bool sweep(struct coverage *coverage, const struct counts *counts,
		  const struct range_end *end, const struct range_end *last_end)
{
	const struct range_count *range = counts->ranges.items,
				 *last_range = range + counts->ranges.count;
	uint64_t count = 0;

	for (place_t at = 0; end < last_end;) {
		struct counted_span span = { at, end->place, count, 0 };

		if (range < last_range)
			span.end = MIN(span.end, range->start);
		for (; end < last_end && end->place == span.end; end++)
			span.ending += end->count;
		if (count && !array_push(&coverage->spans, span))
			return false;
		count -= span.ending;
		for (at = span.end; range < last_range && range->start == at; range++)
			coverage->overflowed |= !count_add(&count, range->count);
	}
	return true;
}

/* Without `images`, all instructions have the size `step`. */
static bool build(struct coverage *coverage, const struct counts *counts, struct images *images,
		  uint64_t step)
{
	ARRAY(struct range_end) ends = { 0 };
	uint32_t image = UINT32_MAX;
	bool built;

	if (!counts->ranges.count)
		return true;
	if (!array_reserve(&ends, counts->ranges.count))
		return false;
	array_each(range, &counts->ranges) {
		if (images && place_image(range->start) != image) {
			image = place_image(range->start);
			step = coverage_step(images, range->start);
		}
		ends.items[ends.count++] = (struct range_end){ range->end + step, range->count };
	}
	array_sort_by_key(&ends, count);
	built = sweep(coverage, counts, ends.items, ends.items + ends.count);
	array_free(&ends);
	return built;
}

bool coverage_build(struct coverage *coverage, const struct counts *counts, bool of_samples,
		    struct images *images)
{
	coverage->of_samples = of_samples;
	return build(coverage, counts, of_samples ? NULL : images, 1);
}

bool coverage_by_address(struct coverage *coverage, struct image *image,
			 const struct range_count *ranges, size_t count)
{
	struct counts counts = { .ranges = { (struct range_count *)ranges, count, count } };
	bool built = build(coverage, &counts, NULL, image_isa(image)->size);

	array_each(span, &coverage->spans) {
		uint64_t size = span->end - span->start;
		bool is_in_file = image_address(image, place_offset(span->start), &span->start) &&
				  !__builtin_add_overflow(span->start, size, &span->end);

		span->count = is_in_file ? count_rounded(span->count) : 0;
	}
	array_keep(span, &coverage->spans, span->count);
	array_sort_by_key(&coverage->spans, end);
	return built;
}

bool coverage_unite(struct coverage *united, const struct coverage *first,
		    const struct coverage *second)
{
	const struct counted_span *spans = first->spans.items;
	size_t next = 0;

	if (!array_reserve(&united->spans, first->spans.count + second->spans.count))
		return false;
	array_each(span, &second->spans) {
		struct counted_span own = *span;

		while (next < first->spans.count && spans[next].start <= own.start)
			united->spans.items[united->spans.count++] = spans[next++];
		own.end = next < first->spans.count ? MIN(own.end, spans[next].start) : own.end;
		if (!next || spans[next - 1].end <= own.start)
			united->spans.items[united->spans.count++] = own;
	}
	while (next < first->spans.count)
		united->spans.items[united->spans.count++] = spans[next++];
	return true;
}

size_t coverage_search(const struct coverage *coverage, place_t place)
{
	return array_search(span, &coverage->spans, span->end <= place);
}

const struct counted_span *coverage_span(const struct coverage *coverage, place_t place)
{
	size_t at = coverage_search(coverage, place);

	return at < coverage->spans.count && coverage->spans.items[at].start <= place
		       ? &coverage->spans.items[at]
		       : NULL;
}

uint64_t coverage_highest(const struct coverage *coverage, place_t start, place_t end)
{
	const struct counted_span *spans = coverage->spans.items;
	uint64_t highest = 0;

	for (size_t i = coverage_search(coverage, start);
	     i < coverage->spans.count && spans[i].start < end; i++)
		highest = MAX(highest, spans[i].count);
	return highest;
}

double coverage_sum(const struct coverage *coverage, size_t *at, place_t start, place_t end)
{
	const struct counted_span *spans = coverage->spans.items;
	double sum = 0;

	while (*at < coverage->spans.count && spans[*at].end <= start)
		++*at;
	for (size_t i = *at; i < coverage->spans.count && spans[i].start < end; i++)
		sum += count_value(spans[i].count) *
		       (double)(MIN(spans[i].end, end) - MAX(spans[i].start, start));
	return coverage->of_samples ? sum : sum / 4;
}
