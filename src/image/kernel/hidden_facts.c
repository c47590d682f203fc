/*
 * Two facts that the atoms at their own sites never show, since both versions have the same ones.
 * They are on the paths of every system call and context switch, so other evidence is worth having.
 */
#include "base/reader.h"
#include "image/kernel/patch_tables.h"
#include "isa/a64.h"

enum {
	KEY_WRITE_REACH = 4, /* instructions */
	LONGEST_FUNCTION = 4096,
};

#define MSR_APIBKEYLO_EL1 UINT32_C(0xd5182140)
#define MSR_APGAKEYLO_EL1 UINT32_C(0xd5182300)

/* The capability whose site jumps to code that starts with this write to a register, or 0. */
static fact_t capability_that_writes(struct image *image, uint32_t write)
{
	array_each(patch, &image->patches) {
		struct a64_flow jump = a64_classify(patch->instruction);
		uint32_t instruction;

		for (unsigned i = 0;
		     !place_image(patch->fact) && jump.kind == BRANCH_JUMP && i < KEY_WRITE_REACH &&
		     patches_read(image,
				  patch->offset + (uint64_t)(int64_t)jump.offset + 4 * (uint64_t)i,
				  &instruction) &&
		     a64_classify(instruction).kind == BRANCH_NONE;
		     i++)
			if ((instruction & ~UINT32_C(31)) == write)
				return patch->fact;
	}
	return 0;
}

/*
 * The kernel has a capability for each kind of pointer authentication, and a CPU has both or none.
 */
static void join_pointer_authentication(struct image *image)
{
	fact_t generic = capability_that_writes(image, MSR_APGAKEYLO_EL1),
	       address = generic ? capability_that_writes(image, MSR_APIBKEYLO_EL1) : 0;

	array_each(patch, &image->patches)
		if (address && patch->fact == generic)
			patch->fact = address;
}

/*
 * Stores the offsets that the function's calls of the callee return to. Returns how many it makes.
 */
static size_t find_calls(struct image *image, struct image_segment function, uint64_t callee,
			 uint64_t *returns, size_t room)
{
	size_t count = 0;
	uint32_t instruction;

	if (!image_offset(image, function.address, &function.offset))
		return 0;
	for (uint64_t at = 0; at < MIN(function.size, LONGEST_FUNCTION) &&
			      patches_read(image, function.offset + at, &instruction);
	     at += 4) {
		struct a64_flow flow = a64_classify(instruction);

		if (flow.kind == BRANCH_CALL &&
		    function.address + at + (uint64_t)(int64_t)flow.offset == callee &&
		    count++ < room)
			returns[count - 1] = function.offset + at + 4;
	}
	return count;
}

/*
 * The switch for Spectre v4 is patched in where the CPUs lack SSBS, unless mitigations are off. A
 * context switch tests the same: it calls a function only without SSBS, and that asks a second time
 * whether they are off only if they are not.
 */
static void find_witness(struct image *image)
{
	const struct landmarks *own = &image->landmarks;
	struct witness witness = { .fact = patches_own_fact(image, own->spectre_callback, false) };

	if (own->spectre_callback &&
	    find_calls(image, own->switch_to, own->switch_registers, &witness.occasion, 1) == 1 &&
	    find_calls(image, own->switch_to, own->task_mitigation.address, witness.signs, 1) ==
		    1 &&
	    find_calls(image, own->task_mitigation, own->mitigations_off, witness.signs + 1, 2) ==
		    2)
		image->witness = witness;
}

void vmlinux_find_hidden_facts(struct image *image)
{
	join_pointer_authentication(image);
	find_witness(image);
}

const struct witness *image_witness(struct image *image, fact_t fact)
{
	return image_has_patches(image) && image->witness.fact && image->witness.fact == fact
		       ? &image->witness
		       : NULL;
}
