/*
 * The native decoder's inner loop. Trace is mostly an address packet and some atom packets, over
 * and over. Such a group is a known path (known_paths.c), or else a step through the graph for each
 * taken branch. At anything else the loop takes back its last step, and native.c goes on from there
 * block by block; so only that file says what a packet means.
 */
#include "decode/native/native_internal.h"

enum {
	LONGEST_WALK = 8192,	    /* bytes: room for their steps is set aside first */
	BYTES_PER_WRONG_GUESS = 64, /* or fewer, for the scout to be worth its time */
	BYTES_REMEMBERED = 1 << 18
};

static row_t row_after(const struct traversal *walk)
{
	return atomic_load_explicit(&walk->graph->links[walk->done.run].next, memory_order_acquire);
}

bool native_switch_view(struct traversal *walk, uint32_t run, uint64_t address)
{
	struct locator *locator = &walk->builder->locator;
	struct view before = locator->view;

	if (walk->graph->links[run].next != ROW_INDIRECT)
		return false;
	walk->left_view = true;
	locator_switch_view(locator, address);
	if (locator->view.whole)
		return true;
	locator->view = before;
	return false;
}

/*
 * The row at an edge's target seldom depends on where the edge came from. Going on with a guess
 * from the address alone lets the processor overlap the cache misses of one group with the next's.
 */
IN_LOOP row_t guessed_row(struct habits *habits, uint64_t address, row_t actual)
{
	row_t *slot = habits_row_guess(habits, address), guess = *slot, difference = guess ^ actual;

	/* Keeps the compiler from knowing that the two are equal. */
	__asm__("" : "+r"(difference));
	if (LIKELY(!difference))
		return guess;
	*slot = actual;
	habits->wrong_guesses++;
	__asm__ volatile("");
	return actual;
}

/* Completes an indirect branch. */
IN_LOOP bool take_edge(struct traversal *walk, struct position *done, uint64_t address)
{
	struct builder *builder = walk->builder;
	const struct view *view = &builder->locator.view;
	uint64_t edge;

	if (UNLIKELY(!view_holds(view, address)) && !native_switch_view(walk, done->run, address))
		return false;
	edge = graph_find_edge(walk->graph, done->run, address + view->bias);
	if (UNLIKELY(!edge) &&
	    !(edge = graph_add_edge(&builder->learner, done->run, address + view->bias))) {
		builder->failed = true;
		return false;
	}
	done->step[-1] = done->run = slot_run(edge);
	done->row = guessed_row(walk->native->habits, address, (row_t)edge);
	return true;
}

/* An atom lies beyond the row. That is in order if the row was only not known yet. */
IN_LOOP bool find_row(struct traversal *walk, struct position *done, uint32_t index, bool has_stack)
{
	struct native *native = walk->native;

	if (has_stack && done->row == ROW_INDIRECT) {
		if (!native->return_count || !take_edge(walk, done, native_peek_return(native)))
			return false;
		native_pop_return(native);
		walk->lowest_top = MIN(walk->lowest_top, (int)(native->return_top - walk->top));
	} else if (done->row == ROW_UNKNOWN) {
		done->row = graph_link(&walk->builder->learner, done->run);
		walk->builder->failed |= !done->row;
	}
	return index < row_length(done->row);
}

/* Without a branch, which would be mispredicted at every other step. */
IN_LOOP void push_if_call(struct traversal *walk, const struct run_link *link, uint32_t run)
{
	struct native *native = walk->native;
	unsigned calls = branch_is_call(link->exit);

	native->return_stack[native->return_top % RETURN_STACK_SLOTS] =
		walk->graph->places[run & -calls].start + 4 * (uint64_t)link->instructions -
		walk->builder->locator.view.bias;
	native->return_top += calls;
	native->return_count = MIN(native->return_count + calls, RETURN_STACK_SIZE);
	walk->highest_top = MAX(walk->highest_top, (int)(native->return_top - walk->top));
}

/* False if it stops short, at the atoms that it leaves in `unused`. */
IN_LOOP bool take_atoms(struct traversal *walk, struct position *done, struct atoms atoms,
			bool has_stack)
{
	int32_t first = -(int32_t)done->passed; /* the atom at which the row starts */
	uint32_t index;

	for (uint32_t taken = atoms.taken; taken; taken &= taken - 1) {
		int32_t position = __builtin_ctz(taken);
		const struct run_link *link;

		index = (uint32_t)(position - first);
		if (UNLIKELY(index >= row_length(done->row)) &&
		    !find_row(walk, done, index, has_stack))
			goto stop;
		*done->step++ = done->run = (done->row >> ROW_LENGTH_BITS) + index;
		link = &walk->graph->links[done->run];
		done->row = atomic_load_explicit(&link->next, memory_order_acquire);
		done->instructions += link->instructions;
		done->branches++;
		first = position + 1;
		if (has_stack)
			push_if_call(walk, link, done->run);
	}
	index = atoms.count - (uint32_t)first;
	if (LIKELY(index < row_length(done->row) + !index) ||
	    find_row(walk, done, index, has_stack)) {
		done->passed = index;
		return true;
	}
stop:
	done->passed = (uint32_t)MAX(-first, 0);
	walk->unused = (struct atoms){ atoms.taken >> MAX(first, 0),
				       atoms.count - (uint32_t)MAX(first, 0) };
	return false;
}

/* With branch broadcast, an address repeats what the code has said. */
IN_LOOP bool repeats_target(const struct traversal *walk, const struct position *done,
			    uint64_t address)
{
	return !done->passed && done->row != ROW_OUTSIDE &&
	       walk->graph->places[done->run].target == address + walk->builder->locator.view.bias;
}

IN_LOOP bool take_address(struct traversal *walk, struct position *done)
{
	uint64_t *history = walk->native->parser.addresses, address;
	size_t size = read_address(done->at, history[0], history[1], history[2], &address);

	if (!size || !(LIKELY(done->row == ROW_INDIRECT) ? take_edge(walk, done, address)
							 : repeats_target(walk, done, address)))
		return false;
	history[2] = history[1];
	history[1] = history[0];
	history[0] = address;
	done->at += size;
	return true;
}

/* To the builder, a run stays open until an atom follows it. */
static void show_builder(const struct traversal *walk, bool last_is_open)
{
	const struct position *done = &walk->done;
	struct flow *flow = walk->builder->flow;
	struct piece *piece = &walk->builder->piece;

	flow->steps.count = (size_t)(done->step - flow->steps.items) -
			    (last_is_open && row_after(walk) != ROW_INDIRECT);
	piece->instructions = done->instructions -
			      (last_is_open ? graph_run(walk->graph, done->run).instructions : 0);
	piece->branches = done->branches - last_is_open;
}

/* The size of the packet, or 0 if it says something about the flow. */
static size_t take_annotation(struct traversal *walk)
{
	const uint8_t *at = walk->done.at;
	struct native *native = walk->native;
	struct packet packet;

	if (!packet_is_annotation(*at))
		return 0;
	packet_parse(&native->parser, at, native->size - (size_t)(at - native->bytes), &packet);
	show_builder(walk, !walk->done.passed);
	walk->builder->open.instructions =
		walk->done.passed ? 0 : graph_run(walk->graph, walk->done.run).instructions;
	return native_annotate(native, &packet) ? packet.size : 0;
}

/* In the loop, an indirect branch is written at once, and its edge then takes its place. */
IN_LOOP void store_progress(struct traversal *walk, const struct position *done)
{
	walk->done = *done;
	walk->done.step -= done->row == ROW_INDIRECT;
}

IN_LOOP bool take_packets_with(struct traversal *walk, struct atoms atoms, const uint8_t *end,
			       bool has_stack)
{
	const uint8_t *last = walk->end - LONGEST_PACKET;
	struct position done = walk->done;
	bool going;

	done.row = row_after(walk);
	done.step += done.row == ROW_INDIRECT;
	going = take_atoms(walk, &done, atoms, has_stack);
	while (going && done.at < end) {
		size_t size;

		if (*done.at >= FIRST_ATOM_HEADER) {
			going = take_atoms(walk, &done, packet_atoms(*done.at++), has_stack);
		} else if (UNLIKELY(done.at > last)) {
			going = false;
		} else if (*done.at >= 0x80) {
			going = take_address(walk, &done);
		} else if (*done.at == walk->native->skipped_header) {
			done.at = skip_timestamp(done.at);
		} else {
			store_progress(walk, &done);
			done.at += size = take_annotation(walk);
			going = size > 0;
		}
	}
	store_progress(walk, &done);
	return going;
}

bool native_take_packets(struct traversal *walk, struct atoms atoms, const uint8_t *end)
{
	return walk->native->has_return_stack ? take_packets_with(walk, atoms, end, true)
					      : take_packets_with(walk, atoms, end, false);
}

static void follow_scout(struct traversal *walk, struct atoms atoms)
{
	struct native *native = walk->native;

	while (native_take_packets(walk, atoms, MIN(native->bytes + native->scouted, walk->end)) &&
	       walk->done.at < walk->end) {
		native->scouted = native_scout(native, (size_t)(walk->done.at - native->bytes));
		atoms = NO_ATOMS;
	}
}

/*
 * Many wrong guesses show that the code at work is too large for the caches. With a return stack,
 * there are too few addresses for the scout to start from.
 */
static void take_without_paths(struct traversal *walk, struct atoms atoms)
{
	struct habits *habits = walk->native->habits;
	const uint8_t *start = walk->done.at;

	if (habits->wrong_guesses * BYTES_PER_WRONG_GUESS > habits->guessed_bytes &&
	    !walk->native->has_return_stack)
		follow_scout(walk, atoms);
	else
		native_take_packets(walk, atoms, walk->end);
	habits->guessed_bytes += (size_t)(walk->done.at - start);
	if (habits->guessed_bytes > BYTES_REMEMBERED) {
		habits->guessed_bytes /= 2;
		habits->wrong_guesses /= 2;
	}
}

/* Takes back the last run, and leaves the decoder as it was just after that branch. */
static void reopen(struct traversal *walk)
{
	struct builder *builder = walk->builder;
	struct native *native = walk->native;

	native->at = (size_t)(walk->done.at - native->bytes);
	native->awaits_target = row_after(walk) == ROW_INDIRECT;
	native->has_address = !native->awaits_target;
	while (native->has_address && walk->done.step[-1] != walk->done.run) {
		struct sequence runs = graph_sequence(walk->graph, *--walk->done.step);

		memcpy(walk->done.step, runs.begin,
		       (size_t)(runs.end - runs.begin) * sizeof(*runs.begin));
		walk->done.step += runs.end - runs.begin;
	}
	show_builder(walk, true);
	builder->offset = native->at - 1;
	builder->open = graph_run(walk->graph, walk->done.run);
	native->address = builder->open.target - builder->locator.view.bias;
	builder->expected = kind_is_direct(builder->open.exit) ? native->address : 0;
	builder->open.target = 0;
}

uint32_t native_traverse(struct native *native, struct atoms *atoms)
{
	struct builder *builder = native->builder;
	size_t end = MIN(native->size, patching_next_misfit(builder->patching, native->at));
	size_t size = MIN(end - native->at, LONGEST_WALK);
	struct flow *flow = builder->flow;
	struct run last = builder->open;
	struct traversal walk;

	if (last.exit == BRANCH_NONE || builder->checkpoint_due || builder->losing ||
	    (builder->expected && builder->expected != native->address) ||
	    !locator_view(&builder->locator, native->address)->whole)
		return 0;
	last.target = native->address + builder->locator.view.bias;
	walk = (struct traversal){ native, builder, flow->graph, native->bytes + native->at + size,
				   .done = { .at = native->bytes + native->at,
					     .run = graph_add_run(&builder->learner, &last),
					     .instructions = builder->piece.instructions +
							     last.instructions,
					     .branches = builder->piece.branches + 1 } };
	builder->failed |=
		!walk.done.run || !array_reserve(&flow->steps, (size + 2) * MAX_PACKET_ATOMS);
	if (builder->failed)
		return 0;
	walk.done.step = flow->steps.items + flow->steps.count;
	*walk.done.step++ = walk.done.run;
	/* A time is marked between two runs, where a path could not be cut. */
	if (builder->want_times || native->habits->debt > 0) {
		take_without_paths(&walk, *atoms);
		native->habits->debt -= walk.done.at - (native->bytes + native->at);
	} else if (native_take_packets(&walk, *atoms, walk.done.at)) {
		native_take_groups(&walk);
	}
	reopen(&walk);
	*atoms = walk.unused;
	return walk.done.passed;
}
