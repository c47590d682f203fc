#include "analysis/compiler/placer.h"

#include "base/path.h"
#include "base/reader.h"
#include "isa/a64.h"
#include "symbol/clones.h"
#include "symbol/symbols.h"

struct discriminator {
	uint32_t base, factor, copy;
};

struct placed_scope {
	const struct source_scope *scope;
	uint64_t node;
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
	profile->for_gcc = placer->dialect == DIALECT_GCC;
	placer->source = image_source(image);
	profile_names_init(&placer->names, profile, image, placer->dialect == DIALECT_GCC);
	placer->entries = TABLE_OF(struct known_entry, function);
	placer->scopes = TABLE_OF(struct placed_scope, node);
	if (!placer->source)
		return false;
	source_keep_details(placer->source);
	profile->failed |= !stubs_find(&placer->stubs, image, counts);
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
	profile_names_free(&placer->names);
	table_free(&placer->entries);
	table_free(&placer->scopes);
	stubs_free(&placer->stubs);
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
	return row && row->scope && !point->unit->only_lines && !point->unit->is_go;
}

bool placer_is_stub(const struct placer *placer, uint64_t address)
{
	uint64_t offset;

	return image_offset(placer->image, address, &offset) && stubs_hold(&placer->stubs, offset);
}

/* LLVM packs a base, a duplication factor and a copy number, each in 1, 7 or 14 bits. */
static uint32_t first_component(uint32_t packed)
{
	if (packed & 1)
		return 0;
	return (packed >> 1 & 0x1f) | (packed & 0x40 ? packed >> 2 & 0xfe0 : 0);
}

static struct discriminator unpack_llvm(uint32_t packed)
{
	uint32_t rest = packed >> (packed & 1 ? 1 : packed & 0x40 ? 14 : 7);

	return (struct discriminator){ first_component(packed), MAX(first_component(rest), 1), 0 };
}

static struct discriminator unpack_gcc(uint32_t packed, unsigned version)
{
	/* A base of 8 bits, a factor of 7 and a copy number. Without the last, the base has
	 * overflowed. */
	if (version >= GCC_WITH_COPY_NUMBERS && packed >> 15)
		return (struct discriminator){ packed & 0xff, MAX(packed >> 8 & 0x7f, 1),
					       packed >> 15 };
	return (struct discriminator){ version >= GCC_WITH_DISCRIMINATORS ? packed & 0xffff : 0, 1,
				       0 };
}

/* Its meaning is that of the compiler that wrote it, whose blocks mean nothing to another. */
static struct discriminator unpack(const struct placer *placer, const struct source_unit *unit,
				   uint32_t packed)
{
	struct discriminator own = { packed, 1, 0 };

	if (unit->gcc_version)
		own = unpack_gcc(packed, unit->gcc_version);
	else if (placer->dialect != DIALECT_LLVM_FLOW_SENSITIVE)
		own = unpack_llvm(packed);
	if ((placer->dialect == DIALECT_GCC) != (unit->gcc_version != 0))
		own.base = 0;
	return own;
}

static location_t locate(const struct placer *placer, const struct source_unit *unit,
			 const struct source_scope *scope, uint32_t line, uint32_t discriminator)
{
	return location_of((line - scope->line) & 0xffff, unpack(placer, unit, discriminator).base);
}

static const struct source_scope *scope_at(struct source_point point)
{
	return &point.unit->scopes.items[point.row->scope - 1];
}

/* GCC splits a part off a function, and may inline it again at the function's own declaration. */
static bool is_own_part(const struct source_unit *unit, const struct source_scope *scope,
			const struct source_scope *caller)
{
	return unit->gcc_version && scope->call_line == caller->line &&
	       scope->line == caller->line && scope->name && scope->name == caller->name;
}

static void describe_node(const struct placer *placer, struct source_node *node,
			  const struct source_unit *unit, const struct source_scope *scope)
{
	node->origin = scope->origin;
	node->is_coroutine |= placer->dialect != DIALECT_GCC && scope_resumes_coroutine(scope);
	node->lacks_symbol |= unit->is_cxx &&
			      strncmp(names_at(&placer->profile->names, node->name), "_Z", 2) != 0;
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
	if (caller && is_own_part(unit, scope, caller))
		return node_of(placer, unit, caller);
	if (caller && !scope_resumes_coroutine(scope)) {
		node = node_of(placer, unit, caller);
		call = locate(placer, unit, caller, scope->call_line, scope->call_discriminator);
	}
	node = source_profile_child(placer->profile, node, call,
				    profile_name_of_scope(&placer->names, unit, scope));
	if (!placer->profile->failed)
		describe_node(placer, source_node(placer->profile, node), unit, scope);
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
	struct discriminator discriminator;
	struct source_point point;
	bool found = placer_find(placer, start, &point);
	struct placed_code code = { .end = point.row ? MIN(point.row[1].address, end)
						     : start + MIN(end - start, 4) };

	/* GCC has no use for line 0, which LLVM counts like any other. */
	if (!found || !point.row || (placer->dialect == DIALECT_GCC && !point.row->line))
		return code;
	code.site = site_at(placer, point);
	discriminator = unpack(placer, point.unit, point.row->discriminator);
	code.row_start = point.row->address;
	code.scope = point.row->scope;
	if (point.unit->columns.count)
		code.column = point.unit->columns.items[point.row - point.unit->rows.items];
	code.duplication = discriminator.factor;
	code.copy = discriminator.copy;
	code.has_blocks = placer->dialect == DIALECT_GCC
				  ? point.unit->gcc_version >= GCC_WITH_DISCRIMINATORS
				  : point.unit->has_discriminators && !point.unit->gcc_version;
	code.is_intrinsic =
		strncmp(path_file_name(names_at(&point.unit->files, scope_at(point)->file)), "arm_",
			4) == 0;
	return code;
}

struct site placer_place_statement(struct placer *placer, const struct source_unit *unit,
				   const struct source_statement *statement)
{
	const struct source_scope *scope = &unit->scopes.items[statement->scope - 1];

	return (struct site){ node_of(placer, unit, scope),
			      locate(placer, unit, scope, statement->line,
				     statement->discriminator) };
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
	if (placer->dialect != DIALECT_GCC && scope_resumes_coroutine(function)) {
		entry->name = profile_name_as_it_is(&placer->names, function->name);
		entry->kind = ENTRY_RESUMPTION;
		return;
	}
	entry->name = profile_name_of_scope(&placer->names, point.unit, function);
	entry->kind = symbol && symbol->clones & CLONE_PART ? ENTRY_PART : ENTRY_FUNCTION;
}

/* GCC's debug information leaves out the NOPs of -fpatchable-function-entry, as in Linux. */
static bool find_entry(struct placer *placer, uint64_t offset, uint64_t *address,
		       struct source_point *point)
{
	static const uint64_t most_skipped = 64;
	static const uint32_t hint_mask = 0xfffff01f; /* NOP and BTI are hints */
	const struct function *symbol = NULL;

	for (uint64_t at = offset; at < offset + most_skipped; at += isa_a64.size) {
		struct code code = image_code(placer->image, at);
		struct reader reader = reader_of(code.bytes, code.size);

		if (image_address(placer->image, at, address) &&
		    placer_find(placer, *address, point))
			return true;
		symbol = symbol ? symbol : image_function(placer->image, offset);
		if (!symbol || symbol->start != offset || image_isa(placer->image) != &isa_a64 ||
		    (read_u32(&reader) & hint_mask) != A64_NOP)
			break;
	}
	return false;
}

static struct known_entry entry_at(struct placer *placer, uint64_t offset)
{
	struct known_entry *entry = table_intern(&placer->entries, &offset);
	struct source_point point;
	uint64_t address;

	placer->profile->failed |= !entry;
	if (!entry)
		return (struct known_entry){ 0 };
	if (!entry->known && find_entry(placer, offset, &address, &point))
		classify_entry(placer, point, address, entry);
	entry->known = true;
	return *entry;
}

bool placer_is_part(struct placer *placer, const struct source_unit *unit,
		    const struct source_scope *scope)
{
	uint64_t offset;

	if (scope->caller)
		return is_own_part(unit, scope, &unit->scopes.items[scope->caller - 1]);
	return unit->gcc_version &&
	       image_offset(placer->image, unit->ranges.items[scope->first_range].start, &offset) &&
	       entry_at(placer, offset).kind == ENTRY_PART;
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
