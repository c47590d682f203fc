#include "pipeline/work/exception_entries.h"

#include "code/blocks.h"
#include "isa/a64_stack.h"
#include "profile/sample/history.h"

/* Of the kernel's perf_branch_entry. */
enum {
	TYPE_UNKNOWN = 0,
	TYPE_SYSTEM_CALL = 7,
	TYPE_EXCEPTION_RETURN = 11,
	TYPE_INTERRUPT = 12,
	TYPE_SYSTEM_ERROR = 13,
	TYPE_EXTENDED = 15, /* faults, FIQ and debug events */
	EXTENDED_DEBUG_EXIT = 5,
};

static unsigned type_of(const struct branch *branch)
{
	return branch->recorded_flags >> 20 & 0xf;
}

static bool is_a64(struct images *images, place_t place)
{
	return place && image_isa(images_at(images, place_image(place))) == &isa_a64;
}

/* With no type, only user code tells: the kernel may have a branch where its file has none. */
static bool is_exception(struct images *images, const struct branch *branch)
{
	place_t from = branch->from.place;

	switch (type_of(branch)) {
	case TYPE_INTERRUPT:
	case TYPE_SYSTEM_ERROR:
		return true;
	case TYPE_EXTENDED:
		return (branch->recorded_flags >> 26 & 0xf) != EXTENDED_DEBUG_EXIT;
	case TYPE_SYSTEM_CALL:
		return is_a64(images, from);
	case TYPE_UNKNOWN:
		return branch->kind == BRANCH_UNKNOWN && !(branch->from.runtime >> 63) &&
		       (!branch->to.runtime || branch->to.runtime >> 63) && is_a64(images, from) &&
		       instruction_at(images, from);
	default:
		return false;
	}
}

/* The distance from its source to the first instruction that has not run. */
static uint64_t resume_offset(struct images *images, const struct branch *exception)
{
	return type_of(exception) == TYPE_SYSTEM_CALL &&
			       a64_is_system_call(instruction_at(images, exception->from.place))
		       ? isa_a64.size
		       : 0;
}

/* Where the handler is not recorded, its return comes next. */
static bool returns_at_once(const struct branch *next, uint64_t address)
{
	return (type_of(next) == TYPE_EXCEPTION_RETURN || !next->from.runtime) &&
	       !next->from.place && next->to.runtime == address;
}

/* From the target of `entry`. */
static void count_range(const struct tally_user *counts, const struct branch *entry, place_t end)
{
	struct tally *tally;

	if (!counts || !entry->to.place || end - entry->to.place >= LONGEST_RANGE)
		return;
	tally = tally_borrow(*counts);
	tally_add_range(tally,
			&(struct range_count){ entry->to.place, end, entry->kind == BRANCH_RETURN,
					       place_image(entry->from.place) !=
						       place_image(entry->to.place),
					       COUNT_ONE });
	tally_return(tally);
}

size_t exception_entries_remove(struct branch *branches, size_t count, struct images *images,
				const struct tally_user *counts)
{
	size_t kept = 0;

	for (size_t i = 0; i < count; i++) {
		struct branch own = branches[i], *next = kept ? &branches[kept - 1] : NULL;
		uint64_t offset;

		if (!is_exception(images, &own)) {
			branches[kept++] = own;
			continue;
		}
		offset = resume_offset(images, &own);
		if (next && !next->interrupted &&
		    returns_at_once(next, own.from.runtime + offset)) {
			if (--kept)
				continue;
			next = NULL;
		}
		if (next && !next->interrupted)
			count_range(counts, &own, next->from.place);
		if (next)
			next->interrupted = true;
		if (i + 1 < count && !own.interrupted && is_a64(images, own.from.place))
			count_range(counts, &branches[i + 1],
				    own.from.place + offset - isa_a64.size);
	}
	return kept;
}
