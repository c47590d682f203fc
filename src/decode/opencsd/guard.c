/* Lets a thread outlive a crash inside OpenCSD, once auxprof_contain_faults() has been called. */
#include "decode/opencsd/opencsd_internal.h"

#include "auxprof.h"
#include "base/array.h"

#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>

static const int signals[] = { SIGSEGV, SIGBUS, SIGFPE, SIGILL };
static struct sigaction earlier_actions[NSIG];

typedef void terminate_handler(void);
static terminate_handler *earlier_terminate;

/* In this model a handler can reach it without allocating. */
static _Thread_local __attribute__((tls_model("initial-exec"))) struct {
	sigjmp_buf *volatile exit;
	volatile sig_atomic_t armed;
	int suspended_errno;
} guard;

/* An uncaught exception, such as std::bad_alloc. After any other abort, the heap is not sound. */
static void on_terminate(void)
{
	if (guard.armed)
		siglongjmp(*guard.exit, 1);
	earlier_terminate();
}

static void on_signal(int number, siginfo_t *info, void *context)
{
	const struct sigaction *earlier = &earlier_actions[number];

	if (guard.armed && info->si_code > 0)
		siglongjmp(*guard.exit, 1);
	/* A handler that is to run once counts on the signal's default action afterwards. */
	if (earlier->sa_flags & SA_SIGINFO && !(earlier->sa_flags & (int)SA_RESETHAND)) {
		earlier->sa_sigaction(number, info, context);
		return;
	}
	/* A faulting instruction runs again on return, but a signal that was sent does not. */
	sigaction(number, earlier, NULL);
	if (info->si_code <= 0)
		raise(number);
}

static void install(void)
{
	/* With SA_NODEFER there is no mask to restore, which would cost each call a system call. */
	struct sigaction action = { .sa_sigaction = on_signal,
				    .sa_flags = SA_SIGINFO | SA_NODEFER | SA_ONSTACK };
	terminate_handler *(*set_terminate)(terminate_handler *) =
		dlsym(RTLD_DEFAULT, "_ZSt13set_terminatePFvvE");

	if (set_terminate)
		earlier_terminate = set_terminate(on_terminate);

	for (size_t i = 0; i < COUNT_OF(signals); i++)
		sigaction(signals[i], &action, &earlier_actions[signals[i]]);
}

void auxprof_contain_faults(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, install);
}

bool guard_call(void (*function)(void *argument), void *argument)
{
	volatile bool returned = false;
	sigjmp_buf exit;

	if (sigsetjmp(exit, 0) == 0) {
		guard.exit = &exit;
		guard.armed = true;
		function(argument);
		returned = true;
	}
	guard.armed = false;
	guard.exit = NULL;
	return returned;
}

void guard_suspend(void)
{
	guard.armed = false;
	guard.suspended_errno = errno;
}

void guard_resume(void)
{
	errno = guard.suspended_errno;
	guard.armed = guard.exit != NULL;
}
