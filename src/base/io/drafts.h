/*
 * The hidden files of all the process's outputs that are not yet in place. They are listed, so that
 * a process which has to end at once can remove them, and know whether it has replaced anything.
 */
#pragma once

#include <stdbool.h>

struct draft {
	char *path; /* NULL if there is no file */
	struct draft *previous, *next;
};

/* Makes an empty file beside `destination`. Returns its descriptor, or -1 with errno set. */
int draft_create(struct draft *draft, const char *destination);
/* Takes over the path of a scratch file or folder. The latest is the first to be removed. */
void draft_adopt(struct draft *draft, char *path);
/* False with errno set. */
bool draft_put_in_place(struct draft *draft, const char *destination);
/* Accepts one that has no file. */
void draft_discard(struct draft *draft);
/* See auxprof_abandon_outputs(). */
bool drafts_abandon(bool even_if_written);
