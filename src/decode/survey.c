#include "decode/survey.h"

#include "decode/packet.h"

enum {
	TIMESTAMP_REACH = 128
};

bool survey_window(const struct window *window, struct survey *survey)
{
	struct packet_parser parser;
	struct packet packet;

	survey->timestamps.count = 0;
	survey->last_system_call = unit_is_etm4(window->unit) ? 0 : window->size;
	if (!unit_is_etm4(window->unit))
		return true;
	packet_parser_init(&parser, window->unit);
	for (size_t at = sync_find(window->unit, window->bytes, window->size, 0);
	     at < window->size;) {
		packet_parse(&parser, window->bytes + at, window->size - at, &packet);
		if (packet.kind == PACKET_TIMESTAMP && parser.timestamp &&
		    !array_push(&survey->timestamps, (struct timestamp){ at, parser.timestamp }))
			return false;
		if (packet.kind == PACKET_INVALID || packet.kind == PACKET_OVERFLOW ||
		    (packet.kind == PACKET_EXCEPTION && packet.exception == EXCEPTION_CALL))
			survey->last_system_call = at;
		at = packet.kind == PACKET_INVALID
			     ? sync_find(window->unit, window->bytes, window->size, at + 1)
			     : at + packet.size;
	}
	return true;
}

uint64_t survey_first_timestamp(const struct window *window)
{
	size_t at = sync_find(window->unit, window->bytes, window->size, 0),
	       end = MIN(window->size, at + TIMESTAMP_REACH);
	struct packet_parser parser;
	struct packet packet;

	packet_parser_init(&parser, window->unit);
	for (; unit_is_etm4(window->unit) && at < end && !parser.timestamp; at += packet.size)
		packet_parse(&parser, window->bytes + at, window->size - at, &packet);
	return parser.timestamp;
}

struct handover survey_handover(const struct window *window)
{
	bool has_context = false, has_address = false, in_exception = false;
	struct packet_parser parser;
	struct packet packet;

	if (!window->handover)
		return (struct handover){ window->size, 0 };
	packet_parser_init(&parser, window->unit);
	for (size_t at = window->handover; at < window->size; at += packet.size) {
		packet_parse(&parser, window->bytes + at, window->size - at, &packet);
		if (packet.kind == PACKET_INVALID || packet.kind == PACKET_CUT_SHORT ||
		    packet.kind == PACKET_OVERFLOW || packet.kind == PACKET_DISCARD)
			break;
		has_context |= packet.has_context;
		if (packet.kind == PACKET_ADDRESS) {
			has_address = !in_exception;
			in_exception = false;
		} else if (packet.kind == PACKET_EXCEPTION || packet.kind == PACKET_ATOMS ||
			   packet.kind == PACKET_TRACE_ON || packet.kind == PACKET_SOURCE_ADDRESS) {
			has_address = false;
			in_exception = packet.kind == PACKET_EXCEPTION;
		}
		if (has_context && has_address)
			return (struct handover){ at + packet.size, parser.addresses[0] };
	}
	return (struct handover){ window->handover, 0 };
}
