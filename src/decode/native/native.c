/* The meaning of each packet. traverse.c is a short cut through those that fill the trace. */
#include "decode/native/native.h"

#include "decode/stops.h"
enum {
	CONFIG_DATA_OR_CONDITIONAL = 0x30706,
	CONFIG_Q_ELEMENTS = 0x6000
};

bool native_supports(const struct trace_unit *unit)
{
	return unit_is_etm4(unit) && unit->idr8 == 0 &&
	       !(unit->config & CONFIG_DATA_OR_CONDITIONAL);
}

static void lose_address(struct native *native)
{
	native->has_address = native->awaits_target = native->in_stub = false;
	native->detour.ways = 0;
	if (native->builder->stack_in_doubt)
		native->return_count = 0;
}

/* Whether there is an address to run from. An indirect branch with none has used the return stack.
 */
static bool find_address(struct native *native)
{
	struct builder *builder = native->builder;

	if (native->awaits_target) {
		native->awaits_target = false;
		if (!native->return_count) {
			if (builder->stack_in_doubt && builder->open.instructions)
				builder_lose_return(builder);
			else
				builder_disagree(builder);
			return false;
		}
		native->address = native_pop_return(native);
		native->has_address = true;
	}
	if (!native->builder->has_context)
		lose_address(native);
	return native->has_address;
}

/* The instructions from the address to the next waypoint, as far as there is code. With an atom at
 * hand, an undecided site starts a detour. */
static bool fetch(struct native *native, struct executed *executed, bool has_atom)
{
	struct builder *builder = native->builder;
	const struct view *view = locator_view(&builder->locator, native->address);
	uint64_t room = view->start + view->size - native->address;
	struct running_block running = { 0 };
	struct block block;

	if (view->has_code)
		running = patching_block(builder->patching, &builder->learner, view,
					 native->address, builder->offset);
	block = running.block;
	if (running.is_undecided && has_atom) {
		native->detour =
			detour_from(view->image, place_offset(native->address + view->bias));
		return false;
	}
	if (!block.instructions || room < 4) {
		/* An interrupt has come in a stub, whose own instructions are left out anyway. */
		if (!view->image ||
		    !image_has_stub_at(view->image, place_offset(native->address + view->bias)))
			builder_no_code(builder, native->address);
		lose_address(native);
		return false;
	}
	*executed = (struct executed){ .start = native->address,
				       .instructions = (uint32_t)MIN(block.instructions, room / 4),
				       .last_size = 4 };
	executed->size = 4 * executed->instructions;
	native->link = LINK_NEAR;
	if (executed->instructions < block.instructions ||
	    (block.last.kind == WAYPOINT_WAIT && !native->waits_have_atoms))
		return true;
	executed->kind = block.last.kind;
	executed->conditional = executed->kind == BRANCH_CONDITIONAL;
	if (kind_is_direct(executed->kind))
		executed->target =
			executed->start + executed->size - 4 + (uint64_t)(int64_t)block.last.offset;
	if (running.is_import) {
		executed->target = running.link.target;
		native->link = running.link.kind;
	}
	return true;
}

static void execute(struct native *native, const struct executed *executed)
{
	native->address = executed->start + executed->size;
	if (!builder_executed(native->builder, executed)) {
		lose_address(native);
		return;
	}
	if (!executed->taken || executed->kind == BRANCH_NONE ||
	    executed->kind == WAYPOINT_BARRIER || executed->kind == WAYPOINT_WAIT)
		return;
	if (native->has_return_stack && branch_is_call(executed->kind))
		native_push_return(native, native->address);
	native->has_address = kind_is_direct(executed->kind);
	native->awaits_target = !native->has_address;
	native->address = executed->target;
	native->in_stub = native->link == LINK_BY_STUB;
	/* Trace that shows the stub itself gives an address there. */
	if (native->in_stub)
		native->builder->expected = 0;
	if (native->link == LINK_UNRESOLVED) {
		builder_undecided(native->builder, executed->start);
		lose_address(native);
	}
}

static void give_up_detour(struct native *native)
{
	builder_no_code(native->builder, native->address);
	lose_address(native);
}

static bool take_detour(struct native *native, bool taken)
{
	struct builder *builder = native->builder;
	enum detour_state state = detour_take_atom(&native->detour, &builder->learner.blocks,
						   &builder->patching->current, taken);
	uint64_t site = native->address;

	if (state == DETOUR_FAILS)
		give_up_detour(native);
	if (state == DETOUR_REJOINS) {
		native->address += native->detour.offsets[0] -
				   place_offset(locator_place(&builder->locator, site));
		native->detour.ways = 0;
		builder_detour(builder, site, native->address);
	}
	return state != DETOUR_FAILS;
}

/* Runs up to the next atom's instruction. False if the decoder has lost its way. */
static bool take_atom(struct native *native, bool taken)
{
	struct executed executed;

	while (!native->detour.ways && find_address(native) && fetch(native, &executed, true)) {
		executed.taken = taken && executed.kind != BRANCH_NONE;
		execute(native, &executed);
		if (executed.kind != BRANCH_NONE)
			return true;
	}
	return native->detour.ways && take_detour(native, taken);
}

static void take_atoms(struct native *native, struct atoms atoms)
{
	for (; atoms.count && find_address(native); atoms.count--, atoms.taken >>= 1) {
		if (native->in_stub) {
			native->in_stub = false;
			continue;
		}
		for (uint32_t passed = native->detour.ways ? 0 : native_traverse(native, &atoms);
		     passed; passed--)
			take_atom(native, false);
		if (!atoms.count || !take_atom(native, atoms.taken & 1))
			return;
	}
}

static void take_address(struct native *native, uint64_t address)
{
	native->address = address;
	native->has_address = true;
	native->awaits_target = native->in_stub = false;
	if (builder_skips_misfit(native->builder, native->builder->offset, address))
		lose_address(native);
}

/* Runs on to `end`. The branches on the way were not taken; without `may_pass` there are none. */
static void run_until(struct native *native, uint64_t end, bool may_pass)
{
	struct executed executed;

	for (unsigned blocks = 0;
	     find_address(native) && native->address != end && fetch(native, &executed, false);
	     blocks++) {
		uint64_t distance = end - native->address;

		if (distance < executed.size) {
			executed = (struct executed){ .start = native->address,
						      .size = (uint32_t)distance,
						      .instructions = (uint32_t)distance / 4,
						      .last_size = 4 };
		} else if (end < native->address || blocks > MAX_BLOCK_INSTRUCTIONS / 64 ||
			   (executed.kind != BRANCH_NONE && !may_pass)) {
			builder_disagree(native->builder);
			lose_address(native);
			return;
		}
		execute(native, &executed);
	}
}

static void take_branch_at(struct native *native, uint64_t address)
{
	struct locator *locator = &native->builder->locator;
	struct executed executed;

	/* Like an atom, it means nothing until there is an address to run from. */
	if (!native->has_address && !native->awaits_target)
		return;
	/* A straight line cannot go backward, or leave its segment. */
	if (find_address(native) &&
	    (address < native->address || (locator_view(locator, native->address)->has_code &&
					   !view_holds(&locator->view, address)))) {
		builder_disagree(native->builder);
		lose_address(native);
		return;
	}
	run_until(native, address, true);
	if (!find_address(native) || !fetch(native, &executed, false))
		return;
	executed.taken = true;
	if (executed.instructions == 1 && executed.kind != BRANCH_NONE) {
		execute(native, &executed);
		return;
	}
	builder_disagree(native->builder);
	lose_address(native);
}

static void take_exception(struct native *native, uint64_t return_address)
{
	native->in_exception = false;
	if (!native->exception.at_branch_target && !native->in_stub)
		run_until(native, return_address, false);
	if (!native->builder->needs_sync)
		builder_exception(native->builder, return_address, native->exception.exception);
	lose_address(native);
}

static void apply_context(struct native *native)
{
	const struct packet_parser *parser = &native->parser;
	const struct trace_unit *unit = native->builder->locator.window->unit;

	native->unsupported |= !parser->aarch64;
	builder_context(native->builder,
			trace_context_of(unit, parser->has_context_id ? &parser->context_id : NULL,
					 parser->has_vmid ? &parser->vmid : NULL,
					 parser->exception_level > 0));
}

bool native_annotate(struct native *native, const struct packet *packet)
{
	if (packet->kind == PACKET_TIMESTAMP)
		builder_timestamp(native->builder, native->parser.timestamp);
	else if (packet->kind == PACKET_CYCLE_COUNT)
		builder_cycles(native->builder, packet->cycles);
	else
		return packet->kind == PACKET_IGNORED || packet->kind == PACKET_CUT_SHORT;
	return true;
}

static void apply(struct native *native, const struct packet *packet)
{
	struct builder *builder = native->builder;
	uint64_t address = native->parser.addresses[0];

	if (native->detour.ways && packet->kind != PACKET_ATOMS)
		give_up_detour(native);
	if (packet->has_context)
		apply_context(native);
	if (native->in_exception && packet->kind != PACKET_ADDRESS &&
	    packet->kind != PACKET_CONTEXT && packet->kind != PACKET_OVERFLOW) {
		builder_fault(builder, LOSS_DAMAGE);
		return;
	}
	if (take_stop(builder, packet->kind))
		return;
	switch (packet->kind) {
	case PACKET_ATOMS:
		take_atoms(native, packet->atoms);
		break;
	case PACKET_ADDRESS:
		if (native->parser.thumb && native->parser.aarch64)
			builder_fault(builder, LOSS_DAMAGE);
		else if (native->in_exception)
			take_exception(native, address);
		else
			take_address(native, address);
		break;
	case PACKET_SOURCE_ADDRESS:
		take_branch_at(native, address);
		break;
	case PACKET_EXCEPTION:
		native->in_exception = true;
		native->exception = *packet;
		break;
	case PACKET_SYNC:
		builder_sync(builder);
		break;
	case PACKET_TRACE_ON:
		builder_trace_on(builder);
		lose_address(native);
		/* fall through */
	case PACKET_TRACE_INFO:
		native->return_count = 0;
		builder->stack_in_doubt = false;
		break;
	case PACKET_RESET:
		builder_trace_on(builder);
		lose_address(native);
		break;
	case PACKET_CONTEXT:
		break;
	default:
		if (packet->kind == PACKET_Q
			    ? native->has_q_elements
			    : packet->kind == PACKET_TRANSACTION && native->has_transactions)
			native->unsupported = true;
		else
			builder_fault(builder, LOSS_DAMAGE);
	}
}

static void restart(struct native *native, size_t from)
{
	const struct trace_unit *unit = native->builder->locator.window->unit;

	native->at = sync_find(unit, native->bytes, native->size, from);
	native->builder->needs_sync = native->in_exception = false;
	native->has_trace_info = false;
	native->return_count = 0;
	lose_address(native);
	packet_parser_init(&native->parser, unit);
}

bool native_decode(struct builder *builder, void *habits, size_t from, size_t to)
{
	const struct window *window = builder->locator.window;
	const struct trace_unit *unit = window->unit;
	struct native native = {
		.builder = builder,
		.habits = habits,

		.bytes = window->bytes,
		.size = to,
		.waits_have_atoms = unit_waits_have_atoms(unit),
		.has_return_stack = unit_has_return_stack(unit),
		.has_q_elements = unit->config & CONFIG_Q_ELEMENTS,
		/* No register says so: TRCIDR0.COMMTRANS only tells how their starts are committed.
		 */
		.has_transactions = unit->protocol == PROTOCOL_ETE,
		.has_timestamps = unit_has_timestamps(unit),
		.skipped_header = builder->want_times ? -1 : TIMESTAMP_HEADER,
	};
	struct packet packet;

	builder->owns_stack = true;
	restart(&native, from);
	while (!native.unsupported && !builder->failed) {

		if (builder->needs_sync)
			restart(&native, builder->offset + 1);
		if (native.at == native.size)
			break;
		/* As for OpenCSD, an exception and its address are one element. */
		if (!native.in_exception)
			builder->offset = native.at;
		packet_parse(&native.parser, native.bytes + native.at, native.size - native.at,
			     &packet);
		native.at += packet.size;
		native.has_trace_info |= packet.kind == PACKET_TRACE_INFO;
		if (!native.has_trace_info && packet_needs_trace_info(&packet))
			continue;
		if (!native_annotate(&native, &packet))
			apply(&native, &packet);
	}
	if (native.detour.ways)
		give_up_detour(&native);
	return !native.unsupported;
}
