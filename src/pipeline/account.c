/*
 * Keeps the books of delivery: an input's counters, and the evidence that it adds to the profile.
 */
#include "pipeline/pipeline.h"

#include "profile/join/walk.h"
#include "profile/sample/weight.h"

static bool note_binaries(struct profile *profile, const struct batch *batch, const struct job *job)
{
	const struct flow *flow = &batch->flow;
	bool noted = true;

	profile->windows++;
	for (size_t i = job->decoded.first_piece; i < job->decoded.end_piece; i++) {
		const struct piece *piece = &flow->pieces.items[i];

		for (size_t view = piece->first_view;
		     !piece->hidden && piece->instructions && view < piece->end_view; view++)
			noted &= profile_add_window(profile,
						    image_id(flow->views.items[view].image));
		profile->windows +=
			job->kind == JOB_TRACE && (piece->ends_burst || piece->end == END_LOST);
	}
	for (size_t i = job->decoded.first_loss; noted && i < job->decoded.end_loss; i++) {
		const struct loss *loss = &flow->losses.items[i];

		if (loss->cause == LOSS_MISSING_CODE && loss->image &&
		    (noted = profile_windows_of(profile, loss->image)))
			profile->binary_windows.items[loss->image].undecoded = true;
	}
	for (size_t i = 0; job->sample.recorded_branches && i < job->sample.branch_count; i++)
		noted &= profile_add_window(
			profile,
			place_image(batch->history.branches.items[job->history.first_branch + i]
					    .from.place));
	return noted;
}

static void add_to_threads(struct breakdown *breakdown, const struct flow *flow,
			   const struct job *job)
{
	double weight = (double)job->weight / COUNT_ONE;

	for (size_t i = job->decoded.first_piece; i < job->decoded.end_piece; i++) {
		const struct piece *piece = &flow->pieces.items[i];
		struct thread_part part = { thread_name_of(&piece->task), QUANTITY_EXECUTIONS,
					    piece->group, (double)piece->instructions * weight };

		if (piece->hidden)
			continue;
		breakdown_add_to_thread(breakdown, &part);
		part.source = QUANTITY_TIME;
		part.value = (double)paces_sum(flow, piece) / COUNT_ONE * weight;
		breakdown_add_to_thread(breakdown, &part);
	}
}

static void add_amounts(struct input_delivery *own, const struct flow *flow, const struct job *job)
{
	const struct decoded *decoded = &job->decoded;
	struct input_amounts *amounts = &own->amounts;
	size_t bursts = 0;

	for (size_t i = decoded->first_piece; i < decoded->end_piece; i++) {
		const struct piece *piece = &flow->pieces.items[i];

		bursts += piece->ends_burst;
		amounts->gaps += piece->ends_burst || piece->end == END_LOST || piece->skips;
		amounts->has_skips |= piece->skips;
	}
	amounts->timed_instructions += job->timed_instructions;
	if (window_knows_speed(decoded)) {
		amounts->cycles += decoded->cycles;
		amounts->cycle_counted += decoded->timed_instructions;
	}
	if (job->kind == JOB_TRACE) {
		amounts->gaps += job->window.after_loss;
		summary_add_bursts(&own->stats, decoded, bursts);
		return;
	}
	amounts->sampled_windows++;
	amounts->instructions_stood_for +=
		job->sample.event->unit == UNIT_INSTRUCTIONS && job->weight != COUNT_ONE
			? MIN(job->sample.period, UINT64_C(1) << 40)
			: count_times(decoded->instructions, job->weight);
}

bool account_window(const struct batch *batch, const struct job *job)
{
	const struct window_plan *plan =
		job->kind == JOB_TRACE ? &batch->plan.trace.windows : &batch->plan.samples.windows;
	struct input *input = batch->input;
	struct profile *profile = &input->target->profile;

	if (job->is_repeat && job->window.unit)
		return true;
	if (job->window.unit) {
		if (!summary_add_window(input->target->summary, &input->delivery.stats, input->name,
					&job->window, &batch->flow, &job->decoded))
			return false;
		add_amounts(&input->delivery, &batch->flow, job);
		if (profile->breakdown.group_count && plan->counting == COUNT_ALL)
			add_to_threads(&profile->breakdown, &batch->flow, job);
	}
	return note_binaries(profile, batch, job);
}

static void add_branches_to_thread(struct breakdown *breakdown, const struct job *job, size_t count)
{
	const struct branch *branches = job->sample.branches;
	uint64_t instructions = 0;

	for (size_t i = 0; i + 1 < count; i++) {
		uint64_t length = branches[i].from.place - branches[i + 1].to.place;

		if (!branches[i].interrupted && branches[i + 1].to.place && length < LONGEST_RANGE)
			instructions += length / 4 + 1;
	}
	breakdown_add_to_thread(
		breakdown, &(struct thread_part){
				   job->sample.thread, QUANTITY_EXECUTIONS, job->group,
				   (double)instructions * (double)job->sample.weight / COUNT_ONE });
}

bool account_sample(const struct batch *batch, const struct job *job)
{
	struct input_delivery *own = &batch->input->delivery;
	struct target *target = batch->input->target;
	const struct sample *sample = &job->sample;

	if (job->kind == JOB_SAMPLE && !job->record.event->has_twin)
		own->amounts.periods[sample->event->unit][sample->kernel] +=
			MIN(sample->period, UINT64_C(1) << 40);
	own->stats.samples_with_callchain += sample->recorded_callers;
	own->stats.unwound_whole += job->unwound == UNWIND_WHOLE;
	own->stats.unwound_to_copy_end += job->unwound == UNWIND_COPY_ENDED;
	own->stats.unwound_to_no_tables += job->unwound == UNWIND_NO_TABLES;
	own->stats.unwound_in_epilogue += job->unwound == UNWIND_IN_EPILOGUE;
	own->stats.unwound_to_damage += job->unwound == UNWIND_DAMAGED;
	own->stats.samples_filtered += job->is_filtered;
	if (job->is_filtered)
		return true;
	own->stats.samples++;
	own->stats.samples_with_history += job->history.end_piece > job->decoded.first_piece;
	own->stats.recorded_branches += sample->recorded_branches ? sample->branch_count : 0;
	own->amounts.sampled_windows += sample->recorded_branches && !job->window.unit;
	if (target->profile.breakdown.group_count)
		add_branches_to_thread(&target->profile.breakdown, job,
				       job_counted_branches(batch, job));
	return !sample->leaf.place ||
	       summary_add_sample(target->summary, place_image(sample->leaf.place));
}

static bool has_note(const struct notes *notes, const char *code)
{
	array_each(note, &notes->list)
		if (strcmp(note->code, code) == 0)
			return true;
	return false;
}

/* Trace that was written, and is in no count. What ran in a missing binary hides nothing else. */
static uint64_t lost_bytes(const struct input *input)
{
	const struct stats *stats = &input->delivery.stats;

	return stats->bytes_before_sync + stats->bytes_ambiguous + stats->bytes_disagreeing +
	       stats->bytes_damaged + stats->bytes_unsupported + stats->bytes_undecided +
	       (input->delivery.amounts.has_skips
			? stats->bytes_missing_code + stats->bytes_unmapped
			: 0);
}

static uint64_t absent_bytes(const struct input *input)
{
	const struct stats *stats = &input->delivery.stats;

	return stats->bytes_no_unit + stats->bytes_not_in_file +
	       input->reading.stretches.totals.overwritten_bytes +
	       (stats->records_lost || stats->records_damaged ? stats->bytes_unclaimed : 0);
}

/* Whether more ran than the file has any record of. */
static bool has_unmeasured_loss(const struct input *input)
{
	const struct input_reading *reading = &input->reading;
	const struct stats *stats = &input->delivery.stats;

	return stats->overflows || stats->buffers_truncated || reading->error.kind != ERROR_NONE ||
	       has_note(&reading->notes, "truncated") || has_note(&reading->notes, "unfinished");
}

/* Samples are taken all through the run, so their periods add up to all of it. */
static double share_by_samples(const struct input *input)
{
	const struct input_amounts *amounts = &input->delivery.amounts;
	const struct input_reading *reading = &input->reading;
	double instructions = (double)input->delivery.stats.instructions,
	       periods[UNIT_OTHER + 1] = { 0 };

	array_each(event, &perf_file_header(reading->file)->events)
		for (size_t unit = 0; event->type == reading->units.pmu_type && unit <= UNIT_OTHER;
		     unit++)
			periods[unit] =
				(double)(event->exclude_user ? 0 : amounts->periods[unit][0]) +
				(double)(event->exclude_kernel ? 0 : amounts->periods[unit][1]);
	if (filter_is_of_threads_or_times(reading->plan.filter))
		return 0;
	if (periods[UNIT_INSTRUCTIONS] > 0)
		return instructions / periods[UNIT_INSTRUCTIONS];
	if (periods[UNIT_CYCLES] > 0 && 2 * (double)amounts->cycle_counted > instructions)
		return instructions * (double)amounts->cycles / (double)amounts->cycle_counted /
		       periods[UNIT_CYCLES];
	return 0;
}

static void judge_buffers(const struct input *input, struct evidence *evidence)
{
	const struct plan *plan = &input->reading.plan;
	const struct stats *stats = &input->delivery.stats;
	uint64_t bytes = stats->trace_bytes - stats->bytes_padding;
	double kept = (double)(bytes - MIN(lost_bytes(input), bytes)) /
		      (double)MAX(bytes + absent_bytes(input), 1);
	double share = plan->trace.gaps == GAPS_BETWEEN_BURSTS ? plan->trace.share : 1;

	if (share >= 1 && !has_unmeasured_loss(input) && !lost_bytes(input) && !absent_bytes(input))
		return;
	evidence->windows = MAX(input->delivery.amounts.gaps, 1);
	evidence->flags |=
		EVIDENCE_PARTIAL | (share >= 1 || kept < 0.99 || plan->mode == RECORDING_PAUSES
					    ? EVIDENCE_SHARE_ESTIMATED
					    : 0);
	/* Two periods may keep step, so that their bursts are not of the mean length. */
	if (plan->trace.burst_period && stats->bursts)
		share = MIN((double)evidence->traced / (double)stats->bursts /
				    (double)plan->trace.burst_period,
			    1);
	share *= kept;
	if (share <= 0 || has_unmeasured_loss(input)) {
		share = MIN(share_by_samples(input), 1);
		evidence->flags |= share > 0 ? EVIDENCE_SHARE_ESTIMATED : EVIDENCE_SHARE_UNKNOWN;
	} else if (!(evidence->flags & EVIDENCE_SHARE_ESTIMATED)) {
		share = plan->trace.share;
	}
	if (share > 0)
		evidence->whole = MAX((uint64_t)MIN((double)evidence->traced / share, 0x1p62),
				      evidence->traced + 1);
}

static void judge_sampled_windows(const struct input *input, struct evidence *evidence)
{
	const struct input_amounts *amounts = &input->delivery.amounts;

	evidence->whole = amounts->instructions_stood_for;
	if (2 * amounts->cycle_counted > input->delivery.stats.instructions)
		evidence->flags &= ~(uint32_t)EVIDENCE_NO_CYCLE_COUNTS;
	evidence->flags |= EVIDENCE_SHARE_ESTIMATED;
	/* The weights then stand for cycles, or for nothing. */
	if (input->reading.plan.samples.basis == BASIS_RAW ||
	    (!amounts->periods[UNIT_INSTRUCTIONS][0] && !amounts->periods[UNIT_INSTRUCTIONS][1] &&
	     evidence->flags & EVIDENCE_NO_CYCLE_COUNTS))
		evidence->flags |= EVIDENCE_SHARE_UNKNOWN;
}

static bool has_selected_samples(const struct input_reading *reading)
{
	array_each(event, &perf_file_header(reading->file)->events)
		if (plan_event_is_sampled(event, &reading->units) &&
		    filter_passes_event(reading->plan.filter, event->name))
			return true;
	return reading->plan.mode == RECORDING_SPE ||
	       reading->plan.samples.others != OTHERS_DROPPED;
}

static struct evidence evidence_of(const struct input *input)
{
	const struct input_amounts *amounts = &input->delivery.amounts;
	const struct stats *stats = &input->delivery.stats;
	const struct plan *plan = &input->reading.plan;
	uint64_t traced = stats->instructions - stats->instructions_filtered;
	struct evidence evidence = { amounts->sampled_windows, traced, traced,
				     EVIDENCE_NO_CYCLE_COUNTS | EVIDENCE_NO_TIMESTAMPS };

	evidence.flags |= has_selected_samples(&input->reading) ? 0 : EVIDENCE_NO_SAMPLES;
	if (stats->recorded_branches || plan->trace.windows.counting == COUNT_HISTORY)
		evidence.flags |= EVIDENCE_RAW;
	if (!stats->windows)
		return evidence;
	if (plan->source == WINDOWS_IN_SAMPLES) {
		judge_sampled_windows(input, &evidence);
		return evidence;
	}
	judge_buffers(input, &evidence);
	if (plan->timer != TIMER_NONE && amounts->timed_instructions >= stats->instructions / 4 * 3)
		evidence.flags &=
			~(uint32_t)(plan->timer == TIMER_CYCLE_COUNTS ? EVIDENCE_NO_CYCLE_COUNTS
								      : EVIDENCE_NO_TIMESTAMPS);
	return evidence;
}

void account_input(struct input *input)
{
	struct input_delivery *own = &input->delivery;

	if (input->reading.file && (own->stats.windows || own->stats.samples))
		own->stats.evidence = evidence_of(input);
	input->target->profile.breakdown.inputs |= !input->reading.file ? INPUTS_WITHOUT_GROUPS
						   : input->reading.plan.mode == RECORDING_SNAPSHOT
							   ? INPUTS_OF_SNAPSHOTS
							   : INPUTS_OF_OTHER_WINDOWS;
	/* The gaps between snapshots are no loss. */
	if (input->reading.plan.mode == RECORDING_SNAPSHOT) {
		own->shortfalls[SHORT_WINDOW] +=
			own->shortfalls[SHORT_START] + own->shortfalls[SHORT_GAP];
		own->shortfalls[SHORT_START] = own->shortfalls[SHORT_GAP] = 0;
	}
	if (!stats_are_empty(&own->stats) || !input->reading.file)
		evidence_add(&input->target->profile.evidence, &own->stats.evidence);
}

bool account_stored_binaries(struct target *target, bool needs_names)
{
	const struct profile *profile = &target->profile;

	for (uint32_t id = 1; id < profile->binary_windows.count; id++) {
		const struct binary_windows *own = &profile->binary_windows.items[id];

		if (own->stored &&
		    !summary_add_stored(target->summary, id, needs_names, own->stored_undecoded))
			return false;
	}
	return true;
}
