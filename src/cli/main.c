/* The auxprof command: it passes its options to the library by name, and prints the report. */
#include "auxprof.h"
#include "cli/cli_internal.h"
#include "cli/help.h"

#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
	GO_ON = -1,
	OPERAND = 1,
	LONG_ONLY = 256,
	MAX_OPTIONS = 128
};

static const struct command {
	const char *name;
	enum auxprof_status (*run)(const struct auxprof_options *options,
				   struct auxprof_report **report);
} commands[] = { { "convert", auxprof_convert },
		 { "report", auxprof_analyze },
		 { "diff", auxprof_diff },
		 { "info", auxprof_info },
		 { "dump", auxprof_dump } };

struct invocation {
	struct auxprof_options *options;
	const struct command *command;
	int detail; /* enum auxprof_detail, or -1 until it is chosen */
	bool writes_to_stdout, each;
	bool reads_piped_stdin, reads_named_pipe, reads_other;
	struct option long_options[MAX_OPTIONS + 1];
	char letters[2 * MAX_OPTIONS + 2];
};

static void list_options(struct invocation *invocation)
{
	char *letter = invocation->letters;

	/* This keeps inputs and -r in the order in which they were given. */
	*letter++ = '-';
	for (size_t i = 0; i < MAX_OPTIONS && auxprof_option_name(i); i++) {
		char own = auxprof_option_letter(i);

		/* With one value for several, getopt would not see an ambiguous abbreviation. */
		invocation->long_options[i] =
			(struct option){ auxprof_option_name(i),
					 auxprof_option_takes_value(i) ? required_argument
								       : no_argument,
					 NULL, own ? own : LONG_ONLY + (int)i };
		if (own)
			*letter++ = own;
		if (own && auxprof_option_takes_value(i))
			*letter++ = ':';
	}
}

static bool print_help(FILE *file)
{
	char *options = auxprof_option_help();
	bool printed = options && fprintf(file, "%s%s%s", help_usage, options, help_examples) >= 0;

	free(options);
	return printed && fflush(file) == 0;
}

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

static void note_input(struct invocation *invocation, const char *path)
{
	bool is_stdin = strcmp(path, "-") == 0 || strcmp(path, "/dev/stdin") == 0;
	struct stat status;

	if ((is_stdin ? fstat(STDIN_FILENO, &status) : stat(path, &status)) != 0 ||
	    !(S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode)))
		invocation->reads_other = true;
	else
		*(is_stdin ? &invocation->reads_piped_stdin : &invocation->reads_named_pipe) = true;
}

static int take_operand(struct invocation *invocation, const char *operand)
{
	if (invocation->command)
		note_input(invocation, operand);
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
	fprintf(stderr,
		"auxprof: error: '%s' is not a command; use convert, report, diff, info or dump\n",
		operand);
	return usage_hint();
}

static int take_option(struct invocation *invocation, int value)
{
	switch (value) {
	case OPERAND:
		return take_operand(invocation, optarg);
	case 'h':
		return print_help(stdout) ? AUXPROF_OK : AUXPROF_FAILED;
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
	for (const struct option *option = invocation->long_options; option->name; option++) {
		if (option->val != value)
			continue;
		invocation->each |= strcmp(option->name, "each") == 0;
		return check(invocation, auxprof_options_set(invocation->options, option->name,
							     option->has_arg ? optarg : NULL));
	}
	return usage_hint();
}

static int parse(struct invocation *invocation, int count, char **arguments)
{
	int status = GO_ON, value;

	list_options(invocation);
	while (status == GO_ON && (value = getopt_long(count, arguments, invocation->letters,
						       invocation->long_options, NULL)) != -1)
		status = take_option(invocation, value);
	while (status == GO_ON && optind < count)
		status = take_operand(invocation, arguments[optind++]);
	if (status != GO_ON || invocation->command)
		return status;
	print_help(stderr);
	return AUXPROF_USAGE;
}

/* The library reads no variable for this, and does not ask the terminal. */
static void describe_screen(const struct invocation *invocation)
{
	const char *columns = getenv("COLUMNS"), *no_colour = getenv("NO_COLOR"),
		   *terminal = getenv("TERM");
	bool on_terminal = invocation->writes_to_stdout && isatty(STDOUT_FILENO);
	struct winsize size;
	char width[8];

	if ((!columns || auxprof_options_set(invocation->options, "columns", columns)) &&
	    on_terminal && ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0) {
		snprintf(width, sizeof(width), "%u", size.ws_col);
		auxprof_options_set(invocation->options, "columns", width);
	}
	if (on_terminal && (!terminal || strcmp(terminal, "dumb") != 0))
		auxprof_options_set(invocation->options, "style",
				    no_colour && *no_colour ? "bars" : "colour");
}

static int run(const struct invocation *invocation)
{
	/* What the other commands write is their summary. */
	int detail = invocation->detail >= 0			   ? invocation->detail
		     : invocation->command->run == auxprof_convert ? AUXPROF_DETAIL_NORMAL
								   : AUXPROF_DETAIL_PROBLEMS;
	struct auxprof_report *report;
	enum auxprof_status status;
	struct progress progress;

	progress_start(&progress, invocation->detail != AUXPROF_DETAIL_PROBLEMS &&
					  isatty(STDERR_FILENO) &&
					  !(invocation->writes_to_stdout && isatty(STDOUT_FILENO)));
	signals_start((struct signal_policy){
		.lets_input_end = invocation->reads_piped_stdin ||
				  (invocation->reads_named_pipe && !invocation->reads_other),
		.has_many_outputs = invocation->each,
		.writes_to_file = !invocation->writes_to_stdout });
	describe_screen(invocation);
	auxprof_options_set(invocation->options, "one-command", NULL);
	auxprof_contain_faults();
	auxprof_options_set_progress(invocation->options, progress_update, &progress);
	status = invocation->command->run(invocation->options, &report);
	signals_yield();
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

	return status;
}
