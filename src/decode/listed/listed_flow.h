/* A branch list with the images of its binaries, and what is made of it. */
#pragma once

#include "decode/flow.h"
#include "perf/branch_list.h"

struct counted_run {
	struct run run;
	uint64_t count;
};

struct listed_loss {
	uint32_t cause, image; /* enum loss_cause, and an ID */
	uint64_t branches;     /* taken or not */
	uint64_t address;      /* the first, as it is listed */
};

/* A zeroed one is empty. */
struct listed_flow {
	struct branch_list list;
	ARRAY(struct image *) images; /* of its binaries */

	ARRAY(struct counted_run) runs;
	struct table losses;
	uint64_t listed_branches, recorded_branches; /* all, and the useful ones in stacks */
	bool failed;				     /* memory ran out */
};

/* Once the list is read. False when memory runs out. */
bool listed_flow_find_images(struct listed_flow *flow, struct images *images);
/* The place of a listed address. 0 if it has none, and then the branches count as lost. */
place_t listed_flow_place(struct listed_flow *flow, uint32_t binary, uint64_t address,
			  uint64_t branches);
void listed_flow_lose(struct listed_flow *flow, struct listed_loss loss);
void listed_flow_free(struct listed_flow *flow);

/* Sums of hostile counts stop short of overflow, also when many lists are added up. */
static inline void listed_add(uint64_t *total, uint64_t amount)
{
	*total += MIN(amount, (UINT64_C(1) << 50) - *total);
}
