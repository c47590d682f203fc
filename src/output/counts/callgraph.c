/* A line "CALLER CALLEE COUNT" for each pair of functions, from which lld orders their sections. */
#include "analysis/compiler/function_calls.h"
#include "base/sort.h"
#include "output/counts/count_lines.h"

#include <inttypes.h>

/* lld has no way to quote a name, and none for what we call NAME+0xADDRESS. */
static bool can_be_named(const char *name)
{
	for (const unsigned char *at = (const unsigned char *)name; *at; at++)
		if (*at <= ' ' || *at == '#' || *at == 0x7f)
			return false;
	return !strstr(name, "+0x");
}

static int hottest_first(const void *left, const void *right)
{
	const struct function_call *a = left, *b = right;

	if (a->count != b->count)
		return ORDER(b->count, a->count);
	return a->from != b->from ? ORDER(a->from, b->from) : ORDER(a->to, b->to);
}

static bool make_graph(void *writer, struct image *image, const struct binary_counts *counts,
		       struct text *text)
{
	const struct output *output = writer;
	struct function_calls calls = { 0 };
	size_t nameless = 0;

	text->failed |= !function_calls_find(&calls, image, counts);
	array_each(call, &calls)
		call->from = image_function(image, call->from)->start;
	array_add_up_by_key(&calls, count, pair, call,
			    pair->count = saturated_sum(pair->count, call->count));
	array_sort(&calls, hottest_first);
	array_each(call, &calls) {
		const char *caller = image_function(image, call->from)->symbol;
		const char *callee = image_function(image, call->to)->symbol;

		if (can_be_named(caller) && can_be_named(callee))
			text_printf(text, "%s %s %" PRIu64 "\n", caller, callee,
				    count_rounded(call->count));
		else
			nameless++;
	}
	if (nameless && text->count)
		notes_add(output->notes, NOTE_WARNING, "unnamed-functions",
			  "%zu of %zu pairs of functions in %s were left out, for lack of a name "
			  "that lld can read; supply the symbols if it is stripped",
			  nameless, calls.count, image_short_name(image));
	array_free(&calls);
	return true;
}

static const char *why_empty(struct image *image)
{
	(void)image;
	return "has no call between two functions with names; if it is stripped, supply its debug "
	       "file with --search";
}

static const struct consumer lld = {
	"-ffunction-sections -fuse-ld=lld -Wl,--call-graph-ordering-file=@P", .is_option = true
};

static bool finish(void *output)
{
	return made_files_finish(output, &(struct made_format){ &lld, make_graph, why_empty },
				 output);
}

const struct format callgraph_format = {
	.name = "callgraph",
	.extension = ".callgraph",
	.needs = NEEDS_COUNTS,
	.per_binary = true,
	.finish = finish,
};
