/*
 * Where a running kernel or module is not what its file holds. The file lists every such site, and
 * a few facts decide them all: which capabilities the CPU has, and which static keys are on. Only
 * the sites that change control flow are kept.
 */
#pragma once

#include "image/image.h"

/* Something about a running kernel that is true or false. One that can change is odd. */
typedef uint64_t fact_t;

/* For those who do not know the trace unit: whether WFI and WFE have atoms. */
#define FACT_WAITS_HAVE_ATOMS ((fact_t)1 << 32)

static inline bool fact_can_change(fact_t fact)
{
	return fact & 1;
}

/* One instruction. Of several entries for it, the last that applies wins. */
struct patch {
	uint64_t offset, order;
	fact_t fact;
	uint64_t import; /* in place of a fact: the symbol that a module's branch is linked to */
	uint32_t original, instruction;
	bool value;	/* of the fact, with which `instruction` is there */
	bool overrides; /* the entry before it */
};

/*
 * Offsets that calls return to. Trace that has the first shows the fact: true if it has the rest.
 */
struct witness {
	fact_t fact;
	uint64_t occasion, signs[3];
};

/* Whether its code comes from a file, and has any sites. */
bool image_has_patches(struct image *image);
/* The last entry of the first site at or after the offset, or NULL. It lasts as long as the set. */
const struct patch *image_next_patch(struct image *image, uint64_t offset);

static inline bool image_patch_at(struct image *image, uint64_t offset)
{
	const struct patch *site = image_next_patch(image, offset);

	return site && site->offset == offset;
}

/* NULL for most facts. */
const struct witness *image_witness(struct image *image, fact_t fact);
/* The offset of the function that the kernel or a module offers for an import. */
bool image_export(struct image *image, uint64_t import, uint64_t *offset);
/* Whether the offset is among the stubs through which a module reaches code that is far away. */
bool image_has_stub_at(struct image *image, uint64_t offset);
/* Whether the run-time address is in the kernel's second mapping of its exception vectors. */
bool image_has_trampoline_at(struct image *image, uint64_t address);
