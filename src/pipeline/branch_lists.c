/* A branch list has no windows. It goes through the stages whole, as its input's only batch. */
#include "pipeline/pipeline.h"

static bool check_use(struct input *input, const struct plan *plan, const struct sink *sink)
{
	const struct branch_list *list = &input->listed.list;

	if (sink->needs & NEEDS_VIEW ? filter_is_of_threads_or_times(plan->filter)
				     : filter_is_set(plan->filter))
		return fail(
			&input->reading.error, ERROR_INPUT,
			"%s: is a branch list, which has no threads, CPUs or times to filter by",
			input->name);
	if (plan->counts_use.counts || sink->input ||
	    (plan->counts_use.stacks && !list->branches.count))
		return true;
	if (sink->job)
		return fail(
			&input->reading.error, ERROR_INPUT,
			"%s: is a branch list, which has no records or packets; try auxprof info",
			input->name);
	return fail(&input->reading.error, ERROR_INPUT,
		    "%s: is a branch list, which has no samples or calls to write as %s; it serves "
		    "for -f clang, bolt or counts",
		    input->name, sink->name);
}

static bool admit(struct input *input, struct pipeline *pipeline)
{
	struct input_reading *reading = &input->reading;
	struct profile *profile = &input->target->profile;
	const struct branch_list *list = &input->listed.list;
	struct plan plan = plan_for_branch_list(pipeline->settings, &pipeline->sink);

	if (reading->error.kind != ERROR_NONE || !check_use(input, &plan, &pipeline->sink))
		return false;
	input->list_number = pipeline->reader.lists++;
	input->list_event = events_add(&profile->events, &traced_instructions);
	if (!input->list_event || !listed_flow_find_images(&input->listed, pipeline->images))
		return fail_memory(&reading->error);
	reading->plan = plan;
	reading->stats.branch_lists = 1;
	reading->stats.records = MAX(list->strings.count + list->branches.count, 1);
	return true;
}

bool branch_list_open(struct input *input, struct source *source, struct pipeline *pipeline)
{
	struct input_reading *reading = &input->reading;

	if (source_await(source, UINT64_MAX, &reading->error))
		branch_list_read(&input->listed.list, source, 0, source->size, &reading->notes,
				 &reading->error);
	reading->stats.input_bytes = source->size;
	source_close(source);
	return admit(input, pipeline);
}

bool branch_list_open_recording(struct input *input, struct pipeline *pipeline)
{
	struct input_reading *reading = &input->reading;

	perf_file_read_branch_list(reading->file, &input->listed.list);
	reading->stats.input_bytes = perf_file_totals(reading->file)->size;
	perf_file_close(reading->file);
	reading->file = NULL;
	return admit(input, pipeline);
}

static void count_runs(const struct listed_flow *flow, struct tally_user user)
{
	struct tally *tally = tally_borrow(user);

	array_each(counted, &flow->runs) {
		const struct run *run = &counted->run;
		uint64_t count = counted->count * COUNT_ONE;

		tally_add_range(tally, (struct range_count[]){ range_count_of(run, count) });
		if (run->exit != BRANCH_NONE)
			tally_add_branch(tally, &(struct branch_count){ run->end, run->target,
									run->exit, count, 0 });
	}
	tally_return(tally);
}

static bool resolve_stacks(struct listed_flow *flow, struct images *images, struct history *history)
{
	array_each(entry, &flow->list.branches) {
		struct branch branch = { .interrupted = entry->is_oldest };

		if (entry->from_binary)
			branch.from.place =
				listed_flow_place(flow, entry->from_binary, entry->from, 1);
		if (entry->to_binary)
			branch.to.place = listed_flow_place(flow, entry->to_binary, entry->to,
							    !entry->from_binary);
		branch.kind = recorded_branch_kind(images, branch.from.place, 0);
		flow->listed_branches++;
		flow->recorded_branches += branch.from.place || branch.to.place;
		if (!array_push(&history->branches, branch))
			return false;
	}
	return !flow->failed;
}

static void count(const struct batch *batch, struct tally_user user)
{
	count_runs(&batch->input->listed, user);
	history_count(batch->history.branches.items, batch->history.branches.count, user,
		      COUNT_ONE);
}

bool branch_list_work(struct worker *worker, struct batch *batch)
{
	struct input *input = batch->input;
	struct profile *profile = &input->target->profile;
	struct breakdown *breakdown = &profile->breakdown;
	struct tallies *group;

	if (!list_decode(&worker->list_decoder, profile->images,
			 &worker->decoder.builder.learner.blocks, &input->listed) ||
	    !resolve_stacks(&input->listed, profile->images, &batch->history))
		return false;
	if (!batch->plan.counts_use.counts)
		return true;
	count(batch, worker_tallies(worker, batch));
	group = breakdown->group_count
			? breakdown_tallies(breakdown, QUANTITY_EXECUTIONS,
					    breakdown_group(breakdown, 0, input->list_number))
			: NULL;
	if (group)
		count(batch, (struct tally_user){ group, (size_t[]){ worker->usual_tally } });
	return true;
}

static bool note_binary(struct target *target, place_t place)
{
	return !place || (profile_add_window(&target->profile, place_image(place)) &&
			  summary_add_traced(target->summary, place_image(place)));
}

static bool deliver_runs(struct batch *batch, bool wants_stacks)
{
	struct input *input = batch->input;
	struct stacks *stacks = &input->target->profile.stacks;
	struct stats *stats = &input->delivery.stats;
	uint32_t image = 0;

	array_each(counted, &input->listed.runs) {
		const struct run *run = &counted->run;

		listed_add(&stats->instructions,
			   MIN(counted->count, UINT64_MAX / run->instructions) * run->instructions);
		listed_add(&stats->branches, run->exit != BRANCH_NONE ? counted->count : 0);
		if (place_image(run->start) != image && !note_binary(input->target, run->start))
			return false;
		image = place_image(run->start);
		if (wants_stacks)
			stacks_add(stacks,
				   &(struct stack_entry){ run->start, run->instructions,
							  .event = input->list_event->index &
								   STACK_EVENT_MASK,
							  .cut = true, .value = counted->count });
	}
	return !stacks->failed;
}

bool branch_list_deliver(struct batch *batch, const struct sink *sink)
{
	struct input *input = batch->input;
	const struct listed_flow *flow = &input->listed;
	struct profile *profile = &input->target->profile;
	struct stats *stats = &input->delivery.stats;
	bool delivered;

	profile->windows++;
	delivered = deliver_runs(batch,
				 batch->plan.counts_use.stacks && sink->needs & NEEDS_TRACE_STACKS);
	array_each(branch, &batch->history.branches)
		delivered &= note_binary(input->target, branch->from.place);
	for (size_t i = 0; i < flow->losses.count; i++) {
		const struct listed_loss *loss = table_at(&flow->losses, i);
		struct binary_windows *windows = profile_windows_of(profile, loss->image);

		listed_add(&stats->listed_branches_dropped, loss->branches);
		delivered &= windows &&
			     summary_add_listed_loss(input->target->summary, input->name, loss);
		if (windows && loss->cause == LOSS_MISSING_CODE)
			windows->undecoded = true;
	}
	stats->listed_branches = flow->listed_branches;
	stats->recorded_branches = flow->recorded_branches;
	stats->evidence =
		(struct evidence){ 1, stats->instructions, stats->instructions,
				   EVIDENCE_RAW | EVIDENCE_NO_SAMPLES | EVIDENCE_NO_CYCLE_COUNTS |
					   EVIDENCE_NO_TIMESTAMPS };
	return delivered;
}
