#include "options/option_table.h"

#include <ctype.h>
#include <inttypes.h>
#include <strings.h>

#define SETTER(name)                                                                               \
	static bool name(struct auxprof_options *options, const struct option_row *row,            \
			 const char *value)
#define MEMBER(type) ((type *)((char *)options + row->member))
#define AT(member) offsetof(struct auxprof_options, member)

SETTER(set_flag)
{
	*MEMBER(bool) = !value;
	return true;
}

SETTER(set_text)
{
	*MEMBER(const char *) = value;
	return true;
}

static bool refuse_choice(struct auxprof_options *options, const struct option_row *row,
			  const char *value, const char *choices)
{
	return fail(&options->error, ERROR_USAGE, "--%s=%s: expected one of %s", row->name, value,
		    choices);
}

static bool find_choice(struct auxprof_options *options, const struct option_row *row,
			const char *value, unsigned *position)
{
	*position = 0;
	for (const char *at = row->choices; *at; at += strspn(at, ", "), ++*position) {
		size_t length = strcspn(at, ",");

		if (length == strlen(value) && strncasecmp(at, value, length) == 0)
			return true;
		at += length;
	}
	return refuse_choice(options, row, value, row->choices);
}

/* The member is an enum in the order of the choices. */
SETTER(set_choice)
{
	unsigned position;

	if (!find_choice(options, row, value, &position))
		return false;
	*MEMBER(unsigned) = position;
	return true;
}

/* The member is a bool, which the second of two choices sets. */
SETTER(set_either)
{
	unsigned position;

	if (!find_choice(options, row, value, &position))
		return false;
	*MEMBER(bool) = position;
	return true;
}

SETTER(set_number)
{
	char *end;
	uint64_t number = strtoull(value, &end, 10);

	if (!isdigit((unsigned char)*value) || *end || number < row->least || number > row->most)
		return fail(&options->error, ERROR_USAGE,
			    "--%s=%s: expected a number from %" PRIu64 " to %" PRIu64, row->name,
			    value, row->least, row->most);
	*MEMBER(uint64_t) = number;
	return true;
}

/* A number, of which 0 means that there is no limit. */
SETTER(set_limit)
{
	if (!set_number(options, row, value))
		return false;
	if (!*MEMBER(uint64_t))
		*MEMBER(uint64_t) = UINT64_MAX;
	return true;
}

SETTER(set_format)
{
	struct text known = { 0 };

	if ((options->format = format_by_name(value)))
		return true;
	formats_list(&known);
	refuse_choice(options, row, value, text_string(&known));
	text_free(&known);
	return false;
}

SETTER(set_itrace)
{
	return itrace_parse(MEMBER(struct itrace), value, &options->error);
}

SETTER(set_duration)
{
	return duration_parse(MEMBER(struct duration), value, &options->error);
}

SETTER(add_ids)
{
	return filter_add_ids(MEMBER(struct id_list), row->name, value, &options->error);
}

SETTER(add_names)
{
	return filter_add_names(MEMBER(struct names), row->name, value, &options->error);
}

SETTER(add_times)
{
	return filter_add_times(MEMBER(struct id_list), value, &options->error);
}

SETTER(add_directory)
{
	(void)row;
	return array_push(&options->search, value) || fail_memory(&options->error);
}

SETTER(add_inputs)
{
	return array_push(&options->inputs,
			  (struct input_request){ row->letter ? INPUT_TREE : INPUT_LIST, value }) ||
	       fail_memory(&options->error);
}

/* clang-format off */
static const struct option_row rows[] = {
	{ "format", "F", set_format, .letter = 'f', .heading = "Output", .only = "convert",
	  .help = "%s (default: by extension, or pprof)" },
	{ "output", "PATH", set_text, AT(output), .letter = 'o',
	  .help = "default: standard output. Without --binary, a directory for the formats that "
		  "have a file for each binary" },
	{ "itrace", "SPEC", set_itrace, AT(settings.itrace),
	  .help = "Ln branches and Gn callers on each sample; in, ln and gn make samples from full "
		  "trace; Z ignores timestamps" },
	{ "counts", "C", set_either, AT(settings.raw_counts), .choices = "weighted, raw",
	  .never = "info dump chrome perfetto calls perfdata jsonl",
	  .help = "weighted (default) or raw" },
	{ "stitch", NULL, set_flag, AT(settings.stitch), .never = "info dump",
	  .help = "carry callers from one window to the next" },
	{ "basis", "B", set_either, AT(writer_options.trace_basis), .choices = "samples, trace",
	  .only = "pprof folded",
	  .help = "for pprof and folded: samples (default), or trace for every instruction of "
		  "every window" },
	{ "max-stacks", "N", set_limit, AT(settings.max_stacks), .most = INT32_MAX,
	  .only = "pprof folded report",
	  .help = "for those two: the budget of rows (default: 40000); 0 keeps every stack" },
	{ "contexts", NULL, set_flag, AT(writer_options.contexts), .only = "clang",
	  .help = "for clang: a context-sensitive profile" },
	{ "gcov-version", "N", set_number, AT(writer_options.gcov_version), .least = 1, .most = 3,
	  .only = "gcc",
	  .help = "for gcc: 1, 2 or 3; by default, that of the binary's GCC" },
	{ "autofdo-base", "B", set_either, AT(writer_options.autofdo_first_load),
	  .choices = "file-offset, first-load", .only = "autofdo",
	  .help = "file-offset (default) or first-load" },
	{ "max-slices", "N", set_limit, AT(writer_options.max_slices), .most = INT64_MAX,
	  .only = "chrome perfetto calls",
	  .help = "limit for chrome, perfetto and calls; 0 is none" },
	{ "min-duration", "D", set_duration, AT(writer_options.min_duration),
	  .only = "chrome perfetto calls",
	  .help = "for those three: leave out shorter calls, such as 10us, or 500i for instructions" },
	{ "last", "N", set_number, AT(writer_options.last_calls), .least = 1, .most = INT64_MAX,
	  .only = "calls", .help = "for calls: only each thread's last N" },
	{ "names", NULL, set_flag, AT(writer_options.names), .only = "jsonl",
	  .help = "for jsonl: the binary, function and line of each address" },

	{ "by", "VIEW", set_choice, AT(by), .choices = VIEW_NAMES, .heading = "Reports",
	  .only = "report diff",
	  .help = "function (default), line, loop, branch, call, binary or thread" },
	{ "inclusive", NULL, set_flag, AT(inclusive), .only = "report",
	  .help = "sort by, and show, the share with callees" },
	{ "function", "NAME", set_text, AT(function), .only = "report",
	  .help = "one function: its callers, its callees and its source" },
	{ "top", "N", set_limit, AT(top), .most = INT64_MAX, .only = "report diff",
	  .help = "rows to show (default: a screenful); 0 is all" },
	{ "json", NULL, set_flag, AT(json), .only = "info report diff",
	  .help = "for report, diff and info: JSON instead of text" },

	{ "binary", "B", set_text, AT(images.binary), .heading = "Binaries",
	  .help = "the one to profile: a path, a file name or a build ID" },
	{ "symfs", "DIR", set_text, AT(images.symfs),
	  .help = "look for the recorded paths under DIR" },
	{ "buildid-dir", "DIR", set_text, AT(images.buildid_dir),
	  .help = "perf's build ID cache (default: ~/.debug)" },
	{ "search", "DIR", add_directory,
	  .help = "look under DIR by build ID, then by name; repeatable" },
	{ "vmlinux", "FILE", set_text, .member = AT(images.vmlinux) },
	{ "kallsyms", "FILE", set_text, AT(images.kallsyms), .help = "the kernel's code and names" },

	{ "pid", "LIST", add_ids, AT(settings.filter.pids), .heading = "Filters" },
	{ "tid", "LIST", add_ids, .member = AT(settings.filter.tids) },
	{ "comm", "LIST", add_names, .member = AT(settings.filter.comms) },
	{ "cpu", "LIST", add_ids, .member = AT(settings.filter.cpus) },
	{ "event", "LIST", add_names, AT(settings.filter.events), .help = "" },
	{ "time", "START,STOP", add_times, AT(settings.filter.times),
	  .help = "in seconds, as info shows them" },

	{ "recursive", "DIR", add_inputs, .letter = 'r', .heading = "Batches",
	  .help = "every recording under DIR" },
	{ "each", NULL, set_flag, AT(each), .only = "convert",
	  .help = "one output for each input, in the directory PATH" },
	{ "resume", NULL, set_flag, AT(resume), .only = "convert",
	  .help = "with --each, skip the outputs that are complete" },
	{ "list-inputs", "WHAT", set_choice, AT(listing), .choices = "no, paths, recordings",
	  .only = "convert",
	  .help = "check the output, and only print the paths of the inputs, or their recordings" },

	{ "jobs", "N", set_number, AT(workers), .least = 1, .most = MAX_WORKERS, .letter = 'j',
	  .heading = "Running", .help = "workers (default: the CPUs available)" },
	{ "decoder", "D", set_choice, AT(settings.decoder), .choices = "auto, opencsd, verify",
	  .help = "auto (default), opencsd, or verify to compare the two" },
	{ "stats", "FILE", set_text, AT(stats), .help = "write the closing summary as JSON" },
	{ "strict", NULL, set_flag, AT(strict), .help = "exit with 3 if any data was lost" },
	{ "quiet", .letter = 'q', .help = "only errors and warnings" },
	{ "verbose", .letter = 'v', .help = "also each input and binary" },
	{ "help", .letter = 'h' },
	{ "version", .letter = 'V', .help = "" },

	/* The library's alone. The command spells the first @LIST, and asks the terminal. */
	{ "list", "FILE", .set = add_inputs },
	{ "columns", "N", set_number, AT(columns), .least = 1, .most = INT32_MAX },
	{ "style", "S", set_choice, AT(style), .choices = "plain, bars, colour" },
	/* A program may use one set of options for several commands. A command line has one. */
	{ "one-command", NULL, set_flag, .member = AT(one_command) },
};
/* clang-format on */

enum {
	LIBRARY_ROWS = 4
};

_Static_assert(COUNT_OF(rows) <= 64, "each row has a bit in `given`");

const struct option_row *option_at(size_t index)
{
	return index + LIBRARY_ROWS < COUNT_OF(rows) ? &rows[index] : NULL;
}

const struct option_row *option_find(const char *name)
{
	for (const struct option_row *row = rows; row < rows + COUNT_OF(rows); row++)
		if (row->set && strcmp(row->name, name) == 0)
			return row;
	return NULL;
}

void option_set(struct auxprof_options *options, const struct option_row *row, const char *value)
{
	if (row->set(options, row, value))
		options->given |= UINT64_C(1) << (row - rows);
}

static bool lists(const char *words, const char *word)
{
	for (size_t length; word && *words; words += length + (words[length] == ' '))
		if ((length = strcspn(words, " ")) == strlen(word) && !memcmp(words, word, length))
			return true;
	return false;
}

/* Such as "report, diff and -f pprof". */
static void spell_scope(struct text *text, const char *words)
{
	while (*words) {
		const char *end = strchrnul(words, ' ');
		char word[16];

		snprintf(word, sizeof(word), "%.*s", (int)(end - words), words);
		text_printf(text, "%s%s%s",
			    !text->count ? ""
			    : *end	 ? ", "
					 : " and ",
			    format_by_name(word) ? "-f " : "", word);
		words = end + (*end == ' ');
	}
}

bool options_check_use(const struct auxprof_options *options, const char *command,
		       const char *format, struct error *error)
{
	for (const struct option_row *row = rows; row < rows + COUNT_OF(rows); row++) {
		struct text scope = { 0 };

		if (!options->one_command || !(options->given >> (row - rows) & 1))
			continue;
		if (row->never && (lists(row->never, command) || lists(row->never, format)))
			return fail(error, ERROR_USAGE, "--%s does not apply to %s%s", row->name,
				    format ? "-f " : "", format ? format : command);
		if (!row->only || lists(row->only, command) || lists(row->only, format))
			continue;
		spell_scope(&scope, row->only);
		error_set(error, ERROR_USAGE, "--%s goes with %s, not with %s%s%s", row->name,
			  text_string(&scope), command, format ? " -f " : "", format ? format : "");
		text_free(&scope);
		return false;
	}
	return true;
}
