/* What a sample brings with it, and needs no trace for: its IP, callchain and branches. */
#include "pipeline/pipeline.h"

#include "code/blocks.h"
#include "decode/locator.h"
#include "pipeline/work/exception_entries.h"
#include "symbol/symbols.h"

enum {
	USUAL_MAX_STACK = 127,
	SHALLOWEST_CALL_STACK = 16 /* that any processor with one can hold */
};

struct resolver {
	struct worker *worker;
	struct batch *batch;
	struct job *job;
	struct images *images;
	struct image_view view; /* the latest */
};

static struct address resolve(struct resolver *resolver, uint64_t address)
{
	struct image_view *view = &resolver->view;
	struct mapping mapping;

	if (address >= view->start && address < view->end)
		return (struct address){ address, address + view->bias };
	if (address && resolver->job->record.mode < MODE_GUEST_KERNEL &&
	    tasks_locate(resolver->batch->input->tasks, resolver->job->process, address,
			 &resolver->job->moment, &mapping) == LOOKUP_FOUND &&
	    image_view(mapping.image, &mapping.range, address, view))
		return (struct address){ address, address + view->bias };
	*view = (struct image_view){ 0 };
	return (struct address){ address, 0 };
}

/* A callchain that ends short of its limit is taken to have come to the end of the stack. */
static bool is_whole(const struct resolver *resolver, const struct sample *sample)
{
	const struct perf_event *event = resolver->job->record.event;

	if (!sample->recorded_callers ||
	    (event->copies_stack && resolver->job->record.sample.has_stack) ||
	    event->branches == BRANCHES_OPEN_CALLS)
		return false;
	return sample->caller_count
		       ? sample->caller_count + 1 <
				 (event->max_stack ? event->max_stack : USUAL_MAX_STACK)
		       : place_starts_program(resolver->images, sample->leaf.place);
}

static bool add_callchain(struct history *history, struct resolver *resolver, struct reader chain,
			  struct sample *sample)
{
	bool at_ip = true;

	while (chain.left) {
		uint64_t address = read_u64(&chain);

		/* Its user part never came. */
		if (address == CALLCHAIN_USER_DEFERRED)
			return true;
		if (address >= CALLCHAIN_FIRST_MARKER) {
			/* Under a kernel sample, even the first user address is a caller. */
			at_ip &=
				address != CALLCHAIN_USER || !sample->kernel || !sample->ip.runtime;
			continue;
		}
		if (at_ip && !sample->ip.runtime)
			sample->leaf = resolve(resolver, address);
		else if (!at_ip && !array_push(&history->callers, resolve(resolver, address)))
			return false;
		sample->caller_count += !at_ip;
		sample->recorded_callers = true;
		at_ip = false;
	}
	sample->whole_stack = is_whole(resolver, sample);
	return true;
}

static place_t locate_frame(void *resolver, uint64_t address)
{
	return resolve(resolver, address).place;
}

/* They follow the kernel's part of the callchain. */
static bool add_unwound_callers(struct resolver *resolver, struct sample *sample)
{
	const struct perf_record *record = &resolver->job->record;
	struct stack_copy copy = { resolver->batch->plan.samples.unwound_machine,
				   record->event->regs_user,
				   record->sample.registers,
				   record->sample.stack,
				   resolver->images,
				   locate_frame,
				   resolver };
	struct unwound unwound;

	if (!unwind(&resolver->worker->unwinder, &copy, &unwound))
		return false;
	/* In exec, the registers are those of a program that is gone. */
	if (sample->kernel && unwound.count && !locate_frame(resolver, unwound.frames[0]))
		return true;
	/* The first is the sample's own address, unless that is in the kernel. */
	for (size_t i = !sample->kernel; i < unwound.count; i++) {
		if (!array_push(&resolver->batch->history.callers,
				resolve(resolver, unwound.frames[i])))
			return false;
		sample->caller_count++;
	}
	resolver->job->unwound = unwound.end;
	sample->whole_stack = unwound.end == UNWIND_WHOLE;
	sample->recorded_callers = sample->whole_stack || sample->caller_count;
	return true;
}

enum branch_kind recorded_branch_kind(struct images *images, place_t from, uint64_t flags)
{
	static const uint8_t by_type[] = { BRANCH_UNKNOWN, BRANCH_CONDITIONAL,
					   BRANCH_JUMP,	   BRANCH_INDIRECT,
					   BRANCH_CALL,	   BRANCH_INDIRECT_CALL,
					   BRANCH_RETURN };
	const struct isa *isa = from ? image_isa(images_at(images, place_image(from))) : NULL;
	enum branch_kind kind = isa && isa->branch_kind
					? isa->branch_kind(instruction_at(images, from))
					: BRANCH_NONE;
	unsigned type = flags >> 20 & 0xf;

	if (kind != BRANCH_NONE)
		return kind;
	return type < COUNT_OF(by_type) ? by_type[type] : BRANCH_UNKNOWN;
}

/* They follow the kernel's part of the callchain, and stand for the user's. */
static bool add_open_calls(struct resolver *resolver, struct reader stack, struct sample *sample)
{
	struct history *history = &resolver->batch->history;

	sample->whole_stack =
		stack.left && stack.left < (size_t)SHALLOWEST_CALL_STACK * 3 * sizeof(uint64_t);
	while (stack.left) {
		struct address call = resolve(resolver, read_u64(&stack));
		unsigned size =
			call.place ? image_isa(images_at(resolver->images, place_image(call.place)))
					     ->shortest_call
				   : 0;

		read_bytes(&stack, 2 * sizeof(uint64_t));
		if (!array_push(&history->callers,
				(struct address){ call.runtime + size, call.place + size }))
			return false;
		sample->caller_count++;
		sample->recorded_callers = true;
	}
	return true;
}

static bool add_branch_stack(struct resolver *resolver, struct reader stack, struct sample *sample)
{
	struct history *history = &resolver->batch->history;
	struct tally_user counts = worker_tallies(resolver->worker, resolver->batch);
	bool is_counted = resolver->batch->plan.samples.windows.counting == COUNT_ALL &&
			  !resolver->job->is_filtered && !resolver->job->window.unit;

	while (stack.left) {
		struct branch branch = { .from = resolve(resolver, read_u64(&stack)) };

		branch.to = resolve(resolver, read_u64(&stack));
		branch.recorded_flags = read_u64(&stack);
		branch.mispredicted = branch.recorded_flags & 1;
		branch.interrupted = resolver->job->record.event->branches == BRANCHES_FILTERED;
		branch.kind = recorded_branch_kind(resolver->images, branch.from.place,
						   branch.recorded_flags);
		if (!array_push(&history->branches, branch))
			return false;
		sample->branch_count++;
		sample->recorded_branches = true;
	}
	if (sample->recorded_branches) {
		size_t first = history->branches.count - sample->branch_count;

		sample->branch_count = exception_entries_remove(
			history->branches.items + first, sample->branch_count, resolver->images,
			is_counted ? &counts : NULL);
		history->branches.count = first + sample->branch_count;
	}
	return true;
}

/* Without a range, the block that a branch leads to is sure to run, taken or not. */
static void count_block(const struct resolver *resolver, struct range_count range, place_t start)
{
	struct image *image = images_at(resolver->images, place_image(start));
	struct block block = { 0 };
	struct tally *tally;

	if (image && image_isa(image) == &isa_a64)
		block = block_at(&resolver->worker->decoder.builder.learner.blocks, image,
				 place_offset(start));
	if (block.last.kind == BRANCH_NONE)
		return;
	range.end = start + isa_a64.size * (uint64_t)(block.instructions - 1);
	tally = tally_borrow(worker_tallies(resolver->worker, resolver->batch));
	tally_add_range(tally, &range);
	tally_return(tally);
}

/*
 * With the target of the branch before it, a taken branch closes a whole range, as in trace. One
 * that is not taken lies inside a range that is counted when its end is sampled.
 */
static bool count_whole_range(struct resolver *resolver, const struct job *job)
{
	place_t start = resolve(resolver, job->spe.previous_target).place,
		end = job->sample.ip.place;
	struct tally *tally;

	if (!start || end - start >= LONGEST_RANGE)
		return false;
	if (job->spe.events & SPE_NOT_TAKEN)
		return true;
	tally = tally_borrow(worker_tallies(resolver->worker, resolver->batch));
	tally_add_range(tally, &(struct range_count){
				       start, end,
				       place_offset(start) >= isa_a64.size &&
					       branch_is_call(recorded_branch_kind(
						       resolver->images, start - isa_a64.size, 0)),
				       .count = COUNT_ONE });
	tally_return(tally);
	return true;
}

static bool add_spe_branch(struct resolver *resolver, struct job *job)
{
	bool counts_block = resolver->batch->plan.samples.windows.counting != COUNT_NOTHING &&
			    !count_whole_range(resolver, job);
	struct sample *sample = &job->sample;
	struct branch branch = { .from = sample->ip,
				 .to = resolve(resolver, job->spe.target),
				 .kind = recorded_branch_kind(resolver->images, sample->ip.place,
							      0),
				 .mispredicted = job->spe.events & SPE_MISPREDICTED };

	if (job->spe.events & SPE_NOT_TAKEN) {
		if (counts_block && branch.from.place)
			count_block(resolver,
				    (struct range_count){ .start = branch.from.place,
							  .count = COUNT_ONE },
				    branch.from.place + isa_a64.size);
		return true;
	}
	branch.recorded_flags = branch.mispredicted ? 1 : 2;
	sample->branch_count = 1;
	sample->recorded_branches = true;
	if (counts_block)
		count_block(resolver,
			    (struct range_count){ .start = branch.to.place,
						  .after_return = branch.kind == BRANCH_RETURN,
						  .from_outside = place_image(branch.from.place) !=
								  place_image(branch.to.place),
						  .count = COUNT_ONE },
			    branch.to.place);
	return array_push(&resolver->batch->history.branches, branch);
}

bool recorded_add(struct worker *worker, struct batch *batch, struct job *job)
{
	struct resolver resolver = {
		worker, batch, job, batch->input->target->profile.images, { 0 }
	};
	struct sample *sample = &job->sample;

	job->history.first_caller = batch->history.callers.count;
	job->history.first_branch = batch->history.branches.count;
	sample->leaf = sample->ip = resolve(&resolver, sample->ip.runtime);
	if (job->kind == JOB_SPE)
		return !job->spe.is_branch || add_spe_branch(&resolver, job);
	if (batch->plan.samples.use != SAMPLES_COUNTED &&
	    !add_callchain(&batch->history, &resolver, job->record.sample.callchain, sample))
		return false;
	if (batch->plan.samples.unwound_machine && job->record.event->copies_stack &&
	    job->record.sample.has_stack && job->record.mode < MODE_GUEST_KERNEL &&
	    !add_unwound_callers(&resolver, sample))
		return false;
	if (job->record.event->branches == BRANCHES_OPEN_CALLS)
		return batch->plan.samples.use == SAMPLES_COUNTED ||
		       add_open_calls(&resolver, job->record.sample.branches, sample);
	return add_branch_stack(&resolver, job->record.sample.branches, sample);
}

static void confirm(struct address *address, const struct view *view)
{
	if (place_image(address->place) == view->memory && view_holds(view, address->runtime))
		address->place = address->runtime + view->bias;
}

static bool disagrees(const struct flow *flow, const struct decoded *decoded,
		      const struct view *view)
{
	for (size_t i = decoded->first_loss; i < decoded->end_loss; i++)
		if (flow->losses.items[i].image == view->memory)
			return true;
	return false;
}

void recorded_confirm(struct batch *batch, struct job *job)
{
	const struct flow *flow = &batch->flow;
	struct history *history = &batch->history;
	struct sample *sample = &job->sample;

	for (size_t i = job->decoded.first_piece; i < job->decoded.end_piece; i++) {
		const struct piece *piece = &flow->pieces.items[i];

		for (size_t v = piece->first_view; v < piece->end_view; v++) {
			const struct view *view = &flow->views.items[v];

			if (!view->memory || !view->has_code || !piece->instructions ||
			    piece->task.pid != sample->thread.pid ||
			    !image_is_stand_in(images_at(flow->graph->images, view->memory)) ||
			    disagrees(flow, &job->decoded, view))
				continue;
			confirm(&sample->ip, view);
			confirm(&sample->leaf, view);
			for (size_t n = 0; n < sample->caller_count; n++)
				confirm(&history->callers.items[job->history.first_caller + n],
					view);
			for (size_t n = 0; n < sample->branch_count; n++) {
				struct branch *branch =
					&history->branches.items[job->history.first_branch + n];

				confirm(&branch->from, view);
				confirm(&branch->to, view);
			}
		}
	}
}
