#include "symbol/clones.h"

#include "base/names.h"
#include "symbol/symbol_internal.h"

#define DEMANGLED_MARK " [clone "

struct suffix {
	size_t start;	 /* in the name */
	unsigned kind;	 /* 0 if there is none */
	bool is_certain; /* a number or the demangler's mark says that it is no word of the name */
};

static unsigned kind_of_word(const char *word, size_t length, bool numbered)
{
	/* clang-format off */
	static const struct { const char *word; unsigned kind; bool needs_number; } words[] = {
		{ "cold", CLONE_MOVED_BLOCKS, false }, { "warm", CLONE_MOVED_BLOCKS, false },
		{ "eh", CLONE_MOVED_BLOCKS, false }, { "__part", CLONE_MOVED_BLOCKS, true },
		{ "part", CLONE_PART, true }, { "llvm", CLONE_PROMOTED, true },
		{ "constprop", CLONE_COPY, true }, { "isra", CLONE_COPY, true },
		{ "lto_priv", CLONE_COPY, true }, { "specialized", CLONE_COPY, true },
		{ "__uniq", CLONE_COPY, true }, { "localalias", CLONE_COPY, false },
	};
	/* clang-format on */

	for (size_t i = 0; i < COUNT_OF(words); i++)
		if (strlen(words[i].word) == length && memcmp(words[i].word, word, length) == 0)
			return numbered || !words[i].needs_number ? words[i].kind : 0;
	return 0;
}

static struct suffix last_suffix(const char *name, size_t length)
{
	const char *end = name + length, *dot = memrchr(name, '.', length), *word;
	const char *space = length && end[-1] == ']' ? memrchr(name, '[', length) : NULL;
	unsigned kind;

	if (space && space > name &&
	    strncmp(--space, DEMANGLED_MARK ".", sizeof(DEMANGLED_MARK)) == 0) {
		word = space + sizeof(DEMANGLED_MARK);
		kind = kind_of_word(word, strcspn(word, ".]"), true);
		return (struct suffix){ (size_t)(space - name), kind ? kind : CLONE_OTHER, true };
	}
	if (!dot || dot == name || dot + 1 == end)
		return (struct suffix){ 0 };
	if (dot + 1 + strspn(dot + 1, "0123456789") < end)
		return (struct suffix){ (size_t)(dot - name),
					kind_of_word(dot + 1, (size_t)(end - dot - 1), false),
					strncmp(name, "_Z", 2) == 0 };
	word = memrchr(name, '.', (size_t)(dot - name));
	kind = word && word > name ? kind_of_word(word + 1, (size_t)(dot - word - 1), true) : 0;
	return (struct suffix){ (size_t)((kind ? word : dot) - name), kind ? kind : CLONE_OTHER,
				true };
}

unsigned clone_kinds(const char *symbol)
{
	unsigned kinds = 0;

	for (struct suffix suffix = { strlen(symbol), 0, false };
	     (suffix = last_suffix(symbol, suffix.start)).kind;)
		kinds |= suffix.kind;
	return kinds;
}

size_t clone_base_length(const struct function *function, const char *name, unsigned kinds)
{
	size_t length = strlen(name);

	if (function && !function->clones && strchr(function->symbol, '.'))
		return length;
	for (struct suffix suffix; (suffix = last_suffix(name, length)).kind & kinds;)
		length = suffix.start;
	return length;
}

static bool gather_plain_names(const struct symbol_list *list, struct names *names)
{
	array_each(symbol, &list->symbols) {
		const char *name = list->strings.items + symbol->name;

		if (strncmp(name, "_Z", 2) != 0 && !names_intern(names, name))
			return false;
	}
	return true;
}

/* A bare word such as .cold is a suffix only if the name before it is a function's too. */
void symbol_list_find_clones(struct symbol_list *list)
{
	struct names all = { 0 };

	array_each(symbol, &list->symbols) {
		char *name = list->strings.items + symbol->name;
		struct suffix suffix;

		if (list->image->is_go || !strchr(name, '.'))
			continue;
		suffix = last_suffix(name, strlen(name));
		symbol->clones = clone_kinds(name);
		if (!suffix.kind || suffix.is_certain)
			continue;
		list->strings.failed |= !names_count(&all) && !gather_plain_names(list, &all);
		name[suffix.start] = 0;
		if (!names_contain(&all, name))
			symbol->clones = 0;
		name[suffix.start] = '.';
	}
	names_free(&all);
}
