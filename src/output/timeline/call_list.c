/*
 * Each thread's calls as indented text. A call's line shows its length, and calls arrive as they
 * end, so they wait in memory until the input ends. With --last, the older ones go on the way.
 */
#include "base/path.h"
#include "base/sort.h"
#include "output/report/columns.h"
#include "output/report/naming.h"
#include "output/timeline/timeline_internal.h"

#include <inttypes.h>

enum {
	LINES_UNDER_A_HEADING = 10000,
	FEWEST_WORTH_DROPPING = 4096,
	INDENT_SHARE = 4, /* indentation takes at most this part of the width */
};

enum call_column {
	CALL_NAME,
	CALL_SITE,
	CALL_DEPTH,
	CALL_INSTRUCTIONS,
	CALL_TIME,
	CALL_START,
};

/* A call, or an instant between calls. */
struct listed_call {
	uint64_t start;
	uint64_t rank; /* of those that start together: instants as they came, then the longest */
	uint64_t end, instructions;
	uint32_t label, depth;
	bool is_instant, is_timed;
	bool is_cut;  /* the trace stops before it returns */
	uint8_t kind; /* enum instant_kind */
};

struct listed_thread {
	ARRAY(struct listed_call) calls;
	uint64_t seen;	   /* calls, with those that were dropped */
	size_t after_drop; /* how many were left the last time */
	struct track_id id;
	struct text name;
};

struct call_list {
	const struct output *output;
	const struct labels *labels;
	struct outfile *file;
	struct screen screen;
	ARRAY(struct listed_thread) threads; /* by track */
	uint64_t instants;
	bool failed; /* memory ran out */
};

/* How depths become indentation. */
struct indentation {
	uint32_t first, last; /* depths outside these stay at the margins */
	int step;
	bool needs_numbers;
};

static void close_list(void *state)
{
	struct call_list *list = state;

	array_each(thread, &list->threads) {
		array_free(&thread->calls);
		text_free(&thread->name);
	}
	array_free(&list->threads);
}

static void open_list(void *state, const struct output *output, struct labels *labels)
{
	struct call_list *list = state;

	*list = (struct call_list){ output, labels, output->file,
				    .screen.width = screen_width(output->columns) };
}

/* NULL when memory runs out. */
static struct listed_thread *thread_of(struct call_list *list, const struct track_id *track)
{
	while (!list->failed && list->threads.count <= track->number)
		list->failed = !array_push(&list->threads, (struct listed_thread){ 0 });
	return list->failed ? NULL : &list->threads.items[track->number];
}

/* Sorts them, and keeps the last calls, what lies between those, and their callers. */
static void keep_last(struct listed_thread *thread, uint64_t last)
{
	struct listed_call *calls = thread->calls.items;
	size_t first = last ? thread->calls.count : 0, kept = 0;

	array_sort_by_key(&thread->calls, end);
	while (first && last)
		last -= !calls[--first].is_instant;
	for (size_t i = 0; i < thread->calls.count; i++)
		if (i >= first || calls[i].end > calls[first].start)
			calls[kept++] = calls[i];
	thread->calls.count = thread->after_drop = kept;
}

static void add(struct call_list *list, const struct track_id *track, struct listed_call call)
{
	struct listed_thread *thread = thread_of(list, track);
	uint64_t last = list->output->last_calls;

	if (!thread)
		return;
	list->failed = !array_push(&thread->calls, call);
	thread->seen += !call.is_instant;
	if (last && thread->calls.count > 2 * thread->after_drop + FEWEST_WORTH_DROPPING)
		keep_last(thread, last);
}

static void add_call(void *state, const struct track_id *track, const struct slice *slice)
{
	add(state, track,
	    (struct listed_call){ slice->start, ~slice->end, slice->end, slice->instructions,
				  slice->label, .is_timed = slice->timing == TIMING_TIMESTAMPS });
}

static void add_instant(void *state, const struct track_id *track, const struct instant *instant)
{
	struct call_list *list = state;

	add(list, track,
	    (struct listed_call){ instant->time, list->instants++, instant->time,
				  .label = instant->label, .is_instant = true,
				  .kind = (uint8_t)instant->kind });
}

static void name_thread(void *state, const struct track_id *track, const char *name,
			const char *process)
{
	struct listed_thread *thread = thread_of(state, track);

	(void)process;
	if (!thread)
		return;
	thread->id = *track;
	text_add(&thread->name, name);
}

/* Finds each one's depth, and the calls that were open where the trace stops. */
static bool nest(struct listed_thread *thread)
{
	ARRAY(struct listed_call *) open = { 0 };

	if (!array_reserve(&open, thread->calls.count))
		return false;
	array_each(call, &thread->calls) {
		while (open.count &&
		       open.items[open.count - 1]->end < call->start + !call->is_instant)
			open.count--;
		call->depth = (uint32_t)open.count;
		if (!call->is_instant)
			open.items[open.count++] = call;
		for (size_t i = 0; call->kind == INSTANT_STOP && i < open.count; i++)
			open.items[i]->is_cut = true;
	}
	array_free(&open);
	return true;
}

/* If not all depths have room, those around the last line get it. */
static struct indentation choose_indentation(const struct listed_thread *thread, size_t width)
{
	uint32_t room = (uint32_t)(width / INDENT_SHARE), deepest = 0, last;

	array_each(call, &thread->calls)
		deepest = MAX(deepest, call->depth);
	last = MIN(deepest, MAX(array_last(&thread->calls)->depth + room / 4, room));
	return (struct indentation){ last - MIN(last, room), last, 2 * deepest <= room ? 2 : 1,
				     deepest > room };
}

static void set_time(struct columns *table, size_t column, const char *sign, uint64_t nanoseconds)
{
	static const char *const units[] = { "ns", "us", "ms", "s" };
	double time = (double)nanoseconds;
	char digits[NUMBER_SIZE];
	size_t unit = 0;

	for (; time >= 999.5 && unit + 1 < COUNT_OF(units); unit++)
		time /= 1000;
	columns_set(table, column, "%s%s%s", nanoseconds ? sign : "",
		    spell_decimal(time,
				  !unit		 ? 0
				  : time < 9.995 ? 2
						 : time < 99.95,
				  digits),
		    units[unit]);
}

/* A call that was under way when the trace began is located by the return to its caller. */
static place_t site_of(const struct call_list *list, const struct listed_call *call)
{
	const struct label *own = labels_at(list->labels, call->label), *caller;

	if (!own->began_earlier)
		return own->site;
	if (!call->depth || call[-1].start != call->start)
		return 0;
	caller = labels_at(list->labels, call[-1].label);
	return caller->site;
}

static void set_site(struct columns *table, struct images *images, place_t site)
{
	struct naming naming;

	naming_find(&naming, images, site, NAME_LINE);
	if (naming.file)
		columns_set(table, CALL_SITE, "%s:%" PRIu32, path_file_name(naming.file),
			    naming.line);
	else if (naming.has_address)
		columns_set(table, CALL_SITE, "%s+%#" PRIx64, naming.binary, naming.address);
}

static void add_line(const struct call_list *list, struct columns *table,
		     const struct listed_call *call, const struct indentation *indentation,
		     uint64_t end)
{
	int indent = indentation->step *
		     (int)(MIN(MAX(call->depth, indentation->first), indentation->last) -
			   indentation->first);
	const char *sign;

	columns_add_line(table);
	if (call->is_instant && call->kind != INSTANT_STOP) {
		columns_set(table, CALL_NAME, "%*s[%s]", indent, "", instant_name(call->kind));
	} else {
		columns_set(table, CALL_NAME, call->is_instant ? "%*s[stops in %s]" : "%*s%s",
			    indent, "", labels_name(list->labels, call->label));
		set_site(table, list->labels->images, site_of(list, call));
	}
	if (indentation->needs_numbers)
		columns_set(table, CALL_DEPTH, "%" PRIu32, call->depth);
	if (call->is_instant)
		return;
	sign = call->is_cut || labels_at(list->labels, call->label)->began_earlier ? ">" : "";
	columns_set_count(table, CALL_INSTRUCTIONS, sign, (double)call->instructions);
	if (!call->is_timed)
		return;
	set_time(table, CALL_TIME, sign, call->end - call->start);
	set_time(table, CALL_START, "-", end - MIN(end, call->start));
}

static void write_heading(const struct call_list *list, const struct listed_thread *thread,
			  const char *name, uint64_t end)
{
	struct text *text = outfile_text(list->file), line = { 0 };
	uint64_t last = list->output->last_calls;
	char count[NUMBER_SIZE];
	bool is_timed = false;

	array_each(call, &thread->calls)
		is_timed |= call->is_timed;
	text_add(text, outfile_size(list->file) ? "\n" : "");
	if (thread->id.tid < CPU_TRACK_BASE)
		text_printf(&line, "Thread %" PRId32 " of process %" PRId32 ", ", thread->id.tid,
			    thread->id.pid);
	text_printf(&line, "%s: ", *name ? name : "[unknown]");
	if (last && last < thread->seen)
		text_printf(&line, "the last %s of ", spell_count((double)last, count));
	text_printf(&line, "%s call%s", spell_count((double)thread->seen, count),
		    thread->seen == 1 ? "" : "s");
	screen_say(&list->screen, text, "%s", text_string(&line));
	if (is_timed)
		screen_say(&list->screen, text, "Its trace stops at %" PRIu64 ".%09" PRIu64 " s.",
			   end / 1000000000, end % 1000000000);
	text->failed |= line.failed || thread->name.failed;
	text_free(&line);
}

static bool write_thread(struct call_list *list, struct listed_thread *thread)
{
	static const struct column headings[] = {
		{ "Call", COLUMN_NAME },    { "From", COLUMN_PLACE },  { "Depth", COLUMN_NUMBER },
		{ "Instr", COLUMN_NUMBER }, { "Time", COLUMN_NUMBER }, { "Start", COLUMN_NUMBER },
	};
	struct columns table = { &list->screen, headings, .count = COUNT_OF(headings) };
	struct indentation indentation;
	uint64_t end;

	keep_last(thread, list->output->last_calls);
	if (!nest(thread))
		return fail_memory(list->output->error);
	end = array_last(&thread->calls)->start;
	indentation = choose_indentation(thread, list->screen.width);
	write_heading(list, thread, text_string(&thread->name), end);
	array_each(call, &thread->calls) {
		add_line(list, &table, call, &indentation, end);
		if (table.lines.count < LINES_UNDER_A_HEADING && call != array_last(&thread->calls))
			continue;
		columns_write(&table, outfile_text(list->file));
		if (!outfile_drain(list->file))
			return false;
	}
	return true;
}

static bool drain(void *state)
{
	const struct call_list *list = state;

	return !list->failed || fail_memory(list->output->error);
}

static bool finish(void *state)
{
	struct call_list *list = state;

	array_each(thread, &list->threads)
		if (thread->seen && !write_thread(list, thread))
			return false;
	if (!outfile_size(list->file))
		return fail(list->output->error, ERROR_EMPTY,
			    "no call is long enough for --min-duration or --max-slices");
	return images_check(list->labels->images, list->output->error) &&
	       outfile_commit(list->file);
}

static const struct encoder encoder = {
	.default_limit = 1000000,
	.is_listing = true,
	.state_size = sizeof(struct call_list),
	.open = open_list,
	.end = add_call,
	.instant = add_instant,
	.name = name_thread,
	.drain = drain,
	.finish = finish,
	.close = close_list,
};

const struct format calls_format = {
	.name = "calls",
	.extension = ".calls",
	.needs = NEEDS_CALLERS | NEEDS_DEEP_CALLERS,
	.trace_only = true,
	.one_recording = true,
	.encoder = &encoder,
	TIMELINE_WRITER,
};
