/* The member that --names adds to a sample: the binary, function and line of each address. */
#include "output/samples/samples_internal.h"

#include "symbol/symbols.h"

#include <inttypes.h>

enum {
	OBJECTS_SIZE_LIMIT = 32 << 20 /* beyond which they are forgotten */
};

struct printed_place {
	place_t place;
	size_t start, end;
};

void jsonl_names_init(struct jsonl_names *names, struct images *images)
{
	*names = (struct jsonl_names){ images, TABLE_OF(struct printed_place, start), { 0 } };
}

void jsonl_names_free(struct jsonl_names *names)
{
	table_free(&names->places);
	text_free(&names->objects);
}

static void add_frame(struct text *text, const struct source_frame *frame)
{
	text_add(text, "\"function\":");
	text_add_json(text, frame->name);
	if (!*frame->file)
		return;
	text_add_member(text, "file", frame->file);
	text_printf(text, ",\"line\":%" PRIu32, frame->line);
}

static void add_object(struct text *text, struct image *image, uint64_t offset)
{
	const struct source_frame *frames;
	size_t count = image_frames(image, offset, &frames);
	uint64_t address;

	text_add(text, "{\"binary\":");
	text_add_json(text, image_short_name(image));
	if (image_address(image, offset, &address))
		text_printf(text, ",\"address\":\"0x%" PRIx64 "\"", address);
	for (size_t i = 0; i < count; i++) {
		text_add(text, i == 0 ? "," : i == 1 ? ",\"inlined_in\":[{" : "},{");
		add_frame(text, &frames[i]);
	}
	text_add(text, count > 1 ? "}]}" : "}");
}

static void add_place(struct jsonl_names *names, const char *before, place_t place,
		      struct text *text)
{
	struct printed_place *named = place ? table_intern(&names->places, &place) : NULL;

	text_add(text, before);
	if (!named) {
		text->failed |= place != 0;
		text_add(text, "null");
		return;
	}
	if (!named->end) {
		named->start = names->objects.count;
		add_object(&names->objects, images_at(names->images, place_image(place)),
			   place_offset(place));
		named->end = names->objects.count;
	}
	if (names->objects.failed)
		text->failed = true;
	else
		text_add_bytes(text, names->objects.items + named->start,
			       named->end - named->start);
}

void jsonl_names_add(struct jsonl_names *names, const struct sample *sample, struct text *text)
{
	place_t callee = sample->leaf.place;

	if (names->objects.count > OBJECTS_SIZE_LIMIT) {
		table_clear(&names->places);
		names->objects.count = 0;
	}
	add_place(names, ",\"names\":{\"ip\":", sample->ip.place, text);
	text_add(text, ",\"callers\":[");
	for (size_t i = 0; i < sample->caller_count; callee = sample->callers[i++].place)
		add_place(names, i ? "," : "",
			  place_of_call(names->images, sample->callers[i].place, callee), text);
	text_add(text, "],\"branches\":[");
	for (size_t i = 0; i < sample->branch_count; i++) {
		add_place(names, i ? ",[" : "[", sample->branches[i].from.place, text);
		add_place(names, ",", sample->branches[i].to.place, text);
		text_add(text, "]");
	}
	text_add(text, "]}");
}
