/* --basis trace: pprof and folded, given the stacks of every instruction in place of samples. */
#include "analysis/trace_stacks.h"
#include "output/stacks/stacks_internal.h"
#include "output/writer.h"

struct trace_basis {
	const struct output *output;
	const struct format *format;
	void *writer; /* of that format, which only finishes */
	struct trace_stacks stacks;
	struct partial_stacks partial;
};

static void close_writer(void *writer)
{
	struct trace_basis *basis = writer;

	if (basis->writer)
		basis->format->close(basis->writer);
	trace_stacks_free(&basis->stacks);
	free(basis);
}

static void *open_as(const struct output *output, const struct format *format)
{
	struct trace_basis *basis = calloc(1, sizeof(*basis));

	if (!basis) {
		(void)fail_memory(output->error);
		return NULL;
	}
	basis->output = output;
	basis->format = format;
	trace_stacks_init(&basis->stacks, output->profile, output->raw_counts,
			  format == &folded_format);
	if ((basis->writer = format->open(output)))
		return basis;
	close_writer(basis);
	return NULL;
}

static void *open_pprof(const struct output *output)
{
	return open_as(output, &pprof_format);
}

static void *open_folded(const struct output *output)
{
	return open_as(output, &folded_format);
}

static bool has_memory(const struct trace_basis *basis)
{
	return !basis->stacks.failed || fail_memory(basis->output->error);
}

static bool add_passage(void *writer, const struct passage *passage)
{
	struct trace_basis *basis = writer;

	trace_stacks_add_passage(&basis->stacks, passage);
	return has_memory(basis);
}

static bool add_sample(void *writer, const struct sample *sample)
{
	struct trace_basis *basis = writer;

	partial_stacks_count(&basis->partial, sample,
			     trace_stacks_add_sample(&basis->stacks, sample));
	return has_memory(basis);
}

static bool finish(void *writer)
{
	struct trace_basis *basis = writer;

	trace_stacks_finish(&basis->stacks);
	partial_stacks_tell(&basis->partial, basis->output->notes);
	return has_memory(basis) && basis->format->finish(basis->writer);
}

#define ON_TRACE_BASIS                                                                             \
	.needs = NEEDS_CALLERS | NEEDS_DEEP_CALLERS | NEEDS_COUNTED_RUNS, .sample = add_sample,    \
	.passage = add_passage, .finish = finish, .close = close_writer

const struct format pprof_trace_format = { "pprof --basis trace", ".pb.gz", .is_binary = true,
					   .open = open_pprof, ON_TRACE_BASIS };
const struct format folded_trace_format = { "folded --basis trace", ".folded", .open = open_folded,
					    ON_TRACE_BASIS };
