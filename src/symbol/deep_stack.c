/* libdw and the demangler can take much of the stack, and a host's thread may have 128 KiB. */
#include "symbol/symbol_internal.h"

#include <errno.h>
#include <pthread.h>
#include <stdint.h>

/* For the thread's own data, which is cut from its stack, and for signal handlers. */
#define STACK_MARGIN ((size_t)1 << 20)

struct deep_call {
	void (*task)(void *context);
	void *context;
};

/* 0 if that is not known, as on the stack of a coroutine. */
static size_t stack_left(void)
{
	static _Thread_local void *lowest;
	static _Thread_local size_t size;
	pthread_attr_t attributes;
	int earlier = errno;
	uintptr_t left;

	if (!size && pthread_getattr_np(pthread_self(), &attributes) == 0) {
		pthread_attr_getstack(&attributes, &lowest, &size);
		pthread_attr_destroy(&attributes);
	}
	errno = earlier;
	left = (uintptr_t)__builtin_frame_address(0) - (uintptr_t)lowest;
	return left < size ? left : 0;
}

static void *make_call(void *argument)
{
	const struct deep_call *call = argument;

	call->task(call->context);
	return NULL;
}

bool call_with_stack(size_t size, void (*task)(void *context), void *context)
{
	struct deep_call call = { task, context };
	pthread_attr_t attributes;
	pthread_t thread;
	bool started;

	if (stack_left() >= size) {
		task(context);
		return true;
	}
	if (pthread_attr_init(&attributes) != 0)
		return false;
	started = pthread_attr_setstacksize(&attributes, size + STACK_MARGIN) == 0 &&
		  pthread_create(&thread, &attributes, make_call, &call) == 0;
	pthread_attr_destroy(&attributes);
	if (started)
		pthread_join(thread, NULL);
	return started;
}
