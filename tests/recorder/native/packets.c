#include "packets.h"

enum {
	HEADER_EXTENSION = 0x00,
	HEADER_TRACE_INFO = 0x01,
	HEADER_TIMESTAMP = 0x02,
	HEADER_TRACE_ON = 0x04,
	HEADER_EXCEPTION = 0x06,
	HEADER_EXCEPTION_RETURN = 0x07,
	HEADER_CYCLES_2 = 0x0c,
	HEADER_CYCLES_1 = 0x0e,
	HEADER_CYCLES_3 = 0x10,
	HEADER_SAME_CONTEXT = 0x80,
	HEADER_CONTEXT = 0x81,
	HEADER_ADDRESS_CONTEXT_32 = 0x82,
	HEADER_ADDRESS_CONTEXT_64 = 0x85,
	HEADER_ADDRESS_MATCH = 0x90,
	HEADER_ADDRESS_SHORT = 0x95,
	HEADER_ADDRESS_32 = 0x9a,
	HEADER_ADDRESS_64 = 0x9d,
	HEADER_ATOMS_6 = 0xc0,
	HEADER_ATOMS_2 = 0xd8,
	HEADER_ATOMS_1 = 0xf6,
	HEADER_ATOMS_3 = 0xf8,
	EXTENSION_OVERFLOW = 0x05,
	SYNC_ZEROS = 11,
	MAX_PACKET_ATOMS = 24,
	CONTINUES = 0x80,
};

/* The headers of atom formats 4 and 5, by pattern with the oldest atom in bit 0. */
static const uint8_t four_atoms[16] = { [0xe] = 0xdc, [0x0] = 0xdd, [0xa] = 0xde, [0x5] = 0xdf };
static const uint8_t five_atoms[32] = {
	[0x1e] = 0xf5, [0x00] = 0xd5, [0x0a] = 0xd6, [0x15] = 0xd7
};

struct encoder *encoder_new(uint64_t seed)
{
	struct encoder *encoder = allocate(sizeof(*encoder));

	encoder->random = seed * 0x9e3779b97f4a7c15U;
	return encoder;
}

void encoder_free(struct encoder *encoder)
{
	free(encoder->out.data);
	free(encoder);
}

bool encoder_chance(struct encoder *encoder, unsigned int n)
{
	if (!encoder->random)
		return false;
	encoder->random ^= encoder->random << 13;
	encoder->random ^= encoder->random >> 7;
	encoder->random ^= encoder->random << 17;
	return (encoder->random >> 32) % n == 0;
}

/* Whether to use a form that fits, rather than go on to a longer one. */
static bool accept(struct encoder *encoder, bool fits)
{
	return fits && !encoder_chance(encoder, 3);
}

static void put(struct encoder *encoder, uint64_t byte)
{
	*(uint8_t *)bytes_extend(&encoder->out, 1) = (uint8_t)byte;
}

static void put_little_endian(struct encoder *encoder, uint64_t value, unsigned int size)
{
	for (unsigned int i = 0; i < size; i++)
		put(encoder, value >> (8 * i));
}

static void put_varint(struct encoder *encoder, uint64_t value)
{
	for (; value >= CONTINUES; value >>= 7)
		put(encoder, value | CONTINUES);
	put(encoder, value);
}

static void put_atom_packet(struct encoder *encoder)
{
	uint64_t atoms = encoder->atoms;
	unsigned int count = encoder->atom_count;
	unsigned int run = (unsigned int)__builtin_ctzll(~atoms);
	unsigned int used = run < count ? run + 1 : count;

	if (accept(encoder, used >= 4)) {
		put(encoder, HEADER_ATOMS_6 | (run < used ? 0x20U : 0) | (used - 4));
	} else if (accept(encoder, count >= 5 && five_atoms[atoms & 31])) {
		put(encoder, five_atoms[atoms & 31]);
		used = 5;
	} else if (accept(encoder, count >= 4 && four_atoms[atoms & 15])) {
		put(encoder, four_atoms[atoms & 15]);
		used = 4;
	} else if (accept(encoder, count >= 3)) {
		put(encoder, HEADER_ATOMS_3 | (atoms & 7));
		used = 3;
	} else if (accept(encoder, count >= 2)) {
		put(encoder, HEADER_ATOMS_2 | (atoms & 3));
		used = 2;
	} else {
		put(encoder, HEADER_ATOMS_1 | (atoms & 1));
		used = 1;
	}
	encoder->atoms >>= used;
	encoder->atom_count -= used;
}

void encoder_atom(struct encoder *encoder, uint64_t taken)
{
	encoder->atoms |= taken << encoder->atom_count;
	if (++encoder->atom_count == MAX_PACKET_ATOMS)
		put_atom_packet(encoder);
}

void encoder_flush(struct encoder *encoder)
{
	while (encoder->atom_count)
		put_atom_packet(encoder);
}

void encoder_byte(struct encoder *encoder, uint64_t byte)
{
	encoder_flush(encoder);
	put(encoder, byte);
}

void encoder_sync(struct encoder *encoder, uint64_t cycle_threshold)
{
	for (int i = 0; i < SYNC_ZEROS; i++)
		encoder_byte(encoder, 0);
	put(encoder, 0x80);
	put(encoder, HEADER_TRACE_INFO);
	if (cycle_threshold) {
		put(encoder, 0x09); /* the INFO and CYCT sections follow */
		put(encoder, 0x01); /* cycle counting is on */
		put_varint(encoder, cycle_threshold);
	} else if (accept(encoder, true)) {
		put(encoder, 0x00);
	} else {
		put(encoder, 0x01); /* an INFO section with nothing enabled */
		put(encoder, 0x00);
	}
	encoder->cycle_threshold = cycle_threshold;
	encoder->address_count = 0;
	encoder->context = 0;
	encoder->has_timestamp = false;
}

void encoder_trace_on(struct encoder *encoder)
{
	encoder_byte(encoder, HEADER_TRACE_ON);
}

void encoder_overflow(struct encoder *encoder)
{
	encoder_byte(encoder, HEADER_EXTENSION);
	put(encoder, EXTENSION_OVERFLOW);
}

static void remember_address(struct encoder *encoder, uint64_t address)
{
	encoder->addresses[2] = encoder->addresses[1];
	encoder->addresses[1] = encoder->addresses[0];
	encoder->addresses[0] = address;
	if (encoder->address_count < ADDRESS_HISTORY)
		encoder->address_count++;
}

static bool differs_only_below(const struct encoder *encoder, uint64_t address, unsigned int bit)
{
	return encoder->address_count && (address ^ encoder->addresses[0]) >> bit == 0;
}

/* Each address header is followed in the numbering by its T32 form. */
static void put_long_address(struct encoder *encoder, uint64_t header, uint64_t address,
			     unsigned int size)
{
	bool t32 = address & ADDRESS_T32;

	put(encoder, header + t32);
	put(encoder, (address >> (t32 ? 1 : 2)) & 0x7f);
	put(encoder, t32 ? address >> 8 : (address >> 9) & 0x7f);
	put_little_endian(encoder, address >> 16, size - 2);
}

static bool put_address_match(struct encoder *encoder, uint64_t address)
{
	for (unsigned int i = 0; i < encoder->address_count; i++) {
		if (accept(encoder, encoder->addresses[i] == address)) {
			put(encoder, HEADER_ADDRESS_MATCH | i);
			return true;
		}
	}
	return false;
}

static void put_address_difference(struct encoder *encoder, uint64_t address)
{
	unsigned int t32 = address & ADDRESS_T32;
	unsigned int shift = 2 - t32;

	if (accept(encoder, differs_only_below(encoder, address, shift + 7))) {
		put(encoder, HEADER_ADDRESS_SHORT + t32);
		put(encoder, (address >> shift) & 0x7f);
	} else if (accept(encoder, differs_only_below(encoder, address, shift + 15))) {
		put(encoder, HEADER_ADDRESS_SHORT + t32);
		put(encoder, (address >> shift) | CONTINUES);
		put(encoder, address >> (shift + 7));
	} else if (accept(encoder, encoder->context && differs_only_below(encoder, address, 32))) {
		put_long_address(encoder, HEADER_ADDRESS_32, address, 4);
	} else {
		put_long_address(encoder, HEADER_ADDRESS_64, address, 8);
	}
}

void encoder_address(struct encoder *encoder, uint64_t address)
{
	encoder_flush(encoder);
	if (!put_address_match(encoder, address))
		put_address_difference(encoder, address);
	remember_address(encoder, address);
}

static void put_context(struct encoder *encoder, uint64_t context)
{
	uint64_t tid = context >> CONTEXT_TID_SHIFT;
	uint64_t info = context;

	/* An ID that has not changed may be left out. */
	if (encoder->context && encoder->context >> CONTEXT_TID_SHIFT == tid &&
	    encoder_chance(encoder, 2))
		info &= ~(uint64_t)(CONTEXT_HAS_VMID | CONTEXT_HAS_ID);
	put(encoder, info);
	if (info & CONTEXT_HAS_VMID)
		put_little_endian(encoder, tid, 4);
	if (info & CONTEXT_HAS_ID)
		put_little_endian(encoder, tid, 4);
	encoder->context = context;
}

void encoder_context(struct encoder *encoder, uint64_t context)
{
	if (accept(encoder, context == encoder->context)) {
		encoder_byte(encoder, HEADER_SAME_CONTEXT);
		return;
	}
	encoder_byte(encoder, HEADER_CONTEXT);
	put_context(encoder, context);
}

void encoder_address_context(struct encoder *encoder, uint64_t address, uint64_t context)
{
	if (encoder_chance(encoder, 3)) {
		encoder_context(encoder, context);
		encoder_address(encoder, address);
		return;
	}
	encoder_flush(encoder);
	if (accept(encoder, encoder->context && differs_only_below(encoder, address, 32)))
		put_long_address(encoder, HEADER_ADDRESS_CONTEXT_32, address, 4);
	else
		put_long_address(encoder, HEADER_ADDRESS_CONTEXT_64, address, 8);
	remember_address(encoder, address);
	put_context(encoder, context);
}

void encoder_exception(struct encoder *encoder, uint64_t type, uint64_t address, uint64_t at_target)
{
	encoder_byte(encoder, HEADER_EXCEPTION);
	put(encoder, (type << 1) | (at_target ? 0x40 : 0x01));
	encoder_address(encoder, address);
}

void encoder_exception_return(struct encoder *encoder)
{
	encoder_byte(encoder, HEADER_EXCEPTION_RETURN);
}

void encoder_timestamp(struct encoder *encoder, uint64_t timestamp, uint64_t cycles)
{
	uint64_t changed = encoder->has_timestamp ? timestamp ^ encoder->timestamp : UINT64_MAX;
	unsigned int shift = 0;

	encoder_byte(encoder, HEADER_TIMESTAMP | (cycles != 0));
	/* Seven bits a byte, until the rest is unchanged; a ninth byte holds eight. */
	for (; shift < 56 && !accept(encoder, changed >> (shift + 7) == 0); shift += 7)
		put(encoder, (timestamp >> shift) | CONTINUES);
	put(encoder, shift < 56 ? (timestamp >> shift) & 0x7f : timestamp >> shift);
	if (cycles)
		put_varint(encoder, cycles);
	encoder->timestamp = timestamp;
	encoder->has_timestamp = true;
}

/* The forms for TRCIDR0.COMMOPT = 1, which carry no commit count. */
void encoder_cycle_count(struct encoder *encoder, uint64_t cycles)
{
	uint64_t excess = cycles - encoder->cycle_threshold;

	if (accept(encoder, excess < 4)) {
		encoder_byte(encoder, HEADER_CYCLES_3 | excess);
	} else if (accept(encoder, excess < 16)) {
		encoder_byte(encoder, HEADER_CYCLES_2);
		put(encoder, excess);
	} else if (excess < 1U << 20) {
		encoder_byte(encoder, HEADER_CYCLES_1);
		put_varint(encoder, excess);
	} else {
		encoder_byte(encoder, HEADER_CYCLES_1 | 1); /* the counter overflowed: unknown */
	}
}
