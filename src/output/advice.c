#include "output/advice.h"

#include "symbol/symbols.h"
#include "symbol/traits.h"

static bool lacks_line_tables(struct image *image)
{
	return image_status(image).state == IMAGE_FOUND && image_dwarf_version(image) == 0;
}

const struct obstacle no_line_tables = {
	lacks_line_tables, "no-line-tables",
	"no line tables, so no count can be tied to source; compile with -g, or supply the "
	"debug file with --search",
	true
};

bool is_not_users_own(const struct output *output, struct image *image)
{
	static const char *const starts[] = { "[vdso",	   "ld-linux",	   "ld-musl",
					      "ld-2.",	   "ld.so",	   "linker64",
					      "libc.so",   "libc-2.",	   "libm.so",
					      "libm-2.",   "libpthread",   "libdl.so",
					      "librt.so",  "libgcc_s.so",  "libstdc++.so",
					      "libc++.so", "libc++abi.so", "libunwind.so" };
	const char *name = image_short_name(image);

	for (size_t i = 0; !output->one_binary && i < COUNT_OF(starts); i++)
		if (strncmp(name, starts[i], strlen(starts[i])) == 0)
			return true;
	return false;
}

void advise_of(const struct binary_files *files, const struct obstacle *obstacle)
{
	struct notes *notes = files->output->notes;
	struct binary_files own = { .output = files->output };
	struct text names = { 0 };

	array_each(binary, &files->list)
		if (!is_not_users_own(files->output, binary->image))
			notes->failed |= !array_push(&own.list, *binary);
	if (binary_files_list(&own, obstacle->applies, &names))
		notes_add(notes, NOTE_WARNING, obstacle->code, "%s: %s", text_string(&names),
			  obstacle->message);
	notes->failed |= names.failed;
	text_free(&names);
	array_free(&own.list);
}

/* As one word of a shell command that no tool takes for an option. */
static void add_path(struct text *text, const char *path)
{
	static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
				    "0123456789_+-.,/:";
	const char *quote = path[strspn(path, plain)] ? "'" : "";

	text_add(text, path[0] == '-' ? "./" : "");
	text_add(text, quote);
	for (const char *at = path; *at; at++) {
		if (*at == '\'')
			text_add(text, "'\\''");
		else
			text_add_bytes(text, at, 1);
	}
	text_add(text, quote);
}

static bool is_defeated(struct image *image, const struct consumer *consumer)
{
	for (const struct obstacle *const *obstacle = consumer->obstacles; *obstacle; obstacle++)
		if ((*obstacle)->defeats && (*obstacle)->applies(image))
			return true;
	return false;
}

static void expand(struct text *text, const struct binary_file *binary, const char *pattern,
		   const char *debug_path)
{
	struct image_status status = image_status(binary->image);
	const char *name = image_file_name(binary->image, (char[256]){ 0 });

	for (const char *at = pattern; *at; at++) {
		if (*at != '@') {
			text_add_bytes(text, at, 1);
		} else if (*++at == 'P') {
			add_path(text, binary->path);
		} else if (*at == 'A') {
			text_add(text, binary->path[0] == '/' ? "" : "\"$PWD\"/");
			add_path(text, binary->path);
		} else if (*at == 'D' && debug_path) {
			add_path(text, debug_path);
		} else if ((*at == 'F' || *at == 'S') && debug_path) {
			add_path(text, name);
			text_add(text, ".unstripped");
		} else {
			add_path(text, *at != 'N' && status.state == IMAGE_FOUND && status.path
					       ? status.path
					       : name);
		}
	}
}

static void advise_next(const struct output *output, const struct binary_file *binary,
			const struct consumer *consumer)
{
	const char *pattern =
		consumer->pattern ? consumer->pattern : consumer->pattern_for(binary->image);
	const char *debug_path = NULL;
	struct text text = { 0 };

	/* Whoever reads standard output has already chosen the next command. */
	if (strcmp(binary->path, "-") == 0)
		return;
	/* llvm-profgen and create_gcov make an empty profile even when they are told of it. */
	if (strstr(pattern, "@F") ||
	    (strstr(pattern, "@S") && !(image_traits(binary->image) & TRAIT_SYMBOLS)))
		debug_path = image_debug_path(binary->image);
	if (debug_path)
		expand(&text, binary, "eu-unstrip @B @D -o @F && ", debug_path);
	expand(&text, binary, pattern, debug_path);
	if (!consumer->is_option)
		notes_add(output->notes, NOTE_HINT, "next-command", "next: %s", text_string(&text));
	else
		notes_add(output->notes, NOTE_HINT, "next-option", "build again with: %s",
			  text_string(&text));
	output->notes->failed |= text.failed;
	text_free(&text);
}

void advise(const struct binary_files *files, const struct consumer *consumer)
{
	for (const struct obstacle *const *obstacle = consumer->obstacles; *obstacle; obstacle++)
		advise_of(files, *obstacle);
	array_each(binary, &files->list)
		if (!is_not_users_own(files->output, binary->image) &&
		    !is_defeated(binary->image, consumer))
			advise_next(files->output, binary, consumer);
}

void advise_for_one_file(const struct binary_files *files, const struct consumer *consumer)
{
	advise_next(files->output,
		    &(struct binary_file){ files->list.items->image,
					   .path = (char *)files->output->path },
		    consumer);
}
