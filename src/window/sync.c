/* A sync point is a row of zeros and then 0x80, which no other packets can form. */
#include "window/window.h"

size_t sync_size(const struct trace_unit *unit)
{
	return unit_is_etm4(unit) ? 12 : 6;
}

static size_t skip_zeros(const uint8_t *bytes, size_t size, size_t at)
{
	for (uint64_t word; size - at >= 8; at += 8) {
		memcpy(&word, bytes + at, 8);
		if (word)
			break;
	}
	while (at < size && !bytes[at])
		at++;
	return at;
}

size_t sync_find(const struct trace_unit *unit, const uint8_t *bytes, size_t size, size_t from)
{
	size_t zeros = sync_size(unit) - 1, stride = zeros - 3;

	/* Any row of `zeros` zeros covers one of the 4-byte words that are probed. */
	for (size_t probe = from; probe + 4 < size; probe += stride) {
		size_t first = probe, end;
		uint32_t word;

		memcpy(&word, bytes + probe, 4);
		if (word)
			continue;
		end = skip_zeros(bytes, size, probe);
		while (first > from && !bytes[first - 1])
			first--;
		if (end < size && bytes[end] == 0x80 && end - first >= zeros)
			return end - zeros;
		probe = end + 1 - stride;
	}
	return size;
}

size_t padding_size(const uint8_t *bytes, size_t size)
{
	size_t at = skip_zeros(bytes, size, 0);

	while (at < size && (bytes[at] == 0x70 || !bytes[at]))
		at++;
	return at;
}
