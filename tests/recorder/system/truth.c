/* What ran, by run-time address. Each table is written as rows of three keys and a value. */
#include "../native/table.h"
#include "observers.h"

enum {
	MOST_THREADS = 1 << 16,
	STRING_WORDS = 64,
};

/* An open call or exception. Number 0 is the start of a thread, or of the trace. */
struct frame {
	uint64_t parent, site, returns_to;
	bool is_exception;
};

/* The atoms since a CPU's last address, as in simpleperf's branch lists. */
static struct string {
	uint64_t start, count;
	uint64_t atoms[STRING_WORDS];
} open_strings[MOST_CPUS];

static struct table branches;	   /* from, to, whether it is indirect: a count */
static struct table frame_numbers; /* parent, site, is_exception: a number */
static struct table instructions;  /* thread, frame, block: a count */
static struct table strings;	   /* start, atom count, hash: a count */
static struct table threads;	   /* thread, whether in user code: 1 */
static struct bytes frames, distinct_strings;
static uint64_t innermost[MOST_THREADS];

static struct frame *frame_at(uint64_t number)
{
	return (struct frame *)frames.data + number - 1;
}

static void push(uint64_t tid, struct frame frame)
{
	uint64_t *top = &innermost[tid % MOST_THREADS];
	uint64_t *number = table_at(&frame_numbers, *top, frame.site, frame.is_exception);

	if (!*number) {
		frame.parent = *top;
		*(struct frame *)bytes_extend(&frames, sizeof(frame)) = frame;
		*number = frames.size / sizeof(frame);
	}
	*top = *number;
}

/* A return to no open call, as from a trampoline, leaves no more than the calls of its level. */
static void pop_call(uint64_t tid, uint64_t target)
{
	uint64_t *top = &innermost[tid % MOST_THREADS];

	while (*top && !frame_at(*top)->is_exception) {
		const struct frame *frame = frame_at(*top);

		*top = frame->parent;
		if (frame->returns_to == target)
			return;
	}
}

static void pop_exception(uint64_t tid)
{
	uint64_t *top = &innermost[tid % MOST_THREADS];

	pop_call(tid, 0);
	if (*top)
		*top = frame_at(*top)->parent;
}

static void end_string(struct string *string, uint64_t next)
{
	size_t words = (string->count + 63) / 64;
	uint64_t hash = 0;

	for (size_t i = 0; i < words; i++)
		hash = (hash ^ hash >> 29) * 0x9e3779b97f4a7c15U + string->atoms[i];
	if (words && is_kernel(string->start) &&
	    !(*table_at(&strings, string->start, string->count, hash))++) {
		size_t size = (2 + words) * sizeof(uint64_t);

		memcpy(bytes_extend(&distinct_strings, sizeof(hash)), &hash, sizeof(hash));
		memcpy(bytes_extend(&distinct_strings, size), string, size);
	}
	memset(string->atoms, 0, words * sizeof(uint64_t));
	string->start = next;
	string->count = 0;
}

void truth_arrive(struct moment now, uint64_t address)
{
	end_string(&open_strings[now.cpu], address);
	*table_at(&threads, now.tid, !is_kernel(address), 0) = 1;
}

void truth_instructions(struct moment now, uint64_t address, uint64_t count)
{
	if (count)
		*table_at(&instructions, now.tid, innermost[now.tid % MOST_THREADS], address) +=
			count;
}

void truth_block(struct moment now, const struct block *block, uint64_t next)
{
	struct string *string = &open_strings[now.cpu];
	bool taken = is_taken(block, next);

	if (!has_atom(block))
		return;
	string->atoms[string->count / 64] |= (uint64_t)(taken || block->end == END_BARRIER)
					     << string->count % 64;
	if (++string->count == 64 * (uint64_t)STRING_WORDS || block->indirect)
		end_string(string, next);
	if (returns_from_exception(block)) {
		pop_exception(now.tid);
		return;
	}
	if (taken)
		++*table_at(&branches, block->last, next, block->indirect);
	if (block->end == END_CALL)
		push(now.tid, (struct frame){ .site = block->last, .returns_to = block->limit });
	else if (block->end == END_RETURN)
		pop_call(now.tid, next);
}

void truth_exception(struct moment now, uint64_t site, uint64_t address)
{
	push(now.tid, (struct frame){ .site = site, .returns_to = address, .is_exception = true });
}

static void write_table(const char *name, const struct table *table)
{
	FILE *file = create(name);

	for (size_t i = 0; i < table->capacity; i++)
		if (table->entries[i].value)
			fwrite(&table->entries[i], sizeof(*table->entries), 1, file);
	fclose(file);
}

void truth_finish(void)
{
	FILE *file = create("atoms");

	for (unsigned int cpu = 0; cpu < MOST_CPUS; cpu++)
		end_string(&open_strings[cpu], 0);
	fwrite(distinct_strings.data, 1, distinct_strings.size, file);
	fclose(file);
	write_table("strings", &strings);
	write_table("branches", &branches);
	write_table("threads", &threads);
	write_table("frames", &frame_numbers);
	write_table("instructions", &instructions);
}
