/* What each run and each step does to the call stack, worked out once. */
#pragma once

#include "decode/steps.h"

enum call_action {
	CALL_NONE,
	CALL_ENTER,  /* `place` is the return address */
	CALL_RETURN, /* `place` is the target, as for a leap */
	CALL_LEAP,   /* a jump into the middle of another function: perhaps to a catch block */
};

struct call_effect {
	place_t place;
	enum call_action action;
};

/* A zeroed one, with the first two members set, is ready for use. */
struct calls {
	const struct steps *steps;
	struct images *images;
	ARRAY(uint8_t) jump_actions; /* by run number, for indirect jumps */
	ARRAY(struct step) by_step;  /* ranges of `effects` */
	ARRAY(struct call_effect) effects;
};

/* Catches up with the steps that are new. False when memory runs out. */
bool calls_update(struct calls *calls);
/* For when the steps are forgotten. */
void calls_clear(struct calls *calls);
void calls_free(struct calls *calls);

/* For a run of a step that calls_update() has seen. */
static inline struct call_effect call_effect_of(const struct calls *calls, const struct run *run)
{
	if (branch_is_call(run->exit))
		return (struct call_effect){ run_next(run), CALL_ENTER };
	if (run->exit == BRANCH_INDIRECT)
		return (struct call_effect){
			run->target, calls->jump_actions.items[run_number(calls->steps, run)]
		};
	return (struct call_effect){ run->target,
				     run->exit == BRANCH_RETURN ? CALL_RETURN : CALL_NONE };
}
