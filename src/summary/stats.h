/* The counters of a conversion. Their names are part of --stats and of the library's interface. */
#pragma once

#include "profile/evidence.h"

/* clang-format off */
#define FOR_EACH_STAT(X) \
	X(inputs) X(inputs_skipped) X(inputs_resumed) X(inputs_repeated) X(input_bytes) \
	X(records) X(records_unknown) X(records_damaged) X(records_lost) \
	X(samples) X(samples_filtered) X(samples_late) X(samples_lost) X(samples_made) \
	X(samples_with_history) X(samples_with_callchain) \
	X(unwound_whole) X(unwound_to_copy_end) X(unwound_to_no_tables) \
	X(unwound_in_epilogue) X(unwound_to_damage) \
	X(windows) X(windows_decoded) X(windows_blank) X(windows_unsynced) X(windows_damaged) \
	X(windows_native) X(windows_opencsd) X(windows_verified) X(windows_doubtful) \
	X(instructions) X(instructions_filtered) X(branches) X(recorded_branches) \
	X(trace_bytes) X(bytes_padding) X(bytes_before_sync) \
	X(bytes_missing_code) X(bytes_unmapped) X(bytes_ambiguous) X(bytes_disagreeing) \
	X(bytes_damaged) X(bytes_after_overflow) X(bytes_unsupported) X(bytes_undecided) \
	X(bytes_no_unit) X(bytes_unclaimed) X(bytes_not_in_file) \
	X(stacks_whole) X(stacks_begun_earlier) X(stacks_after_gap) X(stacks_after_migration) \
	X(stacks_after_switch) X(stacks_in_callback) X(stacks_in_handler) X(stacks_too_deep) \
	X(stacks_over_limit) X(stacks_between_windows) \
	X(bursts) X(overflows) X(buffers_truncated) \
	X(branch_lists) X(listed_branches) X(listed_branches_dropped) \
	X(spe_bytes) X(spe_records) X(spe_records_damaged)
/* clang-format on */

struct stats {
#define DECLARE(name) uint64_t name;
	FOR_EACH_STAT(DECLARE)
#undef DECLARE
	struct evidence evidence;
};

/* Whether nothing reached the profile. */
static inline bool stats_are_empty(const struct stats *stats)
{
	return !stats->samples && !stats->recorded_branches &&
	       stats->instructions == stats->instructions_filtered;
}

static inline void stats_add(struct stats *total, const struct stats *part)
{
#define ADD(name) total->name += part->name;
	FOR_EACH_STAT(ADD)
#undef ADD
	evidence_add(&total->evidence, &part->evidence);
}
