/* A file with no name in $TMPDIR, for what does not fit in memory. */
#pragma once

#include "base/text.h"

#include <stddef.h>
#include <stdint.h>

/* A zeroed one is empty. The file is made by the first addition that does not fit in memory. */
struct scratch {
	size_t memory_limit;
	struct text in_memory; /* its first bytes */
	int fd;
	bool open;
	uint64_t size;
};

bool scratch_append(struct scratch *scratch, const void *bytes, size_t size, struct error *error);
/* Only in one that keeps nothing in memory. */
bool scratch_overwrite(struct scratch *scratch, uint64_t offset, const void *bytes, size_t size,
		       struct error *error);
bool scratch_read(const struct scratch *scratch, uint64_t offset, void *bytes, size_t size,
		  struct error *error);
/* Leaves it empty and usable. */
void scratch_close(struct scratch *scratch);

/* For mkstemp() or mkdtemp(), and to be freed. NULL when memory runs out. */
char *scratch_name_template(void);
/* The bare descriptor of one, or -1 with errno set. */
int scratch_file_open(void);
/* write() to completion. False with errno set. */
bool write_all(int fd, const void *bytes, size_t size);
