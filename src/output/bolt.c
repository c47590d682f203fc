/*
 * BOLT's pre-aggregated profile, in the records that every version from 16 on reads alike.
 * A return gets no B record, which BOLT would take for an entry into the caller. The range after
 * it is an f record, which also counts the edge out of the call's block.
 */
#include "output/count_lines.h"

static void add_address(struct text *text, uint64_t address)
{
	if (address)
		text_add_hex(text, address);
	else
		text_add(text, "X:0");
	text_add(text, " ");
}

static bool write_lines(struct outfile *file, const struct count_line *lines, size_t count)
{
	static const char *const records[] = {
		[LINE_BRANCH] = "B ", [LINE_RANGE] = "F ", [LINE_ENTERED_RANGE] = "f "
	};
	struct text *text = outfile_text(file);

	for (size_t i = 0; i < count && outfile_drain(file); i++) {
		text_add(text, records[lines[i].kind]);
		add_address(text, lines[i].from);
		add_address(text, lines[i].to);
		text_add_decimal(text, lines[i].count);
		if (lines[i].kind == LINE_BRANCH) {
			text_add(text, " ");
			text_add_decimal(text, lines[i].mispredicted);
		}
		text_add(text, "\n");
	}
	return outfile_drain(file);
}

static bool lacks_relocations(struct image *image)
{
	return !image_has_relocations(image);
}

static const struct obstacle no_relocations = {
	lacks_relocations, "no-relocations",
	"no relocations, which BOLT needs to move functions; link with -Wl,--emit-relocs, do not "
	"strip, and record again"
};

static const struct consumer llvm_bolt = {
	(const struct obstacle *const[]){ &no_relocations, NULL },
	"perf2bolt @B --pa -p @P -o @N.fdata && llvm-bolt @B -o @N.bolt --data @N.fdata "
	"--reorder-blocks=ext-tsp --reorder-functions=cdsort --split-functions"
};

static bool finish(void *output)
{
	return count_lines_finish(output, &(struct line_format){ .format = &bolt_format,
								 .consumer = &llvm_bolt,
								 .base = BASE_VIRTUAL,
								 .implicit_returns = true,
								 .write = write_lines });
}

const struct format bolt_format = {
	.name = "bolt",
	.extension = ".pa",
	.needs = NEEDS_COUNTS,
	.per_binary = true,
	.open = count_lines_open,
	.finish = finish,
	.close = count_lines_close,
};
