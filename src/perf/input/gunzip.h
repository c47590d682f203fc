/* Unpacks gzip with zlib, which checks the checksums. libarchive does not. */
#pragma once

#include "base/io/gzip.h"
#include "base/reader.h"

enum gunzip_state {
	GUNZIP_BETWEEN_MEMBERS,
	GUNZIP_IN_MEMBER,
	GUNZIP_TRAILING, /* what follows the last member is neither gzip nor zeros */
	GUNZIP_DAMAGED,
	GUNZIP_OUT_OF_MEMORY,
};

struct gunzip {
	z_stream stream;
	enum gunzip_state state;
	uint8_t output[64 << 10];
};

/* NULL if the bytes do not begin like gzip, or with `error` set. */
struct gunzip *gunzip_open(struct reader start, struct error *error);
/* Takes some of the input, and returns how many bytes of `output` it has filled. */
size_t gunzip_step(struct gunzip *gunzip, struct reader *input);
/* Accepts NULL. */
void gunzip_close(struct gunzip *gunzip);
