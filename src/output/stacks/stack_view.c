#include "output/stacks/stacks_internal.h"

#include <inttypes.h>

bool stack_view_add(struct stack_view *view, const struct sample *sample, uint32_t *entry)
{
	struct profile *profile = view->output->profile;
	struct stack_entry own;

	if (sample->event->source == SOURCE_SAMPLES &&
	    filter_selects(profile->filter, sample->event)) {
		view->samples++;
		view->without_callchain += !sample->recorded_callers;
	}
	*entry = UINT32_MAX;
	if (sample->in_window_stacks)
		return true;
	own = stacks_entry_of(&profile->stacks, sample);
	*entry = stacks_add(&profile->stacks, &own);
	return !profile->stacks.failed || fail_memory(view->output->error);
}

bool stack_view_choose(struct stack_view *view)
{
	const struct output *output = view->output;

	if (!(view->amounts = amounts_in_stacks(output->profile)))
		return fail_memory(output->error);
	view->shown = event_shown(output->profile, view->amounts);
	view->rows = (struct stack_rows){ output->profile, view->amounts,
					  .budget = output->stack_budget };
	return view->shown || fail(output->error, ERROR_EMPTY,
				   "there are no samples and no decoded instructions to write");
}

bool stack_view_build_rows(struct stack_view *view)
{
	struct notes *notes = view->output->notes;

	if (!stack_rows_build(&view->rows))
		return fail_memory(view->output->error);
	stack_rows_add_notes(&view->rows, notes);
	if (2 * view->without_callchain > view->samples)
		notes_add(notes, NOTE_HINT, "partial-stacks",
			  "stacks are partial: %" PRIu64 " of %" PRIu64
			  " samples have no callchain, "
			  "so only callers seen in the trace are known; for whole ones, record "
			  "with -g",
			  view->without_callchain, view->samples);
	return true;
}

void stack_view_free(struct stack_view *view)
{
	free(view->amounts);
	array_free(&view->rows.list);
}
