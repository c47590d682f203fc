/* What the files of this folder share. */
#pragma once

#include "base/io/outfile.h"
#include "base/json.h"
#include "base/names.h"
#include "base/table.h"
#include "perf/record.h"
#include "profile/sample/sample.h"

/* jsonl_names.c */

struct jsonl_names {
	struct images *images;
	struct table places;
	struct text objects; /* of those places */
};

void jsonl_names_init(struct jsonl_names *names, struct images *images);
void jsonl_names_free(struct jsonl_names *names);
/* Memory that runs out is noted in `text`. */
void jsonl_names_add(struct jsonl_names *names, const struct sample *sample, struct json *json);

/* perfdata_header.c */

struct perfdata_event {
	const struct event *event;
	uint64_t period; /* of its first sample */
};

struct perfdata_binary {

	struct build_id build_id;
	enum perf_mode mode;
};

struct perfdata_header {
	ARRAY(struct perfdata_event) events;	/* an event's ID is its index plus 1 */
	ARRAY(struct perfdata_binary) binaries; /* in the order of `paths` */
	struct names paths;
	uint64_t sample_type;
	bool has_kernel;
	unsigned machine; /* as in ELF, or 0 */
	uint64_t data_offset;
};

/* Writes what precedes the records. */
void perfdata_header_begin(struct perfdata_header *header, struct outfile *file);
/* Writes what follows them, and fills in their size. */
bool perfdata_header_end(const struct perfdata_header *header, struct outfile *file);
void perfdata_header_free(struct perfdata_header *header);

static inline void add_u32(struct text *text, uint32_t value)
{
	text_add_bytes(text, &value, sizeof(value));
}

static inline void add_u64(struct text *text, uint64_t value)
{
	text_add_bytes(text, &value, sizeof(value));
}

/* A string's size with its NUL and the padding that keeps records aligned. */
static inline size_t padded_size(size_t length)
{
	return (length + 8) & ~(size_t)7;
}

static inline void add_padded(struct text *text, const char *string, size_t length)
{
	text_add_bytes(text, string, length);
	text_add_bytes(text, (char[8]){ 0 }, padded_size(length) - length);
}
