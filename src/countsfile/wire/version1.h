/* Version 1 of the counts file, which is one message that has to be read whole. */
#pragma once

#include "countsfile/loader.h"
#include "countsfile/rows.h"
#include "countsfile/wire/inflater.h"

/* Takes the rest, once the inflater has taken the signature and the version. */
bool version1_take(struct inflater *inflater, struct error *error);
/* After that. An invalid file adds nothing. */
bool version1_read(struct inflater *inflater, struct workload *workload, struct loader *loader);
