/* Merges sorted rows, holding one row of each source at a time. */
#include "countsfile/rows.h"

#include "base/heap.h"

struct event_sum {
	uint32_t event;
	uint64_t values[2];
};

struct merger {
	struct rows **items; /* a heap */
	size_t count;
	struct stored_row key;
	ARRAY(place_t) callers;
	ARRAY(struct event_sum) sums; /* of the rows with that key, by event */
	struct error *error;
};

static bool is_before(struct rows *const *a, struct rows *const *b)
{
	return row_compare(&(*a)->row, &(*b)->row) < 0;
}

static bool add_to_sums(struct merger *merger, const struct stored_row *row)
{
	struct event_sum *sum;
	size_t at = 0;

	while (at < merger->sums.count && merger->sums.items[at].event < row->event)
		at++;
	if (!array_reserve(&merger->sums, 1))
		return fail_memory(merger->error);
	sum = &merger->sums.items[at];
	if (at == merger->sums.count || sum->event != row->event) {
		memmove(sum + 1, sum, (merger->sums.count++ - at) * sizeof(*sum));
		*sum = (struct event_sum){ .event = row->event };
	}
	for (size_t i = 0; i < COUNT_OF(sum->values); i++) {
		if (row->values[i] > INT64_MAX - sum->values[i])
			return fail(merger->error, ERROR_INPUT,
				    "a count is larger than the limit of 2^51; merge fewer inputs");
		sum->values[i] += row->values[i];
	}
	return true;
}

static bool sum_next_key(struct merger *merger)
{
	struct stored_row *key = &merger->key;

	*key = merger->items[0]->row;
	merger->sums.count = 0;
	if (!array_reserve(&merger->callers, key->depth))
		return fail_memory(merger->error);
	if (key->depth)
		key->callers = memcpy(merger->callers.items, key->callers,
				      key->depth * sizeof(*key->callers));
	do {
		struct rows *first = merger->items[0];

		if (!add_to_sums(merger, &first->row) || !first->step(first, merger->error))
			return false;
		heap_sift_down(merger, 0, first, is_before);
	} while (row_compare(&merger->items[0]->row, key) == 0);
	return true;
}

static bool merge(struct merger *merger, struct row_sink sink)
{
	for (size_t i = merger->count; i-- > 0;) {
		if (!merger->items[i]->step(merger->items[i], merger->error))
			return false;
		heap_sift_down(merger, i, merger->items[i], is_before);
	}
	while (merger->count && merger->items[0]->row.table != TABLE_END) {
		if (!sum_next_key(merger))
			return false;
		array_each(sum, &merger->sums) {
			merger->key.event = sum->event;
			memcpy(merger->key.values, sum->values, sizeof(sum->values));
			if (!sink.add(sink.context, &merger->key))
				return false;
		}
	}
	return sink.add(sink.context, &(struct stored_row){ .table = TABLE_END });
}

bool rows_merge(struct rows **sources, size_t count, struct row_sink sink, struct error *error)
{
	struct merger merger = { sources, count, .error = error };
	bool merged = merge(&merger, sink);

	array_free(&merger.callers);
	array_free(&merger.sums);
	return merged;
}
