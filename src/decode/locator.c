#include "decode/locator.h"

/* A lookup goes through a piece's views one by one, so JIT code must not add them without end. */
enum {
	MAX_VIEWS_SEARCHED = 64
};

void locator_start(struct locator *locator, const struct window *window, struct flow *flow)
{
	*locator = (struct locator){
		.window = window, .flow = flow, .context.tid = -1, .survey = locator->survey
	};
	locator_forget(locator, 0);
}

void locator_forget(struct locator *locator, size_t offset)
{
	locator->offset = offset;
	locator->resolved = false;
	locator->first_view = locator->flow->views.count;
	locator->view = (struct view){ 0 };
}

/* Narrows the window's moment by the timestamp that follows `offset`, if there is a usable one. */
static bool exact_moment(struct locator *locator, struct moment *moment)
{
	const struct window *window = locator->window;
	size_t next;

	*moment = window->moment;
	if (!locator->surveyed)
		locator->failed |= !survey_window(window, &locator->survey);
	locator->surveyed = true;
	if (!window->perf_clock || !locator->survey.timestamps.count)
		return false;
	next = binary_search(i, 0, locator->survey.timestamps.count - 1,
			     locator->survey.timestamps.items[i].offset < locator->offset);
	moment->earliest = moment->latest =
		perf_clock_time(&window->clock, locator->survey.timestamps.items[next].ticks);
	return true;
}

/* What a thread runs after its last system call sees the mappings that the window ends with. */
static bool final_moment(const struct locator *locator, struct moment *moment)
{
	const struct window *window = locator->window;

	moment->earliest = moment->latest;
	return window->owner != OWNER_ANY && !window->handover &&
	       locator->offset >= locator->survey.last_system_call;
}

static int32_t thread_by_records(struct locator *locator)
{
	const struct window *window = locator->window;
	struct moment moment;
	enum mapping_lookup result;
	int32_t tid = -1;

	if (window->owner != OWNER_ANY)
		return window->tid;
	result = tasks_running(window->tasks, window->cpu, &window->moment, &tid);
	if (result == LOOKUP_AMBIGUOUS && exact_moment(locator, &moment))
		result = tasks_running(window->tasks, window->cpu, &moment, &tid);
	return result == LOOKUP_FOUND ? tid : -1;
}

const struct task *locator_task(struct locator *locator)
{
	const struct window *window = locator->window;
	int32_t tid = locator->context.tid;
	struct moment moment;

	if (locator->resolved)
		return &locator->task;
	/* A kernel that does not put thread IDs in the register leaves 0 there. */
	if (tid < 0 || (tid == 0 && (!locator->context.kernel || window->owner == OWNER_THREAD ||
				     window->owner == OWNER_TASK)))
		tid = thread_by_records(locator);
	locator->task = tasks_find(window->tasks, tid == window->tid ? window->pid : -1, tid,
				   &window->moment);
	if (locator->task.changed && exact_moment(locator, &moment))
		locator->task = tasks_find(window->tasks, -1, tid, &moment);
	if (!locator->task.process && window->owner == OWNER_THREAD)
		locator->task =
			tasks_find(window->tasks, window->pid, window->tid, &window->moment);
	locator->ambiguous_thread = tid < 0;
	locator->resolved = true;
	return &locator->task;
}

static enum mapping_lookup find_view(struct locator *locator, uint64_t address, struct view *view)
{
	const struct window *window = locator->window;
	const struct process *process = locator_task(locator)->process;
	struct image_view found;
	struct mapping mapping;
	struct moment moment;
	enum mapping_lookup result =
		tasks_locate_traced(window->tasks, process, address, &window->moment, &mapping);

	if (result == LOOKUP_AMBIGUOUS &&
	    (exact_moment(locator, &moment) || final_moment(locator, &moment)))
		result = tasks_locate_traced(window->tasks, process, address, &moment, &mapping);
	if (result != LOOKUP_FOUND)
		return result;
	if (!image_view(mapping.image, &mapping.range, address, &found))
		return LOOKUP_UNMAPPED;
	*view = (struct view){ .start = found.start,
			       .size = found.end - found.start,
			       .bias = found.bias,
			       .image = mapping.image,
			       .memory = mapping.memory ? image_id(mapping.memory) : 0 };
	return LOOKUP_FOUND;
}

/* Fits the view to the executable segment, which mprotect() may have split into several mappings.
 */
static void fit_to_code(struct locator *locator, uint64_t address, struct view *view)
{
	uint64_t offset = place_offset(address + view->bias), start = view->start,
		 end = start + view->size;
	struct code code = image_code(view->image, offset);
	uint64_t first = address - MIN(offset - code.segment_start, address),
		 last = address + MIN(code.segment_end - offset, UINT64_MAX - address);
	struct view next;

	view->has_code = code.size > 0;
	if (!view->has_code) {
		/* Other parts of this mapping may well have code. */
		if (image_status(view->image).state == IMAGE_FOUND)
			*view = (struct view){ .start = address,
					       .size = 1,
					       .bias = view->bias,
					       .image = view->image };
		return;
	}
	while (start > first && find_view(locator, start - 1, &next) == LOOKUP_FOUND &&
	       next.bias == view->bias) {
		start = next.start;
		view->memory = MAX(view->memory, next.memory);
	}
	while (end < last && find_view(locator, end, &next) == LOOKUP_FOUND &&
	       next.bias == view->bias) {
		end = next.start + next.size;
		view->memory = MAX(view->memory, next.memory);
	}
	view->start = MAX(start, first);
	view->size = MIN(end, last) - view->start;
	view->whole = view->size == code.segment_end - code.segment_start;
}

static size_t oldest_view(const struct locator *locator)
{
	size_t count = locator->flow->views.count;

	return MAX(locator->first_view, count - MIN(count, MAX_VIEWS_SEARCHED));
}

const struct view *locator_known_view(const struct locator *locator, uint64_t address)
{
	const struct flow *flow = locator->flow;

	for (size_t i = oldest_view(locator); i < flow->views.count; i++)
		if (view_holds(&flow->views.items[i], address))
			return &flow->views.items[i];
	return NULL;
}

void locator_switch_view(struct locator *locator, uint64_t address)
{
	struct flow *flow = locator->flow;
	const struct view *known = locator_known_view(locator, address);
	size_t oldest = oldest_view(locator);
	enum mapping_lookup result;

	locator->cause = LOSS_MISSING_CODE;
	if (known) {
		locator->view = *known;
		return;
	}
	result = find_view(locator, address, &locator->view);
	if (result == LOOKUP_FOUND) {
		fit_to_code(locator, address, &locator->view);
		/* With the same code at two addresses, a place would not tell which one ran. The
		 * kernel's trampoline runs at only one of its two. */
		for (size_t i = oldest;
		     !image_is_kernel(locator->view.image) && i < flow->views.count; i++)
			if (flow->views.items[i].bias != locator->view.bias &&
			    view_holds(&flow->views.items[i],
				       address + locator->view.bias - flow->views.items[i].bias))
				result = LOOKUP_AMBIGUOUS;
	}
	if (result == LOOKUP_FOUND) {
		locator->failed |= !array_push(&flow->views, locator->view);
		return;
	}
	locator->view = (struct view){ .start = address, .size = 1 };
	locator->cause = result == LOOKUP_AMBIGUOUS || locator->ambiguous_thread ? LOSS_AMBIGUOUS
										 : LOSS_UNMAPPED;
}
