/* How the command ends on a signal, so that its exit status tells whether it wrote the output. */
#include "cli/cli_internal.h"

#include "auxprof.h"

#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

enum {
	STACK_SIZE = 256 << 10,
	/* Once an output is in place, the rest of the work gets this long. */
	GRACE_SECONDS = 10
};

static struct signal_policy policy;
static sigset_t watched;
/* It is held from when the outputs are abandoned until the signal has ended the process. */
static pthread_mutex_t ending = PTHREAD_MUTEX_INITIALIZER;

/* Standard error may be stalled, and another thread may hold its lock. */
static void say(const char *message)
{
	const char *clear = isatty(STDERR_FILENO) ? "\r\033[K" : "";

	signal(SIGPIPE, SIG_IGN);
	if (poll(&(struct pollfd){ .fd = STDERR_FILENO, .events = POLLOUT }, 1, 0) > 0 &&
	    write(STDERR_FILENO, clear, strlen(clear)) >= 0)
		(void)!write(STDERR_FILENO, message, strlen(message));
}

static void *watch(void *unused)
{
	sigset_t fatal;
	int number;

	(void)unused;
	sigwait(&watched, &number);
	if (number == SIGINT && policy.lets_input_end) {
		say("auxprof: waiting for the input to end; interrupt again to give it up\n");
		sigwait(&watched, &number);
	}
	pthread_mutex_lock(&ending);
	if (auxprof_abandon_outputs(policy.has_many_outputs)) {
		say("auxprof: error: interrupted\n");
		sigemptyset(&fatal);
		sigaddset(&fatal, number);
		pthread_sigmask(SIG_UNBLOCK, &fatal, NULL);
		raise(number);
	}
	pthread_mutex_unlock(&ending);
	sleep(GRACE_SECONDS);
	auxprof_abandon_outputs(true);
	_exit(AUXPROF_PARTIAL);
}

void signals_start(struct signal_policy chosen)
{
	static const int signals[] = { SIGINT, SIGTERM, SIGHUP };
	pthread_attr_t attributes;
	pthread_t thread;

	policy = chosen;
	sigemptyset(&watched);
	for (size_t i = 0; i < sizeof(signals) / sizeof(signals[0]); i++) {
		struct sigaction action;

		/* Under nohup, SIGHUP stays ignored. */
		if (sigaction(signals[i], NULL, &action) == 0 && action.sa_handler != SIG_IGN)
			sigaddset(&watched, signals[i]);
	}
	pthread_sigmask(SIG_BLOCK, &watched, NULL);
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, STACK_SIZE);
	if (pthread_create(&thread, &attributes, watch, NULL) != 0)
		pthread_sigmask(SIG_UNBLOCK, &watched, NULL);
	pthread_attr_destroy(&attributes);
	/* A file size limit is then an error like a full disk. */
	signal(SIGXFSZ, SIG_IGN);
	/* A summary that nobody reads must not make a written output look like a failure. */
	if (policy.writes_to_file)
		signal(SIGPIPE, SIG_IGN);
}

void signals_yield(void)
{
	pthread_mutex_lock(&ending);
	pthread_mutex_unlock(&ending);
}
