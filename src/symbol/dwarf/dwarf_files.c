/* The files that hold an image's DWARF, and libdw's handles on them, each for one thread. */
#include "symbol/dwarf/dwarf_internal.h"

#include "image/find/lookup.h"
#include "symbol/symbol_internal.h"

#include <dwarf.h>
#include <elfutils/libdwelf.h>
#include <errno.h>
#include <setjmp.h>

enum {
	LINKS_FOLLOWED = 16,	/* from an entry to one that it completes: they may form a ring */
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

Dwarf_Die *die_referred_to(Dwarf_Attribute *attribute, Dwarf_Die *result)
{
	Dwarf_Attribute own;

	if (!attribute)
		return NULL;
	own = *attribute;
	/* libdw 0.188 looks for these in the wrong file. GNU's older form means the same. */
	if (own.form == DW_FORM_ref_sup4 || own.form == DW_FORM_ref_sup8)
		own.form = DW_FORM_GNU_ref_alt;
	return dwarf_formref_die(&own, result);
}

Dwarf_Attribute *die_attribute(Dwarf_Die *die, unsigned name, Dwarf_Attribute *result)
{
	Dwarf_Die completed;

	for (int links = 0; die && links < LINKS_FOLLOWED; links++) {
		if (dwarf_attr(die, name, result))
			return result;
		if (!dwarf_attr(die, DW_AT_abstract_origin, result) &&
		    !dwarf_attr(die, DW_AT_specification, result))
			break;
		die = die_referred_to(result, &completed);
	}
	return NULL;
}

const char *die_string(Dwarf_Die *die, unsigned name)
{
	Dwarf_Attribute attribute;

	return dwarf_formstring(die_attribute(die, name, &attribute));
}

uint32_t die_number(Dwarf_Die *die, unsigned name)
{
	Dwarf_Attribute attribute;
	Dwarf_Word value;

	return dwarf_formudata(die_attribute(die, name, &attribute), &value) ? 0 : (uint32_t)value;
}

Dwarf *dwarf_begin_guarded(Elf *elf)
{
	Dwarf *dwarf = dwarf_begin_elf(elf, DWARF_C_READ, NULL);

	if (dwarf)
		dwarf_new_oom_handler(dwarf, escape_from_libdw);
	return dwarf;
}

bool dwarf_reader_open(struct dwarf_reader *reader, const struct dwarf_files *files)
{
	if (!reader->main && !(reader->main = dwarf_begin_guarded(files->main.file.elf)))
		return false;
	if (!files->shared.file.elf || reader->shared)
		return true;
	reader->shared = dwarf_begin_guarded(files->shared.file.elf);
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

/* DWARF 5's link to a shared file. That has one too, with the same checksum. False if damaged. */
static bool read_supplement_link(const struct debug_elf *own, const char **name,
				 struct build_id *id)
{
	struct reader link = debug_elf_section(own, ".debug_sup");
	const uint8_t *checksum;
	uint8_t size;

	if (!link.left)
		return true;
	read_bytes(&link, 3); /* a version, and which of the two this is */
	*name = read_string(&link);
	size = read_u8(&link);
	checksum = read_bytes(&link, size);
	if (checksum)
		*id = build_id_of(checksum, size);
	return !link.overrun;
}

static bool is_shared_file(const struct debug_elf *own, const struct build_id *wanted)
{
	struct build_id id = own->file.build_id;
	const char *name = "";

	return read_supplement_link(own, &name, &id) && !*name &&
	       build_id_compare(&id, wanted) == 0;
}

static bool accept_shared(struct lookup *lookup, const char *path)
{
	const struct shared_search *search = lookup->context;
	struct elf_file *file = &search->found->file;

	if (!elf_file_open(file, path) && is_shared_file(search->found, &search->id) &&
	    unpack(search->found, lookup->image, path)) {
		/* This reads the last of what libdw needs. */
		dwarf_end(dwarf_begin_guarded(file->elf));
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
	const char *symfs = files->image->set->search.symfs, *path = files->stamp->path;
	const char *name = NULL;
	const void *id;
	ssize_t id_size = dwelf_dwarf_gnu_debugaltlink(main, &name, &id);

	if (id_size > 0)
		search.id = build_id_of(id, (size_t)id_size);
	if (id_size < 0 || !read_supplement_link(&files->main, &name, &search.id)) {
		image_note_debug_fault(files->image, 0, "%s: its %s is damaged", path,
				       id_size < 0 ? ".gnu_debugaltlink" : ".debug_sup");
		return false;
	}
	if (!name)
		return true;
	if (lookup_path(&lookup, "%.*s%s", (int)(path_file_name(path) - path), path, name) ||
	    (symfs && lookup_path(&lookup, "%s/%s", symfs, name)) || accept_shared(&lookup, name) ||
	    lookup_debug_by_id(&lookup, &search.id) ||
	    lookup_debug_by_link(&lookup, path_file_name(name)) ||
	    lookup_debuginfod(&lookup, &search.id, true))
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
	image_close_file(image, files->stamp, &outer);
	return files->main.file.elf && has_dwarf(&files->main.file);
}

static struct line_sections line_sections_of(const struct debug_elf *own)
{
	return (struct line_sections){ debug_elf_section(own, ".debug_line"),
				       debug_elf_section(own, ".debug_str"),
				       debug_elf_section(own, ".debug_line_str") };
}

bool dwarf_files_open(struct dwarf_files *files, struct image *image, struct dwarf_reader *first)
{
	*files = (struct dwarf_files){ .image = image, .stamp = image_debug_file(image) };
	if (!open_main(files))
		return false;
	if (unpack(&files->main, image, files->stamp->path) && !dwarf_reader_open(first, files))
		image_note_debug_fault(image, 0, "%s: %s", files->stamp->path, dwarf_errmsg(-1));
	if (!first->main)
		return false;
	files->line_sections = line_sections_of(&files->main);
	files->addresses = debug_elf_section(&files->main, ".debug_addr");
	files->ranges = debug_elf_section(&files->main, ".debug_ranges");
	if (!open_shared(files, first->main))
		return false;
	if (files->shared.file.elf)
		files->shared_line_sections = line_sections_of(&files->shared);
	return dwarf_reader_open(first, files);
}

void dwarf_files_finish_opening(struct dwarf_files *files)
{
	if (files->main.file.elf && files->main.file.fd >= 0)
		image_end_reading(files->image, files->stamp, &files->main.file);
}

void dwarf_files_close(struct dwarf_files *files)
{
	debug_elf_close(&files->main);
	debug_elf_close(&files->shared);
	debug_elf_close(&files->package.file);
}
