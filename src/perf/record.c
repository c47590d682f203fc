#include "perf/record.h"

#include "base/array.h"

static const void *moved(const void *pointer, const uint8_t *from, const uint8_t *to)
{
	return pointer ? to + ((uintptr_t)pointer - (uintptr_t)from) : NULL;
}

void perf_record_move(struct perf_record *record, const uint8_t *body)
{
	const uint8_t *old = record->body.at;

	record->body.at = body;
	if (record->type == RECORD_SAMPLE) {
		record->sample.counters.at = moved(record->sample.counters.at, old, body);
		record->sample.callchain.at = moved(record->sample.callchain.at, old, body);
		record->sample.branches.at = moved(record->sample.branches.at, old, body);
		record->sample.aux.at = moved(record->sample.aux.at, old, body);
		record->sample.registers.at = moved(record->sample.registers.at, old, body);
		record->sample.stack.at = moved(record->sample.stack.at, old, body);
	} else if (record->type == RECORD_MMAP || record->type == RECORD_MMAP2) {
		record->mmap.path = moved(record->mmap.path, old, body);
	} else if (record->type == RECORD_COMM) {
		record->task.comm = moved(record->task.comm, old, body);
	}
}

const char *perf_record_name(uint32_t type)
{
#define NAME(name) [RECORD_##name] = #name
	static const char *const names[] = {
		NAME(MMAP),
		NAME(LOST),
		NAME(COMM),
		NAME(EXIT),
		NAME(FORK),
		NAME(SAMPLE),
		NAME(MMAP2),
		NAME(AUX),
		NAME(ITRACE_START),
		NAME(LOST_SAMPLES),
		NAME(SWITCH),
		NAME(SWITCH_CPU_WIDE),
		NAME(AUX_OUTPUT_HW_ID),
		NAME(CALLCHAIN_DEFERRED),
		NAME(ATTR),
		NAME(TRACING_DATA),
		NAME(BUILD_ID),
		NAME(FINISHED_ROUND),
		NAME(ID_INDEX),
		NAME(AUXTRACE_INFO),
		NAME(AUXTRACE),
		NAME(EVENT_UPDATE),
		NAME(TIME_CONV),
		NAME(FEATURE),
	};
#undef NAME

	return type < COUNT_OF(names) ? names[type] : NULL;
}
