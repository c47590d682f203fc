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

struct input_request {
	enum input_kind kind;
	const char *path;
};

struct auxprof_options {
	struct names strings; /* holds every string below */
	ARRAY(struct input_request) inputs;
	ARRAY(const char *) search;
	const struct format *format;
	const char *output, *stats;
	struct image_search images; /* but for its directories, which are `search` */
	struct settings settings;
	struct output writer_options; /* only the members that are options are set */
	enum view_by by;
	uint64_t top; /* 0 is the default, and UINT64_MAX is all */
	uint64_t workers;
	bool strict, each, resume, json;
	auxprof_progress_fn *progress;
	void *progress_context;
	struct error error;
};

/* In itrace.c. */
bool itrace_parse(struct itrace *itrace, const char *spec, struct error *error);
