/* A mapping, with the symbols that simpleperf has stored for its file. */
#include "pipeline/feed/feed_internal.h"

#include "symbol/symbols.h"

/*
 * Where simpleperf maps the kernel over all addresses, one of its stored symbols says where it was,
 * as the symbol in perf's name for it does. The longest name is the least likely to have a twin.
 */
static void locate_kernel(struct perf_mmap *mmap, struct text *path)
{
	const struct perf_symbol *best = mmap->symbols;

	for (size_t i = 1; i < mmap->symbol_count; i++)
		if (strlen(mmap->symbols[i].name) > strlen(best->name))
			best = &mmap->symbols[i];
	text_printf(path, KERNEL_NAME "%s", best->name);
	mmap->path = text_string(path);
	mmap->offset = best->address;
	mmap->size = UINT64_MAX;
}

static bool add_symbols(struct input *input, const struct perf_record *record)
{
	const struct perf_mmap *mmap = &record->mmap;
	struct moment moment = { record->stamp, record->stamp, record->sequence };
	const struct process *process =
		record->mode == MODE_KERNEL
			? NULL
			: tasks_find(input->tasks, mmap->pid, mmap->tid, &moment).process;
	struct image_view view = { 0 };
	struct mapping mapping = { 0 };

	for (const struct perf_symbol *symbol = mmap->symbols;
	     symbol < mmap->symbols + mmap->symbol_count; symbol++) {
		uint64_t address = symbol->address + mmap->symbol_bias;

		if (address - mmap->start >= mmap->size || !*symbol->name)
			continue;
		if (!mapping.image &&
		    tasks_locate(input->tasks, process, address, &moment, &mapping) != LOOKUP_FOUND)
			return true;
		if ((address - view.start < view.end - view.start ||
		     image_view(mapping.image, &mapping.range, address, &view)) &&
		    !stored_symbol_add(mapping.image, place_offset(address + view.bias),
				       symbol->size, symbol->name))
			return fail_memory(&input->reading.error);
	}
	return true;
}

bool mapping_apply(struct input *input, const struct perf_record *record)
{
	struct perf_record located = *record;
	struct perf_mmap *mmap = &located.mmap;
	struct text path = { 0 };
	bool applied;

	if (mmap->symbol_count && !mmap->start && !mmap->offset &&
	    strncmp(mmap->path, KERNEL_NAME, strlen(KERNEL_NAME)) == 0)
		locate_kernel(mmap, &path);
	applied = (!path.failed || fail_memory(&input->reading.error)) &&
		  tasks_apply(input->tasks, &located, input->name, &input->reading.error) &&
		  (!mmap->symbol_count || (!mmap->executable && record->mode != MODE_KERNEL) ||
		   add_symbols(input, &located));
	text_free(&path);
	return applied;
}

bool mapping_add_jit_names(struct input *input, const struct perf_record *comm)
{
	const struct perf_header *header = perf_file_header(input->reading.file);
	const struct perf_jit_names *names =
		table_find(&header->jit_names, &(int64_t){ comm->task.pid });
	struct perf_record record = *comm;

	/* A process may be renamed any number of times. */
	if (!names || comm->task.pid != comm->task.tid ||
	    input->reading.jit_mappings > 8 * header->symbols.count)
		return true;
	input->reading.jit_mappings += names->end_symbol - names->first_symbol;

	record.type = RECORD_MMAP2;
	record.mode = MODE_USER;
	for (size_t i = names->first_symbol; i < names->end_symbol; i++) {
		const struct perf_symbol *symbol = &header->symbols.items[i];

		record.mmap =
			(struct perf_mmap){ comm->task.pid,    comm->task.tid,	  symbol->address,
					    symbol->size,      .path = "//anon",  .symbols = symbol,
					    .symbol_count = 1, .executable = true };
		if (!mapping_apply(input, &record))
			return false;
	}

	return true;
}
