#include "analysis/compiler/stubs.h"

#include "symbol/symbols.h"

enum {
	STUBS_IN_A_ROW = 3,
	STUB_BYTES = 24,
};

struct stub_exit {
	uint64_t start;
	place_t target; /* where it leads most often */
	uint64_t count;
	uint64_t bindings; /* how often it went to the dynamic linker instead */
};

struct bound_function {
	uint64_t start, bindings;
};

static bool starts_with(const char *name, const char *start)
{
	return strncmp(name, start, strlen(start)) == 0;
}

static bool ends_with(const char *name, const char *ending)
{
	return strlen(name) >= strlen(ending) &&
	       strcmp(name + strlen(name) - strlen(ending), ending) == 0;
}

/* By the names that we, lld, GNU ld, LLVM and Go's linker give them. */
static bool is_named_stub(const struct function *function)
{
	static const char *const starts[] = { "__AArch64", "__ARMv",  "__ARMV", "__Thumb",
					      "__CortexA", "e843419", ".plt",	".iplt" };
	const char *name = function->symbol;

	for (size_t i = 0; i < COUNT_OF(starts); i++)
		if (starts_with(name, starts[i]))
			return true;
	return ends_with(name, "@plt") || ends_with(name, ".cfi_jt") || strstr(name, "-tramp") ||
	       (starts_with(name, "__") &&
		(strstr(name, "_veneer") || ends_with(name, "_from_arm") ||
		 ends_with(name, "_from_thumb")));
}

static const struct function *function_starting(struct image *image, place_t place)
{
	const struct function *function = place_image(place) == image_id(image)
						  ? image_function(image, place_offset(place))
						  : NULL;

	return function && function->start == place_offset(place) ? function : NULL;
}

/* An entry of a jump table can take its function's name, which then gets a suffix. */
static bool is_table_entry(const struct function *from, const struct function *to)
{
	size_t length = strlen(from->symbol);

	return strncmp(from->symbol, to->symbol, length) == 0 &&
	       strcmp(to->symbol + length, ".cfi") == 0;
}

static bool note_exit(struct stubs *stubs, uint64_t start, const struct branch_count *branch)
{
	const struct function *target = function_starting(stubs->image, branch->to);
	struct stub_exit *exit = table_intern(&stubs->exits, &start);

	if (exit && target && strcmp(target->symbol, ".plt") == 0) {
		exit->bindings += branch->count;
	} else if (exit && branch->count > exit->count) {
		exit->target = branch->to;
		exit->count = branch->count;
	}
	return exit != NULL;
}

/*
 * gold's stubs and most jump tables have no names: they are a short run up to a function's start.
 */
static bool note_unnamed(struct stubs *stubs, const struct binary_counts *counts,
			 const struct branch_count *branch)
{
	size_t i = binary_search(at, 0, counts->range_count,
				 counts->ranges[at].start + STUB_BYTES <= branch->from);
	bool sound = true;

	for (; sound && i < counts->range_count && counts->ranges[i].start <= branch->from; i++) {
		uint64_t start = place_offset(counts->ranges[i].start);

		if (counts->ranges[i].end != branch->from)
			continue;
		sound = note_exit(stubs, start, branch);
		for (uint64_t at = start; sound && at <= place_offset(branch->from); at++)
			sound = table_intern(&stubs->unnamed_code, &at);
	}
	return sound;
}

bool stubs_find(struct stubs *stubs, struct image *image, const struct binary_counts *counts)
{
	const struct function *latest = NULL;
	bool sound = true, named = false;

	*stubs = (struct stubs){ image, TABLE_OF(struct stub_exit, target), SET_OF(uint64_t) };
	for (size_t i = 0; sound && i < counts->branch_count; i++) {
		const struct branch_count *branch = &counts->branches[i];
		const struct function *from, *to;

		if (branch->kind != BRANCH_JUMP && branch->kind != BRANCH_INDIRECT)
			continue;
		from = image_function(image, place_offset(branch->from));
		if (from && from != latest)
			named = is_named_stub(latest = from);
		if (from && !named && from->end - from->start > STUB_BYTES)
			continue;
		to = function_starting(image, branch->to);
		if (from && (named || (to && is_table_entry(from, to))))
			sound = note_exit(stubs, from->start, branch);
		else if (!from && to)
			sound = note_unnamed(stubs, counts, branch);
	}
	return sound;
}

void stubs_free(struct stubs *stubs)
{
	table_free(&stubs->exits);
	table_free(&stubs->unnamed_code);
}

bool stubs_hold(const struct stubs *stubs, uint64_t offset)
{
	const struct function *function = image_function(stubs->image, offset);

	return function ? table_find(&stubs->exits, &function->start) || is_named_stub(function)
			: table_find(&stubs->unnamed_code, &offset) != NULL;
}

bool stubs_pass(const struct stubs *stubs, uint64_t *target)
{
	for (int i = 0; i <= STUBS_IN_A_ROW; i++) {
		const struct stub_exit *exit = table_find(&stubs->exits, target);

		if (!exit)
			return true;
		if (place_image(exit->target) != image_id(stubs->image))
			return false;
		*target = place_offset(exit->target);
	}
	return false;
}

static bool add_branch(const struct stubs *stubs, struct branch_count branch,
		       struct inward_branches *branches)
{
	uint32_t id = image_id(stubs->image);
	uint64_t target = place_offset(branch.to);
	const struct function *function;

	if (!branch.count || branch.kind == BRANCH_RETURN ||
	    branch.kind == BRANCH_EXCEPTION_RETURN || place_image(branch.to) != id ||
	    !stubs_pass(stubs, &target))
		return true;
	branch.to = place_of(id, target);
	function = image_function(stubs->image, target);
	if (function && (function->start != target || is_named_stub(function)))
		return true;
	return (place_image(branch.from) == id && stubs_hold(stubs, place_offset(branch.from))) ||
	       array_push(branches, branch);
}

bool stubs_bypass(const struct stubs *stubs, const struct binary_counts *counts,
		  struct inward_branches *branches)
{
	struct table bound = TABLE_OF(struct bound_function, bindings);
	bool sound = true;

	for (size_t i = 0; sound && i < stubs->exits.count; i++) {
		const struct stub_exit *exit = table_at(&stubs->exits, i);
		uint64_t target = exit->start;
		struct bound_function *function;

		if (!exit->bindings || !stubs_pass(stubs, &target))
			continue;
		sound = (function = table_intern(&bound, &target));
		if (sound)
			function->bindings += exit->bindings;
	}
	for (size_t i = 0; sound && i < counts->branch_count; i++)
		sound = add_branch(stubs, counts->branches[i], branches);
	for (size_t i = 0; sound && i < counts->entry_count; i++) {
		struct branch_count branch = *counts->entries[i].branch;
		struct bound_function *function =
			table_find(&bound, &(uint64_t){ place_offset(branch.to) });
		/* The dynamic linker's jump only completes a call that is counted already. */
		uint64_t twice = function && branch.kind == BRANCH_INDIRECT
					 ? MIN(function->bindings, branch.count)
					 : 0;

		if (twice)
			function->bindings -= twice;
		branch.count -= twice;
		sound = add_branch(stubs, branch, branches);
	}
	table_free(&bound);
	return sound;
}
