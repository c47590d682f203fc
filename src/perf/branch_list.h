/*
 * simpleperf's branch lists. One holds trace as strings of atoms, each with its address and with
 * how often it came, or else branch stacks. It has no threads, no times and no order.
 */
#pragma once

#include "base/build_id.h"
#include "base/names.h"
#include "base/notes.h"
#include "perf/input/source.h"

enum listed_kind {
	LISTED_FILE,
	LISTED_KERNEL,
	LISTED_MODULE,
};

struct listed_binary {
	const char *path; /* in `paths` */
	struct build_id build_id;
	enum listed_kind kind;
	uint64_t kernel_text; /* if not 0, this and its addresses are those at run time */
};

struct listed_string {
	uint64_t address, count;
	size_t first_byte; /* of `atoms` */
	uint32_t size, binary;
};

struct listed_branch {
	uint64_t from, to;
	uint32_t from_binary, to_binary;
	bool is_oldest; /* of its stack, which has the newest first */
};

/* A zeroed one is empty. Binaries are numbered from 1, and 0 is none. */
struct branch_list {
	struct names paths;
	ARRAY(struct listed_binary) binaries;
	ARRAY(struct listed_string) strings;
	ARRAY(uint8_t) atoms;
	ARRAY(struct listed_branch) branches;
};

/* By its first bytes. */
bool branch_list_detect(const uint8_t *start, size_t size);
/* The same for an input, which may be a stream. */
bool branch_list_is_in(struct source *source, struct error *error);
/* Reads bytes [start, end) of a file. What comes before any damage is kept, with a note. */
bool branch_list_read(struct branch_list *list, struct source *source, uint64_t start, uint64_t end,
		      struct notes *notes, struct error *error);
void branch_list_free(struct branch_list *list);
