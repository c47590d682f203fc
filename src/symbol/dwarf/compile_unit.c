/* Reads one compile unit into rows and scopes that need libdw no more. */
#include "symbol/dwarf/dwarf_internal.h"

#include "base/sort.h"
#include "base/text.h"
#include "image/kernel/module.h"

#include <dwarf.h>
#include <inttypes.h>

enum {
	CALL_DISCRIMINATOR = 0x2136 /* DW_AT_GNU_discriminator, which dwarf.h lacks */
};

/* What all the inlined calls of one function share. */
struct origin {
	const void *entry;
	const char *name;
	uint32_t file, line, number;
	bool is_implicit;
	bool line_is_inferred;
};

/* The files of another unit, which LTO and dwz make entries refer to. */
struct foreign_table {
	const Dwarf_CU *unit;
	struct line_table lines;
};

struct function_start {
	uint64_t address;
	uint32_t scope;
};

/* An entry whose children are being walked. */
struct level {
	Dwarf_Die die;
	uint32_t scope; /* around its children, as an index plus 1, or 0 */
	bool in_function;
};

struct unit_reading {
	struct source_unit *unit;
	const struct dwarf_files *files;
	struct dwarf_reader *reader;
	Dwarf_Off offset;
	Dwarf_Die die;
	struct split_unit split;
	Dwarf_Addr split_base;
	bool c_family, failed;
	struct line_table lines;
	ARRAY(uint32_t) file_numbers; /* in `unit->files` plus 1, or 0 until it is needed */
	struct table origins, foreign_tables, functions;
	struct spans spans;
	struct scope_marks marks;
	ARRAY(struct source_row) scopes; /* the other half of the rows */
};

static uint64_t bias_of(const struct image *image)
{
	return image->kind == KIND_MODULE ? MODULE_DWARF_BIAS : 0;
}

/* `base` is for a list of ranges that gives none. Empty ranges go to `empty`, unless it is NULL. */
static bool add_spans(Dwarf_Die *die, uint64_t bias, Dwarf_Addr base, uint32_t value,
		      struct spans *spans, struct spans *empty)
{
	Dwarf_Addr own_base = 0, start, end;

	for (ptrdiff_t at = 0; (at = dwarf_ranges(die, at, &own_base, &start, &end)) > 0;) {
		struct spans *list = start < end ? spans : start == end ? empty : NULL;

		if (at > 1 && !own_base) {
			start += base;
			end += base;
		}
		/* Linkers move the code that they discard to address 0 or 1. */
		if (list && start > 1 && start >= bias &&
		    !array_push(list, (struct span){ start - bias, end - bias, value, 0 }))
			return false;
	}
	return true;
}

bool die_add_spans(Dwarf_Die *die, const struct image *image, struct spans *spans, uint32_t value)
{
	return add_spans(die, bias_of(image), 0, value, spans, NULL);
}

unsigned die_gcc_version(Dwarf_Die *unit)
{
	Dwarf_Attribute attribute;
	const char *producer = dwarf_formstring(dwarf_attr(unit, DW_AT_producer, &attribute));
	const char *version;

	/* "GNU C++17 12.2.0 -O2". The assembler has the same form. */
	if (!producer || strncmp(producer, "GNU ", 4) != 0 || strncmp(producer, "GNU AS ", 7) == 0)
		return 0;
	version = strchr(producer + 4, ' ');
	return version ? (unsigned)strtoul(version, NULL, 10) : 0;
}

static void note_fault(const struct unit_reading *reading, const char *part, const char *cause)
{
	image_note_debug_fault(reading->files->image, reading->offset,
			       "%s: the %s of the unit at %#" PRIx64 " cannot be read: %s",
			       reading->files->stamp->path, part, reading->offset, cause);
}

static void add_to_path(struct text *path, const char *part)
{
	if (!part || !part[0])
		return;
	if (part[0] == '/')
		path->count = 0;
	else if (path->count)
		text_add(path, "/");
	while (path->count && strncmp(part, "./", 2) == 0)
		part += 2;
	text_add(path, part);
}

static uint32_t add_file(struct unit_reading *reading, Dwarf_Die *unit,
			 const struct line_table *table, const struct line_file *file)
{
	Dwarf_Attribute attribute;
	const char *home = dwarf_formstring(dwarf_attr(unit, DW_AT_comp_dir, &attribute));
	const char *directory = file->directory < table->directories.count
					? table->directories.items[file->directory].name
					: NULL;
	struct text path = { 0 };
	uint32_t number = 0;

	/* The first directory is the unit's, if it is there. */
	add_to_path(&path, directory && !file->directory ? NULL : home);
	add_to_path(&path,
		    directory && (!path.count || strcmp(directory, ".") != 0) ? directory : NULL);
	add_to_path(&path, file->name);
	reading->failed |=
		!names_index(&reading->unit->files, text_string(&path), &number) || path.failed;
	text_free(&path);
	return number;
}

static uint32_t file_number(struct unit_reading *reading, size_t index)
{
	if (index >= reading->file_numbers.count || !reading->lines.files.items[index].name)
		return 0;
	if (!reading->file_numbers.items[index])
		reading->file_numbers.items[index] =
			add_file(reading, &reading->die, &reading->lines,
				 &reading->lines.files.items[index]) +
			1;
	return reading->file_numbers.items[index] - 1;
}

static void read_lines(struct unit_reading *reading)
{
	struct line_table *table = &reading->lines;
	const char *fault = "its offset is damaged";
	Dwarf_Attribute attribute;
	Dwarf_Word offset;

	if (dwarf_formudata(dwarf_attr(&reading->die, DW_AT_stmt_list, &attribute), &offset) == 0)
		fault = line_table_read(table, &reading->files->line_sections, offset,
					bias_of(reading->files->image));
	if (fault)
		note_fault(reading, "line table", fault);
	reading->failed |=
		table->failed || !array_reserve(&reading->file_numbers, table->files.count);
	while (!reading->failed && reading->file_numbers.count < table->files.count)
		reading->file_numbers.items[reading->file_numbers.count++] = 0;
	array_each(row, &table->rows)
		row->file = file_number(reading, (size_t)row->file - 1);
}

static uint32_t declared_file(struct unit_reading *reading, Dwarf_Die *die)
{
	struct foreign_table *foreign;
	Dwarf_Attribute attribute;
	Dwarf_Word index, offset;
	Dwarf_Die unit;

	if (dwarf_formudata(die_attribute(die, DW_AT_decl_file, &attribute), &index) != 0)
		return 0;
	if (reading->split.dwarf || attribute.cu == reading->die.cu)
		return file_number(reading, (size_t)index);
	foreign = table_add(&reading->foreign_tables, &attribute.cu, &reading->failed);
	if (!foreign || !dwarf_cu_die(attribute.cu, &unit, NULL, NULL, NULL, NULL, NULL, NULL))
		return 0;
	if (!foreign->lines.files.count &&
	    dwarf_formudata(dwarf_attr(&unit, DW_AT_stmt_list, &attribute), &offset) == 0)
		line_table_read_files(&foreign->lines,
				      dwarf_cu_getdwarf(unit.cu) == reading->reader->main
					      ? &reading->files->line_sections
					      : &reading->files->shared_line_sections,
				      offset);
	reading->failed |= foreign->lines.failed;
	return index < foreign->lines.files.count && foreign->lines.files.items[index].name
		       ? add_file(reading, &unit, &foreign->lines,
				  &foreign->lines.files.items[index])
		       : 0;
}

/* GCC does not say where a closure is declared, but its parameters are close by. */
static bool find_declared_parameter(Dwarf_Die *function, Dwarf_Die *parameter)
{
	for (int status = dwarf_child(function, parameter); status == 0;
	     status = dwarf_siblingof(parameter, parameter))
		if (dwarf_tag(parameter) == DW_TAG_formal_parameter &&
		    die_number(parameter, DW_AT_decl_line))
			return true;
	return false;
}

/* Closures, coroutines and parallel regions are artificial too, but hold the user's code. */
static bool is_implicit(Dwarf_Die *function)
{
	const char *name = dwarf_hasattr_integrate(function, DW_AT_artificial)
				   ? die_string(function, DW_AT_name)
				   : NULL;

	return name && !strpbrk(name, ".(");
}

static void describe_function(struct unit_reading *reading, Dwarf_Die *die, struct origin *origin)
{
	static const unsigned names[] = { DW_AT_linkage_name, DW_AT_MIPS_linkage_name, DW_AT_name };
	Dwarf_Attribute attribute;
	Dwarf_Die parameter, abstract;

	for (size_t i = 0; i < COUNT_OF(names) && !origin->name; i++)
		origin->name = die_string(die, names[i]);
	origin->number = (uint32_t)dwarf_dieoffset(
		die_referred_to(dwarf_attr(die, DW_AT_abstract_origin, &attribute), &abstract)
			? &abstract
			: die);
	origin->is_implicit = is_implicit(die);
	origin->line = die_number(die, DW_AT_decl_line);
	origin->line_is_inferred = !origin->line;
	if (!origin->line && reading->unit->gcc_version && find_declared_parameter(die, &parameter))
		origin->line = die_number(die = &parameter, DW_AT_decl_line);
	origin->file = declared_file(reading, die);
	/* A split unit's strings go with it. */
	if (origin->name && reading->split.dwarf) {
		origin->name = names_intern(&reading->unit->split_names, origin->name);
		reading->failed |= !origin->name;
	}
}

struct call_attributes {
	Dwarf_Word file, line, discriminator, entry_view;
	Dwarf_Addr entry;
	Dwarf_Die origin;
};

static int take_call_attribute(Dwarf_Attribute *attribute, void *context)
{
	struct call_attributes *call = context;

	if (attribute->code == DW_AT_abstract_origin && !die_referred_to(attribute, &call->origin))
		call->origin.addr = NULL;
	else if (attribute->code == DW_AT_call_file)
		dwarf_formudata(attribute, &call->file);
	else if (attribute->code == DW_AT_call_line)
		dwarf_formudata(attribute, &call->line);
	else if (attribute->code == CALL_DISCRIMINATOR)
		dwarf_formudata(attribute, &call->discriminator);
	else if (attribute->code == DW_AT_entry_pc)
		dwarf_formaddr(attribute, &call->entry);
	else if (attribute->code == DW_AT_GNU_entry_view)
		dwarf_formudata(attribute, &call->entry_view);
	return DWARF_CB_OK;
}

static void describe_call(struct unit_reading *reading, Dwarf_Die *die, struct source_scope *scope)
{
	struct call_attributes call = { .file = SIZE_MAX, .entry_view = UINT64_MAX };
	struct origin *origin;

	dwarf_getattrs(die, take_call_attribute, &call, 0);
	scope->call_file = file_number(reading, (size_t)call.file);
	scope->call_line = (uint32_t)call.line;
	scope->call_discriminator = (uint32_t)call.discriminator;
	scope->root = reading->unit->scopes.items[scope->caller - 1].root;
	if (call.entry_view != UINT64_MAX && call.entry)
		reading->failed |= !array_push(
			&reading->marks.entries,
			(struct entry_mark){ call.entry - bias_of(reading->files->image),
					     call.entry_view, reading->unit->scopes.count + 1 });
	if (call.origin.addr)
		die = &call.origin;
	origin = table_add(&reading->origins, &(struct origin){ .entry = die->addr },
			   &reading->failed);
	if (!origin)
		return;
	if (!origin->name)
		describe_function(reading, die, origin);
	scope->name = origin->name;
	scope->file = origin->file;
	scope->line = origin->line;
	scope->line_is_inferred = origin->line_is_inferred;
	scope->origin = origin->number;
	scope->is_implicit = origin->is_implicit;
}

/* Where the linker has folded identical functions, the first keeps the code. */
static bool claim_start(struct unit_reading *reading, uint64_t address, uint32_t scope)
{
	struct function_start *start = table_add(&reading->functions, &address, &reading->failed);

	if (start && !start->scope)
		start->scope = scope;
	return start && start->scope == scope;
}

/* The scope's index plus 1, or 0 if it has no code. */
static uint32_t add_scope(struct unit_reading *reading, Dwarf_Die *die, uint32_t caller)
{
	struct source_unit *unit = reading->unit;
	struct source_scope scope = { .caller = caller, .root = (uint32_t)unit->scopes.count };
	size_t first = reading->spans.count, first_empty = reading->marks.empty.count;
	struct origin own = { 0 };

	reading->failed |= !add_spans(
		die, bias_of(reading->files->image), reading->split_base, scope.root + 1,
		&reading->spans, caller && reading->files->detailed ? &reading->marks.empty : NULL);
	if (!caller && reading->spans.count > first &&
	    !claim_start(reading, reading->spans.items[first].start, scope.root + 1))
		reading->spans.count = first;
	if (reading->spans.count == first && reading->marks.empty.count == first_empty)
		return 0;
	if (caller) {
		describe_call(reading, die, &scope);
	} else {
		describe_function(reading, die, &own);
		scope.name = own.name;
		scope.file = own.file;
		scope.line = own.line;
		scope.line_is_inferred = own.line_is_inferred;
		scope.origin = own.number;
		scope.is_implicit = own.is_implicit;
		scope.first_range = (uint32_t)unit->ranges.count;
		scope.range_count = (uint32_t)(reading->spans.count - first);
		for (size_t i = first; i < reading->spans.count; i++)
			reading->failed |=
				!array_push(&unit->ranges,
					    (struct source_range){ reading->spans.items[i].start,
								   reading->spans.items[i].end });
	}
	reading->failed |= !array_push(&unit->scopes, scope);
	return (uint32_t)unit->scopes.count;
}

/* Notes the entry if it has code. False if none of its children can have any. */
static bool visit(struct unit_reading *reading, struct level *level)
{
	switch (dwarf_tag(&level->die)) {
	case DW_TAG_subprogram:
		level->in_function = true;
		level->scope = add_scope(reading, &level->die, 0);
		return true;
	case DW_TAG_inlined_subroutine:
		level->scope = level->scope ? add_scope(reading, &level->die, level->scope) : 0;
		return true;
	case DW_TAG_class_type:
	case DW_TAG_structure_type:
	case DW_TAG_union_type:
		/* They are most of C++'s entries, and only a local class holds its methods' code.
		 */
		return level->in_function || !reading->c_family;
	case DW_TAG_call_site:
	case DW_TAG_GNU_call_site:
	case DW_TAG_subroutine_type:
	case DW_TAG_array_type:
		return false;
	default:
		return true;
	}
}

/*
 * Reads each entry once. dwarf_siblingof() would read a parent's children again, so the parent's
 * sibling is taken from behind the mark that ends them.
 */
static void read_scopes(struct unit_reading *reading, Dwarf_Die *unit)
{
	struct level levels[NESTING_LIMIT], *level = levels;
	int status;
	Dwarf_Die next;

	*level = (struct level){ .die = *unit };
	for (status = dwarf_child(unit, &next); status == 0 && !reading->failed;) {
		struct level own = { next, level->scope, level->in_function };
		const uint8_t *end;

		if (visit(reading, &own) && level < levels + NESTING_LIMIT - 1 &&
		    dwarf_child(&own.die, &next) == 0) {
			*++level = own;
			continue;
		}
		status = dwarf_siblingof(&own.die, &next);
		for (end = next.addr; status == 1 && end && level > levels; level--) {
			/* dwarf_die_addr_die() checks that the address is still in the unit. */
			if (!dwarf_die_addr_die(dwarf_cu_getdwarf(unit->cu), (void *)++end,
						&next) ||
			    next.cu != unit->cu)
				return;
			status = *end == 0;
		}
	}
	if (status < 0)
		note_fault(reading, "entries", dwarf_errmsg(-1));
}

static void add_scope_row(struct unit_reading *reading, uint64_t address, uint32_t scope)
{
	if (reading->scopes.count && array_last(&reading->scopes)->address == address)
		reading->scopes.count--;
	reading->failed |= !array_push(&reading->scopes,
				       (struct source_row){ .address = address, .scope = scope });
}

/* Where spans overlap, the later entry wins, which is the inner one. */
static void flatten_scopes(struct unit_reading *reading)
{
	const struct span *open[2 * NESTING_LIMIT]; /* by value. Any but the last may have ended */
	size_t count = 0, at;

	array_sort_by_key(&reading->spans, end);
	for (size_t i = 0; i <= reading->spans.count; i++) {
		const struct span *span =
			i < reading->spans.count ? &reading->spans.items[i] : NULL;

		while (count && (!span || open[count - 1]->end <= span->start)) {
			uint64_t end = open[count - 1]->end;

			while (count && open[count - 1]->end <= end)
				count--;
			add_scope_row(reading, end, count ? open[count - 1]->value : 0);
		}
		if (!span || count == COUNT_OF(open))
			continue;
		for (at = count++; at && open[at - 1]->value > span->value; at--)
			open[at] = open[at - 1];
		open[at] = span;
		add_scope_row(reading, span->start, open[count - 1]->value);
	}
}

/* The linker keeps the lines of all functions that it folds. Those nearest the declaration win. */
static void order_lines(struct unit_reading *reading)
{
	array_each(sequence, &reading->lines.sequences) {
		const struct function_start *start =
			table_find(&reading->functions, &sequence->address);
		const struct line_row *row = &reading->lines.rows.items[sequence->first];
		const struct source_scope *scope =
			start && !reading->failed ? &reading->unit->scopes.items[start->scope - 1]
						  : NULL;

		if (scope)
			sequence->rank = (uint64_t)(row->file != scope->file) << 32 |
					 (uint32_t)(row->line - scope->line);
	}
	line_table_order(&reading->lines);
	reading->failed |= reading->lines.failed;
}

static bool same_source(const struct source_row *a, const struct source_row *b)
{
	return a->scope == b->scope && a->file == b->file && a->line == b->line &&
	       a->discriminator == b->discriminator;
}

static void merge_rows(struct unit_reading *reading)
{
	const struct line_row *lines = reading->lines.rows.items;
	const struct source_row *scopes = reading->scopes.items;
	bool detailed = reading->files->detailed;
	size_t line = 0, scope = 0, line_count = reading->lines.rows.count;
	struct source_unit *unit = reading->unit;
	struct line_row latest = { 0 };
	uint32_t around = 0;

	if (!array_reserve(&unit->rows, line_count + reading->scopes.count) ||
	    (detailed && !array_reserve(&unit->columns, line_count + reading->scopes.count))) {
		reading->failed = true;
		return;
	}
	while (line < line_count || scope < reading->scopes.count) {
		uint64_t address =
			MIN(line < line_count ? lines[line].address : UINT64_MAX,
			    scope < reading->scopes.count ? scopes[scope].address : UINT64_MAX);
		struct source_row row;

		while (line < line_count && lines[line].address == address)
			latest = lines[line++];
		if (scope < reading->scopes.count && scopes[scope].address == address)
			around = scopes[scope++].scope;
		row = (struct source_row){ address, around, latest.file, latest.line,
					   latest.discriminator };
		unit->has_discriminators |= row.discriminator != 0;
		if (detailed)
			unit->columns.items[unit->columns.count++] = latest.column;
		if (detailed || !unit->rows.count || !same_source(array_last(&unit->rows), &row))
			unit->rows.items[unit->rows.count++] = row;
	}
	if (unit->rows.count)
		*array_last(&unit->rows) =
			(struct source_row){ .address = array_last(&unit->rows)->address };
}

static void note_missing_split(const struct unit_reading *reading, Dwarf_Die *skeleton)
{
	const char *name = die_split_file(skeleton);

	image_note_debug_fault(reading->files->image, reading->offset,
			       "its split DWARF file %s is missing, of another build, or "
			       "unreadable; put that or a "
			       ".dwp package beside %s, or supply it with --search",
			       name ? name : "", reading->files->stamp->path);
}

static bool is_cxx(int language)
{
	return language == DW_LANG_C_plus_plus || language == DW_LANG_C_plus_plus_11 ||
	       language == DW_LANG_C_plus_plus_14;
}

static bool is_c_family(int language)
{
	return is_cxx(language) || language == DW_LANG_C89 || language == DW_LANG_C99 ||
	       language == DW_LANG_C11;
}

static void read_unit(void *context)
{
	struct unit_reading *reading = context;
	uint8_t type = 0;
	Dwarf_Die entries;
	int language;

	if (!dwarf_offdie(reading->reader->main, reading->offset, &reading->die)) {
		note_fault(reading, "header", dwarf_errmsg(-1));
		return;
	}
	entries = reading->die;
	read_lines(reading);
	dwarf_cu_info(entries.cu, NULL, &type, NULL, NULL, NULL, NULL, NULL);
	if (type == DW_UT_skeleton && split_unit_open(&reading->split, reading->files, &entries)) {
		dwarf_lowpc(&entries, &reading->split_base);
		entries = reading->split.die;
	} else if (type == DW_UT_skeleton) {
		note_missing_split(reading, &entries);
		split_unit_close(&reading->split);
	}
	reading->unit->gcc_version = die_gcc_version(&entries);
	/* For a skeleton, dwarf_srclang() would look for the split file. */
	language = dwarf_hasattr(&entries, DW_AT_language) ? dwarf_srclang(&entries) : 0;
	reading->c_family = is_c_family(language);
	reading->unit->is_cxx = is_cxx(language);
	reading->unit->is_go = language == DW_LANG_Go;
	read_scopes(reading, &entries);
	reading->unit->only_lines =
		language != DW_LANG_Mips_Assembler && !reading->unit->gcc_version;
	array_each(scope, &reading->unit->scopes)
		reading->unit->only_lines &= !scope->line;
	flatten_scopes(reading);
	order_lines(reading);
	if (reading->unit->gcc_version && !reading->failed)
		marks_find_declarations(&reading->marks, reading->unit, &reading->lines);
	merge_rows(reading);
	if (reading->unit->gcc_version && reading->unit->is_cxx && !reading->failed)
		declare_coroutine_bodies(reading->unit);
	if (reading->files->detailed && reading->unit->gcc_version && !reading->failed)
		reading->failed =
			!marks_find_statements(&reading->marks, reading->unit, &reading->lines);
}

bool source_unit_read(struct source_unit *unit, const struct dwarf_files *files,
		      struct dwarf_reader *reader, Dwarf_Off offset)
{
	struct unit_reading reading = { unit,
					files,
					reader,
					offset,
					.origins = TABLE_OF(struct origin, name),
					.foreign_tables = TABLE_OF(struct foreign_table, lines),
					.functions = TABLE_OF(struct function_start, scope) };
	bool read = names_intern(&unit->files, "") &&
		    call_libdw(files->image->set, read_unit, &reading) && !reading.failed;

	array_free(&reading.file_numbers);
	table_free(&reading.origins);
	table_each(struct foreign_table, entry, &reading.foreign_tables)
		line_table_free(&entry->lines);
	table_free(&reading.foreign_tables);
	table_free(&reading.functions);
	split_unit_close(&reading.split);
	array_free(&reading.marks.empty);
	array_free(&reading.marks.entries);
	array_free(&reading.spans);
	line_table_free(&reading.lines);
	array_free(&reading.scopes);
	if (!read)
		source_unit_free(unit);
	return read || images_out_of_memory(files->image->set);
}

void source_unit_free(struct source_unit *unit)
{
	array_free(&unit->scopes);
	array_free(&unit->rows);
	array_free(&unit->ranges);
	array_free(&unit->columns);
	array_free(&unit->statements);
	names_free(&unit->files);
	names_free(&unit->split_names);
}
