/*
 * Finds a skeleton's unit in a .dwp package, a .dwo file or an object file. libdw 0.188 reads only
 * the second, in two places, and blocks on a pipe. So it is shown just the unit's own sections.
 */
#include "symbol/dwarf/dwarf_internal.h"

#include "image/find/lookup.h"

#include <dwarf.h>

enum split_part {
	PART_INFO,
	PART_ABBREVIATIONS,
	PART_STRING_OFFSETS,
	PART_RANGE_LISTS,
	PART_STRINGS,
	/* These two lie in the binary. */
	PART_ADDRESSES,
	PART_RANGES,
	PARTS
};

static const struct {
	const char *name;
	uint32_t column; /* in a package's index, or 0 if all its units share the section */
} parts[PARTS] = {
	{ ".debug_info.dwo", 1 },     { ".debug_abbrev.dwo", 3 }, { ".debug_str_offsets.dwo", 6 },
	{ ".debug_rnglists.dwo", 8 }, { ".debug_str.dwo", 0 },	  { ".debug_addr.dwo", 0 },
	{ ".debug_ranges.dwo", 0 },
};

/* An ELF file whose sections are replaced once libelf has opened it. */
struct section_stand_in {
	Elf64_Ehdr header;
	Elf64_Shdr sections[PARTS + 2];
	char names[PARTS + 2][32];
};

struct split_search {
	struct split_unit *split;
	uint64_t id;
	struct reader sections[PARTS];
};

struct package_search {
	struct split_package *package;
	const uint64_t *ids;
	size_t count;
};

static struct reader from_offset(struct reader section, uint64_t offset)
{
	read_bytes(&section, offset);
	return section;
}

static uint64_t integer_at(struct reader table, uint64_t index, size_t size)
{
	read_items(&table, index, size);
	return read_integer(&table, size);
}

/*
 * Narrows the package's sections to one unit's, unless they are NULL. False if it lacks the unit.
 */
static bool find_in_index(struct reader index, uint64_t id, struct reader sections[PARTS])
{
	uint64_t columns = integer_at(index, 1, 4), units = integer_at(index, 2, 4);
	uint64_t slots = integer_at(index, 3, 4), slot = id, row = 0;
	struct reader ids = from_offset(index, 16), rows = from_offset(ids, 8 * slots);
	struct reader cells = from_offset(rows, 4 * slots);

	for (uint64_t tries = 0; tries < slots; tries++, slot += id >> 32 | 1) {
		slot &= slots - 1;
		row = integer_at(rows, slot, 4);
		if (!row || integer_at(ids, slot, 8) == id)
			break;
		row = 0;
	}
	for (uint64_t column = 0; row && sections && column < MIN(columns, 16); column++)
		for (enum split_part part = 0; part < PARTS; part++) {
			struct reader rest = from_offset(
				sections[part], integer_at(cells, row * columns + column, 4));

			if (parts[part].column &&
			    parts[part].column == integer_at(cells, column, 4))
				sections[part] = read_part(
					&rest,
					integer_at(cells, (units + row) * columns + column, 4));
		}
	return row != 0;
}

static void take_sections(const struct debug_elf *file, struct reader sections[PARTS])
{
	for (enum split_part part = 0; part < PART_ADDRESSES; part++)
		sections[part] = debug_elf_section(file, parts[part].name);
}

static bool accept_package(struct lookup *lookup, const char *path)
{
	const struct package_search *search = lookup->context;
	struct split_package *package = search->package;

	if (debug_elf_read(&package->file, lookup->image, path, ".debug_cu_index")) {
		package->index = debug_elf_section(&package->file, ".debug_cu_index");
		for (size_t i = 0; i < search->count; i++)
			if (find_in_index(package->index, search->ids[i], NULL))
				return true;
	}
	debug_elf_close(&package->file);
	*package = (struct split_package){ 0 };
	return false;
}

void split_package_open(struct dwarf_files *files, const uint64_t *ids, size_t count)
{
	struct package_search search = { &files->package, ids, count };
	struct image *image = files->image;
	struct lookup lookup = { image, accept_package, &search };
	char *name = images_format(image->set, "%s.dwp", path_file_name(image->name));

	if (!lookup_path(&lookup, "%s.dwp", image->file.path) &&
	    !lookup_path(&lookup, "%s.dwp", files->stamp->path) && name)
		lookup_debug_by_link(&lookup, name);
	free(name);
}

static void fill_stand_in(struct section_stand_in *own)
{
	own->header = (Elf64_Ehdr){ .e_ident = { ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64,
						 ELFDATA2LSB, EV_CURRENT },
				    .e_type = ET_REL,
				    .e_version = EV_CURRENT,
				    .e_shoff = offsetof(struct section_stand_in, sections),
				    .e_ehsize = sizeof(Elf64_Ehdr),
				    .e_shentsize = sizeof(Elf64_Shdr),
				    .e_shnum = PARTS + 2,
				    .e_shstrndx = PARTS + 1 };
	for (uint32_t i = 1; i <= PARTS + 1; i++) {
		own->sections[i] =
			(Elf64_Shdr){ .sh_name = i * (uint32_t)sizeof(own->names[0]),
				      .sh_type = i <= PARTS ? SHT_PROGBITS : SHT_STRTAB,
				      .sh_offset = offsetof(struct section_stand_in, names),
				      .sh_size = sizeof(own->names) };
		snprintf(own->names[i], sizeof(own->names[i]), "%s",
			 i <= PARTS ? parts[i - 1].name : ".shstrtab");
	}
}

static void end_view(struct split_unit *split)
{
	dwarf_end(split->dwarf);
	elf_end(split->view);
	free(split->stand_in);
	split->dwarf = NULL;
	split->view = NULL;
	split->stand_in = NULL;
}

/* Shows libdw the sections, and looks for the unit in them. */
static bool begin_view(const struct split_search *search)
{
	struct split_unit *split = search->split;
	Dwarf_CU *unit = NULL;
	uint64_t id = 0;
	uint8_t type;

	end_view(split);
	split->stand_in = calloc(1, sizeof(*split->stand_in));
	if (!split->stand_in)
		return false;
	fill_stand_in(split->stand_in);
	split->view = elf_memory((char *)split->stand_in, sizeof(*split->stand_in));
	for (enum split_part part = 0; part < PARTS; part++) {
		Elf_Data *data = elf_getdata(elf_getscn(split->view, part + 1U), NULL);

		if (!data)
			return false;
		data->d_buf = (void *)search->sections[part].at;
		data->d_size = search->sections[part].left;
	}
	split->dwarf = dwarf_begin_guarded(split->view);
	while (dwarf_get_units(split->dwarf, unit, &unit, NULL, &type, &split->die, NULL) == 0)
		if (type == DW_UT_split_compile &&
		    dwarf_cu_info(unit, NULL, NULL, NULL, NULL, &id, NULL, NULL) == 0 &&
		    id == search->id)
			return true;
	return false;
}

static bool accept_split_file(struct lookup *lookup, const char *path)
{
	struct split_search *search = lookup->context;
	struct debug_elf *file = &search->split->file;
	struct section section = { 0 };

	if (debug_elf_read(file, lookup->image, path, parts[PART_INFO].name)) {
		take_sections(file, search->sections);
		/* Each type unit can have a section of this name too. */
		while (elf_file_next_section(&file->file, &section)) {
			const Elf_Data *data = strcmp(section.name, parts[PART_INFO].name) == 0
						       ? section_data(section.handle)
						       : NULL;

			if (data)
				search->sections[PART_INFO] = reader_of(data->d_buf, data->d_size);
			if (data && begin_view(search))
				return true;
		}
	}
	split_unit_close(search->split);
	return false;
}

static const char *own_string(Dwarf_Die *skeleton, unsigned name)
{
	Dwarf_Attribute attribute;

	return dwarf_formstring(dwarf_attr(skeleton, name, &attribute));
}

static uint64_t own_number(Dwarf_Die *skeleton, unsigned name)
{
	Dwarf_Attribute attribute;
	Dwarf_Word value;

	return dwarf_formudata(dwarf_attr(skeleton, name, &attribute), &value) ? 0 : value;
}

const char *die_split_file(Dwarf_Die *skeleton)
{
	const char *name = own_string(skeleton, DW_AT_dwo_name);

	return name ? name : own_string(skeleton, DW_AT_GNU_dwo_name);
}

static bool find_split_file(const struct dwarf_files *files, Dwarf_Die *skeleton,
			    struct lookup *lookup)
{
	const char *name = die_split_file(skeleton), *home = own_string(skeleton, DW_AT_comp_dir);
	const char *path = files->stamp->path, *symfs = files->image->set->search.symfs;
	int beside = (int)(path_file_name(path) - path);

	if (!name)
		return false;
	home = home && name[0] != '/' ? home : "";
	return lookup_path(lookup, "%.*s%s", beside, path, name) ||
	       lookup_path(lookup, "%.*s%s/%s", home[0] == '/' || name[0] == '/' ? 0 : beside, path,
			   home, name) ||
	       (symfs && lookup_path(lookup, "%s/%s/%s", symfs, home, name)) ||
	       lookup_path(lookup, "%.*s%s", beside, path, path_file_name(name)) ||
	       lookup_tree_by_name(lookup, path_file_name(name), name);
}

bool split_unit_open(struct split_unit *split, const struct dwarf_files *files, Dwarf_Die *skeleton)
{
	struct split_search search = { .split = split };
	struct lookup lookup = { files->image, accept_split_file, &search };

	if (dwarf_cu_info(skeleton->cu, NULL, NULL, NULL, NULL, &search.id, NULL, NULL) != 0)
		return false;
	search.sections[PART_ADDRESSES] =
		from_offset(files->addresses, own_number(skeleton, DW_AT_addr_base) |
						      own_number(skeleton, DW_AT_GNU_addr_base));
	search.sections[PART_RANGES] =
		from_offset(files->ranges, own_number(skeleton, DW_AT_GNU_ranges_base));
	if (files->package.index.left)
		take_sections(&files->package.file, search.sections);
	return (find_in_index(files->package.index, search.id, search.sections) &&
		begin_view(&search)) ||
	       find_split_file(files, skeleton, &lookup);
}

void split_unit_close(struct split_unit *split)
{
	end_view(split);
	debug_elf_close(&split->file);
}
