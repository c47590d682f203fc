/* What a row or a head must be like, in either version of the file. */
#pragma once

#include "countsfile/rows.h"

/* These return NULL, or what is wrong. The first leaves a stack's callers to its caller. */
const char *row_fault(const struct stored_row *row, const Auxprof__File__Head *head);
const char *head_fault(const Auxprof__File__Head *head);
