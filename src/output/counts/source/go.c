/*
 * A pprof profile as `go build -pgo` reads it. Go looks only at the last two locations of a sample,
 * and weighs each call among their frames, inlined ones included, by the sample's value. From
 * counts, the value is what ran in a function's machine code, shared among its callers by how often
 * each one called.
 */
#include "analysis/compiler/function_calls.h"
#include "analysis/coverage.h"
#include "base/sort.h"
#include "output/counts/count_lines.h"
#include "output/counts/plain_samples.h"
#include "output/stacks/pprof_tables.h"
#include "symbol/dwarf/debug_info.h"
#include "symbol/traits.h"

struct go_sample {
	uint64_t leaf, call; /* offsets; the second plus 1, or 0 if the caller is unknown */
	uint64_t value;
};

/* A function's own code, or that of one call that is inlined into it. */
struct body {
	uint64_t start; /* of the function, as an offset */
	const struct source_scope *inlined;
	uint64_t leaf; /* one of its instructions */
	uint64_t value;
};

struct go_binary {
	struct image *image;
	ARRAY(struct go_sample) samples;
	bool failed;
};

static void add_sample(struct go_binary *binary, uint64_t leaf, uint64_t call, uint64_t value)
{
	binary->failed |= !array_push(&binary->samples, (struct go_sample){ leaf, call, value });
}

/* Adds some of the code from `at` to `end`, and returns where it stopped. */
static uint64_t add_to_body(struct go_binary *binary, struct table *bodies, uint64_t at,
			    uint64_t end, uint64_t count)
{
	struct debug_info *source = image_source(binary->image);
	const struct source_unit *unit = NULL;
	const struct source_row *row = source ? source_row_at(source, at, &unit) : NULL;
	bool inlined = row && row->scope && unit->scopes.items[row->scope - 1].caller;
	uint64_t next = MIN(row ? row[1].address : (at | 3) + 1, end), offset = 0;
	const struct function *function = image_offset(binary->image, at, &offset)
						  ? image_function(binary->image, offset)
						  : NULL;
	struct body key = { .inlined = inlined ? &unit->scopes.items[row->scope - 1] : NULL },
		    *body;

	if (!function)
		return next;
	key.start = function->start;
	body = table_add(bodies, &key, &binary->failed);
	if (body && !body->value)
		body->leaf = offset;
	if (body)
		body->value =
			saturated_sum(body->value, saturated_product(count, (next - at + 3) / 4));
	return next;
}

static void share_among_callers(struct go_binary *binary, const struct body *body,
				const struct function_calls *calls)
{
	size_t first = array_search(call, calls, call->to < body->start), end = first;
	double total = 0;

	for (; end < calls->count && calls->items[end].to == body->start; end++)
		total += (double)calls->items[end].count;
	if (first == end)
		add_sample(binary, body->leaf, 0, body->value);
	for (size_t i = first; i < end; i++) {
		double share = (double)body->value * ((double)calls->items[i].count / total);

		add_sample(binary, body->leaf, calls->items[i].from + 1,
			   MAX(MIN((uint64_t)(share + 0.5), body->value), 1));
	}
}

static void sample_counts(struct go_binary *binary, const struct binary_counts *counts,
			  struct counts *all)
{
	struct table bodies = TABLE_OF(struct body, leaf);
	struct function_calls calls = { 0 };
	struct coverage coverage = { 0 };

	binary->failed |= !coverage_by_address(&coverage, binary->image, counts->ranges,
					       counts->range_count) ||
			  !function_calls_find(&calls, binary->image, counts);
	all->overflowed |= coverage.overflowed;
	array_each(span, &coverage.spans)
		for (uint64_t at = span->start, last = 0; at < span->end && at >= last;)
			at = add_to_body(binary, &bodies, last = at, span->end, span->count);
	for (size_t i = 0; i < bodies.count; i++)
		share_among_callers(binary, table_at(&bodies, i), &calls);
	table_free(&bodies);
	array_free(&calls);
	array_free(&coverage.spans);
}

static void sample_stacks(struct go_binary *binary, const struct profile *profile)
{
	table_each(const struct stack_entry, entry, &profile->stacks.entries) {
		place_t call = 0;

		if (place_image(entry->leaf) != image_id(binary->image) || !entry->value)
			continue;
		if (entry->node)
			call = place_of_call(
				profile->images,
				stacks_node(&profile->stacks, entry->node)->return_place,
				entry->leaf);
		add_sample(binary, place_offset(entry->leaf),
			   place_image(call) == image_id(binary->image) ? place_offset(call) + 1
									: 0,
			   MIN(entry->value, (uint64_t)INT64_MAX));
	}
}

static bool write_samples(struct go_binary *binary, struct pprof_tables *tables,
			  struct outfile *file)
{
	uint32_t id = image_id(binary->image);
	uint64_t locations[2];
	int64_t values[1];
	Pprof__Sample sample = PPROF__SAMPLE__INIT, *pointer = &sample;
	Pprof__Profile piece = PPROF__PROFILE__INIT;

	piece.samples = &pointer;
	piece.n_samples = sample.n_values = 1;
	sample.values = values;
	sample.location_ids = locations;
	array_add_up_by_key(&binary->samples, value, sum, own,
			    sum->value = saturated_sum(sum->value, own->value));
	array_each(own, &binary->samples) {
		locations[0] = pprof_location(tables, place_of(id, own->leaf));
		if (own->call)
			locations[1] = pprof_location(tables, place_of(id, own->call - 1));
		sample.n_location_ids = own->call ? 2 : 1;
		values[0] = (int64_t)MIN(own->value, (uint64_t)INT64_MAX);
		if (!pprof_write_piece(file, &piece))
			return false;
	}
	return true;
}

static bool write_binaries(const struct binary_files *files, bool from_samples,
			   struct outfile *file)
{
	const struct output *output = files->output;
	struct profile *profile = output->profile;
	struct counts_index index = { 0 };
	struct pprof_tables tables;
	size_t samples = 0;
	bool written;

	pprof_tables_init(&tables, profile->images);
	tables.failed |= !counts_index_build(&index, &profile->counts);
	written = pprof_write_type(&tables, file, "samples", "count", true);
	for (size_t i = 0; written && !tables.failed && i < files->list.count; i++) {
		struct go_binary binary = { .image = files->list.items[i].image };
		struct binary_counts counts = counts_index_find(&index, binary.image);

		if (from_samples)
			sample_stacks(&binary, profile);
		else
			sample_counts(&binary, &counts, &profile->counts);
		tables.failed |= binary.failed;
		written = write_samples(&binary, &tables, file);
		samples += binary.samples.count;
		array_free(&binary.samples);
	}
	written = written && pprof_tables_write(&tables, file) &&
		  (!tables.failed || fail_memory(output->error)) && counts_are_sound(output) &&
		  images_check(profile->images, output->error) &&
		  (samples || fail(output->error, ERROR_EMPTY,
				   "nothing was written: the Go binary has no symbols; build it "
				   "without -ldflags=-s"));
	pprof_tables_free(&tables);
	counts_index_free(&index);
	return written;
}

static bool is_wanted(struct image *image)
{
	return image_selected(image) && image_traits(image) & TRAIT_GO;
}

static bool are_one_program(const struct binary_files *files)
{
	const char *name = NULL;

	array_each(binary, &files->list) {
		if (!is_wanted(binary->image))
			continue;
		if (name && strcmp(name, image_short_name(binary->image)) != 0)
			return false;
		name = image_short_name(binary->image);
	}
	return true;
}

static bool keep_go_binaries(struct binary_files *files)
{
	const struct output *output = files->output;
	struct text names = { 0 };
	size_t count;

	binary_files_sort(files);
	count = binary_files_list(files, is_wanted, &names);
	if (!count) {
		binary_files_list(files, NULL, &names);
		error_set(output->error, ERROR_EMPTY,
			  "nothing was written: no Go binary was %s among those that ran (%s); "
			  "supply it with --binary",
			  output->one_binary ? "chosen" : "found", text_string(&names));
	} else if (!are_one_program(files)) {
		error_set(output->error, ERROR_INPUT,
			  "nothing was written: the functions of %s share their names, so a "
			  "profile would mix them; choose one with --binary",
			  text_string(&names));
		count = 0;
	} else if (count > 1) {
		notes_add(output->notes, NOTE_HINT, "several-go-binaries",
			  "the profile adds up these builds of one program: %s",
			  text_string(&names));
	}
	output->notes->failed |= names.failed;
	text_free(&names);
	binary_files_keep(files, is_wanted);
	return count > 0;
}

static bool lacks_dwarf(struct image *image)
{
	return !image_source(image);
}

static const struct obstacle no_dwarf = {
	lacks_dwarf, "no-line-tables",
	"no DWARF, without which go build can match no call and rejects the profile; build without "
	"-ldflags=-w or -s, and record again",
	true
};

static bool finish(void *opaque)
{
	const struct plain_samples *writer = opaque;
	const struct output *output = writer->output;
	struct binary_files files = { .output = output };
	struct weighted_places places = { 0 };
	bool from_samples = plain_samples_are_all(writer);
	bool written =
		counts_are_sound(output) &&
		(from_samples
			 ? plain_samples_event(output) && offer_sampled_binaries(&files, &places)
			 : offer_counted_binaries(&files)) &&
		keep_go_binaries(&files) && write_binaries(&files, from_samples, output->file) &&
		outfile_commit(output->file);

	if (written)
		advise_of(&files, &no_dwarf);
	if (written && !lacks_dwarf(files.list.items->image))
		advise_for_one_file(&files, &(struct consumer){ .pattern = "go build -pgo=@P" });
	binary_files_free(&files);
	array_free(&places);
	return written;
}

const struct format go_format = {
	.name = "go",
	.extension = ".pgo",
	.needs = NEEDS_COUNTS | NEEDS_PLAIN_SAMPLES | NEEDS_STORED_SAMPLES,
	.is_binary = true,
	.read_in_gzip = true,
	.go_only = true,
	.one_file = true,
	.file_flags = OUTFILE_GZIP,
	PLAIN_SAMPLES_WRITER,
	.finish = finish,
};
