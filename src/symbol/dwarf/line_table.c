/*
 * A compile unit's line table, in DWARF 2 to 5. libdw's reader rejects a whole table for one
 * discriminator of more than 24 bits, and Clang's flow-sensitive ones have 32.
 */
#include "symbol/dwarf/dwarf_internal.h"

#include "base/sort.h"

#include <dwarf.h>

struct header {
	size_t offset_size;
	unsigned version;
	uint8_t instruction_size, line_range, opcode_base;
	int8_t line_base;
	bool is_statement;	       /* at first */
	const uint8_t *operand_counts; /* of the standard opcodes, from 1 */
};

struct machine {
	struct line_table *table;
	const struct header *header;
	uint64_t bias;
	struct line_row row;
	size_t first; /* row of the sequence at hand */
	bool discarded;
};

static const char *string_at(struct reader section, uint64_t offset)
{
	const char *string;

	read_bytes(&section, offset);
	string = read_string(&section);
	return section.overrun ? NULL : string;
}

/* A value is a string or a number, by its form. False for a form that has no place here. */
static bool read_value(struct reader *reader, const struct header *header,
		       const struct line_sections *sections, uint64_t form, struct line_file *value)
{
	*value = (struct line_file){ 0 };
	switch (form) {
	case DW_FORM_string:
		value->name = read_string(reader);
		return true;
	case DW_FORM_strp:
	case DW_FORM_line_strp:
		value->name =
			string_at(form == DW_FORM_strp ? sections->strings : sections->line_strings,
				  read_integer(reader, header->offset_size));
		return value->name != NULL;
	case DW_FORM_udata:
		value->directory = read_uleb128(reader);
		return true;
	case DW_FORM_data1:
	case DW_FORM_data2:
		value->directory = read_integer(reader, form == DW_FORM_data1 ? 1 : 2);
		return true;
	case DW_FORM_data4:
	case DW_FORM_data8:
		value->directory = read_integer(reader, form == DW_FORM_data4 ? 4 : 8);
		return true;
	case DW_FORM_data16:
	case DW_FORM_block:
		read_bytes(reader, form == DW_FORM_data16 ? 16 : read_uleb128(reader));
		return true;
	default:
		return false;
	}
}

static void add_entry(struct line_table *table, bool is_file, struct line_file entry)
{
	table->failed |= is_file ? !array_push(&table->files, entry)
				 : !array_push(&table->directories, entry);
}

/* DWARF 5 lists directories and files alike: the forms of an entry's fields, then the entries. */
static bool read_entries(struct line_table *table, struct reader *reader,
			 const struct header *header, const struct line_sections *sections,
			 bool is_file)
{
	uint8_t field_count = read_u8(reader);
	struct reader fields = *reader;

	for (unsigned i = 0; i < 2U * field_count; i++)
		read_uleb128(reader);
	for (uint64_t left = read_uleb128(reader); left && field_count && !reader->overrun;
	     left--) {
		struct line_file entry = { 0 }, value;
		struct reader field = fields;

		for (unsigned i = 0; i < field_count; i++) {
			uint64_t content = read_uleb128(&field);

			if (!read_value(reader, header, sections, read_uleb128(&field), &value))
				return false;
			entry.name = content == DW_LNCT_path ? value.name : entry.name;
			entry.directory = content == DW_LNCT_directory_index ? value.directory
									     : entry.directory;
		}
		add_entry(table, is_file, entry);
	}
	return true;
}

static void read_old_entries(struct line_table *table, struct reader *reader, bool is_file)
{
	struct line_file entry = { 0 };

	for (add_entry(table, is_file, entry); *(entry.name = read_string(reader));) {
		if (is_file) {
			entry.directory = read_uleb128(reader);
			read_uleb128(reader); /* its time */
			read_uleb128(reader); /* and size */
		}
		add_entry(table, is_file, entry);
	}
}

/* Leaves `unit` at the program. */
static const char *read_header(struct line_table *table, struct reader *unit, struct header *header,
			       const struct line_sections *sections)
{
	struct reader reader;
	bool sound = true;

	header->version = read_u16(unit);
	if (header->version < 2 || header->version > 5)
		return "its version is unknown";
	read_bytes(unit, header->version >= 5 ? 2 : 0); /* the sizes of an address and a segment */
	reader = read_part(unit, read_integer(unit, header->offset_size));
	header->instruction_size = read_u8(&reader);
	read_bytes(&reader, header->version >= 4); /* what concerns VLIW */
	header->is_statement = read_u8(&reader);
	header->line_base = (int8_t)read_u8(&reader);
	header->line_range = read_u8(&reader);
	header->opcode_base = read_u8(&reader);
	header->operand_counts = read_bytes(&reader, header->opcode_base - 1U);
	for (int is_file = 0; is_file <= 1; is_file++) {
		if (header->version < 5)
			read_old_entries(table, &reader, is_file);
		else
			sound = sound && read_entries(table, &reader, header, sections, is_file);
	}
	return sound && !reader.overrun && header->line_range ? NULL : "its header is damaged";
}

static void begin_sequence(struct machine *machine)
{
	machine->row = (struct line_row){ .file = 2,
					  .line = 1,
					  .is_statement = machine->header->is_statement };
	machine->first = machine->table->rows.count;
	machine->discarded = false;
}

static inline void add_row(struct machine *machine)
{
	struct line_table *table = machine->table;
	struct line_row row = machine->row;

	machine->row.discriminator = 0;
	/* Linkers move the code that they discard to address 0 or 1, or to the highest two. */
	if (table->rows.count == machine->first)
		machine->discarded |=
			row.address < MAX(machine->bias, 2) || row.address >= UINT64_MAX - 1;
	if (machine->discarded)
		return;
	row.address -= machine->bias;
	if (table->rows.count > machine->first && row.address < array_last(&table->rows)->address) {
		if (row.file)
			return;
		row.address = array_last(&table->rows)->address;
	}
	table->failed |= !array_push(&table->rows, row);
}

static void end_sequence(struct machine *machine)
{
	struct line_table *table = machine->table;

	machine->row = (struct line_row){ .address = machine->row.address };
	add_row(machine);
	if (table->rows.count > machine->first &&
	    array_last(&table->rows)->address > table->rows.items[machine->first].address)
		table->failed |= !array_push(
			&table->sequences,
			(struct row_sequence){ table->rows.items[machine->first].address, 0,
					       machine->first, table->rows.count });
	begin_sequence(machine);
}

static void run_extended(struct machine *machine, struct reader operands)
{
	uint8_t opcode = read_u8(&operands);

	if (opcode == DW_LNE_end_sequence)
		end_sequence(machine);
	else if (opcode == DW_LNE_set_address)
		machine->row.address = read_integer(&operands, MIN(operands.left, 8));
	else if (opcode == DW_LNE_set_discriminator)
		machine->row.discriminator = (uint32_t)read_uleb128(&operands);
}

static void run_standard(struct machine *machine, struct reader *program, uint8_t opcode)
{
	const struct header *header = machine->header;
	struct line_row *row = &machine->row;

	switch (opcode) {
	case 0:
		run_extended(machine, read_part(program, read_uleb128(program)));
		break;
	case DW_LNS_copy:
		add_row(machine);
		break;
	case DW_LNS_advance_pc:
		row->address += read_uleb128(program) * header->instruction_size;
		break;
	case DW_LNS_advance_line:
		row->line += (uint32_t)read_leb128(program, true);
		break;
	case DW_LNS_set_file:
		row->file = (uint32_t)read_uleb128(program) + 1;
		break;
	case DW_LNS_set_column:
		row->column = (uint16_t)read_uleb128(program);
		break;
	case DW_LNS_negate_stmt:
		row->is_statement = !row->is_statement;
		break;
	case DW_LNS_const_add_pc:
		row->address += (uint64_t)((255U - header->opcode_base) / header->line_range) *
				header->instruction_size;
		break;
	case DW_LNS_fixed_advance_pc:
		row->address += read_u16(program);
		break;
	default:
		for (unsigned i = 0; i < header->operand_counts[opcode - 1]; i++)
			read_uleb128(program);
	}
}

static void run_program(struct machine *machine, struct reader *program)
{
	const struct header *header = machine->header;

	for (begin_sequence(machine); program->left && !machine->table->failed;) {
		uint8_t opcode = read_u8(program);
		unsigned step = (unsigned)opcode - header->opcode_base;

		if (opcode < header->opcode_base) {
			run_standard(machine, program, opcode);
			continue;
		}
		machine->row.address +=
			(uint64_t)(step / header->line_range) * header->instruction_size;
		machine->row.line += (uint32_t)header->line_base + step % header->line_range;
		add_row(machine);
	}
}

void line_table_order(struct line_table *table)
{
	const struct line_row *rows = table->rows.items;
	struct line_table ordered = { 0 };

	array_sort_by_key(&table->sequences, end);
	table->failed |= !array_reserve(&ordered.rows, table->rows.count + 1);
	array_each(sequence, &table->sequences) {
		size_t count = (size_t)(sequence->end - sequence->first);

		if (!ordered.rows.items ||
		    (ordered.rows.count && sequence->address < array_last(&ordered.rows)->address))
			continue;
		memcpy(ordered.rows.items + ordered.rows.count, rows + sequence->first,
		       count * sizeof(*rows));
		ordered.rows.count += count;
	}
	array_free(&table->rows);
	table->rows = ordered.rows;
}

/* Leaves `unit` at the program. */
static const char *open_table(struct line_table *table, const struct line_sections *sections,
			      uint64_t offset, struct header *header, struct reader *unit)
{
	struct reader section = sections->lines;
	uint64_t size;

	read_bytes(&section, offset);
	size = read_u32(&section);
	header->offset_size = size == UINT32_MAX ? 8 : 4;
	*unit = read_part(&section, size == UINT32_MAX ? read_u64(&section) : size);
	return unit->overrun ? "it lies beyond the end of .debug_line"
			     : read_header(table, unit, header, sections);
}

const char *line_table_read_files(struct line_table *table, const struct line_sections *sections,
				  uint64_t offset)
{
	return open_table(table, sections, offset, &(struct header){ 0 }, &(struct reader){ 0 });
}

const char *line_table_read(struct line_table *table, const struct line_sections *sections,
			    uint64_t offset, uint64_t bias)
{
	struct header header = { 0 };
	struct machine machine = { table, &header, .bias = bias };
	struct reader unit;
	const char *fault = open_table(table, sections, offset, &header, &unit);

	if (fault)
		return fault;
	run_program(&machine, &unit);
	return unit.overrun || table->rows.count > machine.first ? "it ends too soon" : NULL;
}

void line_table_free(struct line_table *table)
{
	array_free(&table->directories);
	array_free(&table->files);
	array_free(&table->sequences);
	array_free(&table->rows);
}
