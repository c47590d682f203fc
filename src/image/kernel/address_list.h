/* Text files with an address on each line. Lines that do not parse are passed over. */
#pragma once

#include "base/io/text_lines.h"
#include "image/image_internal.h"

struct listing {
	struct text_lines lines;
};

/* The strings of an entry last until the next one is read. */
struct kallsyms_entry {
	uint64_t address;
	char type;
	const char *name, *module; /* the module is NULL for the kernel's own */
};

struct module_entry {
	uint64_t address, size;
	const char *name;
};

struct perf_map_entry {
	uint64_t address, size;
	const char *name;
};

/* A file that cannot be opened has no entries. */
void listing_open(struct listing *listing, struct images *images, const char *path);
void listing_close(struct listing *listing);
bool listing_next_kallsyms(struct listing *listing, struct kallsyms_entry *entry);
bool listing_next_module(struct listing *listing, struct module_entry *entry);
bool listing_next_perf_map(struct listing *listing, struct perf_map_entry *entry);
