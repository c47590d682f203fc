/* Version 1 of the counts file, which is one message that has to be read whole. */
#pragma once

#include "countsfile/loader.h"
#include "countsfile/wire/inflater.h"

/* The inflater has taken the signature and the version. An invalid file adds nothing. */
bool version1_read(struct inflater *inflater, struct loader *loader);
