/* The inputs of a conversion as paths, and the names of their outputs under --each. */
#pragma once

#include "base/io/outfile.h"
#include "base/notes.h"
#include "options/options.h"

/* A zeroed one is empty. */
struct paths {
	ARRAY(const char *) list;
	struct names strings;
	bool hold_output; /* -r came upon the output, and left it out although it looks like an
			     input */
};

/* Reads the lists and walks the trees. A folder that cannot be read becomes an input that fails. */
bool paths_gather(struct paths *paths, const struct auxprof_options *options, struct notes *notes,
		  struct error *error);
/* For each input, a path in `directory` that no other has. */
bool paths_name_outputs(const struct paths *inputs, const char *directory, const char *extension,
			struct paths *outputs, struct error *error);
bool path_is_counts_file(const char *path);
void paths_free(struct paths *paths);

/* input_tree.c */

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

/* In input_listing.c. An input that cannot be read has no recordings: converting it says why. */
bool paths_list(const struct paths *paths, enum input_listing listing, struct error *error);
