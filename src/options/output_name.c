/* An output's name never lies: what it says of the format, and which names are refused. */
#include "options/options.h"

#include "base/path.h"

#include <limits.h>

#define FOR_BOLT "-f bolt -o NAME.pa, which llvm-bolt and perf2bolt read with --pa"

/* These come before the formats' own extensions. Each has a format, or says which to name. */
static const struct special_name {
	const char *extension;
	const struct format *format;
	const char *choices;
} special_names[] = {
	{ ".prof", &pprof_format, NULL }, /* cpu.prof is a usual name for one */
	{ ".pprof", &pprof_format, NULL },
	{ ".lcov", &lcov_format, NULL },
	{ ".perfetto-trace", &perfetto_format, NULL },
	{ ".afdo", NULL, "-f gcc for GCC, or -f clang for Clang" },
	{ ".gcov", NULL, "-f gcc for GCC" },
	{ ".profdata", NULL, "-f clang for Clang" },
	{ ".fdata", NULL, FOR_BOLT },
	{ ".yaml", NULL, FOR_BOLT },
};

/* Extensions, each between spaces. */
static const char plain_text[] = " txt text log md ";
static const char other_kinds[] = " html htm svg png jpg jpeg gif pdf ps dot csv tsv xlsx parquet "
				  "db sqlite xml yml toml ini js ndjson"
				  " profraw gcda gcno cpuprofile speedscope callgrind collapsed c "
				  "cc cpp h py sh o a so elf exe ";
static const char other_packings[] = " zst zstd xz bz2 lz4 lzma br 7z zip tar tgz ";

/* A name without its .gz. */
struct bare_name {
	char text[NAME_MAX + 1];
	const char *extension; /* with its dot, or "" */
	bool gzip;
};

static void split(struct bare_name *name, const char *path)
{
	const char *file = path_file_name(path), *dot;

	name->gzip = path_ends_with(file, ".gz");
	snprintf(name->text, sizeof(name->text), "%.*s", (int)strlen(file) - 3 * name->gzip, file);
	name->extension = (dot = strrchr(name->text, '.')) ? dot : "";
}

static bool is_among(const char *extensions, const struct bare_name *name)
{
	char word[16];

	return *name->extension &&
	       snprintf(word, sizeof(word), " %s ", name->extension + 1) < (int)sizeof(word) &&
	       strcasestr(extensions, word);
}

/* Both members are NULL if the extension is not one of a profile. */
static struct special_name meaning_of(const struct bare_name *name)
{
	for (size_t i = 0; i < COUNT_OF(special_names); i++)
		if (strcasecmp(name->extension, special_names[i].extension) == 0)
			return special_names[i];
	for (const struct format *const *format = formats; *format; format++)
		if (strcasecmp(name->extension, (*format)->extension) == 0)
			return (struct special_name){ .format = *format };
	return (struct special_name){ 0 };
}

const struct format *output_name_format(const char *path)
{
	struct bare_name name;

	split(&name, path);
	return meaning_of(&name).format;
}

static bool check_packing(const char *path, const struct bare_name *name, struct error *error)
{
	return !is_among(other_packings, name) ||
	       fail(error, ERROR_USAGE,
		    "%s: auxprof does not write %s files; a name may end in .gz", path,
		    name->extension);
}

bool output_name_check(const char *path, const struct format *format, bool named,
		       struct notes *notes, struct error *error)
{
	struct special_name meaning;
	struct bare_name name;

	split(&name, path);
	meaning = meaning_of(&name);
	if (!check_packing(path, &name, error))
		return false;
	if (name.gzip && format->is_binary && !format->read_in_gzip)
		return fail(error, ERROR_USAGE,
			    "%s: what reads -f %s cannot unpack it, so leave out the .gz", path,
			    format->name);
	if (named)
		return true;
	if (meaning.choices)
		return fail(
			error, ERROR_USAGE,
			"%s: %s is another tool's extension, so name the format: %s; or -f pprof",
			path, name.extension, meaning.choices);
	if (is_among(plain_text, &name) || is_among(other_kinds, &name))
		return fail(error, ERROR_USAGE,
			    "%s: no format has the extension %s, so name the format: -f; or use "
			    ".pb.gz, for pprof",
			    path, name.extension);
	if (name.gzip && format->is_binary && meaning.format && !meaning.extension)
		return fail(error, ERROR_USAGE,
			    "%s: a %s file is compressed already, so leave out the .gz, or name "
			    "the format: -f %s",
			    path, name.extension, format->name);
	if (!path_ends_with(path, format->extension) &&
	    (!meaning.format || path_ends_with(path, ".prof")))
		notes_add(notes, NOTE_HINT, "default-format",
			  "%s is in pprof's format, since its extension names no other; -f chooses "
			  "one",
			  path);
	return true;
}

bool output_name_check_text(const char *path, const char *command, bool json, struct error *error)
{
	struct special_name meaning;
	struct bare_name name;

	split(&name, path);
	meaning = meaning_of(&name);
	if (strcasecmp(name.extension, ".json") == 0)
		return json ||
		       fail(error, ERROR_USAGE, "%s: %s writes text, and not JSON%s", path, command,
			    strcmp(command, "dump") ? ", unless --json is given" : "");
	return check_packing(path, &name, error) &&
	       (!(meaning.format || meaning.choices || is_among(other_kinds, &name)) ||
		fail(error, ERROR_USAGE, "%s: %s writes %s, and no %s file", path, command,
		     json ? "JSON" : "text", name.extension));
}
