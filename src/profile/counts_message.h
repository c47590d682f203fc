/* The rules of a counts file, which its writer and its reader both check. */
#pragma once

#include "counts.pb-c.h"
#include "profile/profile.h"

#define COUNTS_MAGIC "auxprof counts"

enum {
	COUNTS_VERSION = 1,
	COUNTS_SIZE_MAX = 256 << 20, /* before compression */
	ENTRY_AFTER_RETURN = 1,
	ENTRY_FROM_OUTSIDE = 2,
};

/* What is wrong with the message, as a phrase, or NULL. All four tables must be present. */
const char *counts_message_fault(const Auxprof__File__Counts *message, bool *out_of_memory);
