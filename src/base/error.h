/* The cause of a failure, carried up to the caller: the library itself never prints. */
#pragma once

#include "auxprof.h"

#include <stdbool.h>

#define PRINTF_LIKE(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))

enum error_kind {
	ERROR_NONE = AUXPROF_ERROR_NONE,
	ERROR_USAGE = AUXPROF_ERROR_USAGE,
	ERROR_INPUT = AUXPROF_ERROR_INPUT,
	ERROR_OUTPUT = AUXPROF_ERROR_OUTPUT,
	ERROR_MEMORY = AUXPROF_ERROR_MEMORY,
	ERROR_EMPTY = AUXPROF_ERROR_EMPTY,
	ERROR_MISMATCH = AUXPROF_ERROR_MISMATCH,
	ERROR_CANCELLED = AUXPROF_ERROR_CANCELLED,
};

struct error {
	enum error_kind kind;
	char message[1024];
};

/* Keeps the first cause: later ones are its consequences. */
void error_set(struct error *error, enum error_kind kind, const char *format, ...) PRINTF_LIKE(3);

/* These are false, so that a function can end with `return fail(...)`. */
#define fail(error, ...) (error_set(error, __VA_ARGS__), false)
#define fail_memory(error) fail(error, ERROR_MEMORY, "out of memory")
