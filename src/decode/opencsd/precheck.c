/*
 * Reads ETMv4 and ETE packets ahead of OpenCSD, to keep it from damage that it does not survive.
 * Version 1.3.3 loops for ever on a cancel of more than it holds, and crashes on an exception
 * that has no address, and uses freed memory on some mispredictions.
 */
#include "decode/opencsd/opencsd_internal.h"

enum {
	HEADER_EXCEPTION = 0x06,
	HEADER_INSTRUMENTATION = 0x09,
	HEADER_COMMIT = 0x2d,
	HEADER_CANCEL = 0x2e,
	FIRST_MISPREDICT = 0x30,
	FIRST_SHORT_CANCEL = 0x34,
	FIRST_COUNTED_CANCEL = 0x38,
	HEADER_PADDING = 0x70
};

void precheck_start(struct precheck *precheck, const struct trace_unit *unit, size_t at)
{
	*precheck = (struct precheck){ .unit = unit, .at = at };
	packet_parser_init(&precheck->parser, unit);
}

/* The parser has checked its length. */
static uint64_t read_field(struct reader *reader)
{
	uint64_t value = 0, byte = 0x80;

	for (unsigned shift = 0; byte & 0x80; shift += 7) {
		byte = read_u8(reader);
		value |= (byte & 0x7f) << shift;
	}
	return value;
}

/* What goes past the unit's greatest depth commits the oldest. */
static void add_elements(struct precheck *precheck, unsigned count, bool atoms)
{
	precheck->depth = MIN(precheck->depth + count, precheck->unit->idr8);
	precheck->others = precheck->others << count | (atoms ? 0 : count);
	precheck->addressed <<= count;
	precheck->buried <<= count;
}

static void commit(struct precheck *precheck, uint64_t count)
{
	precheck->depth -= MIN(count, precheck->depth);
}

static bool take_trace_info(struct precheck *precheck, struct reader fields)
{
	enum {
		SECTION_DEPTH = 2
	};
	uint64_t present = read_field(&fields), depth = 0;

	for (unsigned section = 0; section <= SECTION_DEPTH; section++)
		depth = present >> section & 1 ? read_field(&fields) : 0;
	if (!precheck->has_trace_info)
		precheck->depth = precheck->unseen = depth;
	precheck->has_trace_info = true;
	return depth <= precheck->unit->idr8;
}

static uint64_t without_newest(uint64_t elements, uint64_t count)
{
	return count < 64 ? elements >> count : 0;
}

/*
 * OpenCSD erases the addresses that came after the atom. It loses its place if one of them is
 * buried, or if there is no atom before them.
 */
static bool survives_misprediction(const struct precheck *precheck)
{
	bool holds_element = precheck->depth > precheck->unseen;

	return !((precheck->others | (holds_element ? precheck->buried : precheck->addressed)) & 1);
}

static bool resolve(struct precheck *precheck, uint8_t header, struct reader fields)
{
	static const uint8_t atom_counts[] = { 0, 1, 2, 1 };
	uint64_t cancelled = header >= FIRST_COUNTED_CANCEL ? (header >> 1 & 3U) + 2
			     : header >= FIRST_MISPREDICT   ? header >= FIRST_SHORT_CANCEL
							    : read_field(&fields);

	if (header == HEADER_COMMIT) {
		commit(precheck, cancelled);
		return true;
	}
	if (header >= FIRST_MISPREDICT)
		add_elements(precheck,
			     atom_counts[header & (header < FIRST_COUNTED_CANCEL ? 3 : 1)], true);
	if (cancelled && cancelled + precheck->unseen > precheck->depth)
		return false;
	precheck->depth -= cancelled;
	/* What is too old for the mask counts as no atom. */
	precheck->others = ~without_newest(~precheck->others, cancelled);
	precheck->addressed = without_newest(precheck->addressed, cancelled);
	precheck->buried = without_newest(precheck->buried, cancelled);
	return header == HEADER_CANCEL || survives_misprediction(precheck);
}

static uint64_t commits_of_cycle_count(const struct precheck *precheck, uint8_t header,
				       struct reader fields)
{
	uint64_t count, most = precheck->unit->idr8;

	if (header >= 0x10)
		return (header >> 2 & 3U) + 1;
	if (header >= 0x0e)
		return read_field(&fields);
	count = read_u8(&fields) >> 4;
	return header & 1 ? count + most - MIN(15, count + most) : count + 1;
}

/* A timestamp outlives a cancel, so it buries the addresses after older elements too. */
static void watch_addresses(struct precheck *precheck, const struct packet *packet, uint8_t header)
{
	bool is_held = packet->kind != PACKET_ATOMS && packet->kind != PACKET_SPECULATION &&
		       packet->kind != PACKET_SYNC && header != HEADER_PADDING;

	if (packet->kind == PACKET_ADDRESS ? packet->has_context : is_held)
		precheck->buried |= precheck->addressed;
	precheck->addressed |= packet->kind == PACKET_ADDRESS;
}

static bool admit(struct precheck *precheck, const struct packet *packet, struct reader bytes)
{
	uint8_t header = read_u8(&bytes);

	/* ETE has no exception with a second byte, and the parsers would differ on its length. */
	if (header == HEADER_EXCEPTION && precheck->parser.ete && read_u8(&bytes) & 0x80)
		return false;
	/* Until Trace Info, OpenCSD skips one byte of a packet that it lacks, and parses the rest.
	 */
	if (!precheck->has_trace_info &&
	    (packet->kind == PACKET_Q || header == HEADER_INSTRUMENTATION))
		return false;
	watch_addresses(precheck, packet, header);
	switch (packet->kind) {
	case PACKET_ADDRESS:
		if (precheck->in_exception)
			add_elements(precheck, 1, false);
		precheck->in_exception = false;
		return true;
	case PACKET_OVERFLOW:
	case PACKET_DISCARD:
		precheck->has_trace_info = precheck->in_exception = false;
		precheck->depth = 0;
		return true;
	case PACKET_CONTEXT:
	case PACKET_IGNORED:
	case PACKET_CUT_SHORT:
		return true;
	default:
		if (precheck->in_exception)
			return false;
	}
	switch (packet->kind) {
	case PACKET_ATOMS:
		add_elements(precheck, packet->atoms.count, true);
		return true;
	case PACKET_SOURCE_ADDRESS:
	case PACKET_Q:
	case PACKET_RESET:
		add_elements(precheck, 1, false);
		return true;
	case PACKET_EXCEPTION:
		precheck->in_exception = true;
		return true;
	case PACKET_TRACE_INFO:
		return take_trace_info(precheck, bytes);
	case PACKET_CYCLE_COUNT:
		if (precheck->parser.counts_commits)
			commit(precheck, commits_of_cycle_count(precheck, header, bytes));
		return true;
	case PACKET_SPECULATION:
		return precheck->unit->idr8 && resolve(precheck, header, bytes);
	default:
		return packet->kind != PACKET_INVALID;
	}
}

size_t precheck_until(struct precheck *precheck, const uint8_t *bytes, size_t size, size_t to)
{
	struct packet packet;

	for (; unit_is_etm4(precheck->unit) && precheck->at < to; precheck->at += packet.size) {
		packet_parse(&precheck->parser, bytes + precheck->at, size - precheck->at, &packet);
		if (!admit(precheck, &packet, reader_of(bytes + precheck->at, packet.size)))
			return precheck->at;
	}
	return to;
}
