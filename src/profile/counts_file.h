/* Reads what `-f counts` wrote. */
#pragma once

#include "profile/profile.h"

/* Whether a file that begins with these bytes can only be meant as a counts file. */
bool counts_file_detect(const uint8_t *start, size_t size);
/*
 * Adds the file to the profile: its counts if `want_counts`, its stacks if `want_stacks`.
 * A file that is rejected adds nothing. `name` is for messages.
 */
bool counts_file_read(int fd, const char *name, struct profile *profile, bool want_counts,
		      bool want_stacks, struct error *error);
