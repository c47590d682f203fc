/* The functions of an image: one for each start, whatever the source of its name. */
#include "symbol/symbols.h"

#include "base/reader.h"
#include "image/kernel/address_list.h"
#include "image/kernel/kernel.h"
#include "isa/a64.h"
#include "symbol/dwarf/debug_elf.h"
#include "symbol/symbol_internal.h"

#define HAVE_DECL_BASENAME 1
#include DEMANGLE_HEADER

struct symbols {
	ARRAY(struct named_function) functions;
	ARRAY(struct function_alias) aliases;
	struct spans spans;
	char *strings;
	struct names demangled;
};

/* Stands in when memory runs out, and is never written to. */
static struct symbols no_symbols;

void symbol_list_add(struct symbol_list *list, struct listed_symbol symbol, const char *name,
		     size_t length, const char *suffix)
{
	symbol.name = list->strings.count;
	text_add_bytes(&list->strings, name, length);
	text_add_bytes(&list->strings, suffix, strlen(suffix) + 1);
	if (!array_push(&list->symbols, symbol))
		list->strings.failed = true;
}

bool symbol_list_place(const struct symbol_list *list, struct listed_symbol *symbol)
{
	const struct image_segment *segment = image_segment_at(list->image, symbol->start);
	uint64_t size = symbol->end - symbol->start, into;

	if (!segment || symbol->end <= symbol->start)
		return false;
	into = symbol->start - segment->address;
	symbol->start = segment->offset + into;
	symbol->end = symbol->start + MIN(size, segment->size - into);
	return true;
}

static void list_file(struct symbol_list *list, const struct file_stamp *stamp)
{
	struct image *image = list->image;
	struct debug_elf embedded;
	struct section section;
	struct elf_file file;

	if (!image_reopen(image, stamp, &file))
		return;
	list_elf_symbols(list, &file);
	if (!image->debug_file.path && debug_elf_open_embedded(&embedded, image, &file)) {
		list_elf_symbols(list, &embedded.file);
		debug_elf_close(&embedded);
	}
	if (stamp == &image->file && image->kind == KIND_FILE) {
		list_plt_entries(list, &file);
		if (!image->debug_file.path && !elf_file_section(&file, ".symtab", &section))
			list_unwind_entries(list, &file);
	}
	image_close_file(image, stamp, &file);
}

static void list_kallsyms(struct symbol_list *list)
{
	/* kallsyms has no sizes, and the last function must not take in all that follows it. */
	static const uint64_t largest_function = 1 << 20;
	struct image *image = list->image;
	struct kallsyms_entry entry;
	struct listing listing;

	listing_open(&listing, image->set, image->symbol_file);
	while (listing_next_kallsyms(&listing, &entry)) {
		struct listed_symbol symbol = { .rank = entry.type == 'T' ? RANK_GLOBAL
									  : RANK_LOCAL };
		bool own = image->kind == KIND_KERNEL
				   ? !entry.module
				   : entry.module && kernel_module_is(image, entry.module);

		if (!own || !strchr("TtWw", entry.type) || entry.name[0] == '$' ||
		    !kernel_kallsyms_offset(image, entry.address, &symbol.start))
			continue;
		symbol.end = symbol.start + largest_function;
		symbol_list_add(list, symbol, entry.name, strlen(entry.name), "");
	}
	listing_close(&listing);
}

/* Leaves out those that overlap what has been compiled since. */
static void list_perf_map(struct symbol_list *list, const char *path, const struct spans *later)
{
	struct perf_map_entry entry;
	struct listing listing;

	listing_open(&listing, list->image->set, path);
	while (listing_next_perf_map(&listing, &entry)) {
		struct listed_symbol symbol = { .start = entry.address % OFFSET_LIMIT,
						.rank = RANK_GLOBAL,
						.sized = true };

		symbol.end = symbol.start + MIN(entry.size, OFFSET_LIMIT);
		if (entry.size && !spans_overlap(later, symbol.start, symbol.end))
			symbol_list_add(list, symbol, entry.name, strlen(entry.name), "");
	}
	listing_close(&listing);
}

/* Those of the process, and of the ancestors from which it has inherited the memory. */
static void list_perf_maps(struct symbol_list *list)
{
	static const unsigned most_generations = 16;
	struct image *owner = list->image;
	struct spans later = { 0 };

	for (unsigned i = 0; owner && i < most_generations; i++, owner = owner->forked_from) {
		for (size_t at = later.count; at < list->symbols.count; at++)
			list->strings.failed |= !array_push(
				&later, (struct span){ list->symbols.items[at].start,
						       list->symbols.items[at].end, 0, 0 });
		spans_index(&later);
		image_load(owner);
		if (owner->symbol_file)
			list_perf_map(list, owner->symbol_file, &later);
	}
	array_free(&later);
}

static int by_start(const void *left, const void *right)
{
	const struct listed_symbol *a = left, *b = right;

	return a->start != b->start ? ORDER(a->start, b->start) : ORDER(a->name, b->name);
}

/* Whether `a` is the name that a programmer would use, sooner than its alias `b`. */
static bool is_better(const struct symbol_list *list, const struct listed_symbol *a,
		      const struct listed_symbol *b)
{
	const char *a_name = list->strings.items + a->name, *b_name = list->strings.items + b->name;
	int order = ORDER(MIN(a->rank, RANK_LOCAL), MIN(b->rank, RANK_LOCAL));

	/* A JIT compiler that reuses an address adds a line for it. */
	if (list->image->kind == KIND_ANONYMOUS)
		return a->name > b->name;
	if (!order)
		order = ORDER(a->sized, b->sized);
	if (!order)
		order = ORDER(strspn(b_name, "_"), strspn(a_name, "_"));
	if (!order)
		order = ORDER(a->rank, b->rank);
	if (!order)
		order = ORDER(strlen(b_name), strlen(a_name));
	return order ? order > 0 : strcmp(a_name, b_name) < 0;
}

static void list_aliases(struct symbol_list *list, const struct listed_symbol *best,
			 const struct listed_symbol *own, const struct listed_symbol *end)
{
	const char *strings = list->strings.items;
	size_t before = list->aliases.count;

	for (; own < end && list->image->kind != KIND_ANONYMOUS; own++)
		if (own->sized && own->rank >= RANK_LOCAL && own->end == best->end &&
		    !names_are_of_one_function(strings + best->name, strings + own->name))
			list->strings.failed |= (list->aliases.count == before &&
						 !array_push(&list->aliases, *best)) ||
						!array_push(&list->aliases, *own);
}

/* Keeps one symbol for each start, and ends those without a size at the next. */
static void keep_one_per_start(struct symbol_list *list)
{
	struct listed_symbol *symbols = list->symbols.items;
	uint64_t covered = 0; /* the end of the named functions so far */
	size_t kept = 0;

	array_sort(&list->symbols, by_start);
	for (size_t i = 0; i < list->symbols.count;) {
		struct listed_symbol best = symbols[i], *first = &symbols[i];

		while (++i < list->symbols.count && symbols[i].start == best.start)
			if (is_better(list, &symbols[i], &best))
				best = symbols[i];
		if (best.start < covered && (!best.sized || best.rank == RANK_UNNAMED))
			continue;
		list_aliases(list, &best, first, &symbols[i]);
		if (best.sized && best.rank != RANK_UNNAMED)
			covered = MAX(covered, best.end);
		if (kept && !symbols[kept - 1].sized)
			symbols[kept - 1].end = MIN(symbols[kept - 1].end, best.start);
		symbols[kept++] = best;
	}
	list->symbols.count = kept;
}

static void symbols_free(struct symbols *symbols)
{
	if (!symbols || symbols == &no_symbols)
		return;
	array_free(&symbols->functions);
	array_free(&symbols->aliases);
	array_free(&symbols->spans);
	names_free(&symbols->demangled);
	free(symbols->strings);
	free(symbols);
}

void image_free_names(struct image *image)
{
	lines_free(image->lines);
	symbols_free(image->symbols);
}

static struct symbols *index_symbols(struct symbol_list *list)
{
	struct symbols *symbols = list->strings.failed ? NULL : calloc(1, sizeof(*symbols));

	if (!symbols)
		return NULL;
	keep_one_per_start(list);
	if (list->strings.failed || !array_reserve(&symbols->aliases, list->aliases.count) ||
	    !array_reserve(&symbols->functions, list->symbols.count) ||
	    !array_reserve(&symbols->spans, list->symbols.count)) {
		symbols_free(symbols);
		return NULL;
	}
	symbols->strings = list->strings.items;
	list->strings.items = NULL;
	for (uint32_t i = 0; i < list->symbols.count; i++) {
		const struct listed_symbol *own = &list->symbols.items[i];

		symbols->spans.items[i] = (struct span){ own->start, own->end, i, 0 };
		symbols->functions.items[i] =
			(struct named_function){ .function = { own->start, own->end,
							       symbols->strings + own->name,
							       own->clones } };
	}
	symbols->functions.count = symbols->spans.count = list->symbols.count;
	array_each(alias, &list->aliases) {
		size_t index = array_search(own, &list->symbols, own->start < alias->start);

		symbols->functions.items[index].undecided = true;
		symbols->aliases.items[symbols->aliases.count++] =
			(struct function_alias){ alias->start, symbols->strings + alias->name };
	}
	spans_index(&symbols->spans);
	return symbols;
}

static struct symbols *read_symbols(struct image *image)
{
	const struct file_stamp *debug_file = image_debug_file(image);
	struct symbol_list list = { .image = image };
	struct symbols *symbols;

	image->free_names = image_free_names;
	if (debug_file != &image->file)
		list_file(&list, debug_file);
	list_file(&list, &image->file);
	if (image->symbol_file && image->kind == KIND_ANONYMOUS)
		list_perf_maps(&list);
	else if (image->symbol_file && !list.symbols.count)
		list_kallsyms(&list);
	if (!list.strings.failed)
		symbol_list_find_clones(&list);
	symbols = index_symbols(&list);
	array_free(&list.symbols);
	array_free(&list.aliases);
	text_free(&list.strings);
	if (!symbols)
		images_out_of_memory(image->set);
	return symbols ? symbols : &no_symbols;
}

size_t function_aliases(struct image *image, const struct function *function,
			const struct function_alias **aliases)
{
	const struct symbols *symbols = image->symbols;
	size_t first = array_search(alias, &symbols->aliases, alias->start < function->start);
	size_t end = array_search(alias, &symbols->aliases, alias->start <= function->start);

	*aliases = first < end ? &symbols->aliases.items[first] : NULL;
	return end - first;
}

/* Not before it is needed, since that reads debug information. */
static const struct function *choose_alias(struct image *image, struct named_function *named)
{
	const struct function_alias *aliases;
	const char *symbol;
	size_t count;

	if (!atomic_load_explicit(&named->undecided, memory_order_acquire))
		return &named->function;
	count = function_aliases(image, &named->function, &aliases);
	symbol = alias_with_lines(image, aliases, count);
	pthread_mutex_lock(&image->lock);
	if (named->undecided)
		named->function.symbol = symbol;
	atomic_store_explicit(&named->undecided, false, memory_order_release);
	pthread_mutex_unlock(&image->lock);
	return &named->function;
}

const struct function *image_function(struct image *image, uint64_t offset)
{
	struct symbols *symbols = atomic_load_explicit(&image->symbols, memory_order_acquire);
	const struct span *span;

	if (!symbols) {
		image_load(image);
		pthread_mutex_lock(&image->lock);
		if (!image->symbols)
			image->symbols = read_symbols(image);
		symbols = image->symbols;
		pthread_mutex_unlock(&image->lock);
	}
	span = spans_find(&symbols->spans, offset);
	return span ? choose_alias(image, &symbols->functions.items[span->value])
		    : stored_function(image, offset);
}

struct demangling {
	char *bare, *plain;
	bool out_of_memory;
};

static void demangle(void *context)
{
	struct demangling *own = context;

	own->plain = cplus_demangle(own->bare, DMGL_AUTO | DMGL_PARAMS | DMGL_ANSI);
	own->out_of_memory = !own->plain && allocation_failed(0);
}

/* The demangler's tables and its recursion grow with the name, up to limits of its own. */
static size_t demangler_stack(const char *symbol)
{
	return (16 << 10) + 512 * MIN(strlen(symbol), (size_t)2048);
}

const char *image_demangle(struct image *image, const char *symbol)
{
	struct symbols *symbols = image->symbols;
	const char *suffix = symbol + strcspn(symbol, "@"), *name = NULL;
	struct demangling own = { 0 };
	char *whole;

	if (symbol[0] != '_' || symbols == &no_symbols)
		return symbol;
	own.bare = strndup(symbol, (size_t)(suffix - symbol));
	if (!own.bare || !call_with_stack(demangler_stack(symbol), demangle, &own))
		own.out_of_memory = true;
	whole = own.plain ? images_format(image->set, "%s%s", own.plain, suffix) : NULL;
	if (whole)
		name = names_intern(&symbols->demangled, whole);
	if (own.out_of_memory || (whole && !name))
		images_out_of_memory(image->set);
	free(own.bare);
	free(own.plain);
	free(whole);
	return name ? name : symbol;
}

const struct source_frame *function_frame(struct image *image, const struct function *function)
{
	struct source_frame *frame = &((struct named_function *)function)->frame;

	if (!frame->name)
		*frame = (struct source_frame){ .name = image_demangle(image, function->symbol),
						.symbol = function->symbol,
						.file = "" };
	return frame;
}

const char *function_name(struct image *image, const struct function *function)
{
	const char *name;

	pthread_mutex_lock(&image->lock);
	name = function_frame(image, function)->name;
	pthread_mutex_unlock(&image->lock);
	return name;
}

static bool in_kernel(const struct image *image)
{
	return image && (image->kind == KIND_KERNEL || image->kind == KIND_MODULE);
}

bool places_share_function(struct images *images, place_t a, place_t b)
{
	return place_image(a) == place_image(b) &&
	       function_at_place(images, a) == function_at_place(images, b);
}

bool place_starts_program(struct images *images, place_t place)
{
	const struct function *function = function_at_place(images, place);

	return function && image_starts_at(images_at(images, place_image(place)), function->start);
}

bool place_in_kernel(struct images *images, place_t place)
{
	return in_kernel(images_at(images, place_image(place)));
}

static bool is_same_function(struct image *image, uint64_t offset, place_t other)
{
	return place_image(other) == image_id(image) &&
	       image_function(image, offset) == image_function(image, place_offset(other));
}

/*
 * The kernel is interrupted too, and then no call comes before the place. At a function's start
 * one may: the last of the function before it, which does not return and leads elsewhere.
 */
static bool kernel_was_interrupted(struct image *image, uint64_t offset, place_t callee)
{
	struct code code = image_code(image, offset - isa_a64.size);
	struct reader reader = reader_of(code.bytes, code.size);
	struct a64_flow before = a64_classify(read_u32(&reader));

	if (reader.overrun || image_isa(image) != &isa_a64)
		return false;
	if (!branch_is_call(before.kind))
		return true;
	return before.kind == BRANCH_CALL && callee &&
	       !is_same_function(image, offset, place_of(image_id(image), offset - isa_a64.size)) &&
	       !is_same_function(image, offset - isa_a64.size + (uint64_t)(int64_t)before.offset,
				 callee);
}

place_t place_of_call(struct images *images, place_t return_place, place_t callee)
{
	struct image *image = images_at(images, place_image(return_place));
	const struct isa *isa;

	if (!image || place_offset(return_place) < 4)
		return return_place;
	/* User code does not call the kernel: this is where it was interrupted. */
	if (in_kernel(image) ? kernel_was_interrupted(image, place_offset(return_place), callee)
			     : place_in_kernel(images, callee))
		return return_place;
	isa = image_isa(image);
	return (return_place & ~(place_t)isa->mode_bits) - isa->shortest_call;
}

const char *image_placeholder(struct image *image, char buffer[static 256])
{
	const char *name = image ? image_short_name(image) : "[unknown]";

	if (name[0] == '[')
		return name;
	snprintf(buffer, 256, "[%.253s]", name);
	return buffer;
}
