#include "perf/input/gunzip.h"

#include "base/array.h"

enum {
	MAGIC_SIZE = 2
};

struct gunzip *gunzip_open(struct reader start, struct error *error)
{
	struct gunzip *gunzip = malloc(sizeof(*gunzip));
	struct reader magic = read_part(&start, MAGIC_SIZE);

	if (gunzip) {
		gunzip->stream = (z_stream){ 0 };
		gunzip->state = GUNZIP_BETWEEN_MEMBERS;
	}
	if (!gunzip || inflateInit2(&gunzip->stream, GZIP_WINDOW_BITS) != Z_OK) {
		(void)fail_memory(error);
	} else if (!start.overrun) {
		gunzip_step(gunzip, &magic);
		if (gunzip->state == GUNZIP_IN_MEMBER && gunzip->stream.total_in == MAGIC_SIZE) {
			gunzip->state = GUNZIP_BETWEEN_MEMBERS;
			return gunzip;
		}
	}
	gunzip_close(gunzip);
	return NULL;
}

size_t gunzip_step(struct gunzip *gunzip, struct reader *input)
{
	z_stream *stream = &gunzip->stream;
	int status;

	if (gunzip->state == GUNZIP_BETWEEN_MEMBERS) {
		/* Some versions of tar pad what they write. */
		while (input->left && !*input->at)
			read_u8(input);
		if (!input->left)
			return 0;
		inflateReset(stream);
	}
	stream->next_in = (Bytef *)input->at;
	stream->avail_in = (uInt)input->left;
	stream->next_out = gunzip->output;
	stream->avail_out = sizeof(gunzip->output);
	status = inflate(stream, Z_NO_FLUSH);
	read_bytes(input, input->left - stream->avail_in);
	gunzip->state = status == Z_OK || status == Z_BUF_ERROR ? GUNZIP_IN_MEMBER
			: status == Z_STREAM_END		? GUNZIP_BETWEEN_MEMBERS
			: status == Z_MEM_ERROR			? GUNZIP_OUT_OF_MEMORY
			: stream->total_in <= MAGIC_SIZE	? GUNZIP_TRAILING
								: GUNZIP_DAMAGED;
	return sizeof(gunzip->output) - stream->avail_out;
}

void gunzip_close(struct gunzip *gunzip)
{
	if (gunzip)
		inflateEnd(&gunzip->stream);
	free(gunzip);
}
