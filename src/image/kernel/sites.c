/* Turns the kernel's tables into a sorted list of single instructions. */
#include "base/reader.h"
#include "base/sort.h"
#include "image/kernel/kernel.h"
#include "image/kernel/module.h"
#include "image/kernel/patch_tables.h"
#include "isa/a64.h"

enum {
	/* Alternatives that overlap are nested in the source, and so are close in the table. */
	NESTED_ENTRIES = 8,
	MAX_PATCHES = 1 << 22,
};

bool patches_read(struct image *image, uint64_t offset, uint32_t *instruction)
{
	struct code code = image_code(image, offset);
	struct reader reader = reader_of(code.bytes, code.size);

	*instruction = read_u32(&reader);
	return !reader.overrun && offset % 4 == 0;
}

fact_t patches_own_fact(const struct image *image, uint64_t identity, bool can_change)
{
	return place_of(image->id, hash_mix(can_change, identity) % (OFFSET_LIMIT / 2) * 2) |
	       can_change;
}

static bool matters(const struct image *image, const struct patch *patch)
{
	struct a64_flow before = a64_classify(patch->original),
			after = a64_classify(patch->instruction);
	size_t count = image->patches.count;

	for (size_t i = count - MIN(count, NESTED_ENTRIES); i < count; i++)
		if (image->patches.items[i].offset == patch->offset)
			return true;
	return patch->import || before.kind != after.kind || before.offset != after.offset;
}

static void add(struct image *image, struct patch patch)
{
	patch.order = image->patches.count;
	if (patch.order < MAX_PATCHES && patches_read(image, patch.offset, &patch.original) &&
	    matters(image, &patch) && !array_push(&image->patches, patch))
		images_out_of_memory(image->set);
}

/* A branch out of the replacement keeps its target when it is moved. */
static bool read_replacement(struct image *image, const struct alternative *alternative,
			     unsigned at, uint32_t *instruction)
{
	struct a64_flow flow;
	int64_t target;

	if (!patches_read(image, alternative->replacement + at, instruction))
		return false;
	flow = a64_classify(*instruction);
	target = (int64_t)at + flow.offset;
	if (kind_is_direct(flow.kind) && (target < 0 || target > alternative->size)) {
		uint64_t from = 0, to = 0;

		image_address(image, alternative->replacement, &from);
		image_address(image, alternative->site, &to);
		*instruction = a64_retarget(*instruction, (int64_t)(from - to) + flow.offset);
	}
	return true;
}

/*
 * All that a callback does to control flow is to put NOPs in the place of branches and barriers.
 * Most decide that by more than the capability, so each has a fact of its own.
 */
void patches_add_alternative(struct image *image, const struct alternative *alternative)
{
	bool has_callback = !alternative->replacement_size;
	struct patch patch = {
		.fact = has_callback && alternative->callback
				? patches_own_fact(image, alternative->callback, false)
				: 2 * (fact_t)(alternative->capability & CAPABILITY_MASK),
		.instruction = A64_NOP,
		.value = true
	};

	for (unsigned at = 0; at < alternative->size; at += 4) {
		patch.offset = alternative->site + at;
		if (has_callback || read_replacement(image, alternative, at, &patch.instruction))
			add(image, patch);
	}
}

/* The site jumps while the key is on, or with the entry's lowest flag, while it is off. */
void patches_add_jump_label(struct image *image, uint64_t site, uint64_t target, uint64_t key)
{
	uint64_t from = 0, to = 0;
	uint32_t original;
	bool jumps;

	if (!patches_read(image, site, &original) || !image_address(image, site, &from) ||
	    !image_address(image, target, &to))
		return;
	jumps = original == A64_NOP;
	add(image,
	    (struct patch){ .offset = site,
			    .fact = patches_own_fact(image, key & ~(uint64_t)KEY_FLAGS, true),
			    .instruction =
				    jumps ? a64_retarget(A64_B, (int64_t)(to - from)) : A64_NOP,
			    .value = jumps != (key & 1) });
}

uint64_t symbol_hash(const char *name)
{
	uint64_t hash = 1;

	while (name && *name)
		hash = hash_mix(hash, (uint8_t)*name++);
	return hash | 1;
}

void patches_add_import(struct image *image, uint64_t site, bool links, const char *name)
{
	add(image, (struct patch){ .offset = site,
				   .import = symbol_hash(name),
				   .instruction = links ? A64_BL : A64_B });
}

/* The decoder looks for the next site at each block that it reads. */
static void index_patches(struct image *image)
{
	size_t count = image->patches.count;
	uint64_t last = count ? array_last(&image->patches)->offset : 0;

	while (last >> image->patch_shift > count)
		image->patch_shift++;
	if (!array_reserve(&image->patches_before, count + 2)) {
		images_out_of_memory(image->set);
		image->patches.count = 0;
		return;
	}
	for (uint32_t at = 0; image->patches_before.count < count + 2;) {
		while (at < count && image->patches.items[at].offset >> image->patch_shift <
					     image->patches_before.count)
			at++;
		image->patches_before.items[image->patches_before.count++] = at;
	}
}

static void read_patches(struct image *image, const struct elf_file *file)
{
	if (!image->status.patched || image->machine != EM_AARCH64)
		return;
	if (image->kind == KIND_MODULE)
		module_read_patches(image, file);
	else
		vmlinux_read_patches(image, file);
	array_sort_by_key(&image->patches, fact);
	for (size_t i = 1; i < image->patches.count; i++)
		image->patches.items[i].overrides =
			image->patches.items[i].offset == image->patches.items[i - 1].offset;
	index_patches(image);
}

static void read_exports(struct image *image, const struct elf_file *file)
{
	struct module_layout layout = { 0 };
	struct symbol_reader symbols = symbols_of(file);
	struct exported_function entry;

	if (image->kind == KIND_MODULE && !module_lay_out(file, &layout))
		images_out_of_memory(image->set);
	/* The local ones come first. */
	for (symbols.next = (int)symbols.section.header.sh_info; symbols_next(&symbols);) {
		if (image->kind == KIND_MODULE
			    ? !module_symbol_offset(&layout, &symbols.symbol, &entry.offset)
			    : !image_offset(image, symbols.symbol.st_value, &entry.offset))
			continue;
		entry.import = symbol_hash(symbols.name);
		if (!array_push(&image->exports, entry))
			images_out_of_memory(image->set);
	}
	array_free(&layout.offsets);
	sort_records(image->exports.items, image->exports.count, 2, 2);
}

bool image_has_patches(struct image *image)
{
	if (!image_is_kernel(image))
		return false;
	image_read_once(image, &image->has_read_patches, read_patches);
	return image->patches.count > 0;
}

const struct patch *image_next_patch(struct image *image, uint64_t offset)
{
	const uint32_t *bounds;
	size_t at;

	if (!image_has_patches(image) || offset > array_last(&image->patches)->offset)
		return NULL;
	bounds = &image->patches_before.items[offset >> image->patch_shift];
	at = binary_search(i, bounds[0], bounds[1], image->patches.items[i].offset < offset);
	while (at + 1 < image->patches.count && image->patches.items[at + 1].overrides)
		at++;
	return &image->patches.items[at];
}

bool image_export(struct image *image, uint64_t import, uint64_t *offset)
{
	size_t at;

	if (!image_is_kernel(image))
		return false;
	image_read_once(image, &image->has_read_exports, read_exports);
	at = array_search(entry, &image->exports, entry->import < import);
	if (at == image->exports.count || image->exports.items[at].import != import)
		return false;
	*offset = image->exports.items[at].offset;
	return true;
}

bool image_has_stub_at(struct image *image, uint64_t offset)
{
	return image_has_patches(image) && offset - image->stubs.offset < image->stubs.size;
}
