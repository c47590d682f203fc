#include "symbol/dwarf/debug_info.h"

#include "base/parallel.h"
#include "base/sort.h"
#include "symbol/dwarf/dwarf_internal.h"
#include "symbol/symbols.h"

#include <dwarf.h>

enum {
	/* A reader is renewed after a part of the units. A new one must list them all again. */
	READER_UNITS = 32,
	READER_RENEWALS = 64,
};

struct listed_unit {
	Dwarf_Off offset;
	uint64_t size;
	bool wanted;
	atomic_bool read;
	struct source_unit unit;
};

struct debug_info {
	struct image *image;
	struct dwarf_files files;
	ARRAY(struct listed_unit) units;
	struct spans spans; /* an earlier unit has a greater value: linkers keep the first copy */
	unsigned version, gcc_version;
	bool rust;
	ARRAY(uint64_t) split_ids;
	struct dwarf_reader first;
	pthread_mutex_t reader_lock;
	ARRAY(struct dwarf_reader) idle_readers;
};

/* The largest come first, so that the threads end together. */
struct unit_task {
	uint64_t smallness;
	struct listed_unit *unit;
};

struct read_ahead {
	struct debug_info *source;
	ARRAY(struct unit_task) tasks;
};

struct reader_opening {
	struct debug_info *source;
	struct dwarf_reader reader;
	bool opened;
};

static bool list_units(struct debug_info *source)
{
	Dwarf_CU *handle = NULL;
	Dwarf_Half version;
	Dwarf_Die die;
	uint8_t type;
	int status;

	while ((status = dwarf_get_units(source->first.main, handle, &handle, &version, &type, &die,
					 NULL)) == 0) {
		Dwarf_Off offset = dwarf_dieoffset(&die), next;
		uint64_t id;

		if (type != DW_UT_compile && type != DW_UT_skeleton && type != DW_UT_partial &&
		    type != DW_UT_type)
			status = -1;
		if (status < 0 || dwarf_tag(&die) == DW_TAG_invalid)
			break;
		if (type == DW_UT_partial || type == DW_UT_type ||
		    !dwarf_hasattr(&die, DW_AT_stmt_list))
			continue;
		source->version = MAX(source->version, version);
		source->gcc_version = MAX(source->gcc_version, die_gcc_version(&die));
		source->rust |=
			dwarf_hasattr(&die, DW_AT_language) && dwarf_srclang(&die) == DW_LANG_Rust;
		if (type == DW_UT_skeleton &&
		    dwarf_cu_info(handle, NULL, NULL, NULL, NULL, &id, NULL, NULL) == 0 &&
		    !array_push(&source->split_ids, id))
			return false;
		if (dwarf_nextcu(source->first.main, offset - dwarf_cuoffset(&die), &next, NULL,
				 NULL, NULL, NULL) != 0)
			next = offset;
		/* From the unit itself, since Clang writes no .debug_aranges. */
		if (!array_push(&source->units,
				(struct listed_unit){ .offset = offset, .size = next - offset }) ||
		    !die_add_spans(&die, source->image, &source->spans,
				   UINT32_MAX - (uint32_t)(source->units.count - 1)))
			return false;
	}
	if (status != 1)
		image_note_debug_fault(
			source->image, 0,
			"%s: .debug_info is damaged, or of an unknown version, after "
			"%zu compile units",
			source->files.stamp->path, source->units.count);
	return true;
}

static void open_source(void *context)
{
	struct debug_info *source = context;

	if (dwarf_files_open(&source->files, source->image, &source->first) && !list_units(source))
		images_out_of_memory(source->image->set);
	dwarf_files_finish_opening(&source->files);
	if (source->split_ids.count)
		split_package_open(&source->files, source->split_ids.items,
				   source->split_ids.count);
}

static void close_readers(struct debug_info *source)
{
	array_each(reader, &source->idle_readers)
		dwarf_reader_close(reader);
	source->idle_readers.count = 0;
}

struct debug_info *source_load(struct image *image)
{
	struct debug_info *source = calloc(1, sizeof(*source));

	if (!source) {
		images_out_of_memory(image->set);
		return NULL;
	}
	source->image = image;
	pthread_mutex_init(&source->reader_lock, NULL);
	if (!call_libdw(image->set, open_source, source) || !source->units.count) {
		source_unload(source);
		return NULL;
	}
	spans_index(&source->spans);
	if (array_push(&source->idle_readers, source->first))
		source->first = (struct dwarf_reader){ 0 };
	return source;
}

void source_unload(struct debug_info *source)
{
	if (!source)
		return;
	array_each(listed, &source->units)
		source_unit_free(&listed->unit);
	array_free(&source->units);
	array_free(&source->spans);
	array_free(&source->split_ids);
	close_readers(source);
	array_free(&source->idle_readers);
	dwarf_reader_close(&source->first);
	dwarf_files_close(&source->files);
	pthread_mutex_destroy(&source->reader_lock);
	free(source);
}

static void open_reader(void *context)
{
	struct reader_opening *opening = context;

	opening->opened = dwarf_reader_open(&opening->reader, &opening->source->files);
}

/* The image's lock is held, by this thread or by the one that it works for. */
static void read_unit(struct debug_info *source, struct listed_unit *listed)
{
	size_t limit = MAX(READER_UNITS, source->units.count / READER_RENEWALS);
	struct reader_opening own = { .source = source };
	bool sound = true;

	pthread_mutex_lock(&source->reader_lock);
	if (source->idle_readers.count)
		own.reader = source->idle_readers.items[--source->idle_readers.count];
	else
		sound = call_libdw(source->image->set, open_reader, &own) &&
			(own.opened || images_out_of_memory(source->image->set));
	pthread_mutex_unlock(&source->reader_lock);
	sound = sound &&
		source_unit_read(&listed->unit, &source->files, &own.reader, listed->offset);
	atomic_store_explicit(&listed->read, true, memory_order_release);
	pthread_mutex_lock(&source->reader_lock);
	sound = sound && ++own.reader.units < limit &&
		array_push(&source->idle_readers, own.reader);
	pthread_mutex_unlock(&source->reader_lock);
	if (!sound)
		dwarf_reader_close(&own.reader);
}

static struct listed_unit *unit_at(struct debug_info *source, uint64_t address)
{
	const struct span *span = spans_find(&source->spans, address);

	return span ? &source->units.items[UINT32_MAX - span->value] : NULL;
}

static void run_task(void *context, size_t index)
{
	struct read_ahead *ahead = context;

	read_unit(ahead->source, ahead->tasks.items[index].unit);
}

void source_keep_details(struct debug_info *source)
{
	pthread_mutex_lock(&source->image->lock);
	source->files.detailed = true;
	pthread_mutex_unlock(&source->image->lock);
}

void source_read_ahead(struct debug_info *source, const uint64_t *addresses, size_t count,
		       size_t threads)
{
	struct read_ahead ahead = { .source = source };

	pthread_mutex_lock(&source->image->lock);
	for (size_t i = 0; i < count; i++) {
		struct listed_unit *listed = unit_at(source, addresses[i]);

		/* One that finds no room here is read when it is looked up. */
		if (listed && !listed->wanted && !listed->read)
			listed->wanted = array_push(&ahead.tasks,
						    (struct unit_task){ ~listed->size, listed });
	}
	array_sort_by_key(&ahead.tasks, unit);
	parallel_for(threads, ahead.tasks.count, run_task, &ahead);
	close_readers(source);
	pthread_mutex_unlock(&source->image->lock);
	array_free(&ahead.tasks);
}

const struct source_row *source_row_at(struct debug_info *source, uint64_t address,
				       const struct source_unit **unit)
{
	struct listed_unit *listed = unit_at(source, address);
	const struct source_row *row;
	size_t count;

	if (!listed)
		return NULL;
	if (!atomic_load_explicit(&listed->read, memory_order_acquire)) {
		pthread_mutex_lock(&source->image->lock);
		if (!listed->read)
			read_unit(source, listed);
		pthread_mutex_unlock(&source->image->lock);
	}
	*unit = &listed->unit;
	row = listed->unit.rows.items;
	count = listed->unit.rows.count;
	if (!count || address < row->address || address >= row[count - 1].address)
		return NULL;
	return row + binary_search(i, 1, count, row[i].address <= address) - 1;
}

unsigned source_gcc_version(const struct debug_info *source)
{
	return source->gcc_version;
}

bool source_has_only_lines(const struct debug_info *source)
{
	array_each(listed, &source->units)
		if (listed->read && listed->unit.only_lines)
			return true;
	return false;
}

bool source_has_rust(const struct debug_info *source)
{
	return source->rust;
}

unsigned image_dwarf_version(struct image *image)
{
	const struct debug_info *source = image_source(image);

	return source ? source->version : 0;
}
