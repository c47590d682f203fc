/*
 * The emulated machine's only program. It loads a module, and has the plugin trace pairs of
 * processes that use files, pipes, mappings and fork. Lines that start with @ tell linux.py what
 * perf would have read from /proc. Arguments: the rounds, and whether to change static keys.
 */
#define _GNU_SOURCE
#include <fcntl.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/reboot.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "signals.h"

#define APART __attribute__((noinline))

enum {
	PAIRS = 2,
	PAGE = 4096,
	ROUNDS_PER_FORK = 16,
	MOST_THREADS = 200,
};

static char bytes[PAGE];
static volatile unsigned int sum;

static void need(bool done, const char *what)
{
	if (done)
		return;
	printf("@failed %s: %m\n", what);
	fflush(stdout);
	reboot(RB_POWER_OFF);
}

static void set(const char *path, const char *value)
{
	int file = open(path, O_WRONLY);

	need(write(file, value, strlen(value)) > 0, path);
	close(file);
}

/* Prints the file's first line that has the text. */
static void tell(const char *label, const char *path, const char *text)
{
	FILE *file = fopen(path, "r");
	char line[256];

	if (!file)
		return;
	while (fgets(line, sizeof(line), file)) {
		if (strstr(line, text)) {
			printf("@%s %s", label, line);
			break;
		}
	}
	fclose(file);
}

static APART void compute(int round)
{
	for (int i = 0; i < 3000; i++)
		if ((i ^ round) % 3)
			sum += (unsigned int)i;
}

static APART void use_file(const char *path)
{
	int file = open(path, O_CREAT | O_RDWR, 0600);
	struct stat status;

	need(write(file, bytes, PAGE) == PAGE && pread(file, bytes, 512, 0) == 512 &&
		     fstat(file, &status) == 0 && close(file) == 0 && unlink(path) == 0,
	     path);
}

static APART void use_memory(void)
{
	volatile char *page =
		mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	*page = 1;
	munmap((char *)page, PAGE);
}

static APART void use_child(void)
{
	if (fork() == 0)
		_exit(0);
	wait(NULL);
}

/* One key is in the scheduler, and the others are the module's own. */
static APART void change_keys(int round, int rounds)
{
	if (round == rounds / 3 || round == 2 * rounds / 3)
		set("/proc/sys/kernel/sched_schedstats", round == rounds / 3 ? "1" : "0");
	if (round == rounds / 2 || round == rounds / 2 + rounds / 10)
		set("/proc/dynamic_debug/control",
		    round == rounds / 2 ? "module overlay +p" : "module overlay -p");
}

static APART void work(int number, int rounds, bool changes_keys, int from, int to)
{
	char path[32];

	snprintf(path, sizeof(path), "/%s/%d", number % 2 ? "overlay" : "plain", number);
	for (int round = 0; round < rounds; round++) {
		compute(round);
		use_file(path);
		use_memory();
		need(write(to, bytes, 100) == 100 && read(from, bytes, 100) == 100, "pipe");
		if (round % ROUNDS_PER_FORK == number)
			use_child();
		if (changes_keys)
			change_keys(round, rounds);
	}
	_exit(0);
}

static void mount_all(void)
{
	static const char *const folders[] = { "/proc",	       "/overlay",     "/plain",
					       "/plain/lower", "/plain/upper", "/plain/work" };

	for (size_t i = 0; i < sizeof(folders) / sizeof(*folders); i++) {
		mkdir(folders[i], 0700);
		need(strcmp(folders[i], "/plain") != 0 ||
			     mount("none", "/plain", "tmpfs", 0, NULL) == 0,
		     "tmpfs");
	}
	need(mount("none", "/proc", "proc", 0, NULL) == 0, "proc");
	need(syscall(SYS_finit_module, open("/overlay.ko", O_RDONLY), "", 0) == 0, "module");
	need(mount("none", "/overlay", "overlay", 0,
		   "lowerdir=/plain/lower,upperdir=/plain/upper,workdir=/plain/work") == 0,
	     "overlay");
}

int main(int argc, char **argv)
{
	int rounds = argc == 3 ? (int)strtol(argv[1], NULL, 10) : 0;

	need(rounds > 0, "arguments");
	mount_all();
	syscall(SIGNAL_START_TRACING);
	for (int pair = 0; pair < PAIRS; pair++) {
		int there[2] = { 0 }, back[2] = { 0 };

		need(pipe(there) == 0 && pipe(back) == 0, "pipe");
		if (fork() == 0)
			work(2 * pair, rounds, !pair && *argv[2] == '1', back[0], there[1]);
		if (fork() == 0)
			work(2 * pair + 1, rounds, false, there[0], back[1]);
	}
	while (wait(NULL) > 0)
		continue;
	syscall(SIGNAL_STOP_TRACING);
	tell("text", "/proc/kallsyms", " _stext");
	tell("module", "/proc/modules", "overlay");
	for (int tid = 2; tid < MOST_THREADS; tid++) {
		char label[32], path[32];

		snprintf(label, sizeof(label), "thread %d", tid);
		snprintf(path, sizeof(path), "/proc/%d/comm", tid);
		tell(label, path, "");
	}
	fflush(stdout);
	sleep(1);
	reboot(RB_POWER_OFF);
}
