/* --each: one output for each input. Small ones are finished on several threads at once. */
#pragma once

#include "conversion/conversion.h"

bool convert_each(struct conversion *conversion, const struct format *format);
