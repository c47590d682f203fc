#include "profile/stack/calls.h"

#include "base/reader.h"
#include "code/blocks.h"
#include "isa/a64.h"
#include "isa/a64_stack.h"
#include "symbol/clones.h"
#include "symbol/symbols.h"

struct exit_site {
	struct images *images;
	place_t place;
};

static uint32_t read_before(const void *context, unsigned back)
{
	const struct exit_site *site = context;

	return place_offset(site->place) / 4 < back
		       ? 0
		       : instruction_at(site->images, site->place - 4 * (uint64_t)back);
}

/*
 * The kernel's switches are those of threads, which the trace tells. Go leaves its system stack
 * with a plain return, and switches goroutines with a jump.
 */
static enum stack_exit stack_exit_of(struct images *images, const struct run *run)
{
	struct image *image = images_at(images, place_image(run->end));

	if (image_isa(image) != &isa_a64 || image_is_kernel(image) ||
	    (run->exit == BRANCH_RETURN && image_is_go(image)))
		return STACK_KEPT;
	return a64_stack_exit(read_before, &(struct exit_site){ images, run->end });
}

static const struct function *function_at(struct images *images, place_t place)
{
	return place ? image_function(images_at(images, place_image(place)), place_offset(place))
		     : NULL;
}

/* With any underscores before it, and perhaps "@plt" after. */
static bool is_named(const struct function *function, const char *name)
{
	const char *own = function->symbol + strspn(function->symbol, "_");

	return *own == *name && strncmp(own, name, strlen(name)) == 0 &&
	       (!own[strlen(name)] || own[strlen(name)] == '@');
}

static enum call_action call_action(const struct function *callee)
{
	if (!callee)
		return CALL_ENTER;
	if (is_named(callee, "setjmp") || is_named(callee, "sigsetjmp") ||
	    is_named(callee, "getcontext"))
		return CALL_SETJMP;
	return is_named(callee, "swapcontext") ? CALL_SWAPCONTEXT : CALL_ENTER;
}

bool may_follow_setjmp(struct image *image, uint64_t offset)
{
	struct code code = image_code(image, offset - 4);
	struct reader reader = reader_of(code.bytes, code.size);
	struct a64_flow call = a64_classify(read_u32(&reader));

	if (image_isa(image) != &isa_a64 || call.kind == BRANCH_INDIRECT_CALL)
		return true;
	return call.kind == BRANCH_CALL &&
	       call_action(image_function(image, offset - 4 + (uint64_t)(int64_t)call.offset)) ==
		       CALL_SETJMP;
}

/* A compiler names the parts of a function "name" and "name.cold". */
static bool are_parts_of_one(const struct function *a, const struct function *b)
{
	size_t length = clone_base_length(b, b->symbol, CLONE_ANY);

	return a == b || (a && (a->clones | b->clones) & CLONE_MOVED_BLOCKS &&
			  clone_base_length(a, a->symbol, CLONE_ANY) == length &&
			  strncmp(a->symbol, b->symbol, length) == 0);
}

static enum call_action jump_action(struct images *images, const struct run *run)
{
	const struct isa *isa = image_isa(images_at(images, place_image(run->end)));
	const struct function *function;

	if (!run->target)
		return CALL_NONE;
	if (isa->jumps_to_link_register &&
	    isa->jumps_to_link_register(instruction_at(images, run->end)))
		return CALL_RETURN;
	function = function_at(images, run->target);
	return !function || function->start == place_offset(run->target) ||
			       are_parts_of_one(function_at(images, run->end), function)
		       ? CALL_NONE
		       : CALL_NONLOCAL;
}

static enum call_action action_of(struct images *images, const struct run *run)
{
	if (branch_is_call(run->exit))
		return call_action(function_at(images, run->target));
	switch (stack_exit_of(images, run)) {
	case STACK_REPLACED:
		return CALL_SWITCH;
	case STACK_UNWOUND:
		return CALL_THROW;
	case STACK_IN_TABLE_JUMP:
		return run->exit == BRANCH_RETURN ? CALL_RETURN : CALL_NONE;
	default:
		return run->exit == BRANCH_RETURN ? CALL_RETURN : jump_action(images, run);
	}
}

enum call_action learn_call_action(struct graph *graph, uint32_t number)
{
	struct run run = graph_run(graph, number);
	enum call_action action = action_of(graph->images, &run);

	atomic_store_explicit(&graph->links[number].note, (uint8_t)(action + 1),
			      memory_order_relaxed);
	return action;
}

uint8_t learn_step_quickly(struct graph *graph, uint32_t step)
{
	struct run_link *link = &graph->links[step];
	uint8_t note = CALL_NONE + 1;

	if (link->form != FORM_SEQUENCE && exit_moves_stack(link->exit) &&
	    !branch_is_call(link->exit))
		return (uint8_t)(learn_call_action(graph, step) + 1);
	for (struct sequence runs = graph_runs_of(graph, &step); runs.begin < runs.end;
	     runs.begin++)
		if (exit_moves_stack(graph->links[*runs.begin].exit))
			note = NOTE_MOVES_STACK;
	atomic_store_explicit(&link->note, note, memory_order_relaxed);
	return note;
}
