/* AutoFDO's text profile, for create_gcov. */
#include "output/counts/count_lines.h"
#include "symbol/dwarf/debug_info.h"
#include "symbol/symbols.h"

static bool write_lines(struct outfile *file, const struct line_section sections[LINE_KINDS])
{
	/* The middle section holds single addresses, which are ignored when there are ranges. */
	return count_lines_write_sections(file, sections, "0\n");
}

static bool bases_differ(struct image *image)
{
	const struct image_segment *segments;
	size_t count = image_segments(image, &segments);

	for (size_t i = 0; i < count; i++)
		if (segments[i].address - image_first_load(image) != segments[i].offset)
			return true;
	return false;
}

static const struct obstacle written_as_offsets = {
	bases_differ, "autofdo-base",
	"written in file offsets, as current AutoFDO wants; AutoFDO 0.19 would make an empty or "
	"wrong profile of them, and needs --autofdo-base=first-load",
	false
};

static const struct obstacle written_from_first_load = {
	bases_differ, "autofdo-base",
	"written relative to the first segment, as AutoFDO 0.19 wants; for current AutoFDO, leave "
	"out --autofdo-base=first-load",
	false
};

static bool has_dwarf_5(struct image *image)
{
	return image_dwarf_version(image) >= 5;
}

static const struct obstacle dwarf_5 = {
	has_dwarf_5, "dwarf-5",
	"DWARF 5, from which AutoFDO 0.19 makes an empty profile; write GCC's profile with -f gcc, "
	"or compile with -gdwarf-4",
	true
};

#define CREATE_GCOV                                                                                \
	"create_gcov --profiler=text --binary=@F --profile=@P --gcov=@N.afdo --gcov_version=1"
/* GCC 12 reads only version 2, whose names AutoFDO 0.19 measures wrongly. */
#define FOR_GCC_12 " && gcc_upgrade_profile.py @N.afdo  # -f gcc needs none of this"

static const char *command(struct image *image)
{
	const struct debug_info *source = image_source(image);

	return source && source_gcc_version(source) >= 12 ? CREATE_GCOV FOR_GCC_12 : CREATE_GCOV;
}

static const struct consumer create_gcov = { .pattern_for = command,
					     .obstacles = { &no_line_tables, &dwarf_5 } };

static bool finish(void *writer)
{
	const struct output *output = writer;
	struct line_format format = { .consumer = &create_gcov,
				      .base = BASE_FILE_OFFSET,
				      .put = count_lines_put,
				      .write = write_lines,
				      .caveat = &written_as_offsets };

	if (output->autofdo_first_load) {
		format.base = BASE_FIRST_LOAD;
		format.caveat = &written_from_first_load;
	}
	return count_lines_finish(output, &format);
}

const struct format autofdo_format = {
	.name = "autofdo",
	.extension = ".autofdo",
	.needs = NEEDS_COUNTS,
	.per_binary = true,
	.finish = finish,
};
