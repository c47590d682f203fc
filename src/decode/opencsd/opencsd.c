#include "decode/opencsd/opencsd.h"

#include "code/blocks.h"
#include "decode/opencsd/opencsd_internal.h"
#include "decode/stops.h"

/* OpenCSD reads each instruction every time it runs, and damage can send it through any code. */
enum {
	CODE_BYTES_PER_TRACE_BYTE = 256 << 10,
	FIRST_CODE_BYTES = 16 << 20
};

struct opencsd {
	struct opencsd_tree tree;
	struct precheck precheck;
	const struct trace_unit *unit;
	struct builder *builder;

	struct packet_parser parser;
	size_t watched, size; /* offsets in the window */
	bool in_step;	      /* each packet is decoded as it arrives: there is no speculation */
	uint32_t atoms_owed;  /* of the latest packet, with no range yet */
	bool lost;	      /* ranges mean nothing until the next address packet */
	bool has_trace_info;  /* OpenCSD skips all before it */
	bool in_exception;    /* the next address is the exception's */
	bool awaits_target;   /* after an indirect branch */
	bool has_address;     /* from a packet, and no range has started there yet */
	uint64_t address;
	bool in_source_address; /* that is the packet at hand */
	uint64_t code_bytes;	/* read for this window */
	uint32_t context_id, vmid;
	bool has_context_id, has_vmid;
};

const char *opencsd_version(void)
{
	return ocsd_get_version_str();
}

/* Why the linked OpenCSD would give wrong counts from this packet on, or NULL. */
static const char *bug_at(const struct trace_unit *unit, const struct packet *packet)
{
	if (packet->kind == PACKET_Q && ocsd_get_version() < OPENCSD_VERSION(1, 8, 0))
		return "has Q elements, which OpenCSD miscounts";
	if (packet->kind == PACKET_CYCLE_COUNT && unit->idr8 && !(unit->idr0 >> 29 & 1) &&
	    ocsd_get_version() < OPENCSD_VERSION(1, 6, 1))
		return "has speculation that cycle counts commit, which OpenCSD miscounts";
	return NULL;
}

/*
 * Returns how much of the code is decided. A call through a module's stub stays indirect, and the
 * stub's own atom is then one too many.
 */
static uint32_t patch_code(struct builder *builder, const struct view *view, uint64_t address,
			   uint32_t size, uint8_t *bytes)
{
	uint64_t start = place_offset(address + view->bias);

	for (const struct patch *site = size ? image_next_patch(view->image, start) : NULL;
	     site && site->offset + 4 <= start + size;
	     site = image_next_patch(view->image, site->offset + 4)) {
		uint32_t into = (uint32_t)(site->offset - start);
		struct running_block running =
			patching_block(builder->patching, &builder->learner, view, address + into,
				       builder->offset);
		uint32_t instruction = running.block.last_instruction;

		if (!running.block.instructions)
			return into;
		if (running.is_import)
			instruction =
				running.link.kind != LINK_NEAR
					? site->original
					: a64_retarget(instruction, (int64_t)(running.link.target -
									      address - into));
		memcpy(bytes + into, &instruction, sizeof(instruction));
	}
	return size;
}

static uint32_t copy_code(struct builder *builder, uint64_t address, uint32_t wanted,
			  uint8_t *bytes)
{
	const struct view *view;
	uint32_t size = 0, decided;

	if (!builder->has_context || builder->needs_sync)
		return 0;
	view = locator_view(&builder->locator, address);
	while (view->has_code && size < wanted && view_holds(view, address + size)) {
		struct code code =
			image_code(view->image, place_offset(address + size + view->bias));
		size_t part = (size_t)MIN(MIN(code.size, wanted - size),
					  view->start + view->size - address - size);

		if (!part)
			break;
		memcpy(bytes + size, code.bytes, part);
		size += (uint32_t)part;
	}
	decided = patch_code(builder, view, address, size, bytes);
	if (decided < size)
		return decided;
	/* OpenCSD reads four bytes even for a two-byte instruction that ends the code. */
	if (size && size + 2 <= wanted) {
		memset(bytes + size, 0, 2);
		size += 2;
	}
	return size;
}

static uint32_t read_code(const void *context, const ocsd_vaddr_t address,
			  const ocsd_mem_space_acc_t space, const uint32_t wanted, uint8_t *bytes)
{
	struct opencsd *opencsd = (struct opencsd *)context;
	struct builder *builder = opencsd->builder;
	uint32_t size;

	(void)space;
	guard_suspend();
	if (!builder->needs_sync &&
	    opencsd->code_bytes >
		    FIRST_CODE_BYTES + (uint64_t)CODE_BYTES_PER_TRACE_BYTE * builder->offset) {
		builder->decoded->over_work_limit = true;
		builder_fault(builder, LOSS_DAMAGE);
	}
	size = copy_code(builder, address, wanted, bytes);
	opencsd->code_bytes += size;
	guard_resume();
	return size;
}

static uint8_t kind_of(const ocsd_generic_trace_elem *element)
{
	bool links = element->last_i_subtype == OCSD_S_INSTR_BR_LINK;

	switch (element->last_i_type) {
	case OCSD_INSTR_OTHER:
		return BRANCH_NONE;
	case OCSD_INSTR_BR:
		return links			  ? BRANCH_CALL
		       : element->last_instr_cond ? BRANCH_CONDITIONAL
						  : BRANCH_JUMP;
	case OCSD_INSTR_BR_INDIRECT:
		if (element->last_i_subtype == OCSD_S_INSTR_V8_ERET)
			return WAYPOINT_EXCEPTION_RETURN;
		return links					      ? BRANCH_INDIRECT_CALL
		       : element->last_i_subtype == OCSD_S_INSTR_NONE ? BRANCH_INDIRECT
								      : BRANCH_RETURN;
	default:
		return WAYPOINT_BARRIER;
	}
}

/*
 * OpenCSD gives no branch targets, and runs past branches that are newer than itself. The blocks
 * supply the first and reveal the second. False if the range passes a branch that it cannot.
 */
static bool check_a64(struct opencsd *opencsd, struct executed *executed)
{
	struct builder *builder = opencsd->builder;
	const struct view *view = locator_view(&builder->locator, executed->start);
	uint64_t end = executed->start + executed->size;

	for (uint64_t at = executed->start; view->has_code && at < end;) {
		struct running_block running = patching_block(builder->patching, &builder->learner,
							      view, at, builder->offset);
		struct block block = running.block;

		if (!block.instructions || (running.is_import && running.link.kind != LINK_NEAR))
			break;
		if (running.is_import)
			block.last.offset = (int32_t)(running.link.target - at);
		at += 4 * (uint64_t)block.instructions;
		if (at > end)
			break;
		if (a64_is_unknown_to_opencsd(block.last_instruction, ocsd_get_version())) {
			builder->decoded->opencsd_bug =
				"has branch instructions that are newer than OpenCSD";
			builder_fault(builder, LOSS_UNSUPPORTED);
			return false;
		}
		if (at == end && kind_is_direct(block.last.kind)) {
			executed->target = at - 4 + (uint64_t)(int64_t)block.last.offset;
			executed->kind = block.last.kind;
			executed->conditional = block.last.kind == BRANCH_CONDITIONAL;
		} else if (at < end && block.last.kind != BRANCH_NONE &&
			   block.last.kind != BRANCH_CONDITIONAL &&
			   block.last.kind != WAYPOINT_WAIT &&
			   block.last.kind != WAYPOINT_BARRIER) {
			builder_disagree(builder);
			return false;
		}
	}
	return true;
}

/* The two zeros that copy_code() adds can complete an instruction that is not there. */
static bool drop_padded_instruction(struct builder *builder, struct executed *executed)
{
	const struct view *view = locator_view(&builder->locator, executed->start);

	if (executed->last_size != 4 ||
	    executed->start + executed->size != view->start + view->size + 2)
		return false;
	executed->size -= 4;
	executed->instructions--;
	executed->kind = BRANCH_NONE;
	return true;
}

static void add_range(struct opencsd *opencsd, const ocsd_generic_trace_elem *element)
{
	struct executed executed = {
		.start = element->st_addr,
		.size = (uint32_t)(element->en_addr - element->st_addr),
		.instructions = element->num_instr_range,
		.last_size = element->last_instr_sz,
		.kind = kind_of(element),
		.taken = element->last_instr_exec,
		/* In T32, an IT block can make any branch conditional. */
		.conditional = element->last_instr_cond || element->isa != ocsd_isa_aarch64,
	};
	bool is_a64 = element->isa == ocsd_isa_aarch64, code_ends;

	opencsd->atoms_owed -= opencsd->atoms_owed > 0;
	opencsd->has_address = false;
	opencsd->awaits_target = element->last_i_type == OCSD_INSTR_BR_INDIRECT && executed.taken;
	if (opencsd->lost || !opencsd->builder->has_context || !executed.instructions ||
	    executed.size < executed.last_size)
		return;
	code_ends = is_a64 && drop_padded_instruction(opencsd->builder, &executed);
	if (executed.instructions && ((is_a64 && !check_a64(opencsd, &executed)) ||
				      !builder_executed(opencsd->builder, &executed))) {
		opencsd->lost = opencsd->in_step;
	} else if (code_ends) {
		builder_no_code(opencsd->builder, executed.start + executed.size);
		opencsd->lost = opencsd->in_step;
	}
}

static void add_context(struct opencsd *opencsd, const ocsd_pe_context *context)
{
	if (context->ctxt_id_valid) {
		opencsd->context_id = context->context_id;
		opencsd->has_context_id = true;
	}
	if (context->vmid_valid) {
		opencsd->vmid = context->vmid;
		opencsd->has_vmid = true;
	}
	builder_context(opencsd->builder,
			trace_context_of(opencsd->unit,
					 opencsd->has_context_id ? &opencsd->context_id : NULL,
					 opencsd->has_vmid ? &opencsd->vmid : NULL,
					 context->el_valid && context->exception_level > ocsd_EL0));
}

static void add_exception(struct opencsd *opencsd, const ocsd_generic_trace_elem *element)
{
	struct builder *builder = opencsd->builder;

	if (element->excep_ret_addr)
		builder_exception(builder, element->en_addr,
				  unit_is_etm4(opencsd->unit) ? element->exception_number : 0);
	else if (builder->expected)
		builder_exception(builder, builder->expected, 0);
	else
		builder_trace_on(builder);
}

/* OpenCSD skips atoms without a word while it waits for an address. */
static void check_owed_atoms(struct opencsd *opencsd)
{
	if (opencsd->atoms_owed && opencsd->parser.aarch64 && opencsd->builder->in_piece &&
	    !opencsd->builder->needs_sync)
		builder_disagree(opencsd->builder);
	opencsd->atoms_owed = 0;
}

/* OpenCSD takes an indirect branch's target from the stack although the exception gives it. */
static bool misleads_return_stack(const struct opencsd *opencsd, const struct packet *exception)
{
	return exception->at_branch_target && opencsd->awaits_target &&
	       unit_has_return_stack(opencsd->unit);
}

/* Where the next range has to start, or 0 if only the return stack knows. */
static uint64_t next_address(const struct opencsd *opencsd)
{
	return opencsd->has_address ? opencsd->address : opencsd->builder->expected;
}

/* For a source address on the far side of a gap in the code, OpenCSD names that, not the gap. */
static uint64_t missing_address(const struct opencsd *opencsd, uint64_t reported)
{
	return opencsd->in_source_address ? next_address(opencsd) : reported;
}

static void watch_packet(struct opencsd *opencsd, const struct packet *packet)
{
	const struct packet_parser *parser = &opencsd->parser;
	struct builder *builder = opencsd->builder;

	/* OpenCSD's own report of it, which has the last word, waits for the next instruction. */
	if (packet->has_context && packet->kind != PACKET_CUT_SHORT)
		builder_context(
			builder,
			trace_context_of(opencsd->unit,
					 parser->has_context_id ? &parser->context_id : NULL,
					 parser->has_vmid ? &parser->vmid : NULL,
					 parser->exception_level > 0));
	if (take_stop(builder, packet->kind))
		return;
	switch (packet->kind) {
	case PACKET_TRACE_ON:
	case PACKET_RESET:
		builder_trace_on(builder);
		opencsd->lost = true;
		break;
	case PACKET_ATOMS:
		opencsd->atoms_owed = packet->atoms.count;
		break;
	case PACKET_ADDRESS:
		/* An exception's address is not where execution goes on. */
		opencsd->lost =
			opencsd->in_exception ||
			builder_skips_misfit(builder, builder->offset, parser->addresses[0]);
		opencsd->has_address = !opencsd->in_exception;
		opencsd->address = parser->addresses[0];
		opencsd->in_exception = opencsd->awaits_target = false;
		break;
	case PACKET_SOURCE_ADDRESS:
		/* OpenCSD would start afresh at one that lies behind. */
		if (!opencsd->lost && builder->has_context &&
		    parser->addresses[0] < next_address(opencsd)) {
			builder_disagree(builder);
			opencsd->lost = true;
		}
		break;
	case PACKET_EXCEPTION:
		opencsd->in_exception = true;
		if (misleads_return_stack(opencsd, packet))
			builder_fault(builder, LOSS_UNSUPPORTED);
		break;
	case PACKET_CYCLE_COUNT:
		builder_cycles(builder, packet->cycles);
		break;
	default:
		break;
	}
}

/*
 * Looks at the ETMv4 packets that begin before `end`, since OpenCSD reports some of them late or
 * never. Its own packet monitor cannot be attached to ETE in version 1.3.3.
 */
static void watch_until(struct opencsd *opencsd, size_t end)
{
	struct builder *builder = opencsd->builder;
	const uint8_t *bytes = builder->locator.window->bytes;
	struct packet packet;

	while (unit_is_etm4(opencsd->unit) && opencsd->watched < MIN(end, opencsd->size)) {
		check_owed_atoms(opencsd);
		if (builder->needs_sync)
			return;
		builder->offset = MAX(builder->offset, opencsd->watched);
		packet_parse(&opencsd->parser, bytes + opencsd->watched,
			     opencsd->size - opencsd->watched, &packet);
		opencsd->watched += packet.size;
		if (bug_at(opencsd->unit, &packet)) {
			builder->decoded->opencsd_bug = bug_at(opencsd->unit, &packet);
			builder_fault(builder, LOSS_UNSUPPORTED);
			return;
		}
		/* A failed transaction takes back ranges that OpenCSD holds, so atoms go
		 * unanswered. */
		opencsd->in_step &= packet.kind != PACKET_TRANSACTION;
		opencsd->in_source_address =
			opencsd->in_step && packet.kind == PACKET_SOURCE_ADDRESS;
		opencsd->lost &= opencsd->in_step && packet.kind != PACKET_Q;
		opencsd->has_trace_info |= packet.kind == PACKET_TRACE_INFO;
		if (opencsd->in_step && (opencsd->has_trace_info || packet.kind == PACKET_OVERFLOW))
			watch_packet(opencsd, &packet);
	}
}

static void add_element(struct opencsd *opencsd, const ocsd_generic_trace_elem *element)
{
	struct builder *builder = opencsd->builder;

	switch (element->elem_type) {
	case OCSD_GEN_TRC_ELEM_INSTR_RANGE:
		add_range(opencsd, element);
		break;
	case OCSD_GEN_TRC_ELEM_PE_CONTEXT:
		add_context(opencsd, &element->context);
		break;
	case OCSD_GEN_TRC_ELEM_EXCEPTION:
		add_exception(opencsd, element);
		break;
	case OCSD_GEN_TRC_ELEM_ADDR_NACC:
		if (!opencsd->lost)
			builder_no_code(builder, missing_address(opencsd, element->st_addr));
		opencsd->lost = opencsd->in_step;
		break;
	case OCSD_GEN_TRC_ELEM_TRACE_ON:
		if (element->trace_on_reason == TRACE_ON_OVERFLOW && !unit_is_etm4(opencsd->unit))
			builder_fault(builder, LOSS_OVERFLOW);
		else if (!opencsd->in_step)
			builder_trace_on(builder);
		break;
	case OCSD_GEN_TRC_ELEM_I_RANGE_NOPATH:
	case OCSD_GEN_TRC_ELEM_ADDR_UNKNOWN:
		builder_trace_on(builder);
		break;
	case OCSD_GEN_TRC_ELEM_TIMESTAMP:
		builder_timestamp(builder, element->timestamp);
		break;
	case OCSD_GEN_TRC_ELEM_CYCLE_COUNT:
		if (!opencsd->in_step)
			builder_cycles(builder, element->cycle_count);
		break;
	case OCSD_GEN_TRC_ELEM_NO_SYNC:
		if (element->unsync_eot_info == UNSYNC_INIT_DECODER)
			break;
		if (builder->has_context && element->unsync_eot_info == UNSYNC_DISCARD)
			builder_discard(builder);
		else if (builder->has_context)
			builder_fault(builder, element->unsync_eot_info == UNSYNC_OVERFLOW
						       ? LOSS_OVERFLOW
						       : LOSS_DAMAGE);
		break;
	default:
		break;
	}
}

static ocsd_datapath_resp_t on_element(const void *context, const ocsd_trc_index_t index,
				       const uint8_t id, const ocsd_generic_trace_elem *element)
{
	struct opencsd *opencsd = (struct opencsd *)context;
	struct builder *builder = opencsd->builder;

	(void)id;
	guard_suspend();
	watch_until(opencsd, (size_t)index + 1);
	if (!builder->needs_sync) {
		builder->offset = MAX(builder->offset, (size_t)index);
		add_element(opencsd, element);
	}
	guard_resume();
	return builder->needs_sync ? OCSD_RESP_FATAL_INVALID_DATA : OCSD_RESP_CONT;
}

static bool restart(struct opencsd *opencsd)
{
	opencsd->has_context_id = opencsd->has_vmid = opencsd->awaits_target = false;
	opencsd->has_trace_info = opencsd->in_exception = false;
	opencsd->has_address = opencsd->in_source_address = false;
	opencsd->atoms_owed = 0;
	opencsd->watched = opencsd->builder->offset;
	opencsd->lost = opencsd->in_step = unit_can_hand_over(opencsd->unit);
	packet_parser_init(&opencsd->parser, opencsd->unit);
	precheck_start(&opencsd->precheck, opencsd->unit, opencsd->watched);
	opencsd->builder->needs_sync = false;
	/* ETMv3 and PTM need not give a context before their first instruction. */
	opencsd->builder->has_context = !unit_is_etm4(opencsd->unit);
	return opencsd_tree_start(&opencsd->tree);
}

static void feed(struct opencsd *opencsd, size_t from, size_t to)
{
	struct builder *builder = opencsd->builder;
	const uint8_t *bytes = builder->locator.window->bytes;
	size_t end = precheck_until(&opencsd->precheck, bytes, opencsd->size, to);
	bool fed = opencsd_tree_feed(&opencsd->tree, bytes, from, end);

	if (fed && opencsd->in_step)
		watch_until(opencsd, end);
	if ((!fed || end < to) && !builder->needs_sync)
		builder_fault(builder, LOSS_DAMAGE);
	check_owed_atoms(opencsd);
}

static void decode_range(struct builder *builder, size_t from, size_t to)
{
	const struct window *window = builder->locator.window;
	const struct trace_unit *unit = window->unit;
	struct opencsd *opencsd =
		&(struct opencsd){ .tree = { unit, on_element, read_code,
					     .handle = C_API_INVALID_TREE_HANDLE },
				   .unit = unit,
				   .builder = builder };
	size_t zeros = 0;

	/* A long row of zeros at the end is padding, which OpenCSD would take for a bad sync point.
	 */
	while (zeros < to - from && !window->bytes[to - 1 - zeros])
		zeros++;
	to -= zeros > 8 ? zeros - 8 : 0;
	opencsd->size = to;
	opencsd->tree.context = opencsd;
	builder->needs_sync = true;
	/* From one sync point to the next, so that a fault costs no more than that. */
	for (size_t next; from < to && !builder->failed && !opencsd->tree.crashed; from = next) {
		next = sync_find(unit, window->bytes, to, from + 1);
		builder->offset = from;
		if (builder->needs_sync && !restart(opencsd)) {
			builder_fault(builder, LOSS_UNSUPPORTED);
			break;
		}
		builder_sync(builder);
		feed(opencsd, from, next);
	}
	if (!builder->needs_sync)
		opencsd_tree_drain(&opencsd->tree);
	if (opencsd->tree.crashed && !builder->needs_sync)
		builder_fault(builder, LOSS_DAMAGE);
	opencsd_tree_free(&opencsd->tree);
	builder->failed |= opencsd->tree.out_of_memory;
}

bool opencsd_decode(struct builder *builder, void *kept, size_t from, size_t to)
{
	(void)kept;
	decode_range(builder, from, MAX(from, to));
	return true;
}
