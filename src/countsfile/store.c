#include "countsfile/store.h"

#include "countsfile/wire/chunk_reader.h"
#include "countsfile/wire/chunk_writer.h"

enum {
	FILES_IN_GENERATION = 32,
	MEMORY_OF_GENERATION = 16 << 20,
	READ_SIZE = 32 << 10
};

struct file_reader {
	struct chunk_reader chunks;
	const struct scratch *bytes;
	uint64_t at, end;
	uint32_t *binary_numbers, *event_numbers;
	uint8_t buffer[READ_SIZE];
};

static struct scratch *bytes_of(struct generation *generation)
{
	generation->bytes.memory_limit = MEMORY_OF_GENERATION;
	return &generation->bytes;
}

struct scratch *store_bytes(struct store *store)
{
	return bytes_of(store->generations);
}

static bool read_stored(void *context, struct reader *bytes, struct error *error)
{
	struct file_reader *reader = context;

	*bytes = reader_of(reader->buffer, (size_t)MIN(reader->end - reader->at, READ_SIZE));
	reader->at += bytes->left;
	return scratch_read(reader->bytes, reader->at - bytes->left, reader->buffer, bytes->left,
			    error);
}

/* With no `numbering`, the rows are in the profile's numbers. */
static bool open_file(struct file_reader *reader, const struct generation *generation,
		      const struct stored_file *file, const struct numbering *numbering,
		      struct error *error)
{
	const struct head_map *map = &file->map;
	struct inflater *inflater = &reader->chunks.inflater;

	reader->bytes = &generation->bytes;
	reader->at = file->start;
	reader->end = file->end;
	reader->chunks.binary_numbers = reader->binary_numbers =
		calloc(map->binary_count + 1, sizeof(uint32_t));
	reader->chunks.event_numbers = reader->event_numbers =
		calloc(map->event_count + 1, sizeof(uint32_t));
	if (!reader->binary_numbers || !reader->event_numbers)
		return fail_memory(error);
	for (size_t i = 1; i <= map->binary_count; i++)
		reader->binary_numbers[i] =
			numbering ? numbering->binaries[map->images[i]] : map->images[i];
	for (size_t i = 0; i < map->event_count; i++)
		reader->event_numbers[i] =
			numbering ? numbering->events[map->events[i]] : map->events[i];
	*inflater = (struct inflater){ "a scratch file", read_stored, .context = reader };
	return inflater_init(inflater, error) &&
	       inflater_take(inflater, SIGNATURE_SIZE + sizeof(uint32_t), error) &&
	       chunk_reader_start(&reader->chunks, error) &&
	       chunk_reader_offer(&reader->chunks, NULL, error);
}

static void close_files(struct file_reader *readers, size_t count)
{
	for (size_t i = 0; readers && i < count; i++) {
		chunk_reader_free(&readers[i].chunks);
		free(readers[i].binary_numbers);
		free(readers[i].event_numbers);
	}
	free(readers);
}

bool store_replay(struct store *store, const struct stored_file *file, struct row_sink sink,
		  struct error *error)
{
	struct file_reader *reader = calloc(1, sizeof(*reader));
	bool going = reader ? open_file(reader, store->generations, file, NULL, error)
			    : fail_memory(error);

	for (bool ended = false; going && !ended;
	     ended = reader->chunks.rows.row.table == TABLE_END)
		going = reader->chunks.rows.step(&reader->chunks.rows, error) &&
			sink.add(sink.context, &reader->chunks.rows.row);
	close_files(reader, 1);
	return going;
}

static bool merge_generations(const struct generation *first, const struct generation *end,
			      const struct numbering *numbering, struct profile_rows *extra,
			      struct row_sink sink, struct error *error)
{
	struct rows *sources[STORE_GENERATIONS * FILES_IN_GENERATION + 2];
	size_t total = 0, count = 0;
	struct file_reader *readers;
	bool going;

	for (const struct generation *generation = first; generation < end; generation++)
		total += generation->files.count;
	going = (readers = calloc(total + 1, sizeof(*readers))) || fail_memory(error);
	for (const struct generation *generation = first; generation < end; generation++) {
		for (size_t i = 0; going && i < generation->files.count; i++, count++) {
			going = open_file(&readers[count], generation, &generation->files.items[i],
					  numbering, error);
			sources[count] = &readers[count].chunks.rows;
		}
	}
	sources[count] = extra ? &extra->rows : NULL;
	sources[count + 1] = extra ? &extra->cut.rows : NULL;
	going = going && rows_merge(sources, count + (extra ? 2 : 0), sink, error);
	close_files(readers, count);
	return going;
}

bool store_merge(const struct store *store, const struct numbering *numbering,
		 struct profile_rows *extra, struct row_sink sink, struct error *error)
{
	return merge_generations(store->generations, store->generations + STORE_GENERATIONS,
				 numbering, extra, sink, error);
}

static void mark_generation(const struct generation *generation, struct numbering *numbering)
{
	array_each(file, &generation->files) {
		for (size_t i = 1; i <= file->map.binary_count; i++)
			numbering->binaries[file->map.images[i]] = 1;
		for (size_t i = 0; i < file->map.event_count; i++)
			numbering->events[file->map.events[i]] = 1;
	}
}

bool store_is_empty(const struct store *store)
{
	for (size_t i = 0; i < STORE_GENERATIONS; i++)
		if (store->generations[i].files.count)
			return false;
	return true;
}

void store_mark(const struct store *store, struct numbering *numbering)
{
	for (size_t i = 0; i < STORE_GENERATIONS; i++)
		mark_generation(&store->generations[i], numbering);
}

static void clear_generation(struct generation *generation)
{
	array_each(file, &generation->files)
		head_map_free(&file->map);
	array_free(&generation->files);
	scratch_close(&generation->bytes);
}

struct appender {
	struct scratch *bytes;
	struct gzip gzip;
	struct error *error;
};

static bool append(void *context, const void *bytes, size_t size)
{
	struct appender *appender = context;

	return scratch_append(appender->bytes, bytes, size, appender->error);
}

static bool compress_part(void *context, const void *bytes, size_t size)
{
	return gzip_add(context, bytes, size);
}

static bool add_file(struct generation *generation, struct stored_file *file, struct error *error)
{
	file->end = generation->bytes.size;
	if (!array_push(&generation->files, *file))
		return fail_memory(error);
	file->map = (struct head_map){ 0 };
	return true;
}

static bool merge_into_next(struct generation *generation, struct profile *profile,
			    struct error *error)
{
	struct appender appender = { bytes_of(generation + 1), .error = error };
	struct chunk_writer writer = { compress_part, &appender.gzip, .error = error };
	struct stored_file file = { .start = appender.bytes->size };
	struct numbering numbering;
	bool merged = numbering_init(&numbering, profile);

	if (merged)
		mark_generation(generation, &numbering);
	merged = ((merged && numbering_finish(&numbering) &&
		   numbering_invert(&numbering, &file.map) &&
		   gzip_init(&appender.gzip, append, &appender)) ||
		  fail_memory(error)) &&
		 chunk_writer_start(&writer, &numbering.head, NULL, 0) &&
		 merge_generations(generation, generation + 1, &numbering, NULL,
				   (struct row_sink){ chunk_writer_add, &writer }, error) &&
		 gzip_finish(&appender.gzip) && add_file(generation + 1, &file, error);
	head_map_free(&file.map);
	chunk_writer_free(&writer);
	gzip_free(&appender.gzip);
	numbering_free(&numbering);
	clear_generation(generation);
	return merged;
}

bool store_add(struct store *store, struct profile *profile, struct stored_file *file,
	       struct error *error)
{
	if (!add_file(store->generations, file, error))
		return false;
	for (size_t i = 0; store->generations[i].files.count == FILES_IN_GENERATION; i++) {
		if (i + 1 == STORE_GENERATIONS)
			return fail(error, ERROR_OUTPUT, "there are more than 2^30 counts files");
		if (!merge_into_next(&store->generations[i], profile, error))
			return false;
	}
	return true;
}

void store_free(struct store *store)
{
	for (size_t i = 0; i < STORE_GENERATIONS; i++)
		clear_generation(&store->generations[i]);
	ledger_free(&store->ledger);
}
