#include "analysis/compiler/placer.h"

#include "symbol/clones.h"
#include "symbol/symbols.h"

enum {
	GCC_WITH_DISCRIMINATORS = 13,
};

struct placed_scope {
	const struct source_scope *scope;
	uint64_t node;
};

struct numbered_name {
	const char *text;
	uint64_t number; /* plus 1 */
};

struct known_entry {
	uint64_t offset;
	const struct source_scope *function;
	uint32_t name;
	enum entry_kind kind;
	bool known;
};

bool placer_init(struct placer *placer, struct source_profile *profile, struct image *image,
		 const struct binary_counts *counts, size_t threads)
{
	ARRAY(uint64_t) addresses = { 0 };

	placer->profile = profile;
	placer->image = image;
	placer->source = image_source(image);
	placer->names = TABLE_OF(struct numbered_name, number);
	placer->entries = TABLE_OF(struct known_entry, function);
	placer->scopes = TABLE_OF(struct placed_scope, node);
	if (!placer->source)
		return false;
	profile->failed |= !array_reserve(&addresses, counts->range_count);
	for (size_t i = 0; !profile->failed && i < counts->range_count; i++)
		addresses.count += image_address(image, place_offset(counts->ranges[i].start),
						 &addresses.items[addresses.count]);
	source_read_ahead(placer->source, addresses.items, addresses.count, threads);
	array_free(&addresses);
	return !profile->failed;
}

void placer_free(struct placer *placer)
{
	table_free(&placer->names);
	table_free(&placer->entries);
	table_free(&placer->scopes);
}

bool placer_find(struct placer *placer, uint64_t address, struct source_point *point)
{
	const struct source_row *row = placer->latest.row;

	/* Only a unit's last row has no successor, and it has no scope. */
	if (row && row->scope && address >= row[1].address && row[1].scope)
		row++;
	if (!row || !row->scope || address < row->address || address >= row[1].address)
		row = source_row_at(placer->source, address, &placer->latest.unit);
	placer->latest.row = row;
	*point = placer->latest;
	return row && row->scope;
}

/* LLVM packs a base, a duplication factor and a copy number, each in 1, 7 or 14 bits. */
static uint32_t first_component(uint32_t packed)
{
	if (packed & 1)
		return 0;
	return (packed >> 1 & 0x1f) | (packed & 0x40 ? packed >> 2 & 0xfe0 : 0);
}

static uint32_t duplication_factor(const struct placer *placer, uint32_t packed)
{
	uint32_t rest = packed >> (packed & 1 ? 1 : packed & 0x40 ? 14 : 7);

	return placer->dialect == DIALECT_LLVM ? MAX(first_component(rest), 1) : 1;
}

static location_t locate(const struct placer *placer, const struct source_unit *unit,
			 const struct source_scope *scope, uint32_t line, uint32_t discriminator)
{
	if (placer->dialect == DIALECT_LLVM)
		discriminator = first_component(discriminator);
	else if (placer->dialect == DIALECT_GCC)
		discriminator &= unit->gcc_version >= GCC_WITH_DISCRIMINATORS ? 0xffff : 0;
	return location_of((line - scope->line) & 0xffff, discriminator);
}

static const struct source_scope *scope_at(struct source_point point)
{
	return &point.unit->scopes.items[point.row->scope - 1];
}

/* The compiler looks a function up without what it adds to the names of copies. */
static uint32_t name_number(struct placer *placer, const char *text)
{
	struct numbered_name *known =
		table_intern(&placer->names, &(struct numbered_name){ text, 0 });
	struct source_profile *profile = placer->profile;
	uint32_t number = 0;
	size_t length;
	char *bare;

	if (known && known->number)
		return (uint32_t)known->number - 1;
	if (placer->dialect == DIALECT_GCC)
		length = 1 + strcspn(text + 1, ".");
	else
		length = clone_base_length(NULL, text, CLONE_PROMOTED | CLONE_PART);
	bare = known ? strndup(text, length) : NULL;
	if (bare && array_reserve(&profile->files, 1) &&
	    names_index(&profile->names, bare, &number))
		known->number = number + 1;
	else
		profile->failed = true;
	if (!profile->failed && number == profile->files.count)
		profile->files.items[profile->files.count++] = NULL;
	free(bare);
	return number;
}

static const struct function *symbol_at(const struct placer *placer, uint64_t address)
{
	uint64_t offset;

	return image_offset_of(placer->image, address, &offset)
		       ? image_function(placer->image, offset)
		       : NULL;
}

static const char *dwarf_name_of(const struct source_scope *scope)
{
	return scope->name && scope->name[0] ? scope->name : "[unknown]";
}

static uint32_t name_of(struct placer *placer, const struct source_unit *unit,
			const struct source_scope *scope)
{
	const char *name = dwarf_name_of(scope);
	const struct function *symbol;

	/* GCC gives a local C++ function no linkage name, and a constructor's clone a generic one.
	 */
	if (placer->dialect == DIALECT_GCC && !scope->caller &&
	    (symbol = symbol_at(placer, unit->ranges.items[scope->first_range].start)) &&
	    strncmp(symbol->symbol, "_Z", 2) == 0 &&
	    (strncmp(name, "_Z", 2) != 0 || strchr(symbol->symbol, '.')))
		name = symbol->symbol;
	return name_number(placer, name);
}

static void note_file(struct placer *placer, uint32_t node, const struct source_unit *unit,
		      uint32_t file)
{
	const char **known, *name;

	if (placer->dialect != DIALECT_GCC || !file || placer->profile->failed)
		return;
	known = &placer->profile->files.items[source_node(placer->profile, node)->name];
	name = names_at(&unit->files, file);
	if (*known != name)
		*known = !*known || strcmp(*known, name) == 0 ? name : "";
}

/* Scopes are nested no deeper than debug information's entries. */
static uint32_t node_of(struct placer *placer, const struct source_unit *unit,
			const struct source_scope *scope)
{
	const struct source_scope *caller =
		scope->caller ? &unit->scopes.items[scope->caller - 1] : NULL;
	struct placed_scope key = { scope, 0 }, *placed = table_find(&placer->scopes, &key);
	location_t call = 0;
	uint32_t node = 0;

	if (placed)
		return (uint32_t)placed->node;
	if (caller) {
		node = node_of(placer, unit, caller);
		call = locate(placer, unit, caller, scope->call_line, scope->call_discriminator);
		note_file(placer, node, unit, scope->call_file);
	}
	node = source_profile_child(placer->profile, node, call, name_of(placer, unit, scope));
	placed = placer->profile->failed ? NULL : table_intern(&placer->scopes, &key);
	placer->profile->failed |= !placed;
	if (placed)
		placed->node = node;
	return placed ? node : 0;
}

static struct site site_at(struct placer *placer, struct source_point point)
{
	return (struct site){ node_of(placer, point.unit, scope_at(point)),
			      locate(placer, point.unit, scope_at(point), point.row->line,
				     point.row->discriminator) };
}

struct placed_code placer_place_code(struct placer *placer, uint64_t start, uint64_t end)
{
	struct source_point point;
	bool found = placer_find(placer, start, &point);
	struct placed_code code = { .end = point.row ? MIN(point.row[1].address, end)
						     : start + MIN(end - start, 4) };

	/* GCC has no use for line 0, which LLVM counts like any other. */
	if (!found || !point.row || (placer->dialect == DIALECT_GCC && !point.row->line))
		return code;
	code.site = site_at(placer, point);
	if (placer->dialect == DIALECT_GCC && point.unit->gcc_version < GCC_WITH_DISCRIMINATORS)
		code.site.location |= UNREAD_BLOCK | point.row->discriminator % UNREAD_BLOCK;
	code.duplication = duplication_factor(placer, point.row->discriminator);
	note_file(placer, code.site.node, point.unit, point.row->file);
	return code;
}

static void classify_entry(struct placer *placer, struct source_point point, uint64_t address,
			   struct known_entry *entry)
{
	const struct source_scope *function = &point.unit->scopes.items[scope_at(point)->root];
	const struct source_range *ranges = &point.unit->ranges.items[function->first_range];
	const struct function *symbol;
	size_t index = 0;

	while (index < function->range_count && ranges[index].start != address)
		index++;
	if (index == function->range_count)
		return;
	symbol = image_function(placer->image, entry->offset);
	if (symbol && symbol->start != entry->offset)
		symbol = NULL;
	if (function->range_count > 1 && (symbol ? symbol->clones & CLONE_MOVED_BLOCKS : index > 0))
		return;
	entry->function = function;
	entry->name = name_of(placer, point.unit, function);
	entry->kind = symbol && symbol->clones & CLONE_PART ? ENTRY_PART : ENTRY_FUNCTION;
}

static struct known_entry entry_at(struct placer *placer, uint64_t offset)
{
	struct known_entry *entry = table_intern(&placer->entries, &offset);
	struct source_point point;
	uint64_t address;

	placer->profile->failed |= !entry;
	if (!entry)
		return (struct known_entry){ 0 };
	if (!entry->known && image_address(placer->image, offset, &address) &&
	    placer_find(placer, address, &point))
		classify_entry(placer, point, address, entry);
	entry->known = true;
	return *entry;
}

struct placed_call placer_place_branch(struct placer *placer, place_t from, place_t to,
				       unsigned kind)
{
	struct known_entry entry = kind == BRANCH_RETURN || kind == BRANCH_EXCEPTION_RETURN
					   ? (struct known_entry){ 0 }
					   : entry_at(placer, place_offset(to));
	struct placed_call call = { entry.kind, entry.name, { 0 } };
	struct source_point point;
	uint64_t address;

	if (entry.kind == ENTRY_NONE || place_image(from) != place_image(to) ||
	    !image_address(placer->image, place_offset(from), &address) ||
	    !placer_find(placer, address, &point))
		return call;
	/* A loop can begin at its function's first instruction. */
	if (!branch_is_call(kind) && kind != BRANCH_UNKNOWN &&
	    &point.unit->scopes.items[scope_at(point)->root] == entry.function)
		return (struct placed_call){ 0 };
	call.caller = site_at(placer, point);
	return call;
}
