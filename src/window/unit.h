/* The trace units of a recording: one per CPU, with the registers that shape its packets. */
#pragma once

#include "base/array.h"
#include "base/reader.h"

enum trace_protocol {
	PROTOCOL_ETMV3,
	PROTOCOL_PTM,
	PROTOCOL_ETMV4,
	PROTOCOL_ETE,
	PROTOCOL_SPE,
};

enum {
	NO_SINK = -1,
	TRACE_ID_COUNT = 128
};

struct trace_unit {
	enum trace_protocol protocol;
	int32_t cpu;
	/* For ETMv3 and PTM, `config` is ETMCR, `idr0` is ETMCCER and `idr1` is ETMIDR. */
	uint32_t config, idr0, idr1, idr2, idr8, devarch;
	bool virtual_time; /* its timestamps convert to the time of the records */
	/* These can change while the recording is read, so only the reader uses them. */
	uint32_t trace_id;
	bool id_announced; /* by AUX_OUTPUT_HW_ID */
	int64_t sink;	   /* NO_SINK when trace IDs are unique across sinks */
};

enum trace_kind {
	TRACE_NONE,
	TRACE_CORESIGHT,
	TRACE_SPE,
	TRACE_OTHER
};

/* A zeroed one is empty. */
struct trace_units {
	enum trace_kind kind;
	const char *kind_name;
	uint32_t pmu_type;
	uint64_t header_version;
	bool snapshot;
	ARRAY(struct trace_unit) list;
};

/* Takes the body of AUXTRACE_INFO. Returns NULL, or what is wrong with it. */
const char *trace_units_parse(struct trace_units *units, struct reader body, bool *out_of_memory);
void trace_units_set_id(struct trace_units *units, int32_t cpu, uint64_t hardware_id);
/* The first unit if the CPU is -1; NULL if it has none. */
const struct trace_unit *trace_units_by_cpu(const struct trace_units *units, int32_t cpu);
/* The unit that writes `trace_id` into the sink of `cpu`, or NULL. */
const struct trace_unit *trace_units_by_id(const struct trace_units *units, int32_t cpu,
					   uint32_t trace_id);
const char *trace_protocol_name(enum trace_protocol protocol);

static inline bool unit_is_etm4(const struct trace_unit *unit)
{
	return unit->protocol == PROTOCOL_ETMV4 || unit->protocol == PROTOCOL_ETE;
}

/* Whether a decoder that starts at a sync point can take over exactly from the one before it. */
static inline bool unit_can_hand_over(const struct trace_unit *unit)
{
	return unit_is_etm4(unit) && unit->idr8 == 0;
}

static inline bool unit_has_return_stack(const struct trace_unit *unit)
{
	return unit_is_etm4(unit) ? unit->config >> 12 & 1
				  : unit->protocol == PROTOCOL_PTM && unit->config >> 29 & 1;
}

static inline bool unit_has_cycle_counts(const struct trace_unit *unit)
{
	return unit->config >> (unit_is_etm4(unit) ? 4 : 12) & 1;
}

static inline bool unit_has_timestamps(const struct trace_unit *unit)
{
	return unit_is_etm4(unit) && unit->config >> 11 & 1;
}

/* With the kernel at EL2, the thread ID is traced as the VMID. */
static inline bool unit_has_thread_in_vmid(const struct trace_unit *unit)
{
	return unit_is_etm4(unit) && unit->config >> 7 & 1 &&
	       (unit->config >> 15 & 1 || !(unit->config >> 6 & 1));
}

static inline bool unit_has_thread_in_context_id(const struct trace_unit *unit)
{
	return unit_is_etm4(unit) ? unit->config >> 6 & 1 && !unit_has_thread_in_vmid(unit)
				  : unit->config >> 14 & 3;
}

/* Whether WFI and WFE are waypoints. */
static inline bool unit_waits_have_atoms(const struct trace_unit *unit)
{
	return unit->idr2 >> 31 &&
	       (unit->protocol == PROTOCOL_ETE || (unit->idr1 >> 4 & 0xff) >= 0x43);
}
