/* What the user asked for, checked and parsed. */
#pragma once

#include "analysis/report/view.h"
#include "auxprof.h"
#include "output/writer.h"
#include "profile/settings.h"

enum {
	MAX_WORKERS = 1024,
	MAX_HISTORY = 1 << 16
};

enum input_kind {
	INPUT_PATH,
	INPUT_LIST,
	INPUT_TREE
};

/* In the order of the choices of "style". */
enum text_style {
	STYLE_PLAIN,
	STYLE_BARS,
	STYLE_COLOUR
};

/* In the order of the choices of --list-inputs. */
enum input_listing {
	LIST_NOTHING,
	LIST_PATHS,
	LIST_RECORDINGS
};

struct input_request {
	enum input_kind kind;
	const char *path;
};

struct auxprof_options {
	struct names strings; /* holds every string below */
	uint64_t given;	      /* a bit for each row of the table */
	ARRAY(struct input_request) inputs;
	ARRAY(const char *) search;
	const struct format *format;
	const char *output, *stats;
	struct image_search images; /* but for its directories, which are `search` */
	struct settings settings;
	struct output writer_options; /* only the members that are options are set */
	enum view_by by;
	const char *function;
	bool inclusive;
	uint64_t top;	  /* 0 is the default, and UINT64_MAX is all */
	uint64_t columns; /* or 0 */
	enum text_style style;
	uint64_t workers;
	enum input_listing listing;
	bool one_command, strict, each, resume, json;
	auxprof_progress_fn *progress;
	void *progress_context;
	struct error error;
};

/* In itrace.c. */
bool itrace_parse(struct itrace *itrace, const char *spec, struct error *error);

/* In output_name.c. The format that the extension selects, or NULL. */
const struct format *output_name_format(const char *path);
/* These fail with ERROR_USAGE if the name would promise another kind of file. `named`: by -f. */
bool output_name_check(const char *path, const struct format *format, bool named,
		       struct notes *notes, struct error *error);
bool output_name_check_text(const char *path, const char *command, bool json, struct error *error);
