/* Numbers that no system call has, by which the guest speaks to the plugin. */
#ifndef RECORDER_SIGNALS_H
#define RECORDER_SIGNALS_H

enum {
	SIGNAL_START_TRACING = 0x5ac0,
	SIGNAL_STOP_TRACING,
};

#endif
