#include "countsfile/counts_file.h"

#include "countsfile/wire/chunk_reader.h"
#include "countsfile/wire/version1.h"

#include <inttypes.h>

struct file_input {
	struct source *source;
	uint64_t position;
	struct scratch *copy; /* or NULL */
	struct hasher hasher; /* or zeroed */
};

bool counts_file_detect(const uint8_t *start, size_t size)
{
	uint8_t first[SIGNATURE_SIZE];
	z_stream stream = { .next_in = (Bytef *)start,
			    .avail_in = (uInt)size,
			    .next_out = first,
			    .avail_out = sizeof(first) };
	int status;

	if (size < 2 || start[0] != 0x1f || start[1] != 0x8b)
		return false;
	status = inflateInit2(&stream, GZIP_WINDOW_BITS);
	status = status == Z_OK ? inflate(&stream, Z_NO_FLUSH) : status;
	inflateEnd(&stream);
	/* Reading it will then report the lack of memory. */
	return (status == Z_MEM_ERROR && stream.avail_out) ||
	       (!stream.avail_out && memcmp(first, COUNTS_SIGNATURE, sizeof(first)) == 0);
}

static bool read_source(void *context, struct reader *bytes, struct error *error)
{
	struct file_input *input = context;

	if (!source_next(input->source, input->position, bytes, error))
		return false;
	input->position += bytes->left;
	if (input->hasher.state)
		hasher_add(&input->hasher, bytes->at, bytes->left);
	return !input->copy || scratch_append(input->copy, bytes->at, bytes->left, error);
}

static bool read_version(struct inflater *inflater, uint32_t *version, struct error *error)
{
	struct reader start;
	const uint8_t *found;

	if (!inflater_take(inflater, SIGNATURE_SIZE + sizeof(*version), error))
		return false;
	start = reader_of(inflater->bytes.items, inflater->bytes.count);
	found = read_bytes(&start, SIGNATURE_SIZE);
	*version = read_u32(&start);
	if (!found || memcmp(found, COUNTS_SIGNATURE, SIGNATURE_SIZE) != 0)
		return fail_memory(error);
	if (!*version)
		return inflater_fail(inflater, "it has no version", error);
	return *version <= COUNTS_VERSION ||
	       fail(error, ERROR_INPUT,
		    "%s: counts file of version %" PRIu32
		    ", but this auxprof reads up to version %d; use a newer one",
		    inflater->name, *version, COUNTS_VERSION);
}

static bool check_rows(struct chunk_reader *reader, struct workload *workload,
		       struct images *images, struct error *error)
{
	const struct stored_row *row = &reader->rows.row;

	while (reader->rows.step(&reader->rows, error) && row->table != TABLE_END)
		workload_add(workload, row);
	return error->kind == ERROR_NONE &&
	       workload_check(workload, reader->head, images, reader->inflater.name,
			      reader->inflater.stream.total_in, error);
}

/* From here on a failure is not the file's alone, so it must not be skipped for it. */
static bool keep_file(struct store *store, struct stored_file *file, struct loader *loader)
{
	struct error *error = loader->error;

	file->end = store_bytes(store)->size;
	if (head_map_keeps_order(&file->map, loader->profile->images)
		    ? store_add(store, loader->profile, file, error)
		    : store_replay(store, file, (struct row_sink){ loader_add, loader }, error))
		return true;
	error->kind = error->kind == ERROR_INPUT ? ERROR_OUTPUT : error->kind;
	return false;
}

/* It goes on to the recordings if there is a ledger. */
static struct counts_survey read_beginning(struct source *source, struct ledger *ledger,
					   struct error *error)
{
	struct file_input input = { .source = source };
	struct chunk_reader reader = { .inflater = { source->name, read_source,
						     .context = &input } };
	struct counts_survey survey = { 0 };

	if (inflater_init(&reader.inflater, error) &&
	    read_version(&reader.inflater, &survey.version, error) && survey.version > 2 &&
	    chunk_reader_start(&reader, error) &&
	    (!ledger || chunk_reader_offer(&reader, ledger, error))) {
		survey.recordings = reader.head->recordings;
		survey.parts = reader.head->parts;
	}
	chunk_reader_free(&reader);
	return survey;
}

struct counts_survey counts_file_survey(struct source *source)
{
	return read_beginning(source, NULL, &(struct error){ 0 });
}

bool counts_file_offer(struct source *source, struct ledger *ledger, struct error *error)
{
	return read_beginning(source, ledger, error).recordings > 0;
}

/* A file that lists no recordings is known by its own bytes, all of which have been read. */
static bool is_new_as_a_whole(const struct file_input *input, struct ledger *ledger,
			      struct error *error)
{
	array_last(&ledger->inputs)->is_old_file = true;
	return ledger_offer(ledger,
			    &(struct recording_id){ .bytes = hasher_fingerprint(&input->hasher) },
			    error) &&
	       !ledger_is_repeat(ledger);
}

static bool check_chunks(struct chunk_reader *reader, struct workload *workload,
			 struct images *images, struct ledger *ledger, struct error *error)
{
	return chunk_reader_start(reader, error) && chunk_reader_offer(reader, ledger, error) &&
	       check_rows(reader, workload, images, error) &&
	       (reader->head->recordings
			? !ledger_is_repeat(ledger)
			: is_new_as_a_whole(reader->inflater.context, ledger, error));
}

bool counts_file_read(struct source *source, struct counts_use use, struct profile *profile,
		      struct store *store, struct error *error)
{
	bool is_used = use.counts || use.stacks;
	struct file_input input = { source, .copy = is_used ? store_bytes(store) : NULL };
	struct chunk_reader reader = { .inflater = { source->name, read_source,
						     .context = &input } };
	struct loader loader = { profile, use.counts, use.stacks, .error = error };
	struct stored_file file = { .start = store_bytes(store)->size };
	struct workload workload = { use.counts && !use.merges, is_used,
				     .spells_stacks = use.stacks && !use.merges };
	struct ledger *ledger = &store->ledger;
	uint32_t version;
	bool read = ledger_begin(ledger, source->name, error) &&
		    hasher_init(&input.hasher, error) && inflater_init(&reader.inflater, error) &&
		    read_version(&reader.inflater, &version, error);

	if (read && version == 1) {
		input.copy = NULL;
		read = version1_take(&reader.inflater, error) &&
		       is_new_as_a_whole(&input, ledger, error) &&
		       version1_read(&reader.inflater, &workload, &loader);
	} else if (read) {
		read = check_chunks(&reader, &workload, profile->images, ledger, error) &&
		       head_read(reader.head, source->name, use.counts, profile, &file.map,
				 error) &&
		       (!is_used || keep_file(store, &file, &loader));
	}
	if (read) {
		array_last(&ledger->inputs)->is_counts_file = true;
		ledger_accept(ledger);
	}
	hasher_free(&input.hasher);
	head_map_free(&file.map);
	chunk_reader_free(&reader);
	loader_free(&loader);
	return read;
}

/* The merge needs numbers that are in order, and the profile its own. */
struct loading {
	struct loader loader;
	struct head_map map;
	ARRAY(place_t) callers;
};

static bool load_row(void *context, const struct stored_row *merged)
{
	struct loading *loading = context;
	const uint32_t *images = loading->map.images;
	struct stored_row row = *merged;

	if (row.table == TABLE_STACKS && !loader_takes_stack_rows(&loading->loader))
		return true;
	if (!array_reserve(&loading->callers, row.depth))
		return fail_memory(loading->loader.error);
	for (size_t i = 0; i < row.depth; i++)
		loading->callers.items[i] = place_renumbered(row.callers[i], images);
	row.callers = loading->callers.items;
	row.key[0] = place_renumbered(row.key[0], images);
	if (row.table == TABLE_BRANCHES)
		row.key[1] = place_renumbered(row.key[1], images);
	if (row.table == TABLE_STACKS)
		row.event = loading->map.events[row.event];
	return loader_add(&loading->loader, &row);
}

/* With no such binary all are loaded, so that the writer can say which there are. */
static bool select_binaries(struct loading *loading, const struct numbering *numbering,
			    bool **selected)
{
	struct images *images = numbering->profile->images;

	if (!(*selected = calloc((size_t)numbering->image_count + 1, sizeof(**selected))))
		return false;
	for (size_t i = 1; i <= loading->map.binary_count; i++) {
		uint32_t id = loading->map.images[i];

		if (((*selected)[id] = image_selected(images_at(images, id))))
			loading->loader.selected = *selected;
	}
	return true;
}

bool counts_files_load(struct store *store, struct counts_use use, struct profile *profile,
		       struct error *error)
{
	struct loading loading = { .loader = { profile, use.counts, use.stacks, .error = error } };
	struct numbering numbering;
	bool *selected = NULL, loaded;

	if (use.merges || store_is_empty(store))
		return true;
	if ((loaded = numbering_init(&numbering, profile)))
		store_mark(store, &numbering);
	loaded = ((loaded && numbering_finish(&numbering) &&
		   numbering_invert(&numbering, &loading.map) &&
		   (!use.selected || select_binaries(&loading, &numbering, &selected))) ||
		  fail_memory(error)) &&
		 store_merge(store, &numbering, NULL, (struct row_sink){ load_row, &loading },
			     error);
	free(selected);
	array_free(&loading.callers);
	head_map_free(&loading.map);
	loader_free(&loading.loader);
	numbering_free(&numbering);
	store_free(store);
	return loaded;
}
