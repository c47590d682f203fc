#include "pipeline/input.h"

enum {
	SORTED_IN_MEMORY = 4 << 20
};

struct input *input_new(const char *name, struct target *target)
{
	struct input *input = calloc(1, sizeof(*input));

	if (!input || !(input->name = strdup(name))) {
		free(input);
		return NULL;
	}
	input->target = target;
	input->reading.last_samples = TABLE_OF(struct last_sample, stamp);
	input->reading.counters = TABLE_OF(struct group_counter, value);
	input->reading.stats.inputs = 1;
	beside_init(&input->delivery.beside);
	input->delivery.sorter.file.memory_limit = SORTED_IN_MEMORY;
	stretches_init(&input->reading.stretches, false);
	bursts_init(&input->reading.bursts);
	join_init(&input->delivery.join, GAPS_IN_SAMPLES);
	return input;
}

void input_free(struct input *input)
{
	struct input_reading *reading;

	if (!input)
		return;
	reading = &input->reading;
	bursts_free(&reading->bursts);
	table_free(&reading->last_samples);
	table_free(&reading->counters);
	deferred_free(&reading->deferred);
	beside_free(&input->delivery.beside);
	cutter_free(&reading->cutter);
	stretches_free(&reading->stretches);
	array_free(&reading->units.list);
	notes_free(&reading->notes);
	perf_file_close(reading->file);
	source_close(&reading->counts_file);
	hasher_free(&reading->hasher);
	join_free(&input->delivery.join);
	sorter_free(&input->delivery.sorter);
	kernel_facts_free(&input->kernel_facts);
	listed_flow_free(&input->listed);
	tasks_free(input->tasks);
	free(input->kcore_directory);
	free(input->name);
	free(input);
}
