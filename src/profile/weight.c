#include "profile/weight.h"

uint64_t window_weight(const struct window_measure *window)
{
	/* A window that was cut short says little about its period, so it is not scaled up as far.
	 */
	uint64_t instructions = MAX(window->instructions, window->capacity / 2 + 1);
	uint64_t period = MIN(window->period, UINT64_C(1) << 40);

	if (window->whole && window->unit != UNIT_INSTRUCTIONS)
		return COUNT_ONE;
	if (window->unit == UNIT_INSTRUCTIONS)
		instructions = MIN(instructions, MAX(period, 1));
	return MAX((period * COUNT_ONE + instructions / 2) / instructions, 1);
}
