/* What the libFuzzer targets share. See docs/robustness.md. */
#pragma once

#include "auxprof.h"
#include "base/reader.h"

#include <stdio.h>
#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

#define require(condition) ((condition) ? (void)0 : fuzz_fail(#condition))

_Noreturn void fuzz_fail(const char *what);
/* A path in the folder that seeds.py wrote. It lasts until the next call. */
const char *fuzz_path(const char *name);
/* The path of a file in memory that holds the bytes, until the next call. */
const char *fuzz_file(const void *bytes, size_t size);
/* Converts a file with the seeds' binaries. `options` is names and values, and ends in NULL. */
void fuzz_convert(const char *path, const char *const *options);
