/* What the profile holds but cannot vouch for: stacks that end short, and binaries in doubt. */
#include "summary/diagnosis.h"

#include <inttypes.h>

static const struct {
	size_t counter;
	enum note_level level;
	const char *cause;
} shortfalls[SHORTFALL_COUNT] = {
	[SHORT_NOT] = { offsetof(struct stats, stacks_whole), NOTE_HINT, NULL },
	[SHORT_START] = { offsetof(struct stats, stacks_begun_earlier), NOTE_HINT,
			  "the calls were made before the thread's trace began" },
	[SHORT_WINDOW] = { offsetof(struct stats, stacks_between_windows), NOTE_HINT,
			   "only windows of the run are traced" },
	[SHORT_GAP] = { offsetof(struct stats, stacks_after_gap), NOTE_HINT,
			"trace was lost or could not be decoded after the calls were made" },
	[SHORT_MIGRATION] = { offsetof(struct stats, stacks_after_migration), NOTE_HINT,
			      "the thread changed CPUs, and the trace has no timestamps to follow "
			      "it by; record with -e cs_etm/timestamp=1/u" },
	[SHORT_SWITCH] = { offsetof(struct stats, stacks_after_switch), NOTE_HINT,
			   "the trace does not tell which frame a longjmp or a switch of stacks "
			   "went to, as when the kernel switches threads" },
	[SHORT_CALLBACK] = { offsetof(struct stats, stacks_in_callback), NOTE_HINT,
			     "they were called from code that is missing or was not traced" },
	[SHORT_SIGNAL] = { offsetof(struct stats, stacks_in_handler), NOTE_HINT,
			   "a signal handler starts a stack of its own" },
	[SHORT_DEPTH] = { offsetof(struct stats, stacks_too_deep), NOTE_WARNING,
			  "a thread passed the limit of 16384 open calls, and the outer half was "
			  "forgotten" },
	[SHORT_LIMIT] = { offsetof(struct stats, stacks_over_limit), NOTE_HINT,
			  "they have more callers than are kept; raise the limit with "
			  "--itrace=gN" },
};

static uint64_t *counter_of(struct stats *stats, size_t shortfall)
{
	return (uint64_t *)((char *)stats + shortfalls[shortfall].counter);
}

static bool is_used(const struct summary *summary, const struct image *image)
{
	return image && summary_image_use(summary, image_id(image)).samples;
}

void summary_add_caveats(const struct summary *summary, const char *input,
			 const uint64_t *by_shortfall, const struct tasks *tasks,
			 struct stats *stats, struct notes *notes)
{
	for (size_t i = 0; i < SHORTFALL_COUNT; i++)
		*counter_of(stats, i) += by_shortfall[i];
	if (!tasks)
		return;
	array_each(files, &tasks_mapped_files(tasks)->list) {
		const struct mapped_files *all = tasks_mapped_files(tasks);
		const char *outcome =
			!files->several ? NULL
			: is_used(summary, files->assumed)
				? "a stream shows that too late, so the first may have the wrong "
				  "names; save it unpacked, or"
			: is_used(summary, files->stand_in)
				? "samples are left unnamed where neither their trace nor the "
				  "inode confirms the file; keep each under --search, or"
				: NULL;

		if (outcome)
			notes_add(
				notes, NOTE_LOSS, "same-path",
				"%s: different files were mapped as %s, first by processes %" PRId32
				" and %" PRId32 ": %s record with --buildid-mmap",
				input, names_at(&all->paths, (size_t)(files - all->list.items)),
				files->first_pid, files->other_pid, outcome);
	}
}

static void explain_stacks(struct summary *summary)
{
	uint64_t all = 0;

	for (size_t i = 0; i < SHORTFALL_COUNT; i++)
		all += *counter_of(&summary->totals, i);
	for (size_t i = 0; i < SHORTFALL_COUNT; i++) {
		uint64_t part = *counter_of(&summary->totals, i);
		/* Those that no callchain completes get a note from the viewer. */
		bool callchains_cure = i == SHORT_START || i == SHORT_WINDOW || i == SHORT_GAP;

		if (part && shortfalls[i].cause &&
		    !(callchains_cure && summary->totals.samples_with_callchain))
			notes_add(&summary->notes, shortfalls[i].level, "short-stacks",
				  "the stacks of %" PRIu64 " of %" PRIu64
				  " instructions lack their outer callers: %s%s",
				  part, all, shortfalls[i].cause,
				  callchains_cure ? "; callchains complete them: also record -e "
						    "cycles/call-graph=fp/u"
						  : "");
	}
}

static void explain_unwinding(struct summary *summary)
{
	const struct stats *stats = &summary->totals;
	const struct {
		uint64_t count;
		enum note_level level;
		const char *cause;
	} ends[] = {
		{ stats->unwound_to_copy_end, NOTE_HINT,
		  "the stack is deeper than its copy; record with --call-graph dwarf,32768" },
		{ stats->unwound_to_no_tables, NOTE_WARNING,
		  "they reach code whose binary is missing, is 32-bit or has no unwind tables; "
		  "supply it with --symfs or --search, or compile with "
		  "-fasynchronous-unwind-tables" },
		{ stats->unwound_in_epilogue, NOTE_HINT,
		  "they were taken as a function returned, where its unwind tables lose a "
		  "register" },
		{ stats->unwound_to_damage, NOTE_WARNING,
		  "the copy of the stack is damaged, or the unwind tables do not fit it" },
	};
	uint64_t all = stats->unwound_whole;

	for (size_t i = 0; i < COUNT_OF(ends); i++)
		all += ends[i].count;
	for (size_t i = 0; i < COUNT_OF(ends); i++)
		if (ends[i].count)
			notes_add(&summary->notes, ends[i].level, "stack-not-unwound",
				  "%" PRIu64 " of %" PRIu64 " samples lack their outer callers: %s",
				  ends[i].count, all, ends[i].cause);
}

void summary_explain_caveats(struct summary *summary, struct images *images)
{
	explain_stacks(summary);
	explain_unwinding(summary);
	for (uint32_t id = 1; id < summary->images.count; id++) {
		struct image *image = images_at(images, id);
		struct image_status status = summary->images.items[id].samples
						     ? image_status(image)
						     : (struct image_status){ 0 };

		if (status.debug_only)
			notes_add(
				&summary->notes, NOTE_HINT, "debug-file-only",
				"%s is named from %s: %s, so it cannot decode trace or give counts",
				image_name(image), status.path, status.reason);
	}
}
