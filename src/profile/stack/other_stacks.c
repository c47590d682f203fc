#include "profile/stack/other_stacks.h"

#include "profile/stack/calls.h"
#include "symbol/symbols.h"

/* Past these, callers are given up. They bound the work for each byte of trace. */
enum {
	MAX_CANDIDATES = 32,
	MAX_SUSPENDED = 256,
	MAX_KEPT_FRAMES = 1 << 13, /* of each of the two kinds */
};

#define UNCOUNTED UINT32_MAX

/* What can tell the frame that a jump lands in, from the surest on. */
enum stack_evidence {
	BY_LANDING_PAD,
	BY_SAVED_ADDRESS, /* the return address of an open call, or of a setjmp */
	BY_FUNCTION,
};

/* The first `count` frames of a stack. */
struct match {
	const struct frame *frames;
	size_t count;
	const struct saved_stack *suspended; /* or NULL for the running one */
};

struct frame_search {
	const struct nonlocal_jump *jump;
	enum stack_evidence evidence;
	const struct call_site *sites;
	size_t site_count;
	const struct function *function;
	struct match matches[MAX_CANDIDATES];
	size_t count, frame_count;
	bool follows_setjmp; /* a mark alone does not tell: one can stand for many places */
	bool overflow;
	bool by_open_call, in_suspended;
};

static bool same_frame(const struct frame *a, const struct frame *b)
{
	return a->back.place == b->back.place && a->back.runtime == b->back.runtime &&
	       a->kind == b->kind;
}

static bool same_frames(const frame_list *a, const frame_list *b)
{
	size_t i = a->count;

	while (i && a->count == b->count && same_frame(&a->items[i - 1], &b->items[i - 1]) &&
	       a->items[i - 1].mark == b->items[i - 1].mark)
		i--;
	return !i && a->count == b->count;
}

static bool append(frame_list *list, const struct frame *frames, size_t count)
{
	if (!array_reserve(list, count))
		return false;
	for (size_t i = 0; i < count; i++) {
		list->items[list->count] = frames[i];
		list->items[list->count].node = 0;
		list->items[list->count++].shortfall = 0;
	}
	return true;
}

static void free_candidates(struct other_stacks *others)
{
	array_each(candidate, &others->candidates)
		array_free(&candidate->frames);
	others->candidates.count = 0;
}

static void forget_suspended(struct other_stacks *others)
{
	array_each(stack, &others->suspended)
		array_free(&stack->frames);
	others->suspended.count = 0;
	others->complete = false;
}

/* Moves the frames that are shown back onto each candidate. */
static void complete_candidates(struct other_stacks *others, const frame_list *frames)
{
	array_each(candidate, &others->candidates) {
		if (candidate->frames.count)
			frame_add_mark(array_last(&candidate->frames), frames->items[0].mark);
		others->failed |= !append(&candidate->frames, frames->items + 1, frames->count - 1);
	}
}

static void resume(struct other_stacks *others, uint32_t id)
{
	array_each(stack, &others->suspended) {
		if (stack->id != id || stack->count == UNCOUNTED || --stack->count)
			continue;
		array_free(&stack->frames);
		*stack = others->suspended.items[--others->suspended.count];
		return;
	}
}

static bool share_frame(const struct other_stacks *others, size_t from_top)
{
	const frame_list *first = &others->candidates.items[0].frames;

	array_each(candidate, &others->candidates)
		if (candidate->frames.count <= from_top ||
		    !same_frame(array_last(first) - from_top,
				array_last(&candidate->frames) - from_top))
			return false;
	return true;
}

/* Moves the innermost frames that all candidates share to the running stack. */
static void show_shared(struct other_stacks *others, frame_list *frames)
{
	const frame_list *first = &others->candidates.items[0].frames;
	size_t shared = 0;
	bool decided = true;

	while (share_frame(others, shared))
		shared++;
	array_each(candidate, &others->candidates)
		decided &= candidate->frames.count == shared;
	frames->count = 0;
	if ((!decided && !array_push(frames, (struct frame){ .kind = FRAME_AMBIGUOUS })) ||
	    (shared && !append(frames, first->items + first->count - shared, shared))) {
		others->failed = true;
		shared = frames->count = 0;
		decided = true;
	}
	array_each(candidate, &others->candidates) {
		candidate->frames.count -= shared;
		for (size_t i = 0; i < shared; i++)
			frame_add_mark(&frames->items[frames->count - shared + i],
				       candidate->frames.items[candidate->frames.count + i].mark);
	}
	if (decided)
		free_candidates(others);
}

/* Once all candidates come from one suspended stack, that one is running. */
static void show_candidates(struct other_stacks *others, frame_list *frames)
{
	uint32_t id = others->candidates.items[0].id;

	array_each(candidate, &others->candidates)
		id = candidate->id == id ? id : 0;
	if (id) {
		resume(others, id);
		array_each(candidate, &others->candidates)
			candidate->id = 0;
	}
	show_shared(others, frames);
}

bool other_stacks_return(struct other_stacks *others, frame_list *frames, place_t target)
{
	bool any_matches = false;
	size_t kept = 0;

	array_each(candidate, &others->candidates)
		any_matches |= candidate->frames.count && target &&
			       array_last(&candidate->frames)->back.place == target;
	array_each(candidate, &others->candidates) {
		struct frame *top = candidate->frames.count ? array_last(&candidate->frames) : NULL;
		bool possible = true;

		if (top && !frame_is_barrier(top)) {
			possible = !target || top->back.place == target;
			candidate->frames.count--;
		} else if (top && top->kind != FRAME_UNTRACED) {
			/* A handler and a coroutine return to code that has made no call. */
			possible = !any_matches;
		}
		if (possible)
			others->candidates.items[kept++] = *candidate;
		else
			array_free(&candidate->frames);
	}
	others->candidates.count = kept;
	if (kept)
		show_candidates(others, frames);
	return kept > 0;
}

static void add_match(struct frame_search *search, struct match match)
{
	search->frame_count += match.count;
	search->in_suspended |= match.suspended != NULL;
	if (search->count == MAX_CANDIDATES ||
	    (search->count && search->frame_count > MAX_KEPT_FRAMES))
		search->overflow = true;
	else
		search->matches[search->count++] = match;
}

/* The offset of the instruction that a frame stands at, if it is in the target's binary. */
static uint64_t offset_in_target(const struct frame_search *search, const struct frame *frame)
{
	return place_image(frame->back.place) == place_image(search->jump->target)
		       ? place_offset(frame->back.place) - (frame->kind == FRAME_CALL)
		       : UINT64_MAX;
}

static bool has_landing_pad(const struct frame_search *search, const struct frame *frame)
{
	uint64_t offset = offset_in_target(search, frame);
	size_t after = binary_search(i, 0, search->site_count, search->sites[i].start <= offset);

	return after && offset < search->sites[after - 1].end;
}

static bool is_rooted(const frame_list *frames)
{
	return frames->count && frames->items[0].kind == FRAME_ROOT;
}

/* The unwinder stops at the first frame that has a landing pad, so only one frame can match. */
static void search_landing_pad(struct frame_search *search, const frame_list *frames)
{
	size_t i = frames->count;

	while (i && !has_landing_pad(search, &frames->items[i - 1]))
		i--;
	if (i || !is_rooted(frames))
		add_match(search, (struct match){ frames->items, i ? i - 1 : 0, NULL });
}

static void search_stack(struct frame_search *search, const frame_list *frames,
			 const struct saved_stack *suspended)
{
	const struct function *function = search->function;
	uint16_t mark = mark_of(search->jump->target);

	if (search->evidence == BY_LANDING_PAD) {
		search_landing_pad(search, frames);
		return;
	}
	for (size_t i = frames->count; i-- > 0 && !search->overflow;) {
		const struct frame *frame = &frames->items[i];
		struct match below = { frames->items, i, suspended },
			     above = { frames->items, i + 1, suspended };

		if (search->evidence == BY_FUNCTION) {
			if (offset_in_target(search, frame) - function->start <
			    function->end - function->start)
				add_match(search, below);
			continue;
		}
		if (frame->back.place == search->jump->target) {
			search->by_open_call = true;
			add_match(search, below);
		}
		/* An unseen call of the same function may have called setjmp too. */
		if (search->follows_setjmp && (frame->mark == mark || frame->mark == MANY_MARKS)) {
			search->overflow |= !is_rooted(frames);
			add_match(search, above);
		}
	}
}

static bool search_by(struct frame_search *search, enum stack_evidence evidence,
		      const struct other_stacks *others, const frame_list *frames)
{
	search->evidence = evidence;
	if (!others->candidates.count)
		search_stack(search, frames, NULL);
	array_each(candidate, &others->candidates)
		search_stack(search, &candidate->frames, NULL);
	if (evidence != BY_LANDING_PAD && search->jump->switches)
		array_each(stack, &others->suspended)
			search_stack(search, &stack->frames, stack);
	return search->count > 0;
}

static bool all_rooted(const struct other_stacks *others, const frame_list *frames)
{
	array_each(candidate, &others->candidates)
		if (!is_rooted(&candidate->frames))
			return false;
	return others->candidates.count || is_rooted(frames);
}

/* False if the jump may have gone to a frame that is not among the matches. */
static bool find_matches(struct frame_search *search, const struct other_stacks *others,
			 const frame_list *frames)
{
	const struct nonlocal_jump *jump = search->jump;
	struct image *image = jump->image;
	uint64_t offset = place_offset(jump->target);

	search->site_count = image_call_sites(image, offset, &search->sites);
	if (search->site_count && search_by(search, BY_LANDING_PAD, others, frames))
		return true;
	search->follows_setjmp = may_follow_setjmp(image, offset);
	/* With stacks that are not known, only a plain longjmp can be followed. */
	if (jump->switches && !others->complete)
		return search_by(search, BY_SAVED_ADDRESS, others, frames) &&
		       !search->by_open_call && all_rooted(others, frames);
	if (search_by(search, BY_SAVED_ADDRESS, others, frames) || jump->must_match)
		return true;
	search->function = image_function(image, offset);
	if (!search->function || search->function->start == offset ||
	    !search_by(search, BY_FUNCTION, others, frames) || !jump->may_stay)
		return true;
	if (!others->candidates.count)
		add_match(search, (struct match){ frames->items, frames->count, NULL });
	array_each(candidate, &others->candidates)
		add_match(search,
			  (struct match){ candidate->frames.items, candidate->frames.count, NULL });
	return true;
}

/* Returns its ID, or 0 if it is not worth keeping or there is no room. */
static uint32_t suspend(struct other_stacks *others, const frame_list *frames, bool certain)
{
	struct saved_stack stack = { .id = ++others->last_id, .count = certain ? 1 : UNCOUNTED };
	size_t kept_frames = frames->count;

	if (!others->complete ||
	    (frames->count == 1 && is_rooted(frames) && !frames->items[0].mark))
		return 0;
	array_each(other, &others->suspended) {
		kept_frames += other->frames.count;
		if (!same_frames(&other->frames, frames))
			continue;
		other->count = certain && other->count < UNCOUNTED ? other->count + 1 : UNCOUNTED;
		return other->id;
	}
	if (others->suspended.count == MAX_SUSPENDED || kept_frames > MAX_KEPT_FRAMES ||
	    !is_rooted(frames)) {
		others->complete = false;
		return 0;
	}
	if (append(&stack.frames, frames->items, frames->count) &&
	    array_push(&others->suspended, stack))
		return stack.id;
	array_free(&stack.frames);
	others->failed = true;
	return 0;
}

static uint32_t suspend_running(struct other_stacks *others, const frame_list *frames)
{
	array_each(candidate, &others->candidates)
		suspend(others, &candidate->frames, false);
	return others->candidates.count ? 0 : suspend(others, frames, true);
}

/* Copies each different stack once, and returns their number. */
static size_t copy_matches(const struct frame_search *search,
			   struct saved_stack copies[MAX_CANDIDATES], bool *failed)
{
	size_t count = 0;

	for (const struct match *match = search->matches; match < search->matches + search->count;
	     match++) {
		struct saved_stack copy = { .id = match->suspended ? match->suspended->id
								   : UNCOUNTED };
		size_t same = 0;

		*failed |= !append(&copy.frames, match->frames, match->count);
		while (same < count && !same_frames(&copies[same].frames, &copy.frames))
			same++;
		if (same == count) {
			copies[count++] = copy;
			continue;
		}
		if (copies[same].id != copy.id)
			copies[same].id = 0;
		array_free(&copy.frames);
	}
	return count;
}

static void take_matches(struct other_stacks *others, frame_list *frames,
			 const struct frame_search *search)
{
	struct saved_stack copies[MAX_CANDIDATES];
	size_t count;
	uint32_t own_id = 0;

	if (!array_reserve(&others->candidates, MAX_CANDIDATES)) {
		others->failed = true;
		return;
	}
	count = copy_matches(search, copies, &others->failed);
	if (search->in_suspended)
		own_id = suspend_running(others, frames);
	free_candidates(others);
	for (size_t i = 0; i < count; i++) {
		if (copies[i].id == UNCOUNTED)
			copies[i].id = own_id;
		others->candidates.items[others->candidates.count++] = copies[i];
	}
	show_candidates(others, frames);
}

static void begin_new_stack(struct other_stacks *others, frame_list *frames)
{
	suspend_running(others, frames);
	free_candidates(others);
	frames->count = 0;
	others->failed |= !array_push(frames, (struct frame){ .kind = FRAME_ROOT });
}

enum landing other_stacks_land(struct other_stacks *others, frame_list *frames,
			       const struct nonlocal_jump *jump)
{
	struct frame_search search = { .jump = jump };
	bool ambiguous = others->candidates.count > 0;

	if (!jump->target)
		return jump->switches && !jump->must_match ? LANDED_LOST : LANDED_NOWHERE;
	complete_candidates(others, frames);
	if (!find_matches(&search, others, frames) || search.overflow)
		return LANDED_LOST;
	if (search.count == 1 && !search.in_suspended && !ambiguous) {
		frames->count = search.matches[0].count;
		return LANDED_BELOW;
	}
	if (search.count) {
		take_matches(others, frames, &search);
	} else if (jump->switches && !jump->must_match) {
		begin_new_stack(others, frames);
	} else {
		if (ambiguous)
			show_shared(others, frames);
		return LANDED_NOWHERE;
	}
	/* If a stack could not be kept, a later longjmp that seems to stay on this one may not. */
	if (jump->switches && !others->complete && (search.in_suspended || !search.count))
		return LANDED_LOST;
	return LANDED_ELSEWHERE;
}

void other_stacks_clear(struct other_stacks *others)
{
	free_candidates(others);
	forget_suspended(others);
}

void other_stacks_free(struct other_stacks *others)
{
	other_stacks_clear(others);
	array_free(&others->candidates);
	array_free(&others->suspended);
}
