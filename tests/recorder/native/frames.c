/* The CoreSight formatter: 16-byte frames that interleave the trace of several sources. */
#include "memory.h"

enum {
	FRAME_SIZE = 16,
	FLAGS = 15,
	NULL_SOURCE = 0
};

struct formatter {
	struct bytes out; /* first, for native.py */
	uint8_t frame[FRAME_SIZE];
	unsigned int used;
};

struct formatter *formatter_new(void);
void formatter_free(struct formatter *formatter);
void formatter_write(struct formatter *formatter, uint64_t id, const uint8_t *data, size_t size);
void formatter_flush(struct formatter *formatter);

struct formatter *formatter_new(void)
{
	return allocate(sizeof(struct formatter));
}

void formatter_free(struct formatter *formatter)
{
	free(formatter->out.data);
	free(formatter);
}

static void put(struct formatter *formatter, uint8_t byte)
{
	formatter->frame[formatter->used++] = byte;
	if (formatter->used < FLAGS)
		return;
	memcpy(bytes_extend(&formatter->out, FRAME_SIZE), formatter->frame, FRAME_SIZE);
	formatter->frame[FLAGS] = 0;
	formatter->used = 0;
}

/* Bit 0 of an even byte marks an ID, so a data byte there keeps its own bit 0 in the flags. */
static void put_data(struct formatter *formatter, uint8_t byte)
{
	if (formatter->used % 2 == 0) {
		formatter->frame[FLAGS] |= (uint8_t)((byte & 1U) << (formatter->used / 2));
		byte &= 0xfe;
	}
	put(formatter, byte);
}

static void put_id(struct formatter *formatter, uint64_t id)
{
	uint8_t byte = (uint8_t)(id << 1 | 1);
	unsigned int pair = formatter->used / 2;
	uint8_t displaced;

	if (formatter->used % 2 == 0) {
		put(formatter, byte);
		return;
	}
	/* Swap with the last data byte, and flag the ID as taking effect after it. */
	displaced = formatter->frame[formatter->used - 1];
	displaced |= (uint8_t)((formatter->frame[FLAGS] >> pair) & 1);
	formatter->frame[formatter->used - 1] = byte;
	formatter->frame[FLAGS] |= (uint8_t)(1U << pair);
	put(formatter, displaced);
}

void formatter_write(struct formatter *formatter, uint64_t id, const uint8_t *data, size_t size)
{
	if (size)
		put_id(formatter, id);
	for (size_t i = 0; i < size; i++)
		put_data(formatter, data[i]);
}

void formatter_flush(struct formatter *formatter)
{
	if (formatter->used)
		put_id(formatter, NULL_SOURCE);
	while (formatter->used)
		put_data(formatter, 0);
}
