#include "analysis/compiler/profile_names.h"

#include "base/path.h"
#include "symbol/clones.h"
#include "symbol/symbols.h"

struct numbered_name {
	const char *text;
	uint64_t number; /* plus 1 */
};

/* The file that defines a function with code of its own. */
struct function_home {
	uint64_t name;
	const char *file;
	bool has_namesake;
};

/* The symbol of a function that has code of its own, for its inlined calls. */
struct origin_symbol {
	const char *name;
	uint64_t origin;
	const char *symbol;
};

void profile_names_init(struct profile_names *names, struct source_profile *profile,
			struct image *image, bool for_gcc)
{
	*names = (struct profile_names){ profile,
					 image,
					 for_gcc,
					 TABLE_OF(struct numbered_name, number),
					 TABLE_OF(struct function_home, file),
					 TABLE_OF(struct origin_symbol, symbol) };
}

void profile_names_free(struct profile_names *names)
{
	table_free(&names->numbers);
	table_free(&names->homes);
	table_free(&names->symbols);
}

static size_t without_coroutine_suffix(const char *name, size_t length)
{
	static const char *const suffixes[] = { ".resume", ".destroy", ".cleanup", ".noalloc" };

	for (size_t i = 0; i < COUNT_OF(suffixes); i++) {
		size_t size = strlen(suffixes[i]);

		if (length > size && memcmp(name + length - size, suffixes[i], size) == 0)
			return length - size;
	}
	return length;
}

bool scope_resumes_coroutine(const struct source_scope *scope)
{
	size_t length = scope->name ? strlen(scope->name) : 0;

	return without_coroutine_suffix(scope->name, length) < length;
}

/* Without what the compiler adds to the names of copies once it has read the profile. */
static size_t bare_length(const struct profile_names *names, const struct source_unit *unit,
			  const char *name)
{
	if (!names->for_gcc)
		return without_coroutine_suffix(
			name, clone_base_length(NULL, name, CLONE_PROMOTED | CLONE_PART));
	if (unit->gcc_version < GCC_WITH_COPY_NUMBERS)
		return 1 + strcspn(name + 1, ".");
	return clone_base_length(NULL, name, CLONE_MOVED_BLOCKS | CLONE_PART | CLONE_COPY);
}

/* Frees the text, which is NULL if memory ran out. */
static uint32_t take_name(struct source_profile *profile, char *text)
{
	uint32_t number = 0;

	profile->failed |= !text || !array_reserve(&profile->files, 1) ||
			   !names_index(&profile->names, text, &number);
	if (!profile->failed && number == profile->files.count)
		profile->files.items[profile->files.count++] = NULL;
	free(text);
	return number;
}

uint32_t profile_name_as_it_is(struct profile_names *names, const char *name)
{
	return take_name(names->profile, strdup(name));
}

uint32_t profile_name_of_symbol(struct profile_names *names, const struct source_unit *unit,
				const char *symbol)
{
	struct numbered_name *known = table_intern(&names->numbers, &symbol);

	if (!known)
		return take_name(names->profile, NULL);
	if (!known->number)
		known->number = 1U + take_name(names->profile,
					       strndup(symbol, bare_length(names, unit, symbol)));
	return (uint32_t)known->number - 1;
}

static const char *full_name(const struct profile_names *names, const struct source_unit *unit,
			     const struct source_scope *scope)
{
	const char *name = scope->name && scope->name[0] ? scope->name : "[unknown]", *symbol;
	const struct function *function = NULL;
	const struct origin_symbol *known;
	uint64_t offset;

	if (scope->caller &&
	    (known = table_find(&names->symbols,
				&(struct origin_symbol){ scope->name, scope->origin, NULL })))
		return known->symbol;
	if (names->for_gcc && !scope->caller &&
	    image_offset(names->image, unit->ranges.items[scope->first_range].start, &offset))
		function = image_function(names->image, offset);
	if (!function)
		return name;
	/* GCC gives a local function no linkage name, and a constructor's clone a generic one. */
	symbol = function->symbol;
	if (strncmp(symbol, "_Z", 2) == 0)
		return strncmp(name, "_Z", 2) != 0 || strchr(symbol, '.') ? symbol : name;
	return strncmp(symbol, name, strlen(name)) == 0 && symbol[strlen(name)] == '.' ? symbol
										       : name;
}

static const char *file_of(const struct source_unit *unit, const struct source_scope *scope)
{
	return path_file_name(names_at(&unit->files, scope->file));
}

void profile_names_meet(struct profile_names *names, const struct source_unit *unit,
			const struct source_scope *function)
{
	const char *symbol = full_name(names, unit, function);
	uint64_t name = profile_name_of_symbol(names, unit, symbol);
	struct origin_symbol *own;
	struct function_home *home = table_intern(&names->homes, &name);
	struct source_profile *profile = names->profile;

	profile->failed |= !home;
	if (names->for_gcc && symbol != function->name) {
		own = table_add(&names->symbols,
				&(struct origin_symbol){ function->name, function->origin, NULL },
				&profile->failed);
		if (own)
			own->symbol = symbol;
	}
	if (profile->failed || !function->file)
		return;
	if (!home->file)
		home->file = file_of(unit, function);
	if (home->has_namesake || strcmp(home->file, file_of(unit, function)) == 0)
		return;
	home->has_namesake = true;
	if (unit->gcc_version < GCC_WITH_COPY_NUMBERS && !profile->merged_namesakes++)
		profile->merged_namesake = (uint32_t)name;
}

/* GCC 16 tells namesakes apart by their files. A name has one file, so each gets LTO's suffix. */
static uint32_t name_in_file(struct source_profile *profile, uint32_t name, const char *file)
{
	uint64_t hash = 0;
	char *text;

	for (const char *at = file; *at; at++)
		hash = hash_mix(hash, (unsigned char)*at);
	return take_name(profile, asprintf(&text, "%s.lto_priv.%u", names_at(&profile->names, name),
					   (unsigned)hash) < 0
					  ? NULL
					  : text);
}

uint32_t profile_name_of_scope(struct profile_names *names, const struct source_unit *unit,
			       const struct source_scope *scope)
{
	uint32_t name = profile_name_of_symbol(names, unit, full_name(names, unit, scope));
	const struct function_home *home = table_find(&names->homes, &(uint64_t){ name });
	struct source_profile *profile = names->profile;
	const char *file = file_of(unit, scope), **known;

	if (!profile->failed && names->for_gcc && unit->gcc_version >= GCC_WITH_COPY_NUMBERS &&
	    !scope->caller && home && home->has_namesake)
		name = name_in_file(profile, name, file);
	if (profile->failed)
		return 0;
	known = &profile->files.items[name];
	*known = !*known || strcmp(*known, file) == 0 ? file : "";
	return name;
}
