/* Finds the thread that is running at some point of a window, and the code at its addresses. */
#pragma once

#include "decode/flow.h"
#include "decode/survey.h"

struct trace_context {
	int32_t tid; /* -1 when the trace does not say */
	bool kernel;
};

/* An ID that the trace has not given is NULL. */
static inline struct trace_context trace_context_of(const struct trace_unit *unit,
						    const uint32_t *context_id,
						    const uint32_t *vmid, bool kernel)
{
	const uint32_t *tid = unit_has_thread_in_vmid(unit)	    ? vmid
			      : unit_has_thread_in_context_id(unit) ? context_id
								    : NULL;

	/* A 32-bit kernel keeps its address space number in the low byte. */
	return (struct trace_context){
		!tid ? -1 : (int32_t)(unit_is_etm4(unit) ? *tid & INT32_MAX : *tid >> 8), kernel
	};
}

struct locator {
	const struct window *window;
	struct flow *flow;
	struct trace_context context;
	size_t offset; /* where in the window the present thread and its mappings took effect */
	bool resolved;
	bool ambiguous_thread;
	struct task task;
	size_t first_view;     /* those from here on in the flow hold for the present thread */
	struct view view;      /* the one in use; no image when the address is not mapped */
	enum loss_cause cause; /* why there is no code, if the view has none */
	struct survey survey;

	bool surveyed;
	bool failed; /* memory ran out */
};

void locator_start(struct locator *locator, const struct window *window, struct flow *flow);
/* The kernel has run, so the thread or its mappings may have changed. */
void locator_forget(struct locator *locator, size_t offset);
const struct task *locator_task(struct locator *locator);
/* Among those that the present thread has used, or NULL. It lasts until the next switch. */
const struct view *locator_known_view(const struct locator *locator, uint64_t address);
void locator_switch_view(struct locator *locator, uint64_t address);

static inline bool view_holds(const struct view *view, uint64_t address)
{
	return address - view->start < view->size;
}

/* Makes the view of the address the one in use. */
static inline const struct view *locator_view(struct locator *locator, uint64_t address)
{
	if (!view_holds(&locator->view, address))
		locator_switch_view(locator, address);
	return &locator->view;
}

static inline place_t locator_place(struct locator *locator, uint64_t address)
{
	const struct view *view = locator_view(locator, address);

	return view->image ? address + view->bias : 0;
}
