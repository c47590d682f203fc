/*
 * Prints the branch that the samples of a recording hold most often.
 *
 *     cc hottest.c $(pkg-config --cflags --libs auxprof) -o hottest
 *     ./hottest calls.data calls
 */
#include <auxprof.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum {
	MAX_BRANCHES = 4096
};

struct tally {
	struct {
		uint64_t from, to, count;
	} branches[MAX_BRANCHES];
	size_t used, hottest;
};

static int add_sample(void *context, const struct auxprof_sample *sample)
{
	struct tally *tally = context;

	for (size_t i = 0; i < auxprof_sample_branch_count(sample); i++) {
		uint64_t from = auxprof_sample_branch_from(sample, i),
			 to = auxprof_sample_branch_to(sample, i);
		size_t at = 0;

		while (at < tally->used &&
		       (tally->branches[at].from != from || tally->branches[at].to != to))
			at++;
		if (at == MAX_BRANCHES)
			return 1; /* stops the reading */
		tally->used += at == tally->used;
		tally->branches[at].from = from;
		tally->branches[at].to = to;
		if (++tally->branches[at].count > tally->branches[tally->hottest].count)
			tally->hottest = at;
	}
	return 0;
}

int main(int argc, char **argv)
{
	static struct tally tally;
	struct auxprof_options *options;
	struct auxprof_report *report;
	enum auxprof_status status;

	if (argc != 3) {
		fputs("usage: hottest RECORDING BINARY\n", stderr);
		return AUXPROF_USAGE;
	}
	options = auxprof_options_new();
	if (!options)
		return AUXPROF_FAILED;
	if (auxprof_options_add_input(options, argv[1]) ||
	    auxprof_options_set(options, "binary", argv[2]) ||
	    auxprof_options_set(options, "itrace", "L64")) {
		fprintf(stderr, "%s\n", auxprof_options_error(options));
		auxprof_options_free(options);
		return AUXPROF_USAGE;
	}
	status = auxprof_read_samples(options, add_sample, &tally, &report);
	if (report)
		fputs(auxprof_report_summary(report, AUXPROF_DETAIL_PROBLEMS), stderr);
	if (report && tally.used)
		printf("%#" PRIx64 " -> %#" PRIx64 ": %" PRIu64 " times in %" PRIu64 " samples\n",
		       tally.branches[tally.hottest].from, tally.branches[tally.hottest].to,
		       tally.branches[tally.hottest].count,
		       auxprof_report_count(report, "samples"));
	auxprof_report_free(report);
	auxprof_options_free(options);
	return (int)status;
}
