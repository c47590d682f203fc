/* The auxprof command: it passes its options to the library by name, and prints the report. */
#include "auxprof.h"
#include "cli/help.h"
#include "cli/progress.h"

#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
	GO_ON = -1,
	OPERAND = 1,
	LONG_ONLY = 256
};

static const struct option long_options[] = {
	{ "format", required_argument, NULL, 'f' },
	{ "output", required_argument, NULL, 'o' },
	{ "jobs", required_argument, NULL, 'j' },
	{ "recursive", required_argument, NULL, 'r' },
	{ "quiet", no_argument, NULL, 'q' },
	{ "verbose", no_argument, NULL, 'v' },
	{ "help", no_argument, NULL, 'h' },
	{ "version", no_argument, NULL, 'V' },
	/* Each has a value of its own, or getopt would not see that an abbreviation is ambiguous.
	 */
	{ "itrace", required_argument, NULL, LONG_ONLY },
	{ "counts", required_argument, NULL, LONG_ONLY + 1 },
	{ "stitch", no_argument, NULL, LONG_ONLY + 2 },
	{ "autofdo-base", required_argument, NULL, LONG_ONLY + 3 },
	{ "max-slices", required_argument, NULL, LONG_ONLY + 4 },
	{ "binary", required_argument, NULL, LONG_ONLY + 5 },
	{ "symfs", required_argument, NULL, LONG_ONLY + 6 },
	{ "buildid-dir", required_argument, NULL, LONG_ONLY + 7 },
	{ "search", required_argument, NULL, LONG_ONLY + 8 },
	{ "vmlinux", required_argument, NULL, LONG_ONLY + 9 },
	{ "kallsyms", required_argument, NULL, LONG_ONLY + 10 },
	{ "pid", required_argument, NULL, LONG_ONLY + 11 },
	{ "tid", required_argument, NULL, LONG_ONLY + 12 },
	{ "comm", required_argument, NULL, LONG_ONLY + 13 },
	{ "cpu", required_argument, NULL, LONG_ONLY + 14 },
	{ "event", required_argument, NULL, LONG_ONLY + 15 },
	{ "time", required_argument, NULL, LONG_ONLY + 16 },
	{ "each", no_argument, NULL, LONG_ONLY + 17 },
	{ "resume", no_argument, NULL, LONG_ONLY + 18 },
	{ "decoder", required_argument, NULL, LONG_ONLY + 19 },
	{ "stats", required_argument, NULL, LONG_ONLY + 20 },
	{ "strict", no_argument, NULL, LONG_ONLY + 21 },
	{ "json", no_argument, NULL, LONG_ONLY + 22 },
	{ 0 },
};

static const struct command {
	const char *name;
	enum auxprof_status (*run)(const struct auxprof_options *options,
				   struct auxprof_report **report);
} commands[] = { { "convert", auxprof_convert },
		 { "info", auxprof_info },
		 { "dump", auxprof_dump } };

struct invocation {
	struct auxprof_options *options;
	const struct command *command;
	int detail; /* enum auxprof_detail, or -1 until it is chosen */
	bool writes_to_stdout;
};

static int usage_hint(void)
{
	fputs("Try 'auxprof --help'.\n", stderr);
	return AUXPROF_USAGE;
}

static int check(const struct invocation *invocation, enum auxprof_status status)
{
	if (status == AUXPROF_OK)
		return GO_ON;
	fprintf(stderr, "auxprof: error: %s\n", auxprof_options_error(invocation->options));
	return status == AUXPROF_USAGE ? usage_hint() : (int)status;
}

static int take_operand(struct invocation *invocation, const char *operand)
{
	if (invocation->command)
		return check(invocation,
			     operand[0] == '@'
				     ? auxprof_options_set(invocation->options, "list", operand + 1)
				     : auxprof_options_add_input(invocation->options, operand));
	for (size_t i = 0; i < sizeof(commands) / sizeof(commands[0]); i++)
		if (strcmp(operand, commands[i].name) == 0)
			invocation->command = &commands[i];
	if (invocation->command)
		return GO_ON;
	fprintf(stderr, "auxprof: error: '%s' is not a command; use convert, info or dump\n",
		operand);
	return usage_hint();
}

static int take_option(struct invocation *invocation, int value)
{
	switch (value) {
	case OPERAND:
		return take_operand(invocation, optarg);
	case 'h':
		return fputs(help, stdout) < 0 || fflush(stdout) != 0 ? AUXPROF_FAILED : AUXPROF_OK;
	case 'V':
		printf("auxprof %s\n", auxprof_version());
		return AUXPROF_OK;
	case 'q':
	case 'v':
		invocation->detail = value == 'q' ? AUXPROF_DETAIL_PROBLEMS : AUXPROF_DETAIL_FULL;
		return GO_ON;
	case 'o':
		invocation->writes_to_stdout = strcmp(optarg, "-") == 0;
		break;
	default:
		break;
	}
	for (const struct option *option = long_options; option->name; option++)
		if (option->val == value)
			return check(invocation,
				     auxprof_options_set(invocation->options, option->name,
							 option->has_arg ? optarg : NULL));
	return usage_hint();
}

static int parse(struct invocation *invocation, int count, char **arguments)
{
	int status = GO_ON, value;

	/* The leading '-' keeps inputs and -r in the order in which they were given. */
	while (status == GO_ON &&
	       (value = getopt_long(count, arguments, "-f:o:j:r:qvhV", long_options, NULL)) != -1)
		status = take_option(invocation, value);
	while (status == GO_ON && optind < count)
		status = take_operand(invocation, arguments[optind++]);
	if (status != GO_ON || invocation->command)
		return status;
	fputs(help, stderr);
	return AUXPROF_USAGE;
}

static int run(const struct invocation *invocation)
{
	/* What info and dump write is their summary. */
	int detail = invocation->detail >= 0			   ? invocation->detail
		     : invocation->command->run == auxprof_convert ? AUXPROF_DETAIL_NORMAL
								   : AUXPROF_DETAIL_PROBLEMS;
	struct auxprof_report *report;
	enum auxprof_status status;
	struct progress progress;

	progress_start(&progress, invocation->detail != AUXPROF_DETAIL_PROBLEMS &&
					  isatty(STDERR_FILENO) &&
					  !(invocation->writes_to_stdout && isatty(STDOUT_FILENO)));
	auxprof_contain_faults();
	auxprof_options_set_progress(invocation->options, progress_update, &progress);
	status = invocation->command->run(invocation->options, &report);
	progress_clear(&progress);
	fputs(report ? auxprof_report_summary(report, (enum auxprof_detail)detail)
		     : "auxprof: error: out of memory\n",
	      stderr);
	auxprof_report_free(report);
	return status == AUXPROF_USAGE ? usage_hint() : (int)status;
}

int main(int count, char **arguments)
{
	struct invocation invocation = { .options = auxprof_options_new(),
					 .detail = -1,
					 .writes_to_stdout = true };
	int status;

	if (!invocation.options) {
		fputs("auxprof: error: out of memory\n", stderr);
		return AUXPROF_FAILED;
	}
	/* getopt's messages begin with this. */
	arguments[0] = "auxprof";
	status = parse(&invocation, count, arguments);
	if (status == GO_ON)
		status = run(&invocation);
	auxprof_options_free(invocation.options);
	progress_pass_signal_on();
	return status;
}
