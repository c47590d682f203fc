/* The alternatives and jump labels of vmlinux. */
#include "base/reader.h"
#include "image/kernel/patch_tables.h"

/* The bytes between two addresses, or none. They last as long as the file. */
static struct reader read_table(struct image *image, const struct elf_file *file, uint64_t start,
				uint64_t end)
{
	array_each(segment, &image->loads) {
		uint64_t into = start - segment->address;
		const Elf_Data *data =
			start < end && range_fits(into, end - start, segment->size)
				? elf_getdata_rawchunk(file->elf, (int64_t)(segment->offset + into),
						       (size_t)(end - start), ELF_T_BYTE)
				: NULL;

		if (data)
			return reader_of(data->d_buf, data->d_size);
	}
	return (struct reader){ 0 };
}

static uint64_t read_relative(struct reader *reader, uint64_t own_address)
{
	return own_address + (uint64_t)(int64_t)read_i32(reader);
}

static void read_alternatives(struct image *image, const struct elf_file *file)
{
	struct section section;
	struct reader table;
	uint64_t at;

	if (!elf_file_section(file, ".altinstructions", &section))
		return;
	at = section.header.sh_addr;
	for (table = read_table(image, file, at, at + section.header.sh_size);
	     table.left >= ALTERNATIVE_SIZE; at += ALTERNATIVE_SIZE) {
		uint64_t site = read_relative(&table, at), source = read_relative(&table, at + 4);
		struct alternative entry = { .capability = read_u16(&table) };

		entry.size = read_u8(&table);
		entry.replacement_size = read_u8(&table);
		entry.callback = source == image->landmarks.nop_callback ? 0 : source;
		if (image_offset(image, site, &entry.site) &&
		    image_offset(image, source, &entry.replacement))
			patches_add_alternative(image, &entry);
	}
}

static void add_jump_label(struct image *image, uint64_t site, uint64_t target, uint64_t key)
{
	if (image_offset(image, site, &site) && image_offset(image, target, &target))
		patches_add_jump_label(image, site, target, key);
}

/* A kernel that can move is linked with zeros for its pointers, and fills them in as it boots. */
static void relocate(const struct elf_file *file, uint64_t start, uint64_t *words, size_t count)
{
	struct section section = { 0 };
	GElf_Rela entry;

	while (elf_file_next_section(file, &section)) {
		if (section.header.sh_type != SHT_RELA || !(section.header.sh_flags & SHF_ALLOC))
			continue;
		for (int i = 0; gelf_getrela(section_data(section.handle), i, &entry); i++)
			if (GELF_R_TYPE(entry.r_info) == R_AARCH64_RELATIVE &&
			    (entry.r_offset - start) / sizeof(*words) < count)
				words[(entry.r_offset - start) / sizeof(*words)] =
					(uint64_t)entry.r_addend;
	}
}

static void read_absolute_jump_labels(struct image *image, const struct elf_file *file,
				      struct reader table)
{
	size_t count = table.left / sizeof(uint64_t);
	uint64_t *words = calloc(count + 1, sizeof(*words));

	if (!words) {
		images_out_of_memory(image->set);
		return;
	}
	for (size_t i = 0; i < count; i++)
		words[i] = read_u64(&table);
	relocate(file, image->landmarks.jump_table, words, count);
	for (size_t i = 0; i + 3 <= count; i += 3)
		add_jump_label(image, words[i], words[i + 1], words[i + 2]);
	free(words);
}

static void read_jump_labels(struct image *image, const struct elf_file *file)
{
	uint64_t at = image->landmarks.jump_table, first_word;
	struct reader table = read_table(image, file, at, image->landmarks.jump_table_end),
		      first = table;

	/* Two distances, read as one word, make neither zero nor an address of the code. */
	first_word = read_u64(&first);
	if (!first_word || image_segment_at(image, first_word)) {
		read_absolute_jump_labels(image, file, table);
		return;
	}
	for (; table.left >= JUMP_LABEL_SIZE; at += JUMP_LABEL_SIZE) {
		uint64_t site = read_relative(&table, at), target = read_relative(&table, at + 4);

		add_jump_label(image, site, target, at + 8 + read_u64(&table));
	}
}

void vmlinux_read_patches(struct image *image, const struct elf_file *file)
{
	read_alternatives(image, file);
	read_jump_labels(image, file);
	vmlinux_find_hidden_facts(image);
}
