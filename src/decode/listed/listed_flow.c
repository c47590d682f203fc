#include "decode/listed/listed_flow.h"

bool listed_flow_find_images(struct listed_flow *flow, struct images *images)
{
	flow->losses = TABLE_OF(struct listed_loss, branches);
	array_each(binary, &flow->list.binaries) {
		bool is_kernel = binary->kind == LISTED_KERNEL;
		struct image *image = images_get(
			images,
			&(struct image_request){ .path = is_kernel ? KERNEL_NAME : binary->path,
						 .build_id = binary->build_id,
						 .kernel = binary->kind != LISTED_FILE,
						 .pid = -1,
						 .text_is_located = true });

		if (!image || !array_push(&flow->images, image))
			return false;
	}
	return true;
}

void listed_flow_lose(struct listed_flow *flow, struct listed_loss loss)
{
	struct listed_loss *total = loss.branches ? table_intern(&flow->losses, &loss) : NULL;

	flow->failed |= loss.branches && !total;
	if (total && !total->branches)
		total->address = loss.address;
	if (total)
		listed_add(&total->branches, loss.branches);
}

static place_t place_in_running_kernel(struct image *image, uint64_t text, uint64_t address)
{
	struct image_mapping everywhere = {
		.end = UINT64_MAX, .offset = image_kernel_reference(image, KERNEL_NAME, text)
	};
	struct image_view view;

	return image_view(image, &everywhere, address, &view) ? address + view.bias : 0;
}

place_t listed_flow_place(struct listed_flow *flow, uint32_t binary, uint64_t address,
			  uint64_t branches)
{
	const struct listed_binary *own = &flow->list.binaries.items[binary - 1];
	struct image *image = flow->images.items[binary - 1];
	const struct image_segment *segments;
	place_t place = 0;
	uint64_t offset;

	if (own->kind == LISTED_KERNEL && own->kernel_text && image_segments(image, &segments))
		place = place_in_running_kernel(image, own->kernel_text, address);
	else if (image_offset(image, address, &offset))
		place = place_of(image_id(image), offset);
	if (!place)
		listed_flow_lose(flow, (struct listed_loss){ LOSS_MISSING_CODE, image_id(image),
							     branches, address });
	return place;
}

void listed_flow_free(struct listed_flow *flow)
{
	branch_list_free(&flow->list);
	array_free(&flow->images);
	array_free(&flow->runs);
	table_free(&flow->losses);
}
