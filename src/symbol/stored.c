/* The symbols that recordings have stored for a binary. They name what its files do not. */
#include "symbol/symbols.h"

#include "image/image_internal.h"
#include "symbol/clones.h"
#include "symbol/symbol_internal.h"

/* Each recording stores those that it has samples in, so more can come after the first lookup. */
struct stored_symbols {
	struct image_attachment attachment;
	ARRAY(struct named_function *) functions;
	size_t sorted;
	struct table starts;
	struct names names;
};

static void free_stored(struct image_attachment *attachment)
{
	struct stored_symbols *stored = (struct stored_symbols *)attachment;

	array_each(function, &stored->functions)
		free(*function);
	array_free(&stored->functions);
	table_free(&stored->starts);
	names_free(&stored->names);
	free(stored);
}

static struct stored_symbols *stored_of(struct image *image)
{
	return (struct stored_symbols *)image->stored_symbols;
}

static bool add(struct image *image, uint64_t start, uint64_t size, const char *name)
{
	struct stored_symbols *stored = stored_of(image);
	struct named_function *function;

	if (!stored && (stored = calloc(1, sizeof(*stored)))) {
		stored->attachment.free = free_stored;
		stored->starts = SET_OF(uint64_t);
		image->stored_symbols = &stored->attachment;
	}
	if (stored && table_find(&stored->starts, &start))
		return true;
	if (!stored || !table_intern(&stored->starts, &start) ||
	    !(name = names_intern(&stored->names, name)) || !array_reserve(&stored->functions, 1) ||
	    !(function = calloc(1, sizeof(*function))))
		return false;
	function->function = (struct function){ start, start + size, name, clone_kinds(name) };
	stored->functions.items[stored->functions.count++] = function;
	return true;
}

bool stored_symbol_add(struct image *image, uint64_t start, uint64_t size, const char *name)
{
	bool added;

	pthread_mutex_lock(&image->lock);
	added = add(image, start, size, name);
	pthread_mutex_unlock(&image->lock);
	return added;
}

bool stored_symbols_exist(struct image *image)
{
	return stored_of(image) != NULL;
}

static int by_start(const void *a, const void *b)
{
	return ORDER((*(struct named_function *const *)a)->function.start,
		     (*(struct named_function *const *)b)->function.start);
}

const struct function *stored_function(struct image *image, uint64_t offset)
{
	struct stored_symbols *stored = stored_of(image);
	const struct function *found;
	size_t after;

	if (!stored)
		return NULL;
	pthread_mutex_lock(&image->lock);
	if (stored->sorted < stored->functions.count)
		array_sort(&stored->functions, by_start);
	stored->sorted = stored->functions.count;
	after = array_search(each, &stored->functions, (*each)->function.start <= offset);
	found = after ? &stored->functions.items[after - 1]->function : NULL;
	pthread_mutex_unlock(&image->lock);
	return found && offset < found->end ? found : NULL;
}
