/*
 * Threads, a child process, and libraries that are loaded one after another at the same address.
 *
 * Usage: tasks threads N | tasks fork N | tasks spawn N | tasks dlopen LIBRARY...
 */
#include <dlfcn.h>
#include <pthread.h>
#include <stdbool.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "runtime.h"

enum {
	MAX_THREADS = 64,
	STEPS = 8000,
	BRIEF_STEPS = 100
};

static volatile unsigned long sink;

NOINLINE unsigned long tasks_step(unsigned long x)
{
	return x * 6364136223846793005UL + 1;
}

/* Task n calls tasks_step() exactly (n + 1) * STEPS times, so each has its own counts. */
NOINLINE unsigned long tasks_work(unsigned long n)
{
	unsigned long x = n;

	for (unsigned long i = 0; i < (n + 1) * STEPS; i++) {
		x = tasks_step(x);
		if (x >> 63)
			sink = x;
	}
	return x;
}

static void *run_thread(void *n)
{
	sink = tasks_work(*(unsigned long *)n);
	return NULL;
}

static int run_threads(unsigned long count)
{
	pthread_t threads[MAX_THREADS];
	unsigned long numbers[MAX_THREADS];

	for (unsigned long i = 0; i < count; i++) {
		numbers[i] = i + 1;
		if (pthread_create(&threads[i], NULL, run_thread, &numbers[i]))
			return 1;
	}
	runtime_print(tasks_work(0));
	for (unsigned long i = 0; i < count; i++)
		pthread_join(threads[i], NULL);
	return 0;
}

static int run_children(unsigned long count, bool brief)
{
	for (unsigned long i = 0; i < count; i++) {
		pid_t child = fork();

		if (child == 0) {
			for (int step = 0; brief && step < BRIEF_STEPS; step++)
				sink = tasks_step(sink);
			if (!brief)
				sink = tasks_work(i + 1);
			_exit(0);
		}
		if (child < 0 || waitpid(child, NULL, 0) < 0)
			return 1;
	}
	runtime_print(tasks_work(0));
	return 0;
}

static int run_library(const char *path)
{
	void *library = dlopen(path, RTLD_NOW);
	unsigned long (*run)(unsigned long);

	if (!library) {
		fprintf(stderr, "%s\n", dlerror());
		return 1;
	}
	run = (unsigned long (*)(unsigned long))dlsym(library, "library_run");
	runtime_print(run(STEPS));
	return dlclose(library);
}

int main(int argc, char **argv)
{
	unsigned long count = runtime_argument(argc - 1, argv + 1, 0);

	if (argc < 3)
		return 2;
	if (strcmp(argv[1], "threads") == 0)
		return count > MAX_THREADS ? 2 : run_threads(count);
	if (strcmp(argv[1], "dlopen") != 0)
		return run_children(count, strcmp(argv[1], "spawn") == 0);
	for (int i = 2; i < argc; i++) {
		if (run_library(argv[i]))
			return 1;
	}
	return 0;
}
