/* What the files of this folder share. */
#pragma once

#include "base/notes.h"
#include "perf/header.h"
#include "perf/input/source.h"

#include <zstd.h>

/* parse.c */

/* Fills in `record` from its bytes, header included. Returns NULL, or what is wrong with it. */
const char *perf_record_parse(const struct perf_header *header, const uint8_t *bytes, size_t size,
			      struct perf_record *record);
/* Only the type, the body, the event and who it is from and when. */
const char *perf_record_identify(const struct perf_header *header, const uint8_t *bytes,
				 size_t size, struct perf_record *record);

/* scan.c */

enum {
	MAX_EXPANSION = 256 << 20
}; /* of one compressed record */

struct raw_record {
	uint32_t type;
	const uint8_t *bytes; /* they last until the next record */
	size_t size;
	uint64_t position;
	bool compressed; /* `position` is that of the compressed record around it */
	uint64_t
		payload; /* the bytes that follow an AUXTRACE record, as far as the file has them */
};

struct scan {
	struct source source;
	uint64_t position, end;
	bool cut_reported; /* the header has already shown that the file is cut short */
	bool stopped;	   /* by damage */
	bool outer_only;   /* leave compressed records as they are */
	ZSTD_DStream *stream;
	ZSTD_inBuffer packed;
	uint64_t packed_position, expansion, expanded_records;
	uint8_t *expanded;
	size_t expanded_start, expanded_end;
	bool stream_has_more;
};

/* False at the end or on an error. Damage ends the scan too, with a note. */
bool scan_next(struct scan *scan, struct raw_record *record, struct notes *notes,
	       struct error *error);
void scan_close(struct scan *scan);
