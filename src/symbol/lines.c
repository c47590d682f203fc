/* What is kept of an image's debug information: its source, the frames made from it, its faults. */
#include "symbol/dwarf/debug_info.h"
#include "symbol/symbol_internal.h"
#include "symbol/symbols.h"

#include <stdarg.h>

/* The instructions of a row share their frames. */
struct resolved {
	const struct source_row *row;
	const struct function *function;
	struct source_frame *frames;
	size_t count;
};

struct demangled {
	const char *symbol, *name;
};

struct lines {
	bool sought;
	struct debug_info *source;
	struct table resolved, demangled;
	pthread_mutex_t fault_lock;
	uint64_t fault_rank;
	char fault[600];
};

static struct lines *lines_of(struct image *image)
{
	if (image->lines)
		return image->lines;
	image->lines = calloc(1, sizeof(*image->lines));
	if (!image->lines) {
		images_out_of_memory(image->set);
		return NULL;
	}
	image->free_names = image_free_names;
	image->lines->resolved = TABLE_OF(struct resolved, frames);
	image->lines->demangled = TABLE_OF(struct demangled, name);
	pthread_mutex_init(&image->lines->fault_lock, NULL);
	return image->lines;
}

void lines_free(struct lines *lines)
{
	if (!lines)
		return;
	table_each(struct resolved, entry, &lines->resolved)
		free(entry->frames);
	table_free(&lines->resolved);
	table_free(&lines->demangled);
	source_unload(lines->source);
	pthread_mutex_destroy(&lines->fault_lock);
	free(lines);
}

void image_note_debug_fault(struct image *image, uint64_t rank, const char *format, ...)
{
	struct lines *lines = lines_of(image);
	va_list arguments;

	/* libelf and libdw report that like damage. */
	if (allocation_failed(0))
		images_out_of_memory(image->set);
	if (!lines)
		return;
	pthread_mutex_lock(&lines->fault_lock);
	if (!lines->fault[0] || rank < lines->fault_rank) {
		va_start(arguments, format);
		vsnprintf(lines->fault, sizeof(lines->fault), format, arguments);
		va_end(arguments);
		lines->fault_rank = rank;
	}
	pthread_mutex_unlock(&lines->fault_lock);
}

const char *image_debug_fault(struct image *image)
{
	const char *fault;

	pthread_mutex_lock(&image->lock);
	fault = image->lines && image->lines->fault[0] ? image->lines->fault : NULL;
	pthread_mutex_unlock(&image->lock);
	return fault;
}

static int by_name(const void *left, const void *right)
{
	return image_compare(*(struct image *const *)left, *(struct image *const *)right);
}

void images_warn_of_debug_faults(struct images *images, struct notes *notes)
{
	ARRAY(struct image *) faulty = { 0 };

	for (uint32_t id = 1, count = images_count(images); id <= count; id++)
		if (image_debug_fault(images_at(images, id)))
			notes->failed |= !array_push(&faulty, images_at(images, id));
	array_sort(&faulty, by_name);
	array_each(image, &faulty)
		notes_add(notes, NOTE_WARNING, "unreadable-debug-info",
			  "names or lines of %s are missing, as its debug information is "
			  "unreadable: %s",
			  image_short_name(*image), (*image)->lines->fault);
	array_free(&faulty);
}

struct debug_info *image_source(struct image *image)
{
	struct debug_info *source = NULL;
	struct lines *lines;

	image_load(image);
	pthread_mutex_lock(&image->lock);
	lines = lines_of(image);
	if (lines && !lines->sought)
		lines->source = source_load(image);
	if (lines) {
		lines->sought = true;
		source = lines->source;
	}
	pthread_mutex_unlock(&image->lock);
	return source;
}

static struct source_frame frame_of(struct image *image, const struct source_scope *scope)
{
	const char *symbol = scope->name ? scope->name : "[unknown]";
	struct demangled *known =
		table_intern(&image->lines->demangled, &(struct demangled){ .symbol = symbol });

	if (!known)
		images_out_of_memory(image->set);
	else if (!known->name)
		known->name = image_demangle(image, symbol);
	return (struct source_frame){ .name = known ? known->name : symbol,
				      .symbol = symbol,
				      .function_line = scope->line };
}

static void resolve(struct image *image, const struct source_unit *unit, struct resolved *resolved)
{
	const struct source_scope *scopes = unit->scopes.items;
	uint32_t file = resolved->row->file, line = resolved->row->line;
	struct source_frame *frame;
	size_t count = 0;

	for (uint32_t number = resolved->row->scope; number; number = scopes[number - 1].caller)
		count++;
	frame = resolved->frames = calloc(MAX(count, 1), sizeof(*frame));
	if (!frame) {
		images_out_of_memory(image->set);
		return;
	}
	resolved->count = MAX(count, 1);
	*frame = (struct source_frame){ .file = names_at(&unit->files, file), .line = line };
	for (uint32_t number = resolved->row->scope; number; number = scopes[number - 1].caller) {
		*frame = frame_of(image, &scopes[number - 1]);
		frame->file = names_at(&unit->files, file);
		frame++->line = line;
		file = scopes[number - 1].call_file;
		line = scopes[number - 1].call_line;
	}
	if (!resolved->function)
		return;
	/* The symbol tells apart the copies of a function, and agrees with image_function(). */
	frame = &resolved->frames[resolved->count - 1];
	frame->name = function_frame(image, resolved->function)->name;
	frame->symbol = resolved->function->symbol;
}

size_t image_frames(struct image *image, uint64_t offset, const struct source_frame **frames)
{
	struct resolved key = { .function = image_function(image, offset) }, *resolved = NULL;
	struct debug_info *source = image_source(image);
	const struct source_unit *unit = NULL;
	uint64_t address;
	size_t count;

	if (source && image_address(image, offset, &address))
		key.row = source_row_at(source, address, &unit);
	pthread_mutex_lock(&image->lock);
	if (key.row && (key.row->scope || key.function) &&
	    !(resolved = table_intern(&image->lines->resolved, &key)))
		images_out_of_memory(image->set);
	if (resolved && !resolved->count)
		resolve(image, unit, resolved);
	if (resolved && resolved->count) {
		*frames = resolved->frames;
		count = resolved->count;
	} else {
		*frames = key.function ? function_frame(image, key.function) : NULL;
		count = key.function != NULL;
	}
	pthread_mutex_unlock(&image->lock);
	return count;
}
