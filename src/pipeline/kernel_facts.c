#include "pipeline/kernel_facts.h"

/* An update idles the workers, and a batch with stale facts is slow. Both stay a small share. */
enum {
	BATCHES_PER_STALE_BATCH = 4,
	MOST_STALE_BATCHES = 256
};

bool kernel_facts_are_due(struct kernel_facts *facts)
{
	if (facts->batches++ < facts->next_update)
		return false;
	facts->next_update =
		facts->batches + MIN(facts->batches / BATCHES_PER_STALE_BATCH, MOST_STALE_BATCHES);
	return true;
}

/* Sets in `gathered` each fact of `named` that the batch sees otherwise than it was told. */
static bool gather(struct kernel_facts *facts, const struct facts *learnt,
		   const struct facts *named)
{
	array_each(known, &named->list) {
		enum fact_value value = facts_get(learnt, known->fact);

		if (value != facts_get(&facts->shared, known->fact) &&
		    !facts_set(&facts->gathered, known->fact, value))
			return false;
	}
	return true;
}

bool kernel_facts_deliver(struct kernel_facts *facts, const struct facts *learnt, bool shares)
{
	return gather(facts, learnt, learnt) && gather(facts, learnt, &facts->shared) &&
	       (!shares || facts_copy(&facts->shared, &facts->gathered));
}

void kernel_facts_free(struct kernel_facts *facts)
{
	facts_free(&facts->shared);
	facts_free(&facts->gathered);
}
