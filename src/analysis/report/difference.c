#include "analysis/report/difference.h"

#include "base/text.h"
#include "symbol/clones.h"

#include <math.h>

/* By Student's t with 15 to 30 degrees of freedom, chance exceeds this in under 1% of rows. */
static const double deviations = 3;
/* Weights are not perfect, and that error does not show among the groups. */
static const double least_relative_deviation = 0.002;

struct change_key {
	const char *binary, *function;
	int64_t line; /* from the function's first, which survives edits above it */
};

/* Of one row on one side. */
struct spread {
	double in_group; /* the one at hand */
	double sum, squares,
		products; /* over the groups: of x, x², and x times the group's total */
	uint32_t groups;  /* that have it */
};

struct side_totals {
	double grouped, squares; /* the sum of the groups' totals, and of their squares */
	double sample;		 /* what one sample stands for, in the part that was not seen */
};

struct comparison {
	struct difference *difference;
	const struct measurement *sides;
	struct coverage coverages[SIDES];
	struct code_map maps[SIDES];
	uint32_t *changes[SIDES]; /* by row of the map */
	struct spread *spreads[SIDES];
	struct side_totals totals[SIDES];
	struct names binaries[SIDES];
	struct table keys;
};

static struct image *image_of(const struct comparison *comparison, const struct code_row *row)
{
	return images_at(comparison->sides->profile->images, place_image(row->place));
}

static bool list_binaries(struct comparison *comparison, enum side side)
{
	array_each(row, &comparison->maps[side].rows) {
		struct image *image = image_of(comparison, row);

		if (image && !names_intern(&comparison->binaries[side], image_short_name(image)))
			return false;
	}
	return true;
}

/* Binaries whose names the other side lacks are taken as one, such as app-old and app-new. */
static const char *binary_key(const struct comparison *comparison, enum side side,
			      struct image *image)
{
	const struct names *others = &comparison->binaries[!side];

	for (size_t i = 0; image && i < names_count(others); i++)
		if (strcmp(names_at(others, i), image_short_name(image)) == 0)
			return names_at(others, i);
	return "";
}

static const char *function_key(struct comparison *comparison, const struct code_row *row)
{
	struct image *image = image_of(comparison, row);
	char buffer[256], *bare;
	const char *name = row->frame	   ? row->frame->name
			   : row->function ? function_name(image, row->function)
					   : image_placeholder(image, buffer);

	bare = strndup(name, clone_base_length(row->function, name, CLONE_ANY));
	name = bare ? names_intern(&comparison->difference->names, bare) : NULL;
	free(bare);
	return name;
}

static bool match_rows(struct comparison *comparison, enum side side)
{
	struct difference *difference = comparison->difference;
	const struct code_map *map = &comparison->maps[side];
	double *sums = code_map_sum(map, &comparison->coverages[side]);
	uint32_t *changes = comparison->changes[side] =
		calloc(map->rows.count + 1, sizeof(*changes));
	struct image *image = NULL;
	struct change_key key = { 0 };
	size_t i = 0;

	for (; sums && changes && i < map->rows.count; i++) {
		const struct code_row *row = &map->rows.items[i];
		struct changed_row *change;
		const void *entry;

		if (!i || image != image_of(comparison, row)) {
			image = image_of(comparison, row);
			key.binary = names_intern(&difference->names,
						  binary_key(comparison, side, image));
		}
		key.function = function_key(comparison, row);
		key.line = row->frame ? (int64_t)row->frame->line - row->frame->function_line
				      : INT64_MIN;
		if (!key.binary || !key.function ||
		    !(entry = table_intern(&comparison->keys, &key)))
			break;
		changes[i] = table_index(&comparison->keys, entry);
		if (changes[i] == difference->list.count &&
		    !array_push(&difference->list,
				(struct changed_row){ key.function, .number = changes[i] }))
			break;
		change = &difference->list.items[changes[i]];
		change->image = image;
		change->frame = row->frame;
		change->counts[side] += sums[i];
		difference->totals[side] += sums[i];
	}
	free(sums);
	return changes && i == map->rows.count;
}

static bool add_group(struct comparison *comparison, enum side side, const struct counts *counts)
{
	const struct code_map *map = &comparison->maps[side];
	struct spread *spreads = comparison->spreads[side];
	struct coverage coverage = { 0 };
	double *sums = coverage_build(&coverage, counts, comparison->coverages[side].of_samples,
				      comparison->sides->profile->images)
			       ? code_map_sum(map, &coverage)
			       : NULL;
	double total = 0;

	array_free(&coverage.spans);
	if (!sums)
		return false;
	for (size_t i = 0; i < map->rows.count; i++) {
		spreads[comparison->changes[side][i]].in_group += sums[i];
		total += sums[i];
	}
	for (struct spread *row = spreads; row < spreads + comparison->difference->list.count;
	     row++) {
		row->sum += row->in_group;
		row->squares += row->in_group * row->in_group;
		row->products += row->in_group * total;
		row->groups += row->in_group > 0;
		row->in_group = 0;
	}
	comparison->totals[side].grouped += total;
	comparison->totals[side].squares += total * total;
	free(sums);
	return true;
}

static bool measure_spread(struct comparison *comparison, enum side side)
{
	const struct measurement *measurement = &comparison->sides[side];
	struct difference *difference = comparison->difference;
	uint64_t samples = measurement->grouped;
	uint32_t image = UINT32_MAX;

	comparison->spreads[side] = calloc(difference->list.count + 1, sizeof(struct spread));
	if (!comparison->spreads[side])
		return false;
	for (size_t i = 0; i < measurement->group_count; i++)
		if (!add_group(comparison, side, &measurement->counts[i]))
			return false;
	if (comparison->totals[side].grouped <= 0) {
		difference->bounded |= measurement->measure != MEASURE_EXACT;
		samples = 0;
		array_each(row, &comparison->maps[side].rows)
			if (place_image(row->place) != image)
				samples = MAX(samples,
					      measurement_windows(measurement,
								  image = place_image(row->place)));
	}
	comparison->totals[side].sample =
		(comparison->totals[side].grouped > 0 ? comparison->totals[side].grouped
						      : difference->totals[side]) /
		(double)MAX(samples, 1) * measurement_unseen(measurement);
	return true;
}

/*
 * A row's variance, as a multiple of what it would be if each sample held either nothing but that
 * row or none of it, which is the worst case. Negative if too few groups have the row to tell.
 */
static double dispersion(const struct comparison *comparison, enum side side, size_t index)
{
	const struct spread *spread = &comparison->spreads[side][index];
	const struct side_totals *totals = &comparison->totals[side];
	double groups = (double)comparison->sides[side].group_count, share, residuals;

	if (spread->groups < groups / 2 || totals->sample <= 0)
		return -1;
	/* The total is known from the periods, so only the row's share of each group varies. */
	share = spread->sum / totals->grouped;
	residuals =
		spread->squares - 2 * share * spread->products + share * share * totals->squares;
	return MAX(residuals, 0) * groups / (groups - 1) *
	       measurement_unseen(&comparison->sides[side]) / (spread->sum * totals->sample);
}

static void judge(const struct comparison *comparison, struct changed_row *change, double scale)
{
	double counts[] = { change->counts[SIDE_OLD], change->counts[SIDE_NEW] * scale };
	double dispersions[] = { dispersion(comparison, SIDE_OLD, change->number),
				 dispersion(comparison, SIDE_NEW, change->number) };
	double larger = MAX(counts[SIDE_OLD], counts[SIDE_NEW]), variance = 0;

	for (enum side side = 0; side < SIDES; side++) {
		double sample = comparison->totals[side].sample * (side == SIDE_NEW ? scale : 1);

		if (comparison->sides[side].measure == MEASURE_EXACT)
			continue;
		/* A side that hardly saw the row may have missed as much as the other has. */
		if (dispersions[side] >= 0)
			variance += dispersions[side] * counts[side] * sample;
		else
			variance += (dispersions[!side] >= 0 ? dispersions[!side] : 1) * larger *
				    sample;
		variance += pow(least_relative_deviation * larger, 2);
	}
	change->difference = counts[SIDE_NEW] - counts[SIDE_OLD];
	change->noise = deviations * sqrt(variance);
}

static bool counts_instructions(const struct measurement *side)
{
	return side->measure == MEASURE_EXACT ||
	       (side->measure != MEASURE_RAW && side->event->unit == UNIT_INSTRUCTIONS);
}

static bool have_one_unit(const struct measurement *old, const struct measurement *new)
{
	if (counts_instructions(old) || counts_instructions(new))
		return counts_instructions(old) && counts_instructions(new);
	/* Cycle counts turn a period of cycles into instructions. */
	return old->measure == new->measure && old->measure != MEASURE_RAW &&
	       old->event->type == new->event->type && old->event->config == new->event->config &&
	       !old->counts[COUNTS_OF_CYCLES].ranges.count ==
		       !new->counts[COUNTS_OF_CYCLES].ranges.count;
}

static int largest_first(const void *left, const void *right)
{
	const struct changed_row *a = left, *b = right;
	int order = ORDER(change_is_real(b), change_is_real(a));

	order = order ? order : ORDER(fabs(b->difference), fabs(a->difference));
	order = order ? order : ORDER(b->counts[SIDE_NEW], a->counts[SIDE_NEW]);
	order = order ? order : strcmp(a->function, b->function);
	return order ? order : ORDER(a->number, b->number);
}

static bool compare(struct comparison *comparison, enum view_by by)
{
	struct difference *difference = comparison->difference;
	const struct measurement *sides = comparison->sides;
	double scale = 1;

	for (enum side side = 0; side < SIDES; side++)
		if (!coverage_build(&comparison->coverages[side], &sides[side].profile->counts,
				    sides[side].measure == MEASURE_SAMPLES,
				    sides->profile->images) ||
		    !code_map_build(&comparison->maps[side], &comparison->coverages[side],
				    sides->profile->images,
				    (struct code_division){ by, true, sides->threads }) ||
		    !list_binaries(comparison, side))
			return false;
	if (!match_rows(comparison, SIDE_OLD) || !match_rows(comparison, SIDE_NEW) ||
	    !measure_spread(comparison, SIDE_OLD) || !measure_spread(comparison, SIDE_NEW))
		return false;
	difference->by_share = !have_one_unit(&sides[SIDE_OLD], &sides[SIDE_NEW]);
	if (difference->by_share && difference->totals[SIDE_NEW] > 0)
		scale = difference->totals[SIDE_OLD] / difference->totals[SIDE_NEW];
	array_each(change, &difference->list)
		judge(comparison, change, scale);
	array_sort(&difference->list, largest_first);
	return true;
}

bool difference_find(struct difference *difference, const struct measurement sides[static SIDES],
		     enum view_by by)
{
	struct comparison comparison = { difference, sides, .keys = SET_OF(struct change_key) };
	bool found = compare(&comparison, by);

	for (enum side side = 0; side < SIDES; side++) {
		array_free(&comparison.coverages[side].spans);
		code_map_free(&comparison.maps[side]);
		free(comparison.changes[side]);
		free(comparison.spreads[side]);
		names_free(&comparison.binaries[side]);
	}
	table_free(&comparison.keys);
	return found;
}

void difference_free(struct difference *difference)
{
	array_free(&difference->list);
	names_free(&difference->names);
}
