/* The member that --names adds to a sample: the binary, function and line of each address. */
#include "output/samples/samples_internal.h"

#include "symbol/symbols.h"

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

static void add_frame(struct json *json, const struct source_frame *frame)
{
	json_string(json, "function", frame->name);
	if (!*frame->file)
		return;
	json_string(json, "file", frame->file);
	json_unsigned(json, "line", frame->line);
}

static void add_object(struct json *json, struct image *image, uint64_t offset)
{
	const struct source_frame *frames;
	size_t count = image_frames(image, offset, &frames);
	uint64_t address;

	json_open(json, NULL, '{');
	json_string(json, "binary", image_short_name(image));
	if (image_address(image, offset, &address))
		json_address(json, "address", address);
	if (count)
		add_frame(json, frames);
	if (count > 1)
		json_open(json, "inlined_in", '[');
	for (size_t i = 1; i < count; i++) {
		json_open(json, NULL, '{');
		add_frame(json, &frames[i]);
		json_close(json, "}");
	}
	json_close(json, count > 1 ? "]}" : "}");
}

static void add_place(struct jsonl_names *names, const char *key, place_t place, struct json *json)
{
	struct printed_place *named = place ? table_intern(&names->places, &place) : NULL;

	if (!named) {
		json->text->failed |= place != 0;
		json_null(json, key);
		return;
	}
	if (!named->end) {
		named->start = names->objects.count;
		add_object(&(struct json){ .text = &names->objects },
			   images_at(names->images, place_image(place)), place_offset(place));
		named->end = names->objects.count;
	}
	if (names->objects.failed)
		json->text->failed = true;
	else
		json_raw(json, key, names->objects.items + named->start, named->end - named->start);
}

void jsonl_names_add(struct jsonl_names *names, const struct sample *sample, struct json *json)
{
	place_t callee = sample->leaf.place;

	if (names->objects.count > OBJECTS_SIZE_LIMIT) {
		table_clear(&names->places);
		names->objects.count = 0;
	}
	json_open(json, "names", '{');
	add_place(names, "ip", sample->ip.place, json);
	json_open(json, "callers", '[');
	for (size_t i = 0; i < sample->caller_count; callee = sample->callers[i++].place)
		add_place(names, NULL,
			  place_of_call(names->images, sample->callers[i].place, callee), json);
	json_close(json, "]");
	json_open(json, "branches", '[');
	for (size_t i = 0; i < sample->branch_count; i++) {
		json_open(json, NULL, '[');
		add_place(names, NULL, sample->branches[i].from.place, json);
		add_place(names, NULL, sample->branches[i].to.place, json);
		json_close(json, "]");
	}
	json_close(json, "]}");
}
