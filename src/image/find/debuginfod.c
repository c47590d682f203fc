/* libdebuginfod is loaded on demand: with libcurl behind it, it would slow every start. */
#include "image/find/lookup.h"

#include <dlfcn.h>
#include <unistd.h>

typedef int find_function(void *client, const unsigned char *id, int id_size, char **path);

static struct {
	void *(*begin)(void);
	void (*end)(void *client);
	find_function *find_executable, *find_debuginfo;
} library;

static void load_library(void)
{
	void *handle = dlopen("libdebuginfod.so.1", RTLD_NOW);

	if (!handle)
		return;
	library.begin = (void *(*)(void))dlsym(handle, "debuginfod_begin");
	library.end = (void (*)(void *))dlsym(handle, "debuginfod_end");
	library.find_executable = (find_function *)dlsym(handle, "debuginfod_find_executable");
	library.find_debuginfo = (find_function *)dlsym(handle, "debuginfod_find_debuginfo");
}

bool lookup_debuginfod(struct lookup *lookup, const struct build_id *id, bool debug_file)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	const char *urls = getenv("DEBUGINFOD_URLS");
	struct build_id spellings[4];
	size_t count = build_id_spellings(id, spellings);
	find_function *find;
	bool found = false;
	void *client;

	if (!urls || !*urls || !count)
		return false;
	pthread_once(&once, load_library);
	find = debug_file ? library.find_debuginfo : library.find_executable;
	if (!find || !library.begin || !library.end) {
		if (!debug_file && lookup->image->status.state == IMAGE_MISSING)
			lookup->image->status.cure = "libdebuginfod, which DEBUGINFOD_URLS needs";
		return false;
	}
	client = library.begin();
	if (!client)
		return images_out_of_memory(lookup->image->set);
	for (size_t i = 0; i < count && !found; i++) {
		char *path = NULL;
		int fd = find(client, spellings[i].bytes, (int)spellings[i].size, &path);

		if (fd < 0)
			continue;
		close(fd);
		found = lookup->accept(lookup, path);
		free(path);
	}
	library.end(client);
	return found;
}
