/* Takes whole groups of packets by the table of paths, and adds to it those that were not there. */
#include "decode/native/native_internal.h"

enum {
	NEAR_ROWS = 1 << 14 /* and edges. The paths through more than these outgrow the caches */
};

/*
 * Where paths often miss, the graph alone is faster. A miss adds to a debt, bytes pay it off, and
 * paths are tried only while there is none. They are thus in use up to a miss in every 32 bytes.
 */
enum {
	HIT_GAIN = 16,
	MISS_COST = 32 * HIT_GAIN,
	STACK_MISS_COST = 8 * HIT_GAIN, /* each byte holds more, and the graph is slower */
	MOST_CREDIT = 1 << 20
};

IN_LOOP void read_returns(const struct native *native, uint64_t bias, place_t *places)
{
	for (unsigned i = 0; i < PATH_RETURNS; i++)
		places[i] =
			native->return_stack[(native->return_top - 1 - i) % RETURN_STACK_SLOTS] +
			bias;
}

/* The same packets can return to different places. Each try adds a return address to the hash. */
IN_LOOP struct path_line *stack_line(const struct graph *graph, struct path_key key,
				     const place_t *returns, unsigned tries)
{
	return path_line_of((struct path_table){ graph->stack_paths, NEAR_PATH_BITS }, key,
			    key.position + (tries > 0 ? returns[0] * 3 : 0) +
				    (tries > 1 ? returns[1] * 5 : 0));
}

/* Where a new path would go, or NULL. */
static struct path *free_path(const struct traversal *walk, struct path_table table,
			      struct path_key key, const place_t *returns, struct path_line **line)
{
	for (unsigned tries = 0; walk->native->has_return_stack; tries++) {
		*line = stack_line(walk->graph, key, returns, tries);
		if (!(*line)->first.position || tries == PATH_RETURNS)
			return (*line)->first.position ? NULL : &(*line)->first;
	}
	if (path_line_is_full(*line))
		*line = path_line_of(table, key, key.position);
	return !(*line)->first.position	  ? &(*line)->first
	       : path_line_is_full(*line) ? NULL
					  : &(*line)->second;
}

bool native_learn_path(struct traversal *walk, struct path_table table, struct path_line *line,
		       struct path_key key, const uint8_t *end)
{
	struct native *native = walk->native;
	uint64_t bias = walk->builder->locator.view.bias;
	struct position before = walk->done;
	struct path_returns returns;
	struct path_result result;
	struct path *path;
	int change;

	native->habits->misses++;
	read_returns(native, bias, returns.before);
	walk->top = native->return_top;
	walk->lowest_top = walk->highest_top = 0;
	walk->left_view = false;
	if (!native_take_packets(walk, NO_ATOMS, end))
		return false;
	read_returns(native, bias, returns.after);
	change = (int)(native->return_top - walk->top);
	if ((walk->left_view && native->has_return_stack) || -walk->lowest_top > PATH_RETURNS ||
	    change - walk->lowest_top > PATH_RETURNS ||
	    walk->highest_top - walk->lowest_top >= RETURN_STACK_SIZE ||
	    walk->done.instructions - before.instructions > UINT16_MAX ||
	    walk->done.step - before.step > MAX_SEQUENCE)
		return true;
	path = free_path(walk, table, key, returns.before, &line);
	if (!path)
		return true;
	result = (struct path_result){ .position = position_of(walk),
				       .step = walk->done.step == before.step ? 0 : *before.step,
				       .instructions = (uint16_t)(walk->done.instructions -
								  before.instructions),
				       .branches = (uint8_t)(walk->done.branches - before.branches),
				       .pops = (unsigned)-walk->lowest_top & 3U,
				       .pushes = (unsigned)(change - walk->lowest_top) & 3U,
				       .lost_room = (unsigned)(walk->highest_top - change) & 15U };
	if (walk->done.step - before.step > 1 &&
	    !(result.step = graph_add_sequence(&walk->builder->learner, before.step,
					       (uint32_t)(walk->done.step - before.step)))) {
		walk->builder->failed = true;
		return false;
	}
	if (!path_claim(path))
		return true;
	if (native->has_return_stack)
		line->returns = returns;
	path_publish(path, key, result);
	return true;
}

/* With no address, the same few packets come after too many positions. */
IN_LOOP struct path_line *first_line(struct path_table table, struct path_key key)
{
	return path_line_of(table, key, key.target ? 0 : key.position);
}

/* If there is one, it also brings the return stack up to date. */
IN_LOOP const struct path_result *find_stack_path(struct native *native, const struct graph *graph,
						  struct path_key key, uint64_t bias)
{
	const struct path_result *result;
	const struct path_line *line;
	place_t returns[PATH_RETURNS];

	read_returns(native, bias, returns);
	for (unsigned tries = 0;; tries++) {
		line = stack_line(graph, key, returns, tries);
		result = &line->first.result;
		if (LIKELY(path_matches(&line->first, key)) &&
		    LIKELY(!(((result->pops > 0) & (returns[0] != line->returns.before[0])) |
			     ((result->pops > 1) & (returns[1] != line->returns.before[1])) |
			     (native->return_count < result->pops))))
			break;
		if (tries == PATH_RETURNS)
			return NULL;
	}
	native->return_top += (unsigned)(result->pushes - result->pops);
	native->return_count = MIN(native->return_count + result->pushes - result->pops,
				   (unsigned)RETURN_STACK_SIZE - result->lost_room);
	for (unsigned i = 0; i < PATH_RETURNS; i++) {
		uint64_t *slot =
			&native->return_stack[(native->return_top - 1 - i) % RETURN_STACK_SLOTS];

		*slot ^=
			(*slot ^ (line->returns.after[i] - bias)) & -(uint64_t)(i < result->pushes);
	}
	return result;
}

/* Goes by known paths, up to a group that is not one. Returns that group's end, and its key if it
 * has one. */
IN_LOOP const uint8_t *follow_paths(struct traversal *walk, struct path_key *missed, bool has_stack,
				    bool has_timestamps)
{
	const struct view *view = &walk->builder->locator.view;
	struct path_table table = { walk->graph->paths, NEAR_PATH_BITS };
	const uint8_t *at = walk->done.at, *last = walk->end - LONGEST_GROUP, *end = walk->end;
	uint64_t *history = walk->native->parser.addresses, newest = history[0],
		 second = history[1], third = history[2];
	uint64_t instructions = walk->done.instructions, branches = walk->done.branches;
	uint32_t *step = walk->done.step, position = position_of(walk);

	while (at <= last) {
		const struct path_result *result;
		const uint8_t *next = at;
		struct path_key key = { .position = position };
		uint64_t address = 0;

		if (*at < FIRST_ATOM_HEADER) {
			next += read_address(at, newest, second, third, &address);
			if (UNLIKELY(next == at ||
				     (!view_holds(view, address) &&
				      !native_switch_view(walk, position >> ROW_LENGTH_BITS,
							  address)))) {
				end = at + 1;
				break;
			}
			key.target = address + view->bias;
		}
		next = read_atoms(next, last, has_timestamps,
				  key.target ? PACKETS_AFTER_ADDRESS : PACKETS_ALONE, &key.packets);
		result = has_stack ? find_stack_path(walk->native, walk->graph, key, view->bias)
				   : find_path(table, first_line(table, key), key);
		if (UNLIKELY(!result)) {
			*missed = key;
			end = next;
			break;
		}
		if (*at < FIRST_ATOM_HEADER) {
			third = second;
			second = newest;
			newest = address;
		}
		at = next;
		position = result->position;
		*step++ = result->step;
		instructions += result->instructions;
		branches += result->branches;
	}
	history[0] = newest;
	history[1] = second;
	history[2] = third;
	walk->done.at = at;
	walk->done.step = step;
	walk->done.run = position >> ROW_LENGTH_BITS;
	walk->done.passed = position & MAX_ROW_LENGTH;
	walk->done.instructions = instructions;
	walk->done.branches = branches;
	return end;
}

/* Each kind of trace gets a loop of its own, for the sake of its registers. */
static __attribute__((noinline)) const uint8_t *follow_any(struct traversal *walk,
							   struct path_key *missed)
{
	if (walk->native->has_return_stack)
		return walk->native->has_timestamps ? follow_paths(walk, missed, true, true)
						    : follow_paths(walk, missed, true, false);
	return walk->native->has_timestamps ? follow_paths(walk, missed, false, true)
					    : follow_paths(walk, missed, false, false);
}

static bool take_near_paths(struct traversal *walk)
{
	struct path_table table = { walk->graph->paths, NEAR_PATH_BITS };
	struct path_key missed = { 0 };
	const uint8_t *end = follow_any(walk, &missed);

	return missed.position
		       ? native_learn_path(walk, table, first_line(table, missed), missed, end)
		       : native_take_packets(walk, NO_ATOMS, end);
}

void native_take_groups(struct traversal *walk)
{
	struct habits *habits = walk->native->habits;
	const uint8_t *start = walk->done.at;
	uint32_t misses = habits->misses;
	bool are_far = atomic_load_explicit(&walk->graph->slots_promised, memory_order_relaxed) >
			       NEAR_ROWS &&
		       !walk->native->has_return_stack;

	while (walk->done.at < walk->end &&
	       (are_far ? native_take_far_paths(walk) : take_near_paths(walk)))
		;
	habits->debt =
		MAX(habits->debt +
			    (int64_t)(habits->misses - misses) *
				    (walk->native->has_return_stack ? STACK_MISS_COST : MISS_COST) -
			    (walk->done.at - start) * HIT_GAIN,
		    -MOST_CREDIT);
}
