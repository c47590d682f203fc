/* llvm-profgen's unsymbolized profile, in ELF virtual addresses. */
#include "output/counts/count_lines.h"

static bool write_lines(struct outfile *file, const struct line_section sections[LINE_KINDS])
{
	return count_lines_write_sections(file, sections, "");
}

static const struct consumer llvm_profgen = {
	"llvm-profgen --binary @F --unsymbolized-profile @P --use-offset=0 -o @N.prof",
	.obstacles = { &no_line_tables }
};

static bool finish(void *output)
{
	return count_lines_finish(output, &(struct line_format){ .consumer = &llvm_profgen,
								 .base = BASE_VIRTUAL,
								 .put = count_lines_put,
								 .write = write_lines });
}

const struct format llvm_format = {
	.name = "llvm",
	.extension = ".llvm",
	.needs = NEEDS_COUNTS,
	.per_binary = true,
	.finish = finish,
};
