/* What a timeline calls the code at a place: a small number for each function. */
#include "output/timeline/timeline_internal.h"

#include "base/text.h"
#include "symbol/clones.h"
#include "symbol/symbols.h"

void labels_init(struct labels *labels, struct images *images)
{
	labels->images = images;
	labels->list = SET_OF(struct label);
	labels->places = labels->functions = TABLE_OF(struct placed_label, label);
}

void labels_free(struct labels *labels)
{
	names_free(&labels->names);
	table_free(&labels->list);
	table_free(&labels->places);
	table_free(&labels->functions);
}

/* A jump to the cold part of a function and back is no call, so both parts have one name. */
static void make_label(struct labels *labels, const struct function *function, const char *name,
		       place_t entry, struct placed_label *made)
{
	const struct label *label = NULL;
	struct text bare = { 0 };

	text_add_bytes(&bare, name,
		       clone_base_length(function, name, function ? CLONE_MOVED_BLOCKS : 0));
	if (!bare.failed && names_index(&labels->names, text_string(&bare), &made->name))
		label = table_add(&labels->list, &(struct label){ entry, .name = made->name },
				  &labels->failed);
	made->label = label ? table_index(&labels->list, label) + 1 : 0;
	text_free(&bare);
}

static void find_label(struct labels *labels, struct placed_label *found)
{
	struct image *image = images_at(labels->images, place_image(found->place));
	const struct function *function =
		image ? image_function(image, place_offset(found->place)) : NULL;
	struct placed_label *known;
	char buffer[256];

	if (!function) {
		make_label(labels, NULL, image_placeholder(image, buffer), 0, found);
		return;
	}
	known = table_add(&labels->functions, &(uint64_t){ (uintptr_t)function }, &labels->failed);
	if (!known)
		return;
	if (!known->label)
		make_label(labels, function, function_name(image, function),
			   place_of(image_id(image), function->start), known);
	found->label = known->label;
	found->name = known->name;
}

struct placed_label labels_look_up(struct labels *labels, place_t place)
{
	struct placed_label *known = table_add(&labels->places, &place, &labels->failed);

	if (known && !known->label)
		find_label(labels, known);
	return known ? *known : (struct placed_label){ 0 };
}

uint32_t labels_add_site(struct labels *labels, uint32_t label, place_t site, bool began_earlier)
{
	const struct label *plain, *own = NULL;

	if (!labels->failed) {
		plain = labels_at(labels, label);
		own = table_intern(&labels->list, &(struct label){ plain->entry, plain->name, site,
								   began_earlier });
	}
	labels->failed |= !own;
	return own ? table_index(&labels->list, own) : 0;
}

place_t labels_frame_place(const struct labels *labels, const struct sample *sample, size_t index)
{
	place_t callee = index > 1 ? sample->callers[index - 2].place : sample->leaf.place;

	return index ? place_of_call(labels->images, sample->callers[index - 1].place, callee)
		     : sample->leaf.place;
}
