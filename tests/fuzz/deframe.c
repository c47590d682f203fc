/* The deframer agrees with a plain reading of the frame format, byte by byte. */
#include "window/deframe.h"
#include "fuzz.h"

struct model {
	const struct deframer *deframer;
	size_t checked[TRACE_ID_COUNT];
	unsigned id;
};

static void expect(struct model *model, unsigned id, unsigned byte)
{
	const struct byte_stream *stream = &model->deframer->streams[id];

	if (id == 0 || id >= 0x70)
		return;
	require(model->checked[id] < stream->count);
	require(stream->items[model->checked[id]++] == byte);
}

static void expect_frame(struct model *model, const uint8_t *frame)
{
	if (memcmp(frame, "\xff\xff\xff\x7f", 4) == 0) {
		model->id = 0;
		return;
	}
	for (size_t pair = 0; pair < FRAME_SIZE / 2; pair++) {
		unsigned even = frame[2 * pair], flag = frame[FRAME_SIZE - 1] >> pair & 1,
			 before = model->id;

		if (even & 1)
			model->id = even >> 1;
		else
			expect(model, model->id, even | flag);
		if (2 * pair + 2 < FRAME_SIZE)
			expect(model, flag ? before : model->id, frame[2 * pair + 1]);
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	struct deframer deframer = { 0 };
	struct model model = { .deframer = &deframer };
	bool barrier = true;
	size_t used = 0;

	while (barrier)
		used += deframe(&deframer, bytes + used, size - used, &barrier);
	require(used == size - size % FRAME_SIZE);
	for (size_t at = 0; at < used; at += FRAME_SIZE)
		expect_frame(&model, bytes + at);
	for (size_t id = 0; id < TRACE_ID_COUNT; id++)
		require(model.checked[id] == deframer.streams[id].count);
	deframer_free(&deframer);
	return 0;
}
