#include "fuzz.h"

#include <limits.h>
#include <sys/mman.h>
#include <unistd.h>

void fuzz_fail(const char *what)
{
	fprintf(stderr, "failed: %s\n", what);
	abort();
}

const char *fuzz_path(const char *name)
{
	static char path[PATH_MAX];
	const char *seeds = getenv("AUXPROF_FUZZ_SEEDS");

	if (!seeds)
		fuzz_fail("AUXPROF_FUZZ_SEEDS names the folder that seeds.py wrote");
	snprintf(path, sizeof(path), "%s/%s", seeds, name);
	return path;
}

const char *fuzz_file(const void *bytes, size_t size)
{
	static char path[32];
	static int fd = -1;

	if (fd < 0)
		fd = memfd_create("input", 0);
	require(ftruncate(fd, 0) == 0 && pwrite(fd, bytes, size, 0) == (ssize_t)size);
	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	return path;
}

static void set(struct auxprof_options *options, const char *name, const char *value)
{
	require(auxprof_options_set(options, name, value) == AUXPROF_OK);
}

void fuzz_convert(const char *path, const char *const *options)
{
	struct auxprof_options *chosen = auxprof_options_new();
	struct auxprof_report *report;
	enum auxprof_status status;

	require(chosen && auxprof_options_add_input(chosen, path) == AUXPROF_OK);
	set(chosen, "jobs", "1");
	set(chosen, "output", "/dev/null");
	set(chosen, "symfs", fuzz_path("root"));
	for (; *options; options += 2)
		set(chosen, options[0], options[1]);
	status = auxprof_convert(chosen, &report);
	require(report);
	require(status != AUXPROF_USAGE);
	require((status == AUXPROF_FAILED) == (auxprof_report_error(report) != NULL));
	require(status != AUXPROF_FAILED || *auxprof_report_error(report));
	auxprof_report_free(report);
	auxprof_options_free(chosen);
}
