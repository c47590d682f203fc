/*
 * BRBE records an exception like a branch, from an instruction that has yet to run. As in trace,
 * it is no branch, and a range goes on across it if the thread resumes where it was.
 */
#pragma once

#include "profile/counts/tally.h"
#include "profile/sample/sample.h"

/*
 * Takes them out of a branch stack, which has the newest first, and returns what is left. The
 * ranges that they cut short are added to `counts`, unless that is NULL.
 */
size_t exception_entries_remove(struct branch *branches, size_t count, struct images *images,
				const struct tally_user *counts);
