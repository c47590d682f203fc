/* The files that hold an image's DWARF, and libdw's handles on them, each for one thread. */
#include "symbol/dwarf/dwarf_internal.h"

#include "image/find/lookup.h"
#include "symbol/deep_stack.h"

#include <dwarf.h>
#include <elfutils/libdwelf.h>
#include <errno.h>
#include <limits.h>
#include <setjmp.h>

enum {
	LIBDW_STACK = 256 << 10 /* for libdw, and for the search for debug files */
};

struct libdw_call {
	void (*task)(void *context);
	void *context;
	bool completed;
};

/* libdw exits when memory runs out, unless it has a handler, which must not return. */
static _Thread_local jmp_buf *escape;

__attribute__((noreturn)) static void escape_from_libdw(void)
{
	longjmp(*escape, 1);
}

static void guard_call(void *argument)
{
	struct libdw_call *call = argument;
	jmp_buf way_out;

	if (!setjmp(way_out)) {
		escape = &way_out;
		errno = 0;
		call->task(call->context);
		call->completed = !allocation_failed(0);
	}
	escape = NULL;
}

bool call_libdw(struct images *images, void (*task)(void *context), void *context)
{
	struct libdw_call call = { task, context, false };

	return (call_with_stack(LIBDW_STACK, guard_call, &call) && call.completed) ||
	       images_out_of_memory(images);
}

const char *die_string(Dwarf_Die *die, unsigned name)
{
	Dwarf_Attribute attribute;

	return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
}

uint32_t die_number(Dwarf_Die *die, unsigned name)
{
	Dwarf_Attribute attribute;
	Dwarf_Word value;

	return dwarf_formudata(dwarf_attr_integrate(die, name, &attribute), &value)
		       ? 0
		       : (uint32_t)value;
}

static Dwarf *begin(const struct debug_elf *own)
{
	Dwarf *dwarf = dwarf_begin_elf(own->file.elf, DWARF_C_READ, NULL);

	if (dwarf)
		dwarf_new_oom_handler(dwarf, escape_from_libdw);
	return dwarf;
}

bool dwarf_reader_open(struct dwarf_reader *reader, const struct dwarf_files *files)
{
	if (!reader->main && !(reader->main = begin(&files->main)))
		return false;
	if (!files->shared.file.elf || reader->shared)
		return true;
	reader->shared = begin(&files->shared);
	dwarf_setalt(reader->main, reader->shared);
	return reader->shared != NULL;
}

void dwarf_reader_close(struct dwarf_reader *reader)
{
	dwarf_end(reader->main);
	dwarf_end(reader->shared);
	*reader = (struct dwarf_reader){ 0 };
}

static bool unpack(struct debug_elf *own, struct image *image, const char *path)
{
	const char *fault = debug_elf_unpack(own, image);

	if (fault)
		image_note_debug_fault(image, 0, "%s: %s", path, fault);
	return !fault;
}

struct shared_search {
	struct build_id id;
	struct debug_elf *found;
};

static bool accept_shared(struct lookup *lookup, const char *path)
{
	const struct shared_search *search = lookup->context;
	struct elf_file *file = &search->found->file;

	if (!elf_file_open(file, path) && build_id_compare(&file->build_id, &search->id) == 0 &&
	    unpack(search->found, lookup->image, path)) {
		/* This reads the last of what libdw needs. */
		dwarf_end(begin(search->found));
		image_end_reading(lookup->image, &(struct file_stamp){ (char *)path, file->status },
				  file);
		return true;
	}
	if (allocation_failed(0))
		images_out_of_memory(lookup->image->set);
	debug_elf_close(search->found);
	return false;
}

/* False if there is one and it is missing. libdw would look for it with none of our checks. */
static bool open_shared(struct dwarf_files *files, Dwarf *main)
{
	struct shared_search search = { .found = &files->shared };
	struct lookup lookup = { files->image, accept_shared, &search };
	const char *symfs = files->image->set->search.symfs, *path = files->stamp->path, *name;
	const void *id;
	ssize_t id_size = dwelf_dwarf_gnu_debugaltlink(main, &name, &id);

	if (id_size < 0)
		image_note_debug_fault(files->image, 0, "%s: its .gnu_debugaltlink is damaged",
				       path);
	if (id_size <= 0)
		return id_size == 0;
	search.id = build_id_of(id, (size_t)id_size);
	if (lookup_path(&lookup, "%.*s%s", (int)(path_file_name(path) - path), path, name) ||
	    (symfs && lookup_path(&lookup, "%s/%s", symfs, name)) || accept_shared(&lookup, name) ||
	    lookup_debug_by_id(&lookup, &search.id) || lookup_debuginfod(&lookup, &search.id, true))
		return true;
	image_note_debug_fault(files->image, 0,
			       "dwz moved part of it to %s, which was not found; supply that with "
			       "--symfs or --search",
			       name);
	return false;
}

static bool open_main(struct dwarf_files *files)
{
	struct image *image = files->image;
	struct elf_file outer;

	if (!image_reopen(image, files->stamp, &outer))
		return false;
	if (has_dwarf(&outer)) {
		files->main.file = outer;
		return true;
	}
	debug_elf_open_embedded(&files->main, image, &outer);
	image_end_reading(image, files->stamp, &outer);
	elf_file_close(&outer);
	return files->main.file.elf && has_dwarf(&files->main.file);
}

/* Compression in GNU's old way gives a section another name. */
static struct reader section_reader(const struct debug_elf *own, const char *name,
				    const char *packed_name)
{
	struct section section;
	const Elf_Data *data = elf_file_section(&own->file, name, &section) ||
					       elf_file_section(&own->file, packed_name, &section)
				       ? section_data(section.handle)
				       : NULL;

	return data ? reader_of(data->d_buf, data->d_size) : reader_of(NULL, 0);
}

bool dwarf_files_open(struct dwarf_files *files, struct image *image, struct dwarf_reader *first)
{
	*files = (struct dwarf_files){ .image = image, .stamp = image_debug_file(image) };
	if (!open_main(files))
		return false;
	if (unpack(&files->main, image, files->stamp->path) && !dwarf_reader_open(first, files))
		image_note_debug_fault(image, 0, "%s: %s", files->stamp->path, dwarf_errmsg(-1));
	if (first->main)
		files->line_sections = (struct line_sections){
			section_reader(&files->main, ".debug_line", ".zdebug_line"),
			section_reader(&files->main, ".debug_str", ".zdebug_str"),
			section_reader(&files->main, ".debug_line_str", ".zdebug_line_str")
		};
	return first->main && open_shared(files, first->main) && dwarf_reader_open(first, files);
}

void dwarf_files_finish_opening(struct dwarf_files *files, bool split)
{
	struct elf_file *file = &files->main.file;

	if (!file->elf || file->fd < 0)
		return;
	if (!split)
		image_end_reading(files->image, files->stamp, file);
	else if (!file_is_unchanged(file->fd, files->stamp))
		images_file_changed(files->image->set, files->stamp->path);
}

void dwarf_files_close(struct dwarf_files *files)
{
	debug_elf_close(&files->main);
	debug_elf_close(&files->shared);
}

const char *die_split_file(Dwarf_Die *skeleton)
{
	Dwarf_Attribute attribute;

	return dwarf_formstring(dwarf_attr(skeleton, DW_AT_dwo_name, &attribute)
					? &attribute
					: dwarf_attr(skeleton, DW_AT_GNU_dwo_name, &attribute));
}

/* Whether `name`, from `directory`, from the debug file's, is something like a pipe or a device. */
static bool is_special(const struct dwarf_files *files, const char *directory, const char *name)
{
	char path[3 * PATH_MAX], real[PATH_MAX];
	struct stat status;

	if (name[0] == '/')
		directory = "";
	if (name[0] == '/' || directory[0] == '/' || !realpath(files->stamp->path, real))
		real[0] = 0;
	snprintf(path, sizeof(path), "%.*s%s/%s", (int)(path_file_name(real) - real), real,
		 directory, name);
	return stat(path, &status) == 0 && !S_ISREG(status.st_mode);
}

bool dwarf_split_unit(const struct dwarf_files *files, Dwarf_Die *skeleton, Dwarf_Die *unit)
{
	const char *name = die_split_file(skeleton);
	Dwarf_Attribute attribute;
	const char *directory = dwarf_formstring(dwarf_attr(skeleton, DW_AT_comp_dir, &attribute));

	/* libdw opens these two places without a look, and a pipe would block it. */
	if (!name || is_special(files, "", name) ||
	    (directory && is_special(files, directory, name)) ||
	    dwarf_cu_info(skeleton->cu, NULL, NULL, NULL, unit, NULL, NULL, NULL) != 0 || !unit->cu)
		return false;
	dwarf_new_oom_handler(dwarf_cu_getdwarf(unit->cu), escape_from_libdw);
	return true;
}
