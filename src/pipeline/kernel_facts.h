/*
 * What an input's batches have learnt of its kernel, for the batches after them. A batch must not
 * know more for having been late. So all go by the same facts until an exclusive one has been
 * delivered, and those come at places that depend on the input alone.
 */
#pragma once

#include "code/facts.h"

/* A zeroed one is empty. */
struct kernel_facts {
	struct facts shared;	     /* what the workers go by */
	struct facts gathered;	     /* delivery's */
	size_t batches, next_update; /* the reader's */
};

/* Counts a batch of an input with kernel trace. True if the shared facts change after it. */
bool kernel_facts_are_due(struct kernel_facts *facts);
/* Takes in what a batch believed at its end. False when memory runs out. */
bool kernel_facts_deliver(struct kernel_facts *facts, const struct facts *learnt, bool shares);
void kernel_facts_free(struct kernel_facts *facts);
