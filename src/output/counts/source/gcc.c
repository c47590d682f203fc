/*
 * GCC's AutoFDO profile: tagged sections of 32-bit words and 64-bit counts. GCC 12 to 15 read
 * version 2, and earlier ones version 1, which pads its strings. Version 3, for GCC 16, adds a
 * summary, each function's file, and the time when it first ran.
 */
#include "analysis/compiler/flat/flat.h"
#include "output/counts/source/source_files.h"

#define MAGIC 0x67636461U /* "gcda" */
#define TAG_SUMMARY 0xa8000000U
#define TAG_NAMES 0xaa000000U
#define TAG_FUNCTIONS 0xac000000U
#define TAG_MODULES 0xae000000U
#define TAG_WORKING_SETS 0xaf000000U
#define NO_FILE UINT32_MAX

enum {
	INDIRECT_CALL_HISTOGRAM = 7,
	WORKING_SETS = 128,
};

static void add_string(struct text *bytes, const char *string, uint32_t version)
{
	uint32_t size = (uint32_t)strlen(string) + 1;

	add_u32(bytes, version > 1 ? size : (size + 3) / 4);
	text_add_bytes(bytes, string, size);
	text_add_bytes(bytes, "\0\0", version > 1 ? 0 : -size % 4);
}

/* Returns where its length goes. */
static size_t begin_section(struct text *bytes, uint32_t tag)
{
	add_u32(bytes, tag);
	add_u32(bytes, 0);
	return bytes->count;
}

static void end_section(struct text *bytes, size_t start)
{
	uint32_t words = (uint32_t)((bytes->count - start + 3) / 4);

	if (!bytes->failed)
		memcpy(bytes->items + start - sizeof(words), &words, sizeof(words));
}

static void add_summary(struct text *bytes, const struct source_summary *summary)
{
	const uint64_t numbers[] = { summary->total, summary->most,	 summary->most_entries,
				     summary->lines, summary->functions, SUMMARY_CUTOFFS };

	add_u32(bytes, TAG_SUMMARY);
	text_add_bytes(bytes, numbers, sizeof(numbers));
	for (size_t i = 0; i < SUMMARY_CUTOFFS; i++) {
		add_u32(bytes, summary->cutoffs[i].share);
		add_u64(bytes, summary->cutoffs[i].least);
		add_u64(bytes, summary->cutoffs[i].lines);
	}
}

static uint32_t file_of(const struct source_listing *listing, size_t name, struct names *files,
			struct text *bytes)
{
	const char *file = listing->profile->files.items[listing->names.items[name]];
	uint32_t number = NO_FILE;

	bytes->failed |= file && *file && !names_index(files, file, &number);
	return number;
}

/* GCC takes name 0 for none, so every name's number is its position plus 1. */
static void add_names(struct text *bytes, const struct source_listing *listing, uint32_t version)
{
	bool with_files = version >= 3;
	size_t start = begin_section(bytes, TAG_NAMES);
	struct names files = { 0 };

	for (size_t i = 0; with_files && i < listing->names.count; i++)
		file_of(listing, i, &files, bytes);
	if (with_files)
		add_u32(bytes, (uint32_t)names_count(&files));
	for (size_t i = 0; i < names_count(&files); i++)
		add_string(bytes, names_at(&files, i), version);
	add_u32(bytes, (uint32_t)listing->names.count + 1);
	for (size_t i = 0; i <= listing->names.count; i++) {
		add_string(bytes, i ? source_listing_name(listing, i - 1) : "", version);
		if (with_files)
			add_u32(bytes, i ? file_of(listing, i - 1, &files, bytes) : NO_FILE);
	}
	end_section(bytes, start);
	names_free(&files);
}

static void add_location(struct text *bytes, location_t location)
{
	add_u32(bytes, location_line(location) << 16 | (uint32_t)location);
}

/* Inlined calls are nested no deeper than debug information's entries. */
static void add_function(struct text *bytes, const struct source_listing *listing,
			 const struct listed_node *own)
{
	const struct listed_starts *starts = &listing->starts[own->node];
	size_t target = starts->targets;

	add_u32(bytes, (uint32_t)own->name + 1);
	add_u32(bytes, starts[1].lines - starts->lines);
	add_u32(bytes, starts[1].children - starts->children);
	for (size_t i = starts->lines; i < starts[1].lines; i++) {
		size_t count = source_listing_targets(listing, target, &listing->lines.items[i]);

		add_location(bytes, listing->lines.items[i].location);
		add_u32(bytes, (uint32_t)count);
		add_u64(bytes, listing->lines.items[i].count);
		for (; count; count--, target++) {
			add_u32(bytes, INDIRECT_CALL_HISTOGRAM);
			add_u64(bytes, listing->targets.items[target].name + 1);
			add_u64(bytes, listing->targets.items[target].count);
		}
	}
	for (size_t i = starts->children; i < starts[1].children; i++) {
		add_location(bytes, listing->nodes.items[i].call);
		add_function(bytes, listing, &listing->nodes.items[i]);
	}
}

static void add_functions(struct text *bytes, const struct source_listing *listing, bool with_times)
{
	size_t start = begin_section(bytes, TAG_FUNCTIONS);

	add_u32(bytes, listing->starts[1].children);
	for (size_t i = 0; i < listing->starts[1].children; i++) {
		const struct listed_node *own = &listing->nodes.items[i];

		add_u64(bytes,
			source_node_entries(source_node(listing->profile, (uint32_t)own->node)));
		/* Counts have no times, and 0 stands for unknown. */
		if (with_times)
			add_u64(bytes, 0);
		add_function(bytes, listing, own);
	}
	end_section(bytes, start);
}

/* GCC has not read these since version 9, but AutoFDO's tools look for them. */
static void add_working_sets(struct text *bytes, const struct source_summary *summary)
{
	size_t start = begin_section(bytes, TAG_WORKING_SETS);
	const struct summary_cutoff *cutoff = summary->cutoffs;

	for (uint32_t i = 1; i <= WORKING_SETS; i++) {
		while (cutoff->share < i * 1000000 / (WORKING_SETS + 1))
			cutoff++;
		add_u32(bytes, (uint32_t)cutoff->lines);
		add_u64(bytes, cutoff->least);
	}
	end_section(bytes, start);
}

static uint32_t version_for(unsigned gcc_version)
{
	return gcc_version >= 16 ? 3 : gcc_version && gcc_version < 12 ? 1 : 2;
}

static void write_profile(const void *context, const struct source_listing *listing,
			  const struct source_summary *summary, struct text *bytes)
{
	const struct output *output = context;
	uint32_t version = output->gcov_version ? (uint32_t)output->gcov_version
						: version_for(listing->profile->gcc_version);

	add_u32(bytes, MAGIC);
	add_u32(bytes, version);
	add_u32(bytes, 0);
	if (version >= 3)
		add_summary(bytes, summary);
	add_names(bytes, listing, version);
	add_functions(bytes, listing, version >= 3);
	begin_section(bytes, TAG_MODULES);
	add_u32(bytes, 0);
	add_working_sets(bytes, summary);
}

static bool make_profile(void *writer, struct image *image, const struct binary_counts *counts,
			 struct text *bytes)
{
	const struct output *output = writer;
	struct source_profile profile;

	source_profile_init(&profile);
	source_profile_from_counts(&profile, image, DIALECT_GCC, counts, output->threads);
	return source_profile_write(output, image, &profile, bytes, write_profile, output);
}

static const struct consumer gcc = { "-fauto-profile=@P", .is_option = true };

static bool finish(void *writer)
{
	return source_files_finish(
		writer, &(struct made_format){ &gcc, make_profile, source_profile_why_empty });
}

const struct format gcc_format = {
	.name = "gcc",
	.extension = ".afdo",
	.needs = NEEDS_COUNTS | NEEDS_PLAIN_SAMPLES | NEEDS_STORED_SAMPLES,
	.per_binary = true,
	.is_binary = true,
	PLAIN_SAMPLES_WRITER,
	.finish = finish,
};
