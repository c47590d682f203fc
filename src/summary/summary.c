#include "summary/summary.h"

void summary_init(struct summary *summary)
{
	*summary = (struct summary){ .losses = TABLE_OF(struct loss_total, bytes) };
}

void summary_free(struct summary *summary)
{
	array_free(&summary->inputs);
	array_free(&summary->images);
	notes_free(&summary->notes);
	names_free(&summary->strings);
	table_free(&summary->losses);
}

static bool keep(struct summary *summary, const char **string)
{
	return !*string || (*string = names_intern(&summary->strings, *string));
}

static struct image_use *use_of(struct summary *summary, uint32_t image)
{
	while (summary->images.count <= image)
		if (!array_push(&summary->images, (struct image_use){ 0 }))
			return NULL;
	return &summary->images.items[image];
}

struct image_use summary_image_use(const struct summary *summary, uint32_t image)
{
	return image < summary->images.count ? summary->images.items[image]
					     : (struct image_use){ 0 };
}

bool summary_add_sample(struct summary *summary, uint32_t image)
{
	struct image_use *use = use_of(summary, image);

	if (use)
		use->samples++;
	return use != NULL;
}

bool summary_add_stored(struct summary *summary, uint32_t image, bool needs_names, bool undecoded)
{
	struct image_use *use = use_of(summary, image);

	if (use) {
		use->stored |= needs_names;
		use->stored_undecoded |= undecoded;
	}
	return use != NULL;
}

bool summary_add_traced(struct summary *summary, uint32_t image)
{
	struct image_use *use = use_of(summary, image);

	if (use)
		use->traced = true;
	return use != NULL;
}

bool summary_add_listed_loss(struct summary *summary, const char *input,
			     const struct listed_loss *loss)
{
	struct loss_total *total =
		table_intern(&summary->losses,
			     &(struct loss_total){ .cause = loss->cause, .image = loss->image });

	if (!total)
		return false;
	total->listed_branches += loss->branches;
	if (total->input)
		return true;
	total->input = input;
	total->address = loss->address;
	return keep(summary, &total->input);
}

static bool add_loss(struct summary *summary, struct stats *stats, const char *input,
		     const struct window *window, const struct loss *loss)
{
	uint64_t *const bytes[LOSS_CAUSE_COUNT] = {
		[LOSS_MISSING_CODE] = &stats->bytes_missing_code,
		[LOSS_UNMAPPED] = &stats->bytes_unmapped,
		[LOSS_AMBIGUOUS] = &stats->bytes_ambiguous,
		[LOSS_DISAGREEMENT] = &stats->bytes_disagreeing,
		[LOSS_DAMAGE] = &stats->bytes_damaged,
		[LOSS_OVERFLOW] = &stats->bytes_after_overflow,
		[LOSS_UNSUPPORTED] = &stats->bytes_unsupported,
		[LOSS_UNDECIDED] = &stats->bytes_undecided,
	};
	struct loss_total *total =
		table_intern(&summary->losses,
			     &(struct loss_total){ .cause = loss->cause, .image = loss->image });

	if (!total)
		return false;
	if (!total->windows) {
		total->input = input;
		total->position = window->position;
		total->offset = loss->offset;
		total->address = loss->address;
		if (!keep(summary, &total->input))
			return false;
	}
	total->windows += total->last_window != summary->windows;
	total->last_window = summary->windows;
	total->bytes += loss->bytes;
	*bytes[loss->cause] += loss->bytes;
	stats->overflows += loss->cause == LOSS_OVERFLOW;
	return true;
}

static bool add_pieces(struct summary *summary, struct stats *stats, const struct flow *flow,
		       const struct decoded *decoded)
{
	stats->instructions_filtered += decoded->instructions;
	for (size_t i = decoded->first_piece; i < decoded->end_piece; i++) {
		const struct piece *piece = &flow->pieces.items[i];

		stats->instructions_filtered -= piece->hidden ? 0 : piece->instructions;
		for (size_t view = piece->first_view; piece->instructions && view < piece->end_view;
		     view++) {
			struct image_use *use =
				use_of(summary, image_id(flow->views.items[view].image));

			if (!use)
				return false;
			use->traced |= flow->views.items[view].has_code;
		}
	}
	return true;
}

bool summary_add_window(struct summary *summary, struct stats *stats, const char *input,
			const struct window *window, const struct flow *flow,
			const struct decoded *decoded)
{
	bool damaged = false;

	summary->windows++;
	for (size_t i = decoded->first_loss; i < decoded->end_loss; i++) {
		damaged |= loss_is_damage(&flow->losses.items[i]);
		if (!add_loss(summary, stats, input, window, &flow->losses.items[i]))
			return false;
	}
	stats->windows++;
	++*(decoded->blank     ? &stats->windows_blank
	    : !decoded->synced ? &stats->windows_unsynced
	    : damaged	       ? &stats->windows_damaged
			       : &stats->windows_decoded);
	stats->windows_native += decoded->synced && !decoded->by_opencsd;
	stats->windows_opencsd += decoded->by_opencsd;
	stats->windows_verified += decoded->verified;
	stats->windows_doubtful += decoded->opencsd_bug != NULL;
	stats->instructions += decoded->instructions;
	stats->branches += decoded->branches;
	stats->trace_bytes += window->handover ? window->handover : window->size;
	stats->bytes_padding += decoded->padding;
	stats->bytes_before_sync += decoded->unsynced;
	summary->windows_over_work_limit += decoded->over_work_limit;
	if (decoded->opencsd_bug)
		summary->opencsd_bug = decoded->opencsd_bug;
	return add_pieces(summary, stats, flow, decoded);
}

void summary_add_bursts(struct stats *stats, const struct decoded *decoded, size_t bursts)
{
	size_t more = bursts ? bursts - 1 : 0;

	stats->bursts += bursts;
	stats->windows += more;
	stats->windows_decoded += more;
	*(decoded->by_opencsd ? &stats->windows_opencsd : &stats->windows_native) += more;
	stats->windows_verified += decoded->verified ? more : 0;
}

bool summary_add_row(struct summary *summary, struct input_row row)
{
	stats_add(&summary->totals, &row.stats);
	return keep(summary, &row.name) && keep(summary, &row.error) &&
	       keep(summary, &row.output) && array_push(&summary->inputs, row);
}

bool summary_skip_input(struct summary *summary, const char *cause)
{
	struct input_row *row = array_last(&summary->inputs);

	row->error = cause;
	row->output = NULL;
	row->stats.inputs_skipped = 1;
	summary->totals.inputs_skipped++;
	return keep(summary, &row->error);
}

static int compare_ranks(const void *a, const void *b)
{
	return ORDER(((const struct input_row *)a)->rank, ((const struct input_row *)b)->rank);
}

void summary_sort_inputs(struct summary *summary)
{
	array_sort(&summary->inputs, compare_ranks);
}

static void add_notes(struct summary *summary, const struct notes *notes, bool hints)
{
	array_each(note, &notes->list)
		if (note->level != NOTE_HINT || hints)
			notes_add(&summary->notes, note->level, note->code, "%s", note->message);
}

bool summary_add_input(struct summary *summary, const char *name, const struct stats *stats,
		       const struct notes *notes, const struct error *error)
{
	char cause[sizeof(error->message) + 80];

	add_notes(summary, notes, true);
	if (notes->failed ||
	    !summary_add_row(summary, (struct input_row){ .name = name, .stats = *stats }))
		return false;
	if (error->kind == ERROR_NONE)
		return true;
	snprintf(cause, sizeof(cause), "%s%s", error->message,
		 stats->samples || stats->windows
			 ? "; what came before that is kept only if another input can be used"
			 : "");
	return summary_skip_input(summary, cause);
}

static bool merge_loss(struct summary *summary, const struct loss_total *loss)
{
	struct loss_total *total = table_intern(&summary->losses, loss);

	if (!total)
		return false;
	if (total->input) {
		total->listed_branches += loss->listed_branches;
		total->windows += loss->windows;
		total->bytes += loss->bytes;
		return true;
	}
	*total = *loss;
	total->last_window = 0;
	return keep(summary, &total->input);
}

bool summary_merge(struct summary *summary, const struct summary *part, bool hints)
{
	if (part->images.count && !use_of(summary, (uint32_t)part->images.count - 1))
		return false;
	for (size_t id = 0; id < part->images.count; id++) {
		summary->images.items[id].samples += part->images.items[id].samples;
		summary->images.items[id].traced |= part->images.items[id].traced;
		summary->images.items[id].stored |= part->images.items[id].stored;
		summary->images.items[id].stored_undecoded |=
			part->images.items[id].stored_undecoded;
	}
	for (size_t i = 0; i < part->losses.count; i++)
		if (!merge_loss(summary, table_at(&part->losses, i)))
			return false;
	array_each(row, &part->inputs)
		if (!summary_add_row(summary, *row))
			return false;
	add_notes(summary, &part->notes, hints);
	summary->notes.failed |= part->notes.failed;
	summary->windows += part->windows;
	summary->windows_over_work_limit += part->windows_over_work_limit;
	summary->opencsd_bug = part->opencsd_bug ? part->opencsd_bug : summary->opencsd_bug;
	summary->has_trace_info |= part->has_trace_info;
	summary->has_untimed_pauses |= part->has_untimed_pauses;
	summary->has_untimed_samples |= part->has_untimed_samples;
	return true;
}
