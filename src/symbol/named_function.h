/* What lies behind a pointer to a function. */
#pragma once

#include "symbol/function.h"

#include <stdatomic.h>

struct named_function {
	struct function function;
	struct source_frame frame; /* filled in when it is first needed */
	atomic_bool undecided;	   /* which of its aliases names it */
};
