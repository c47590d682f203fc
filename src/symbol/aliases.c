/*
 * A linker or a compiler can fold identical functions into one, which then has all their symbols
 * but the debug information of only one. That one gives the name.
 */
#include "symbol/dwarf/debug_info.h"
#include "symbol/symbol_internal.h"

static bool is_mangled(const char *name)
{
	return name[0] == '_' && (name[1] == 'Z' || name[1] == 'R');
}

static bool is_same_but_for_suffix(const char *a, const char *b)
{
	size_t length = strcspn(a, ".");

	return length == strcspn(b, ".") && memcmp(a, b, length) == 0;
}

/* As __libc_malloc is of malloc. */
static bool is_inner_name(const char *name, const char *other)
{
	return name[0] == '_' && !is_mangled(name) && strstr(name, other + strspn(other, "_"));
}

bool names_are_of_one_function(const char *a, const char *b)
{
	size_t at = 0;

	if (is_same_but_for_suffix(a, b) || is_inner_name(a, b) || is_inner_name(b, a))
		return true;
	while (a[at] == b[at])
		at++;
	/* The variants of a constructor or a destructor differ in one digit. */
	return is_mangled(a) && at && strchr("CD", a[at - 1]) && a[at] && b[at] &&
	       strcmp(a + at + 1, b + at + 1) == 0;
}

/* GCC gives a local C++ function only its plain name. */
static bool is_symbol_of(const char *symbol, const char *name)
{
	char part[80];

	snprintf(part, sizeof(part), "%zu%s", strcspn(name, "<"), name);
	part[strcspn(part, "<")] = 0;
	return is_same_but_for_suffix(symbol, name) ||
	       (is_mangled(symbol) && !is_mangled(name) && strstr(symbol, part));
}

const char *alias_with_lines(struct image *image, const struct function_alias *aliases,
			     size_t count)
{
	struct debug_info *source = image_source(image);
	const struct source_unit *unit = NULL;
	const struct source_row *row = NULL;
	const char *name = NULL;
	uint64_t address;

	if (source && image_address(image, aliases->start, &address))
		row = source_row_at(source, address, &unit);
	if (row && row->scope)
		name = unit->scopes.items[unit->scopes.items[row->scope - 1].root].name;
	for (size_t i = 0; name && i < count; i++)
		if (is_symbol_of(aliases[i].symbol, name))
			return aliases[i].symbol;
	return aliases->symbol;
}
