/*
 * LLVM's sample profile, in its extensible binary form: a table of sections, whose numbers are
 * ULEB128. Only this form can say that discriminators are flow-sensitive, and the compiler reads
 * from it only the functions that it needs.
 */
#include "analysis/compiler/context/context_profile.h"
#include "analysis/compiler/flat/flat.h"
#include "output/counts/source/source_files.h"
#include "symbol/traits.h"

#include <inttypes.h>

#define MAGIC UINT64_C(0x5350524f46343204) /* "SPROF42" and the form */

enum {
	FORMAT_VERSION = 103,
	/* A section's own flags, in the upper half of the word. */
	SUMMARY_HAS_CONTEXTS = 1 << 1,
	SUMMARY_FLOW_SENSITIVE = 1 << 2,
	NAMES_HAVE_UNIQUE_SUFFIXES = 1 << 2,
	OFFSETS_ARE_ORDERED = 1 << 0,
	METADATA_HAS_ATTRIBUTES = 1 << 1,
	ATTRIBUTE_WAS_INLINED = 1,
};

/* In the order in which they must be read. */
enum profile_section {
	SUMMARY,
	NAMES,
	CONTEXTS,
	OFFSETS,
	FUNCTIONS,
	METADATA,
	SECTIONS
};

struct sections {
	const struct source_listing *listing;
	struct text texts[SECTIONS];
	uint32_t flags[SECTIONS];
	uint64_t profiles; /* the entries of CONTEXTS and OFFSETS, whose number goes before them */
};

struct flavour {
	bool contexts, flow_sensitive;
};

struct contexts_writer {
	const struct output *output;
	struct call_tree tree;
};

static void add_number(struct text *text, uint64_t value)
{
	char *start = text_reserve(text, 10), *at = start;

	if (!at)
		return;
	for (; value >= 0x80; value >>= 7)
		*at++ = (char)(value | 0x80);
	*at++ = (char)value;
	text->count += (size_t)(at - start);
}

static void add_location(struct text *text, location_t location)
{
	add_number(text, location_line(location));
	add_number(text, (uint32_t)location);
}

static void add_summary(struct text *text, const struct source_summary *summary)
{
	const uint64_t numbers[] = { summary->total, summary->most,	 summary->most_entries,
				     summary->lines, summary->functions, SUMMARY_CUTOFFS };

	for (size_t i = 0; i < COUNT_OF(numbers); i++)
		add_number(text, numbers[i]);
	for (size_t i = 0; i < SUMMARY_CUTOFFS; i++) {
		add_number(text, summary->cutoffs[i].share);
		add_number(text, summary->cutoffs[i].least);
		add_number(text, summary->cutoffs[i].lines);
	}
}

static void add_names(struct sections *sections)
{
	add_number(&sections->texts[NAMES], sections->listing->names.count);
	for (size_t i = 0; i < sections->listing->names.count; i++) {
		const char *name = source_listing_name(sections->listing, i);

		text_add_bytes(&sections->texts[NAMES], name, strlen(name) + 1);
		if (strstr(name, ".__uniq."))
			sections->flags[NAMES] = NAMES_HAVE_UNIQUE_SUFFIXES;
	}
}

static void add_lines(struct text *text, const struct source_listing *listing, uint32_t node)
{
	const struct listed_starts *starts = &listing->starts[node];
	size_t target = starts->targets;

	add_number(text, source_node(listing->profile, node)->total);
	add_number(text, starts[1].lines - starts->lines);
	for (size_t i = starts->lines; i < starts[1].lines; i++) {
		size_t count = source_listing_targets(listing, target, &listing->lines.items[i]);

		add_location(text, listing->lines.items[i].location);
		add_number(text, listing->lines.items[i].count);
		add_number(text, count);
		for (; count; count--, target++) {
			add_number(text, listing->targets.items[target].name);
			add_number(text, listing->targets.items[target].count);
		}
	}
}

/* Inlined calls are nested no deeper than debug information's entries. */
static void add_with_inlined(struct text *text, const struct source_listing *listing,
			     const struct listed_node *own)
{
	const struct listed_starts *starts = &listing->starts[own->node];

	add_number(text, own->name);
	add_lines(text, listing, (uint32_t)own->node);
	add_number(text, starts[1].children - starts->children);
	for (size_t i = starts->children; i < starts[1].children; i++) {
		add_location(text, listing->nodes.items[i].call);
		add_with_inlined(text, listing, &listing->nodes.items[i]);
	}
}

/* `key` is the number of its name, or of its context. */
static void begin_profile(struct sections *sections, uint64_t key, const struct listed_node *own)
{
	add_number(&sections->texts[OFFSETS], key);
	add_number(&sections->texts[OFFSETS], sections->texts[FUNCTIONS].count);
	add_number(
		&sections->texts[FUNCTIONS],
		source_node_entries(source_node(sections->listing->profile, (uint32_t)own->node)));
	sections->profiles++;
}

/* Each file has its own of these under one name, so their merged counts would only mislead. */
static bool is_ambiguous(const char *name)
{
	return strncmp(name, "__cxx_global_var_init", 21) == 0 ||
	       strncmp(name, "__tls_init", 10) == 0;
}

static void add_functions(struct sections *sections)
{
	const struct source_listing *listing = sections->listing;

	for (size_t i = 0; i < listing->starts[1].children; i++) {
		const struct listed_node *own = &listing->nodes.items[i];

		if (is_ambiguous(source_listing_name(listing, (size_t)own->name)))
			continue;
		begin_profile(sections, own->name, own);
		add_with_inlined(&sections->texts[FUNCTIONS], listing, own);
	}
}

static void add_context(struct sections *sections, const size_t *path, size_t depth)
{
	const struct listed_node *nodes = sections->listing->nodes.items,
				 *own = &nodes[path[depth - 1]];
	const struct source_node *node =
		source_node(sections->listing->profile, (uint32_t)own->node);
	uint64_t key = sections->profiles;

	if (node->dropped)
		return;
	add_number(&sections->texts[CONTEXTS], depth);
	for (size_t i = 0; i < depth; i++) {
		add_number(&sections->texts[CONTEXTS], nodes[path[i]].name);
		add_location(&sections->texts[CONTEXTS],
			     i + 1 < depth ? nodes[path[i + 1]].call : 0);
	}
	begin_profile(sections, key, own);
	add_number(&sections->texts[FUNCTIONS], key);
	add_lines(&sections->texts[FUNCTIONS], sections->listing, (uint32_t)own->node);
	add_number(&sections->texts[FUNCTIONS], 0);
	add_number(&sections->texts[METADATA], key);
	add_number(&sections->texts[METADATA], node->inlined ? ATTRIBUTE_WAS_INLINED : 0);
}

/* Each before those that extend it: the compiler reads a function's contexts as one stretch. */
static void add_contexts(struct sections *sections)
{
	const struct source_listing *listing = sections->listing;
	ARRAY(size_t) path = { 0 }; /* positions in the listing's nodes */
	bool sound = array_push(&path, 0);

	while (sound && path.count) {
		size_t parent = path.count > 1
					? (size_t)listing->nodes.items[array_last(&path)[-1]].node
					: 0;
		size_t at = *array_last(&path);

		if (at < listing->starts[parent + 1].children) {
			add_context(sections, path.items, path.count);
			sound = array_push(&path,
					   listing->starts[listing->nodes.items[at].node].children);
		} else if (--path.count) {
			++*array_last(&path);
		}
	}
	sections->texts[CONTEXTS].failed |= !sound;
	sections->flags[SUMMARY] |= SUMMARY_HAS_CONTEXTS;
	sections->flags[OFFSETS] = OFFSETS_ARE_ORDERED;
	sections->flags[METADATA] = METADATA_HAS_ATTRIBUTES;
	array_free(&path);
}

static void assemble(struct sections *sections, bool contexts, struct text *bytes)
{
	static const uint8_t types[SECTIONS] = { [SUMMARY] = 1, [NAMES] = 2,	  [CONTEXTS] = 6,
						 [OFFSETS] = 4, [FUNCTIONS] = 32, [METADATA] = 5 };
	struct text body = { 0 };
	uint64_t start;

	add_number(bytes, MAGIC);
	add_number(bytes, FORMAT_VERSION);
	add_u64(bytes, SECTIONS);
	start = bytes->count + sizeof(uint64_t[SECTIONS][4]);
	for (enum profile_section section = 0; section < SECTIONS; section++) {
		struct text *text = &sections->texts[section];
		size_t before = body.count;

		if (section == OFFSETS || section == CONTEXTS)
			add_number(&body, section == OFFSETS || contexts ? sections->profiles : 0);
		text_add_bytes(&body, text_string(text), text->count);
		add_u64(bytes, types[section]);
		add_u64(bytes, (uint64_t)sections->flags[section] << 32);
		add_u64(bytes, start + before);
		add_u64(bytes, body.count - before);
		bytes->failed |= text->failed;
		text_free(text);
	}
	text_add_bytes(bytes, text_string(&body), body.count);
	bytes->failed |= body.failed;
	text_free(&body);
}

static void write_profile(const void *context, const struct source_listing *listing,
			  const struct source_summary *summary, struct text *bytes)
{
	const struct flavour *flavour = context;
	struct sections sections = { .listing = listing };

	sections.flags[SUMMARY] = flavour->flow_sensitive ? SUMMARY_FLOW_SENSITIVE : 0;
	add_summary(&sections.texts[SUMMARY], summary);
	add_names(&sections);
	if (flavour->contexts)
		add_contexts(&sections);
	else
		add_functions(&sections);
	assemble(&sections, flavour->contexts, bytes);
}

static bool make_profile(const struct output *output, const struct call_tree *tree,
			 struct image *image, const struct binary_counts *counts,
			 struct text *bytes)
{
	struct flavour flavour = { tree != NULL,
				   image_has_symbol(image, "__llvm_fs_discriminator__") };
	enum source_dialect dialect =
		flavour.flow_sensitive ? DIALECT_LLVM_FLOW_SENSITIVE : DIALECT_LLVM;
	struct source_profile profile;

	if (image_traits(image) & TRAIT_PSEUDO_PROBES)
		return fail(
			output->error, ERROR_INPUT,
			"%s was built with -fpseudo-probe-for-profiling, and such a build ignores "
			"a profile of source lines; build it without that, or use -f llvm and "
			"llvm-profgen",
			image_short_name(image));
	source_profile_init(&profile);
	if (tree)
		source_profile_from_contexts(&profile, image, dialect, counts, tree,
					     output->threads);
	else
		source_profile_from_counts(&profile, image, dialect, counts, output->threads);
	return source_profile_write(output, image, &profile, bytes, write_profile, &flavour);
}

static const char *option(struct image *image)
{
	const struct debug_info *source = image_source(image);

	if (image_is_kernel(image))
		return "make LLVM=1 CLANG_AUTOFDO_PROFILE=@A";
	/* Clang turns on this inference itself. Without it, LLVM guesses how often most loops turn.
	 */
	if (source && source_has_rust(source))
		return "-Zprofile-sample-use=@P -Cllvm-args=-sample-profile-use-profi";
	return "-fprofile-sample-use=@P";
}

static const struct consumer clang = { .pattern_for = option, .is_option = true };

static bool make_flat(void *output, struct image *image, const struct binary_counts *counts,
		      struct text *bytes)
{
	return make_profile(output, NULL, image, counts, bytes);
}

static bool finish_flat(void *writer)
{
	return source_files_finish(
		writer, &(struct made_format){ &clang, make_flat, source_profile_why_empty });
}

const struct format clang_format = {
	.name = "clang",
	.extension = ".prof",
	.needs = NEEDS_COUNTS | NEEDS_PLAIN_SAMPLES | NEEDS_STORED_SAMPLES,
	.per_binary = true,
	.is_binary = true,
	.variant = &clang_contexts_format,
	PLAIN_SAMPLES_WRITER,
	.finish = finish_flat,
};

static void close_contexts(void *writer)
{
	call_tree_free(&((struct contexts_writer *)writer)->tree);
}

static void open_contexts(void *opaque, const struct output *output)
{
	struct contexts_writer *writer = opaque;

	writer->output = output;
	output->profile->other_tree = &writer->tree.tree;
	if (!call_tree_init(&writer->tree))
		(void)fail_memory(output->error);
}

static bool make_with_contexts(void *opaque, struct image *image,
			       const struct binary_counts *counts, struct text *bytes)
{
	struct contexts_writer *writer = opaque;

	return make_profile(writer->output, &writer->tree, image, counts, bytes);
}

static bool finish_contexts(void *opaque)
{
	struct contexts_writer *writer = opaque;
	const struct output *output = writer->output;
	struct call_tree *tree = &writer->tree;

	call_tree_sum_visits(tree);
	if (tree->tree.failed)
		return fail_memory(output->error);
	output->profile->counts.overflowed |= tree->overflowed;
	if (!tree->runs.count && output->profile->counts.ranges.count)
		return fail(output->error, ERROR_EMPTY,
			    "--contexts needs trace or branch stacks, and the recording has only "
			    "single branches; leave it out");
	if (tree->tree.unfitting_callchains)
		notes_add(output->notes, NOTE_WARNING, "stale-callchain",
			  "%" PRIu64 " of %" PRIu64 " samples were counted without their recorded "
			  "callers, which contradict their branches",
			  tree->tree.unfitting_callchains, tree->tree.callchains);
	if (tree->pruned)
		notes_add(
			output->notes, NOTE_HINT, "pruned-contexts",
			"there were too many contexts to keep, so the colder ones were merged into "
			"their functions along the way");
	return made_files_finish(
		output,
		&(struct made_format){ &clang, make_with_contexts, source_profile_why_empty },
		writer);
}

const struct format clang_contexts_format = {
	.name = "clang",
	.extension = ".prof",
	.needs = NEEDS_COUNTS | NEEDS_CONTEXTS | NEEDS_WINDOW_STACKS | NEEDS_CALLERS |
		 NEEDS_DEEP_CALLERS,
	.per_binary = true,
	.is_binary = true,
	.writer_size = sizeof(struct contexts_writer),
	.open = open_contexts,

	.finish = finish_contexts,
	.close = close_contexts,
};
