/*
 * For `if (c) continue;`, GCC makes a block that holds only a hint, with the line of the `if`.
 * Before version 13 it so takes every pass for one that continues. Without a count for that line,
 * it works both blocks out from their neighbours.
 */
#include "analysis/compiler/flat/flat_internal.h"

/* Where a line's first statement begins, or 0. `range` is searched. */
static uint32_t indentation(const struct source_unit *unit, struct source_range range,
			    const struct source_row *row)
{
	uint32_t column = UINT32_MAX;

	for (size_t i = array_search(own, &unit->statements, own->address < range.start);
	     i < unit->statements.count && unit->statements.items[i].address < range.end; i++) {
		const struct source_statement *own = &unit->statements.items[i];

		if (own->scope == row->scope && own->line == row->line)
			column = MIN(column, own->column);
	}
	return column == UINT32_MAX ? 0 : column;
}

static const struct source_row *row_at(struct placer *placer, uint64_t address)
{
	struct source_point point;

	return placer_find(placer, address, &point) ? point.row : NULL;
}

/* One arm goes back to the loop's own line. The other is a later statement, not inside the `if`. */
static bool is_continue(struct placer *placer, const struct source_unit *unit,
			const struct flow_block *test, const struct flow_block *latch,
			const struct flow_block *rest)
{
	const struct source_row *own = row_at(placer, test->end - 1);
	const struct source_row *loop = row_at(placer, latch->end - 1);
	const struct source_row *next = row_at(placer, rest->start);
	struct source_range test_range = { test->start, test->end };
	uint32_t column;

	if (!own || !loop || !next || loop->scope != own->scope || next->scope != own->scope ||
	    loop->line >= own->line || next->line <= own->line || latch->count < test->count / 2)
		return false;
	column = indentation(unit, test_range, own);
	return column &&
	       column == MAX(indentation(unit, test_range, next),
			     indentation(unit, (struct source_range){ rest->start, rest->end },
					 next));
}

void drop_continues(struct placer *placer, const struct source_unit *unit,
		    const struct block_graph *graph)
{
	const struct flow_block *blocks = graph->blocks.items;
	/* GCC can work out only one of the ways into a block. */
	struct table latches = SET_OF(uint64_t);

	array_each(test, &graph->blocks) {
		if (test->exit != BRANCH_CONDITIONAL || test->end_edge - test->first_edge != 2)
			continue;
		for (uint32_t i = 0; i < 2; i++) {
			const struct flow_edge *edges = &graph->edges.items[test->first_edge];
			const struct flow_block *latch = &blocks[edges[i].to];
			struct source_line *line;
			struct site site;

			if (table_find(&latches, &latch->start) ||
			    !is_continue(placer, unit, test, latch, &blocks[edges[!i].to]))
				continue;
			site = placer_place_code(placer, test->end - 1, test->end).site;
			line = source_profile_line(placer->profile, site.node, site.location);
			placer->profile->failed |= !table_intern(&latches, &latch->start);
			if (line)
				line->coldest = 0;
		}
	}
	table_free(&latches);
}
