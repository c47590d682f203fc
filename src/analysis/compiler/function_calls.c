#include "analysis/compiler/function_calls.h"

#include "base/sort.h"

/* Where a stub leads most often. */
struct stub_target {
	uint64_t start;
	place_t target;
	uint64_t count;
};

enum {
	STUBS_IN_A_ROW = 3
};

static bool ends_with(const char *name, const char *ending)
{
	return strlen(name) >= strlen(ending) &&
	       strcmp(name + strlen(name) - strlen(ending), ending) == 0;
}

/* By the names that we, lld, GNU ld and Go's linker give them. */
static bool is_stub(const struct function *function)
{
	const char *name = function->symbol;

	return ends_with(name, "@plt") || strcmp(name, ".plt") == 0 ||
	       strncmp(name, "__AArch64", 9) == 0 || ends_with(name, "_veneer") ||
	       strstr(name, "-tramp");
}

/* The function that the branch enters from another one or by a call, if it is in the binary. */
static const struct function *callee_of(struct image *image, const struct branch_count *branch,
					const struct function *caller)
{
	const struct function *callee = place_image(branch->to) == image_id(image)
						? image_function(image, place_offset(branch->to))
						: NULL;

	if (!callee || callee->start != place_offset(branch->to) || branch->kind == BRANCH_RETURN ||
	    branch->kind == BRANCH_EXCEPTION_RETURN)
		return NULL;
	return callee != caller || branch_is_call((unsigned)branch->kind) ? callee : NULL;
}

static bool note_stub(struct table *stubs, const struct function *function,
		      const struct branch_count *branch)
{
	struct stub_target *stub = table_intern(stubs, &function->start);

	if (stub && branch->count > stub->count)
		*stub = (struct stub_target){ function->start, branch->to, branch->count };
	return stub != NULL;
}

/* False if they lead out of the binary, or nowhere that is known. */
static bool pass_stubs(const struct table *stubs, struct image *image, uint64_t *offset)
{
	for (int i = 0; i <= STUBS_IN_A_ROW; i++) {
		const struct function *function = image_function(image, *offset);
		const struct stub_target *stub = table_find(stubs, offset);

		if (!function || function->start != *offset)
			return false;
		if (!stub)
			return !is_stub(function);
		if (place_image(stub->target) != image_id(image))
			return false;
		*offset = place_offset(stub->target);
	}
	return false;
}

bool function_calls_find(struct function_calls *calls, struct image *image,
			 const struct binary_counts *counts)
{
	struct table stubs = TABLE_OF(struct stub_target, target);
	const struct function *caller = NULL;
	bool sound = true, in_stub = false;
	size_t kept = 0;

	for (size_t i = 0; sound && i < counts->branch_count; i++) {
		const struct branch_count *branch = &counts->branches[i];
		const struct function *function = image_function(image, place_offset(branch->from));

		if (function && function != caller)
			in_stub = is_stub(caller = function);
		if (function && in_stub)
			sound = note_stub(&stubs, function, branch);
		else if (function && callee_of(image, branch, function))
			sound = array_push(calls,
					   (struct function_call){ place_offset(branch->to),
								   place_offset(branch->from),
								   branch->count });
	}
	array_each(call, calls)
		if (pass_stubs(&stubs, image, &call->to))
			calls->items[kept++] = *call;
	calls->count = kept;
	array_sort_by_key(calls, count);
	table_free(&stubs);
	return sound;
}
