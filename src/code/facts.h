/* What is known of one running kernel. See image/patches.h. */
#pragma once

#include "base/array.h"
#include "image/patches.h"

enum fact_value {
	FACT_FALSE,
	FACT_TRUE,
	FACT_UNKNOWN
};

struct known_fact {
	fact_t fact;
	enum fact_value value;
};

/* A zeroed one is empty. */
struct facts {
	ARRAY(struct known_fact) list; /* sorted, and none is unknown */
};

enum fact_value facts_get(const struct facts *facts, fact_t fact);
/* These are false when memory runs out. */
bool facts_set(struct facts *facts, fact_t fact, enum fact_value value);
bool facts_copy(struct facts *to, const struct facts *from);
bool facts_include(const struct facts *all, const struct facts *part);
void facts_free(struct facts *facts);
