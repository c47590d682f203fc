#include "analysis/report/difference.h"
#include "symbol/clones.h"
#include "symbol/symbols.h"

#include <math.h>

#define LEFT_OUT UINT32_MAX

struct change_key {
	const char *binary, *name;
	int64_t line; /* from the function's first, which survives edits above it */
};

struct compared_side {
	const struct measurement *measurement;
	struct code_map map;
	uint32_t *changes; /* by row of the map, or by part of a thread; or LEFT_OUT */
	size_t count;
	double group_factor;		/* that makes its groups add up to its counts */
	struct names binaries, lacking; /* by file name; the second are those that have no code */
	struct names lacking_keys;
};

struct comparison {
	struct difference *difference;
	struct images *images;
	enum view_by by;
	struct compared_side sides[SIDES];
	struct table keys;
	bool failed; /* memory ran out */
};

static const char *keep(struct comparison *comparison, struct names *names, const char *name)
{
	const char *kept = names_intern(names, name);

	comparison->failed |= !kept;
	return kept ? kept : "";
}

static bool has_name(const struct names *names, const char *name)
{
	for (size_t i = 0; i < names_count(names); i++)
		if (strcmp(names_at(names, i), name) == 0)
			return true;
	return false;
}

static void list_binary(struct comparison *comparison, struct compared_side *side,
			struct image *image)
{
	struct image_status status = image_status(image);

	keep(comparison, &side->binaries, image_short_name(image));
	if (status.state != IMAGE_FOUND && image_selected(image) &&
	    (side->measurement->executions.all || !(status.named || stored_symbols_exist(image))))
		keep(comparison, &side->lacking, image_short_name(image));
}

static void list_binaries(struct comparison *comparison, struct compared_side *side)
{
	const struct profile *profile = side->measurement->profile;
	uint32_t latest = 0;

	array_each(row, &side->map.rows)
		if (place_image(row->place) && place_image(row->place) != latest)
			list_binary(
				comparison, side,
				images_at(comparison->images, latest = place_image(row->place)));
	for (uint32_t id = 1; id < profile->binary_windows.count; id++)
		if (profile->binary_windows.items[id].undecoded &&
		    image_status(images_at(comparison->images, id)).state != IMAGE_FOUND)
			list_binary(comparison, side, images_at(comparison->images, id));
}

/* Binaries whose names the other side lacks are taken as one, such as app-old and app-new. */
static const char *binary_key(struct comparison *comparison, enum side side, const char *name)
{
	return keep(comparison, &comparison->difference->names,
		    has_name(&comparison->sides[!side].binaries, name) ? name : "");
}

static void find_lacking(struct comparison *comparison)
{
	struct text *left_out = &comparison->difference->left_out;

	for (enum side side = 0; side < SIDES; side++) {
		struct compared_side *own = &comparison->sides[side];

		for (size_t i = 0; i < names_count(&own->lacking); i++) {
			const char *name = names_at(&own->lacking, i);

			if (has_name(&comparison->sides[!side].lacking, name))
				continue;
			keep(comparison, &own->lacking_keys, binary_key(comparison, side, name));
			text_printf(left_out, "%sthe %s %s", left_out->count ? ", " : "",
				    side == SIDE_OLD ? "old" : "new", name);
		}
	}
	comparison->failed |= left_out->failed;
}

static const char *function_key(struct comparison *comparison, const struct code_row *row,
				struct image *image)
{
	char buffer[256], *bare;
	const char *name = row->frame	   ? row->frame->name
			   : row->function ? function_name(image, row->function)
					   : image_placeholder(image, buffer);

	bare = strndup(name, clone_base_length(row->function, name, CLONE_ANY));
	comparison->failed |= !bare;
	name = keep(comparison, &comparison->difference->names, bare ? bare : "");
	free(bare);
	return name;
}

static uint32_t change_of(struct comparison *comparison, const struct change_key *key)
{
	struct difference *difference = comparison->difference;
	const void *entry = table_intern(&comparison->keys, key);
	uint32_t index = entry ? table_index(&comparison->keys, entry) : LEFT_OUT;

	comparison->failed |=
		!entry || (index == difference->list.count &&
			   !array_push(&difference->list,
				       (struct changed_row){ key->name, .number = index }));
	return comparison->failed ? LEFT_OUT : index;
}

static void match_code(struct comparison *comparison, enum side side)
{
	struct compared_side *own = &comparison->sides[side];
	struct change_key key = { 0 };
	struct image *image = NULL;
	bool lacking = false;

	for (size_t i = 0; i < own->count; i++) {
		const struct code_row *row = &own->map.rows.items[i];

		if (!i || place_image(row->place) != place_image(row[-1].place)) {
			image = images_at(comparison->images, place_image(row->place));
			key.binary =
				binary_key(comparison, side, image ? image_short_name(image) : "");
			lacking = image &&
				  (has_name(&own->lacking_keys, key.binary) ||
				   has_name(&comparison->sides[!side].lacking_keys, key.binary));
		}
		key.name = function_key(comparison, row, image);
		key.line = row->frame ? (int64_t)row->frame->line - row->frame->function_line
				      : INT64_MIN;
		own->changes[i] = lacking ? LEFT_OUT : change_of(comparison, &key);
		if (own->changes[i] == LEFT_OUT)
			continue;
		comparison->difference->list.items[own->changes[i]].image = image;
		comparison->difference->list.items[own->changes[i]].frame = row->frame;
	}
}

static void match_threads(struct comparison *comparison, struct compared_side *side)
{
	for (size_t i = 0; i < side->count; i++) {
		const struct thread_part *part =
			table_at(&side->measurement->profile->breakdown.threads, i);

		side->changes[i] = change_of(
			comparison,
			&(struct change_key){
				.name = keep(comparison, &comparison->difference->names,
					     part->thread.comm ? part->thread.comm : "") });
	}
}

/* By row of the side: of one group, or with NO_GROUP of all. The caller frees them. */
static double *sums_of(const struct comparison *comparison, const struct compared_side *side,
		       const struct measured *measured, unsigned group)
{
	struct coverage coverage = { 0 };
	double *sums;

	if (comparison->by == VIEW_THREAD) {
		sums = calloc(side->count + 1, sizeof(*sums));
		for (size_t i = 0; sums && i < side->count; i++) {
			const struct thread_part *part =
				table_at(&side->measurement->profile->breakdown.threads, i);

			if (part->source == measured->source &&
			    (group == NO_GROUP || part->group == group))
				sums[i] = part->value;
		}
		return sums;
	}
	if (group == NO_GROUP)
		return measured_by_row(measured, &side->map);
	sums = coverage_build(&coverage, &measured->groups[group], measured->coverage.of_samples,
			      comparison->images)
		       ? code_map_sum(&side->map, &coverage)
		       : NULL;
	array_free(&coverage.spans);
	return sums;
}

static bool has_evened_groups(const struct comparison *comparison, const struct compared_side *side,
			      const struct measured *measured)
{
	return comparison->by != VIEW_THREAD && measured->measure == MEASURE_PARTIAL &&
	       measured->source == QUANTITY_EXECUTIONS &&
	       side->measurement->profile->breakdown.inputs == INPUTS_OF_SNAPSHOTS;
}

/* Replaces the raw counts of snapshots with evened ones of the same total. Returns their factor. */
static double even_out(struct comparison *comparison, const struct compared_side *side,
		       const struct measured *measured, double *sums)
{
	double raw = 0, evened = 0;

	for (size_t i = 0; i < side->count; i++) {
		raw += sums[i];
		sums[i] = 0;
	}
	for (unsigned group = 0; group < MAX_GROUPS; group++) {
		double *part = sums_of(comparison, side, measured, group);

		comparison->failed |= !part;
		for (size_t i = 0; part && i < side->count; i++) {
			sums[i] += part[i];
			evened += part[i];
		}
		free(part);
	}
	for (size_t i = 0; i < side->count; i++)
		sums[i] *= raw / MAX(evened, 1);
	return raw / MAX(evened, 1);
}

static void add_counts(struct comparison *comparison, enum side side, enum compared compared)
{
	struct difference *difference = comparison->difference;
	struct compared_totals *totals = &difference->totals[compared];
	struct compared_side *own = &comparison->sides[side];
	double *sums = sums_of(comparison, own, totals->sides[side], NO_GROUP), left_out = 0;

	comparison->failed |= !sums;
	own->group_factor = sums && has_evened_groups(comparison, own, totals->sides[side])
				    ? even_out(comparison, own, totals->sides[side], sums)
				    : 1;
	for (size_t i = 0; sums && i < own->count; i++) {
		if (own->changes[i] == LEFT_OUT) {
			left_out += sums[i];
			continue;
		}
		difference->list.items[own->changes[i]].changes[compared].counts[side] += sums[i];
		totals->counts[side] += sums[i];
	}
	difference->most_left_out |= difference->left_out.count && left_out >= totals->counts[side];
	free(sums);
}

static void measure_noise(struct comparison *comparison, const struct compared_side *side,
			  double total, struct side_noise *noise)
{
	const struct measured *measured = noise->measured;
	uint64_t windows = measured->windows;

	noise->total = total;

	for (unsigned group = 0; group < noise->group_count && measured->measure != MEASURE_EXACT;
	     group++) {
		double *sums = sums_of(comparison, side, measured, group);

		comparison->failed |= !sums;
		for (size_t i = 0; sums && i < side->count; i++)
			if (side->changes[i] != LEFT_OUT)
				noise->rows[side->changes[i]].in_group +=
					sums[i] * side->group_factor;
		noise_end_group(noise);
		free(sums);
	}
	comparison->difference->bounded |=
		noise->grouped <= 0 && measured->measure != MEASURE_EXACT;
	/* Older counts files have only each binary's number of windows. */
	for (size_t i = 0;
	     !measured->windows && i < side->measurement->profile->binary_windows.count; i++)
		windows = MAX(windows, measurement_windows(side->measurement, (uint32_t)i));
	noise->window = total / (double)MAX(windows, 1) * measured->unseen;
}

static void judge(struct comparison *comparison, enum compared compared)
{
	struct difference *difference = comparison->difference;
	const struct compared_totals *totals = &difference->totals[compared];
	struct side_noise noises[SIDES];

	for (enum side side = 0; side < SIDES; side++) {
		noises[side] =
			(struct side_noise){ totals->sides[side],
					     calloc(difference->list.count + 1,
						    sizeof(struct spread)),
					     difference->list.count, .group_count = MAX_GROUPS };
		comparison->failed |= !noises[side].rows;
		if (comparison->failed)
			continue;
		add_counts(comparison, side, compared);
		measure_noise(comparison, &comparison->sides[side], totals->counts[side],
			      &noises[side]);
	}
	for (size_t i = 0; !comparison->failed && i < difference->list.count; i++)
		noise_judge(noises, totals, i, &difference->list.items[i].changes[compared]);
	free(noises[SIDE_OLD].rows);
	free(noises[SIDE_NEW].rows);
}

static bool have_one_unit(const struct measured *old, const struct measured *new)
{
	return old->unit == new->unit &&
	       (old->unit != UNIT_OTHER ||
		(old->event->type == new->event->type && old->event->config == new->event->config));
}

/* What a whole run has been multiplied by, or 0 if that is not known. */
static double scale_of(const struct measurement *side, const struct measured *measured)
{
	const struct evidence *evidence = &side->profile->evidence;

	if (measured->measure != MEASURE_PARTIAL)
		return measured->measure != MEASURE_RAW;
	return evidence->flags & EVIDENCE_SHARE_ESTIMATED ? 0 : evidence_share(evidence);
}

static struct compared_totals pair(const struct measurement *sides, const struct measured *old,
				   const struct measured *new)
{
	double old_scale = scale_of(&sides[SIDE_OLD], old),
	       new_scale = scale_of(&sides[SIDE_NEW], new);

	return (struct compared_totals){ { old, new },
					 .by_share =
						 !have_one_unit(old, new) || old_scale <= 0 ||
						 fabs(new_scale - old_scale) > 0.001 * old_scale };
}

/* Time is compared only if both sides have it. */
static void choose_compared(struct difference *difference, struct measurement *sides)
{
	struct measurement *old = &sides[SIDE_OLD], *new = &sides[SIDE_NEW];
	bool both_ran = old->executions.all && new->executions.all;

	if (both_ran && !have_one_unit(old->shown, new->shown)) {
		measurement_show_executions(old);
		measurement_show_executions(new);
	}
	difference->totals[COMPARED_SHOWN] = pair(sides, old->shown, new->shown);
	if (both_ran && old->shown == &old->cost && new->shown == &new->cost)
		difference->totals[COMPARED_BESIDE] =
			pair(sides, &old->executions, &new->executions);
}

static int largest_first(const void *left, const void *right)
{
	const struct changed_row *a = left, *b = right;
	int order = 0;

	for (size_t i = 0; i < COMPARED_COUNT; i++)
		order = order ? order
			      : ORDER(change_is_real(&b->changes[i]),
				      change_is_real(&a->changes[i]));
	order = order ? order : ORDER(fabs(b->changes->difference), fabs(a->changes->difference));
	order = order ? order : ORDER(b->changes->counts[SIDE_NEW], a->changes->counts[SIDE_NEW]);
	order = order ? order : strcmp(a->name, b->name);
	return order ? order : ORDER(a->number, b->number);
}

static void list_rows(struct comparison *comparison, struct compared_side *side)
{
	const struct measurement *measurement = side->measurement;
	enum view_by by = comparison->by == VIEW_THREAD ? VIEW_BINARY : comparison->by;

	comparison->failed |=
		!code_map_build(&side->map, &measurement->code, comparison->images,
				(struct code_division){ by, true, measurement->threads });
	side->count = by == VIEW_BINARY ? measurement->profile->breakdown.threads.count
					: side->map.rows.count;
	side->changes = calloc(side->count + 1, sizeof(*side->changes));
	comparison->failed |= !side->changes;
	list_binaries(comparison, side);
}

bool difference_find(struct difference *difference, struct measurement sides[static SIDES],
		     enum view_by by)
{
	struct comparison comparison = { difference,
					 sides->profile->images,
					 by,
					 { { .measurement = &sides[SIDE_OLD] },
					   { .measurement = &sides[SIDE_NEW] } },
					 .keys = SET_OF(struct change_key) };

	choose_compared(difference, sides);
	list_rows(&comparison, &comparison.sides[SIDE_OLD]);
	list_rows(&comparison, &comparison.sides[SIDE_NEW]);
	find_lacking(&comparison);
	/* A thread's count cannot be told apart by binary. */
	difference->most_left_out = by == VIEW_THREAD && difference->left_out.count;
	for (enum side side = 0; side < SIDES && !comparison.failed; side++) {
		if (by == VIEW_THREAD)
			match_threads(&comparison, &comparison.sides[side]);
		else
			match_code(&comparison, side);
	}
	for (enum compared i = 0; i < COMPARED_COUNT && !comparison.failed; i++)
		if (difference->totals[i].sides[SIDE_OLD])
			judge(&comparison, i);
	array_sort(&difference->list, largest_first);
	for (struct compared_side *side = comparison.sides; side < comparison.sides + SIDES;
	     side++) {
		code_map_free(&side->map);
		free(side->changes);
		names_free(&side->binaries);
		names_free(&side->lacking);
		names_free(&side->lacking_keys);
	}
	table_free(&comparison.keys);
	return !comparison.failed;
}

void difference_free(struct difference *difference)
{
	array_free(&difference->list);
	text_free(&difference->left_out);
	names_free(&difference->names);
}
