/* The bytes inside a counts file's gzip member, and the messages that they hold. */
#pragma once

#include "base/io/gzip.h"
#include "base/reader.h"
#include "base/text.h"

#include <protobuf-c/protobuf-c.h>

struct inflater {
	const char *name;
	/* The next compressed bytes, which are none at the end. They last until the next call. */
	bool (*read)(void *context, struct reader *bytes, struct error *error);
	void *context;

	z_stream stream;
	bool ended;
	struct text bytes; /* the latest that were taken */
	size_t allocated, allocation_limit;
	bool out_of_memory;
};

/* Set the first three members, and zero the rest. Free it even if this fails. */
bool inflater_init(struct inflater *inflater, struct error *error);
/* Adds the next `size` bytes to `bytes`, or fewer at the end. */
bool inflater_take(struct inflater *inflater, size_t size, struct error *error);
/* Parses `bytes`. A byte can unpack to a hundred, so that has a `limit`. Free it as usual. */
void *inflater_unpack(struct inflater *inflater, const ProtobufCMessageDescriptor *type,
		      size_t limit, struct error *error);
/* Says that the file is damaged, and is false. */
bool inflater_fail(const struct inflater *inflater, const char *fault, struct error *error);
void inflater_free(struct inflater *inflater);
