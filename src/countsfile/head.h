/* The binaries and events of a counts file, and what they are in a profile. */
#pragma once

#include "countsfile/rows.h"

/* A file's numbers to the profile's. */
struct head_map {
	uint32_t *images; /* by the binary's number, from 1 */
	uint32_t *events; /* indexes */
	size_t binary_count, event_count;
};

/* The profile's numbers to a new file's. At first they only mark what is in use. */
struct numbering {
	struct profile *profile;
	uint32_t *binaries, *events; /* by image ID and by index; binaries count from 1 */
	uint32_t image_count;
	size_t event_count;
	Auxprof__File__Head head;
	Auxprof__File__Evidence evidence;
	ARRAY(Auxprof__File__Binary) stored_binaries;
	ARRAY(struct build_id) build_ids;
	ARRAY(Auxprof__File__Event) stored_events;
	uint32_t *event_indexes; /* of those */
};

/* NULL when memory runs out. */
struct image *head_image(struct images *images, const Auxprof__File__Binary *stored);
/* Adds a file's binaries and events to the profile. With `claims`, its counts must merge. */
bool head_read(const Auxprof__File__Head *head, const char *name, bool claims,
	       struct profile *profile, struct head_map *map, struct error *error);
/* Whether its binaries are still in the order of a file, which finding one can change. */
bool head_map_keeps_order(const struct head_map *map, struct images *images);
void head_map_free(struct head_map *map);

/* These three are false when memory runs out. Free it even so. */
bool numbering_init(struct numbering *numbering, struct profile *profile);
/* Numbers what is marked, and makes the head. */
bool numbering_finish(struct numbering *numbering);
/* The map of the file that it numbers. */
bool numbering_invert(const struct numbering *numbering, struct head_map *map);
void numbering_free(struct numbering *numbering);
