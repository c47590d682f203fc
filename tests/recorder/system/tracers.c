/* Several recordings of one run, each with a trace unit for every CPU. They write trace.N. */
#include <inttypes.h>

#include "../native/unit.h"
#include "observers.h"

enum {
	MOST_TRACERS = 8,
	SYNC_PERIOD = 4096,
	AUX_BYTES = 256 << 10,
	CONTEXT_EL1 = 1,
};

struct traced_cpu {
	struct unit *unit;
	uint64_t instructions;
	bool gated; /* by strobing */
};

static struct tracer {
	uint64_t user, return_stack, timestamps, strobe_window, strobe_period;
	struct traced_cpu cpus[MOST_CPUS];
	FILE *file;
} tracers[MOST_TRACERS];

static unsigned int tracer_count;

void tracers_add(const char *description)
{
	struct tracer *tracer = &tracers[tracer_count];
	uint64_t *fields[] = { &tracer->user, &tracer->return_stack, &tracer->timestamps,
			       &tracer->strobe_window, &tracer->strobe_period };
	char name[32];

	if (tracer_count == MOST_TRACERS)
		die("too many traces");
	for (size_t i = 0; i < sizeof(fields) / sizeof(*fields); i++) {
		char *end;

		*fields[i] = strtoull(description, &end, 10);
		description = end + (*end == ':');
	}
	snprintf(name, sizeof(name), "trace.%u", tracer_count++);
	tracer->file = create(name);
	for (int cpu = 0; cpu < MOST_CPUS; cpu++) {
		struct unit *unit = tracer->cpus[cpu].unit = unit_new(encoder_new(0));

		unit->sync_period = SYNC_PERIOD;
		unit->return_stack = tracer->return_stack;
		unit->timestamps = tracer->timestamps;
		unit->timestamp_mask = UINT64_MAX;
		unit->context_ids = CONTEXT_HAS_ID;
		unit->ete = true;
	}
}

/* What becomes an AUX record: the CPU, the time and the size, and then the bytes. */
static void empty_buffer(struct tracer *tracer, unsigned int cpu, uint64_t clock)
{
	struct unit *unit = tracer->cpus[cpu].unit;
	struct bytes *out = &unit->encoder->out;

	unit_stop(unit, true);
	if (!out->size)
		return;
	fwrite((uint64_t[]){ cpu, clock, out->size }, sizeof(uint64_t), 3, tracer->file);
	fwrite(out->data, 1, out->size, tracer->file);
	unit->taken_bytes += out->size;
	out->size = 0;
}

static void enter(struct tracer *tracer, struct moment now, uint64_t address)
{
	struct traced_cpu *cpu = &tracer->cpus[now.cpu];
	struct unit *unit = cpu->unit;

	/* Here the trace can stop and start again without losing an instruction. */
	if (!is_kernel(address) && unit->encoder->out.size >= AUX_BYTES)
		empty_buffer(tracer, now.cpu, now.clock);
	if (cpu->gated || (!is_kernel(address) && !tracer->user)) {
		unit_stop(unit, false);
		return;
	}
	if (unit->state == UNIT_ON)
		unit->state = UNIT_REDIRECTED;
	unit_enter(unit, address,
		   now.tid << CONTEXT_TID_SHIFT | CONTEXT_AARCH64 | CONTEXT_NON_SECURE |
			   (is_kernel(address) ? CONTEXT_EL1 : 0),
		   now.clock);
}

void tracers_arrive(struct moment now, uint64_t address)
{
	for (unsigned int i = 0; i < tracer_count; i++)
		enter(&tracers[i], now, address);
}

static void strobe(struct tracer *tracer, struct moment now, const struct block *block,
		   uint64_t next)
{
	struct traced_cpu *cpu = &tracer->cpus[now.cpu];
	bool was_gated = cpu->gated;

	cpu->instructions += block->count;
	cpu->gated = cpu->instructions / tracer->strobe_window % tracer->strobe_period != 0;
	if (cpu->gated && !was_gated)
		unit_gap(cpu->unit);
	else if (was_gated && !cpu->gated && !returns_from_exception(block))
		enter(tracer, now, next);
}

void tracers_block(struct moment now, const struct block *block, uint64_t next)
{
	for (struct tracer *tracer = tracers; tracer < tracers + tracer_count; tracer++) {
		struct unit *unit = tracer->cpus[now.cpu].unit;

		if (unit->state == UNIT_ON && returns_from_exception(block))
			unit_exception_return(unit, next);
		else if (unit->state == UNIT_ON && has_atom(block))
			unit_waypoint(unit, block, is_taken(block, next), next, now.clock);
		if (tracer->strobe_period)
			strobe(tracer, now, block, next);
	}
}

void tracers_exception(struct moment now, uint64_t type, uint64_t address)
{
	for (unsigned int i = 0; i < tracer_count; i++)
		unit_exception(tracers[i].cpus[now.cpu].unit, type, address, now.clock, true);
}

void tracers_finish(uint64_t clock)
{
	for (struct tracer *tracer = tracers; tracer < tracers + tracer_count; tracer++) {
		for (unsigned int cpu = 0; cpu < MOST_CPUS; cpu++)
			empty_buffer(tracer, cpu, clock);
		fclose(tracer->file);
	}
}
