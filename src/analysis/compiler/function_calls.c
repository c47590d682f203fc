#include "analysis/compiler/function_calls.h"

#include "analysis/compiler/stubs.h"
#include "base/sort.h"

bool function_calls_find(struct function_calls *calls, struct image *image,
			 const struct binary_counts *counts)
{
	struct inward_branches branches = { 0 };
	struct stubs stubs;
	bool sound = stubs_find(&stubs, image, counts) && stubs_bypass(&stubs, counts, &branches);

	array_each(branch, &branches) {
		uint64_t from = place_offset(branch->from), to = place_offset(branch->to);
		const struct function *callee = image_function(image, to);
		const struct function *caller = place_image(branch->from) == image_id(image)
							? image_function(image, from)
							: NULL;

		if (sound && caller && callee &&
		    (caller != callee || branch_is_call((unsigned)branch->kind)))
			sound = array_push(calls,
					   (struct function_call){ to, from, branch->count });
	}
	array_sort_by_key(calls, count);
	array_free(&branches);
	stubs_free(&stubs);
	return sound;
}
