#include "decode/screen.h"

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

void screen_start(struct screen *screen, const struct trace_unit *unit, size_t at)
{
	*screen = (struct screen){ .unit = unit, .at = at };
	packet_parser_init(&screen->parser, unit);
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
static void add_elements(struct screen *screen, unsigned count, bool atoms)
{
	screen->depth = MIN(screen->depth + count, screen->unit->idr8);
	screen->others = screen->others << count | (atoms ? 0 : count);
	screen->addressed <<= count;
	screen->buried <<= count;
}

static void commit(struct screen *screen, uint64_t count)
{
	screen->depth -= MIN(count, screen->depth);
}

static bool take_trace_info(struct screen *screen, struct reader fields)
{
	enum {
		SECTION_DEPTH = 2
	};
	uint64_t present = read_field(&fields), depth = 0;

	for (unsigned section = 0; section <= SECTION_DEPTH; section++)
		depth = present >> section & 1 ? read_field(&fields) : 0;
	if (!screen->has_trace_info)
		screen->depth = screen->unseen = depth;
	screen->has_trace_info = true;
	return depth <= screen->unit->idr8;
}

static uint64_t without_newest(uint64_t elements, uint64_t count)
{
	return count < 64 ? elements >> count : 0;
}

/*
 * OpenCSD erases the addresses that came after the atom. It loses its place if one of them is
 * buried, or if there is no atom before them.
 */
static bool survives_misprediction(const struct screen *screen)
{
	bool holds_element = screen->depth > screen->unseen;

	return !((screen->others | (holds_element ? screen->buried : screen->addressed)) & 1);
}

static bool resolve(struct screen *screen, uint8_t header, struct reader fields)
{
	static const uint8_t atom_counts[] = { 0, 1, 2, 1 };
	uint64_t cancelled = header >= FIRST_COUNTED_CANCEL ? (header >> 1 & 3U) + 2
			     : header >= FIRST_MISPREDICT   ? header >= FIRST_SHORT_CANCEL
							    : read_field(&fields);

	if (header == HEADER_COMMIT) {
		commit(screen, cancelled);
		return true;
	}
	if (header >= FIRST_MISPREDICT)
		add_elements(screen, atom_counts[header & (header < FIRST_COUNTED_CANCEL ? 3 : 1)],
			     true);
	if (cancelled && cancelled + screen->unseen > screen->depth)
		return false;
	screen->depth -= cancelled;
	/* What is too old for the mask counts as no atom. */
	screen->others = ~without_newest(~screen->others, cancelled);
	screen->addressed = without_newest(screen->addressed, cancelled);
	screen->buried = without_newest(screen->buried, cancelled);
	return header == HEADER_CANCEL || survives_misprediction(screen);
}

static uint64_t commits_of_cycle_count(const struct screen *screen, uint8_t header,
				       struct reader fields)
{
	uint64_t count, most = screen->unit->idr8;

	if (header >= 0x10)
		return (header >> 2 & 3U) + 1;
	if (header >= 0x0e)
		return read_field(&fields);
	count = read_u8(&fields) >> 4;
	return header & 1 ? count + most - MIN(15, count + most) : count + 1;
}

/* A timestamp outlives a cancel, so it buries the addresses after older elements too. */
static void watch_addresses(struct screen *screen, const struct packet *packet, uint8_t header)
{
	bool is_held = packet->kind != PACKET_ATOMS && packet->kind != PACKET_SPECULATION &&
		       packet->kind != PACKET_SYNC && header != HEADER_PADDING;

	if (packet->kind == PACKET_ADDRESS ? packet->has_context : is_held)
		screen->buried |= screen->addressed;
	screen->addressed |= packet->kind == PACKET_ADDRESS;
}

static bool admit(struct screen *screen, const struct packet *packet, struct reader bytes)
{
	uint8_t header = read_u8(&bytes);

	/* ETE has no exception with a second byte, and the parsers would differ on its length. */
	if (header == HEADER_EXCEPTION && screen->parser.ete && read_u8(&bytes) & 0x80)
		return false;
	/* Until Trace Info, OpenCSD skips one byte of a packet that it lacks, and parses the rest.
	 */
	if (!screen->has_trace_info &&
	    (packet->kind == PACKET_Q || header == HEADER_INSTRUMENTATION))
		return false;
	watch_addresses(screen, packet, header);
	switch (packet->kind) {
	case PACKET_ADDRESS:
		if (screen->in_exception)
			add_elements(screen, 1, false);
		screen->in_exception = false;
		return true;
	case PACKET_OVERFLOW:
	case PACKET_DISCARD:
		screen->has_trace_info = screen->in_exception = false;
		screen->depth = 0;
		return true;
	case PACKET_CONTEXT:
	case PACKET_IGNORED:
	case PACKET_CUT_SHORT:
		return true;
	default:
		if (screen->in_exception)
			return false;
	}
	switch (packet->kind) {
	case PACKET_ATOMS:
		add_elements(screen, packet->atoms.count, true);
		return true;
	case PACKET_SOURCE_ADDRESS:
	case PACKET_Q:
	case PACKET_RESET:
		add_elements(screen, 1, false);
		return true;
	case PACKET_EXCEPTION:
		screen->in_exception = true;
		return true;
	case PACKET_TRACE_INFO:
		return take_trace_info(screen, bytes);
	case PACKET_CYCLE_COUNT:
		if (screen->parser.counts_commits)
			commit(screen, commits_of_cycle_count(screen, header, bytes));
		return true;
	case PACKET_SPECULATION:
		return screen->unit->idr8 && resolve(screen, header, bytes);
	default:
		return packet->kind != PACKET_INVALID;
	}
}

size_t screen_until(struct screen *screen, const uint8_t *bytes, size_t size, size_t to)
{
	struct packet packet;

	for (; unit_is_etm4(screen->unit) && screen->at < to; screen->at += packet.size) {
		packet_parse(&screen->parser, bytes + screen->at, size - screen->at, &packet);
		if (!admit(screen, &packet, reader_of(bytes + screen->at, packet.size)))
			return screen->at;
	}
	return to;
}
