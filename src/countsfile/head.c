#include "countsfile/head.h"

static char *string_of(ProtobufCBinaryData bytes)
{
	return strndup(bytes.len ? (const char *)bytes.data : "", bytes.len);
}

static ProtobufCBinaryData bytes_of(const char *string)
{
	return (ProtobufCBinaryData){ strlen(string), (uint8_t *)string };
}

static const struct event *add_event(struct profile *profile, const Auxprof__File__Event *stored)
{
	char *name = string_of(stored->name);
	struct event model = { .name = name,
			       .unit = (enum event_unit)stored->unit,
			       .type = stored->type,
			       .config = stored->config,
			       .source = (enum event_source)stored->source,
			       .has_twin = stored->has_twin,
			       .unidentified = stored->unidentified };
	const struct event *event = name ? events_add(&profile->events, &model) : NULL;

	free(name);
	return event;
}

struct image *head_image(struct images *images, const Auxprof__File__Binary *stored)
{
	char *path = string_of(stored->path);
	struct image_request request = {
		.path = path,
		.build_id = build_id_of(stored->build_id.data, stored->build_id.len),
		.code_hash = stored->build_id.len || stored->kernel ? CODE_ANY : stored->code_hash,
		.kernel = stored->kernel,
		.pid = -1,
	};
	struct image *image = path ? images_get(images, &request) : NULL;

	free(path);
	return image;
}

static uint32_t add_binary(struct profile *profile, const Auxprof__File__Binary *stored)
{
	struct image *image = head_image(profile->images, stored);
	struct binary_windows *windows =
		image ? profile_windows_of(profile, image_id(image)) : NULL;

	if (!windows)
		return 0;
	windows->count += MIN(stored->windows, UINT64_MAX - windows->count);
	windows->incomplete |= stored->windows_incomplete != 0;
	windows->stored = true;
	windows->stored_undecoded |= stored->undecoded != 0;
	windows->undecoded |= stored->undecoded != 0;
	return image_id(image);
}

static bool head_map_init(struct head_map *map, const Auxprof__File__Head *head)
{
	*map = (struct head_map){ calloc(head->n_binaries + 1, sizeof(*map->images)),
				  calloc(head->n_events + 1, sizeof(*map->events)),
				  head->n_binaries, head->n_events };
	return map->images && map->events;
}

/* Older files do not say whether their trace was whole. */
static struct evidence evidence_in(const Auxprof__File__Head *head)
{
	const Auxprof__File__Evidence *stored = head->evidence;
	uint32_t flags = EVIDENCE_RAW | EVIDENCE_NO_SAMPLES | EVIDENCE_NO_CYCLE_COUNTS |
			 EVIDENCE_NO_TIMESTAMPS;

	if (stored)
		return (struct evidence){ stored->windows, stored->traced, stored->whole,
					  stored->flags };
	for (size_t i = 0; i < head->n_events; i++)
		if (head->events[i]->source != AUXPROF__FILE__EVENT__SOURCE__TRACE)
			flags &= ~(uint32_t)EVIDENCE_NO_SAMPLES;
	return (struct evidence){ .flags = flags };
}

bool head_read(const Auxprof__File__Head *head, const char *name, bool claims,
	       struct profile *profile, struct head_map *map, struct error *error)
{
	const struct event *counted = NULL;

	if (!head_map_init(map, head))
		return fail_memory(error);
	for (size_t i = 0; i < head->n_events; i++) {
		const struct event *event = add_event(profile, head->events[i]);

		if (!event)
			return fail_memory(error);
		map->events[i] = event->index;
		counted = i + 1 == head->counted_event ? event : counted;
	}
	if (claims && head->basis &&
	    !profile_claim_counts(profile, (enum count_basis)head->basis, counted, name, error))
		return false;
	for (size_t i = 0; i < head->n_binaries; i++)
		if (!(map->images[i + 1] = add_binary(profile, head->binaries[i])))
			return fail_memory(error);
	evidence_add(&profile->evidence, (struct evidence[]){ evidence_in(head) });
	return true;
}

/* The kernel's name holds the symbol that its offsets refer to. Any other name can change. */
static const char *identifying_name(struct image *image, const struct build_id *id)
{
	static const char kernel[] = "[kernel.kallsyms]";
	const char *name = image_name(image);

	return !id->size || strncmp(name, kernel, strlen(kernel)) == 0 ? name : "";
}

/* It has ties: the file cannot tell anonymous code apart by process. */
static int compare_identities(struct image *a, struct image *b)
{
	struct build_id a_id = image_build_id(a), b_id = image_build_id(b);
	int order = a_id.size && b_id.size ? build_id_compare(&a_id, &b_id)
					   : ORDER(a_id.size, b_id.size);

	order = order ? order : strcmp(identifying_name(a, &a_id), identifying_name(b, &b_id));
	return order ? order : ORDER(image_code_hash(a), image_code_hash(b));
}

bool head_map_keeps_order(const struct head_map *map, struct images *images)
{
	for (size_t number = 1; number < map->binary_count; number++)
		if (compare_identities(images_at(images, map->images[number]),
				       images_at(images, map->images[number + 1])) >= 0)
			return false;
	return true;
}

void head_map_free(struct head_map *map)
{
	free(map->images);
	free(map->events);
	*map = (struct head_map){ 0 };
}

bool numbering_init(struct numbering *numbering, struct profile *profile)
{
	uint32_t image_count = images_count(profile->images);

	*numbering = (struct numbering){ profile,
					 calloc((size_t)image_count + 1, sizeof(uint32_t)),
					 calloc(profile->events.count + 1, sizeof(uint32_t)),
					 image_count,
					 profile->events.count,
					 .head = AUXPROF__FILE__HEAD__INIT };
	return numbering->binaries && numbering->events;
}

static int compare_images(const void *left, const void *right)
{
	struct image *a = *(struct image *const *)left, *b = *(struct image *const *)right;
	int order = compare_identities(a, b);

	return order ? order : strcmp(image_name(a), image_name(b));
}

/* Room has been reserved, so that pointers into the arrays hold. */
static void store_binary(struct numbering *numbering, struct image *image)
{
	struct build_id *id = &numbering->build_ids.items[numbering->build_ids.count++];
	Auxprof__File__Binary *binary =
		&numbering->stored_binaries.items[numbering->stored_binaries.count++];

	*id = image_build_id(image);
	auxprof__file__binary__init(binary);
	binary->build_id = (ProtobufCBinaryData){ id->size, id->bytes };
	binary->code_hash = image_code_hash(image);
	binary->path = bytes_of(image_name(image));
	binary->kernel = image_status(image).kernel;
	numbering->head.binaries[numbering->head.n_binaries++] = binary;
}

static void store_windows(struct numbering *numbering, uint32_t image)
{
	Auxprof__File__Binary *binary = array_last(&numbering->stored_binaries);
	const struct profile *profile = numbering->profile;

	if (image >= profile->binary_windows.count)
		return;
	binary->windows +=
		MIN(profile->binary_windows.items[image].count, UINT64_MAX - binary->windows);
	binary->undecoded |= profile->binary_windows.items[image].undecoded;
	binary->windows_incomplete |= profile->binary_windows.items[image].incomplete;
}

static bool number_binaries(struct numbering *numbering)
{
	ARRAY(struct image *) used = { 0 };
	bool numbered = true;

	numbering->binaries[0] = 0;
	for (uint32_t id = 1; numbered && id <= numbering->image_count; id++)
		numbered = !numbering->binaries[id] ||
			   array_push(&used, images_at(numbering->profile->images, id));
	numbered = numbered && array_reserve(&numbering->stored_binaries, used.count) &&
		   array_reserve(&numbering->build_ids, used.count) &&
		   (numbering->head.binaries = calloc(used.count + 1, sizeof(void *)));
	array_sort(&used, compare_images);
	for (size_t i = 0; numbered && i < used.count; i++) {
		if (!i || compare_identities(used.items[i - 1], used.items[i]) != 0)
			store_binary(numbering, used.items[i]);
		store_windows(numbering, image_id(used.items[i]));
		numbering->binaries[image_id(used.items[i])] = (uint32_t)numbering->head.n_binaries;
	}
	array_free(&used);
	return numbered;
}

static int compare_events(const void *left, const void *right)
{
	const struct event *a = *(const struct event *const *)left,
			   *b = *(const struct event *const *)right;
	int order = strcmp(a->name, b->name);

	order = order ? order : ORDER(a->source, b->source);
	order = order ? order : ORDER(a->type, b->type);
	return order ? order : ORDER(a->config, b->config);
}

static void store_event(struct numbering *numbering, const struct event *event)
{
	Auxprof__File__Event *stored =
		&numbering->stored_events.items[numbering->stored_events.count++];

	auxprof__file__event__init(stored);
	stored->name = bytes_of(event->name);
	stored->unit = (Auxprof__File__Event__Unit)event->unit;
	stored->source = (Auxprof__File__Event__Source)event->source;
	stored->type = event->type;
	stored->config = event->config;
	stored->has_twin = event->has_twin;
	stored->unidentified = event->unidentified;
	numbering->events[event->index] = (uint32_t)numbering->head.n_events;
	numbering->event_indexes[numbering->head.n_events] = event->index;
	numbering->head.events[numbering->head.n_events++] = stored;
}

static bool number_events(struct numbering *numbering)
{
	ARRAY(const struct event *) used = { 0 };
	bool numbered = true;

	for (size_t i = 0; numbered && i < numbering->event_count; i++)
		numbered = !numbering->events[i] ||
			   array_push(&used, numbering->profile->events.items[i]);
	numbered = numbered && array_reserve(&numbering->stored_events, used.count) &&
		   (numbering->head.events = calloc(used.count + 1, sizeof(void *))) &&
		   (numbering->event_indexes = calloc(used.count + 1, sizeof(uint32_t)));
	array_sort(&used, compare_events);
	for (size_t i = 0; numbered && i < used.count; i++)
		store_event(numbering, used.items[i]);
	array_free(&used);
	return numbered;
}

bool numbering_finish(struct numbering *numbering)
{
	const struct event *counted = numbering->profile->counted_event;
	const struct evidence *evidence = &numbering->profile->evidence;

	if (counted)
		numbering->events[counted->index] = 1;
	if (!number_binaries(numbering) || !number_events(numbering))
		return false;
	auxprof__file__evidence__init(&numbering->evidence);
	numbering->evidence.windows = evidence->windows;
	numbering->evidence.traced = evidence->traced;
	numbering->evidence.whole = evidence->whole;
	numbering->evidence.flags = evidence->flags;
	numbering->head.evidence = &numbering->evidence;
	numbering->head.basis = (Auxprof__File__Counts__Basis)numbering->profile->basis;
	numbering->head.counted_event = counted ? numbering->events[counted->index] + 1 : 0;
	return true;
}

bool numbering_invert(const struct numbering *numbering, struct head_map *map)
{
	if (!head_map_init(map, &numbering->head))
		return false;
	for (uint32_t id = numbering->image_count; id > 0; id--)
		if (numbering->binaries[id])
			map->images[numbering->binaries[id]] = id;
	memcpy(map->events, numbering->event_indexes, map->event_count * sizeof(*map->events));
	return true;
}

void numbering_free(struct numbering *numbering)
{
	free(numbering->event_indexes);
	free(numbering->binaries);
	free(numbering->events);
	free(numbering->head.binaries);
	free(numbering->head.events);
	array_free(&numbering->stored_binaries);
	array_free(&numbering->build_ids);
	array_free(&numbering->stored_events);
}
