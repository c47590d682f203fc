/* -r: finds the inputs under a folder. */
#pragma once

#include "base/notes.h"

struct tree_walk {
	const char *output; /* or NULL */
	struct notes *notes;
	bool (*take)(void *context, const char *path, struct error *error);
	void *context;
	struct error *error;
	bool met_output; /* as a file that looks like an input; it is left out */
};

/* A folder that cannot be read is taken, as an input that will fail. */
bool tree_walk(struct tree_walk *walk, const char *root);
