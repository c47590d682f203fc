#include "pipeline/pipeline.h"

bool pipeline_init(struct pipeline *pipeline, struct error *error)
{
	pipeline->workers = calloc(pipeline->worker_count, sizeof(*pipeline->workers));
	for (size_t i = 0; pipeline->workers && i < pipeline->worker_count; i++) {
		decoder_init(&pipeline->workers[i].decoder, &pipeline->graph,
			     pipeline->settings->decoder);
		join_init(&pipeline->workers[i].join, GAPS_IN_SAMPLES);
		pipeline->workers[i].stacks.worker = i;
	}
	return (graph_init(&pipeline->graph, pipeline->images) && pipeline->workers) ||
	       fail_memory(error);
}

bool pipeline_begin(struct pipeline *pipeline, struct target *target)
{
	size_t budget =
		pipeline->sink.needs & NEEDS_VIEW ? settings_stack_budget(pipeline->settings) : 0;
	size_t workers = pipeline->worker_count;
	struct profile *profile = &target->profile;
	struct graph *graph = &pipeline->graph;

	/* Entries overlap, so there can be more of them than there are rows. */
	if (!trace_stacks_init(&profile->trace_stacks, &profile->stacks,
			       budget ? 2 * MAX(budget, DEFAULT_MAX_STACKS) : 0, graph, workers))
		return false;
	profile->trace_stacks.tree.caller_limit = plan_stack_limit(pipeline->settings);
	return tallies_init(&profile->tallies, graph, workers) &&
	       tallies_init(&profile->emulated_tallies, graph, 1) &&
	       breakdown_init(&profile->breakdown, pipeline->sink.groups, graph, workers);
}

bool pipeline_collect(struct pipeline *pipeline, struct target *target)
{
	struct profile *profile = &target->profile;

	summary_sort_inputs(target->summary);
	if (!ledger_close(&target->store.ledger, &target->summary->notes, target->error) ||
	    !counts_files_load(&target->store, sink_counts_use(&pipeline->sink), profile,
			       target->error))
		return false;
	tallies_collect(&profile->tallies, &profile->counts, pipeline->worker_count);
	tallies_collect(&profile->emulated_tallies, &profile->emulated, 1);
	breakdown_collect(&profile->breakdown, pipeline->worker_count);
	trace_stacks_collect(&profile->trace_stacks);
	if (profile->counts.failed || profile->emulated.failed || profile->breakdown.time.failed ||
	    profile->trace_stacks.tree.failed || profile->stacks.failed ||
	    (!(pipeline->sink.needs & NEEDS_STORE) && !events_tell_apart(&profile->events)))
		return fail_memory(target->error);
	if (profile->counts.overflowed || profile->breakdown.time.overflowed)
		return fail(target->error, ERROR_INPUT,
			    "a count is larger than the limit of 2^51; merge fewer inputs");
	return images_check(pipeline->images, target->error);
}

static void free_worker(struct worker *worker)
{
	for (struct batch *batch = worker->batches; batch < worker->batches + WORKER_BATCHES;
	     batch++) {
		array_free(&batch->jobs);
		array_free(&batch->bytes);
		flow_free(&batch->flow);
		history_free(&batch->history);
		subtrees_free(&batch->subtrees);
		facts_free(&batch->kernel_facts);
	}
	decoder_free(&worker->decoder);
	list_decoder_free(worker->list_decoder);
	stack_scratch_free(&worker->stacks);
	join_free(&worker->join);
	walk_free(&worker->walk);
	unwinder_free(worker->unwinder);
}

void pipeline_free_workers(struct pipeline *pipeline)
{
	for (size_t i = 0; pipeline->workers && i < pipeline->worker_count; i++)
		free_worker(&pipeline->workers[i]);
	free(pipeline->workers);
	pipeline->workers = NULL;
	graph_free(&pipeline->graph);
}

void pipeline_free(struct pipeline *pipeline)
{
	pipeline_free_workers(pipeline);
	input_free(pipeline->reader.input);
	members_close(&pipeline->reader.members);
	array_free(&pipeline->reader.order);
	names_free(&pipeline->reader.comms);
}
