/*
 * With page table isolation, a thread enters and leaves the kernel through a second mapping of the
 * exception vectors. Its address is the same in every boot, but no symbol or record has it: it is
 * a constant in the code that returns to user space.
 */
#include "base/reader.h"
#include "image/kernel/kernel.h"

enum {
	RETURN_INSTRUCTIONS = 256,
	PAGE_MASK = 0xfff,
};

#define MOVE_WIDE_MASK UINT32_C(0xff800000)
#define MOVN UINT32_C(0x92800000)
#define MOVZ UINT32_C(0xd2800000)
#define MOVK UINT32_C(0xf2800000)

/* The first constant in the top half of the address space that takes several moves, or 0. */
static uint64_t first_high_constant(struct image *image, uint64_t offset)
{
	uint64_t value = 0;
	unsigned moves = 0;

	for (unsigned i = 0; i < RETURN_INSTRUCTIONS; i++) {
		struct code code = image_code(image, offset + 4 * (uint64_t)i);
		struct reader reader = reader_of(code.bytes, code.size);
		uint32_t instruction = read_u32(&reader), operation = instruction & MOVE_WIDE_MASK;
		unsigned shift = 16 * (instruction >> 21 & 3);
		uint64_t part = (uint64_t)(instruction >> 5 & 0xffff) << shift;

		if (operation == MOVK && moves) {
			value = (value & ~(UINT64_C(0xffff) << shift)) | part;
			moves++;
			continue;
		}
		if (moves > 2 && value >> 48 == 0xffff)
			return value;
		moves = operation == MOVN || operation == MOVZ;
		value = operation == MOVN ? ~part : part;
	}
	return 0;
}

static void read_trampoline(struct image *image, const struct elf_file *file)
{
	uint64_t start = 0, end = 0, exit = 0, return_path = 0, offset, alias;
	const struct wanted_symbol wanted[] = { { "__entry_tramp_text_start", &start, NULL },
						{ "__entry_tramp_text_end", &end, NULL },
						{ "tramp_exit", &exit, NULL },
						{ "ret_to_user", &return_path, NULL } };

	if (image->machine != EM_AARCH64)
		return;
	symbols_find(file, wanted, COUNT_OF(wanted));
	if (end <= start || !image_offset(image, return_path, &offset))
		return;
	alias = first_high_constant(image, offset);
	/* Where there is one exit, the constant is its address, and not that of the start. */
	alias -= exit ? exit - start : 0;
	if (alias >> 63 && !(alias & PAGE_MASK) && image_offset(image, start, &offset))
		image->trampoline = (struct image_segment){ offset, alias, end - start };
}

bool image_has_trampoline_at(struct image *image, uint64_t address)
{
	if (image->kind != KIND_KERNEL)
		return false;
	image_read_once(image, &image->has_read_trampoline, read_trampoline);
	return address - image->trampoline.address < image->trampoline.size;
}
