#include "image/find/perf_map.h"

#include "base/sort.h"
#include "image/find/lookup.h"
#include "image/kernel/address_list.h"

#include <dirent.h>
#include <inttypes.h>

struct foreign_map {
	const char *path;
	int64_t pid;
	int64_t seen_by; /* the process through whose root it was found, or 0 */
	ARRAY(uint64_t) addresses;
};

struct compiling_process {
	int64_t pid;
	bool has_map;
};

struct perf_maps {
	struct table processes;
	struct names paths;
	ARRAY(struct foreign_map) list;
	bool has_listed_options;
};

static bool accept_map(struct lookup *lookup, const char *path)
{
	struct stat status;

	if (stat(path, &status) != 0 || !S_ISREG(status.st_mode))
		return false;
	lookup->image->symbol_file = images_format(lookup->image->set, "%s", path);
	return true;
}

void image_find_perf_map(struct image *image)
{
	struct lookup lookup = { .image = image, .accept = accept_map };
	const char *symfs = image->set->search.symfs;
	char name[32];

	snprintf(name, sizeof(name), "perf-%" PRId32 ".map", image->pid);
	if ((image->perf_map && accept_map(&lookup, image->perf_map)) ||
	    (symfs && (lookup_path(&lookup, "%s/tmp/%s", symfs, name) ||
		       lookup_path(&lookup, "%s/%s", symfs, name))))
		return;
	if (!lookup_tree_by_name(&lookup, name, name))
		lookup_path(&lookup, "/tmp/%s", name);
}

bool images_have_perf_map(struct images *images, int32_t pid)
{
	struct image probe = { .set = images, .kind = KIND_ANONYMOUS, .pid = pid };
	bool found;

	image_find_perf_map(&probe);
	found = probe.symbol_file != NULL;
	free(probe.symbol_file);
	return found;
}

static bool add_map(struct images *images, struct foreign_map map)
{
	struct perf_maps *maps = images->perf_maps;
	size_t known = names_count(&maps->paths);
	struct perf_map_entry entry;
	struct listing listing;
	bool added = true;

	map.path = map.path ? names_intern(&maps->paths, map.path) : NULL;
	if (!map.path || names_count(&maps->paths) == known)
		return map.path != NULL;
	listing_open(&listing, images, map.path);
	while (added && listing_next_perf_map(&listing, &entry))
		added = array_push(&map.addresses, entry.address);
	listing_close(&listing);
	sort_records(map.addresses.items, map.addresses.count, 1, 1);
	if (added && array_push(&maps->list, map))
		return true;
	array_free(&map.addresses);
	return false;
}

static void list_folder(struct images *images, const char *root, const char *folder,
			int32_t seen_by)
{
	char *path = images_format(images, "%s%s", root, folder);
	DIR *listing = path ? opendir(path) : NULL;

	for (const struct dirent *entry; listing && (entry = readdir(listing));) {
		char *end = NULL, *file;
		long pid = strncmp(entry->d_name, "perf-", 5) == 0
				   ? strtol(entry->d_name + 5, &end, 10)
				   : 0;

		if (pid <= 0 || strcmp(end, ".map") != 0)
			continue;
		file = images_format(images, "%s/%s", path, entry->d_name);
		if (!add_map(images, (struct foreign_map){ file, pid, seen_by, { 0 } }))
			images_out_of_memory(images);
		free(file);
	}
	if (listing)
		closedir(listing);
	free(path);
}

static bool is_same_file(const char *a, const char *b)
{
	struct stat first, second;

	return stat(a, &first) == 0 && stat(b, &second) == 0 && first.st_dev == second.st_dev &&
	       first.st_ino == second.st_ino;
}

/* This host's own /tmp is full of the maps of other runs, and none of them is a container's. */
static void list_candidates(struct images *images, int32_t pid)
{
	const struct image_search *search = &images->search;
	char live[48];

	snprintf(live, sizeof(live), "/proc/%" PRId32 "/root/tmp", pid);
	if (!search->symfs && !is_same_file(live, "/tmp"))
		list_folder(images, live, "", pid);
	for (size_t i = 0; !images->perf_maps->has_listed_options && i <= search->directory_count;
	     i++) {
		const char *root = i ? search->directories[i - 1] : search->symfs;

		if (root && !is_same_file(root, "/") && !is_same_file(root, "/tmp")) {
			list_folder(images, root, "/tmp", 0);
			list_folder(images, root, "", 0);
		}
	}
	images->perf_maps->has_listed_options = true;
}

static const struct compiling_process *note_process(struct images *images, int32_t pid)
{
	struct compiling_process *process;
	size_t known;

	if (!images->perf_maps && (images->perf_maps = calloc(1, sizeof(*images->perf_maps))))
		images->perf_maps->processes = TABLE_OF(struct compiling_process, has_map);
	if (!images->perf_maps)
		return NULL;
	known = images->perf_maps->processes.count;
	process = table_intern(&images->perf_maps->processes, &(int64_t){ pid });
	if (images->perf_maps->processes.count == known)
		return process;
	process->has_map = images_have_perf_map(images, pid);
	if (!process->has_map)
		list_candidates(images, pid);
	return process;
}

/*
 * Forked workers share their addresses. So a map is not another's if its ID is that of a recorded
 * process, or may yet turn out to be: those come in order, and a container's IDs are the lower.
 */
static bool may_be_of(const struct perf_maps *maps, const struct foreign_map *map, int32_t pid)
{
	return map->seen_by ? map->seen_by == pid
			    : map->pid < pid && !table_find(&maps->processes, &map->pid);
}

const char *images_guess_perf_map(struct images *images, int32_t pid, uint64_t start, uint64_t end)
{
	const struct compiling_process *process = note_process(images, pid);
	const struct foreign_map *found = NULL;

	if (!process)
		images_out_of_memory(images);
	if (!process || process->has_map)
		return NULL;
	array_each(map, &images->perf_maps->list) {
		size_t first = array_search(address, &map->addresses, *address < start);

		if (first == map->addresses.count || map->addresses.items[first] >= end ||
		    !may_be_of(images->perf_maps, map, pid))
			continue;
		if (found && !is_same_file(found->path, map->path))
			return NULL;
		found = map;
	}
	return found ? found->path : NULL;
}

void perf_maps_free(struct perf_maps *maps)
{
	if (!maps)
		return;
	array_each(map, &maps->list)
		array_free(&map->addresses);
	array_free(&maps->list);
	names_free(&maps->paths);
	table_free(&maps->processes);
	free(maps);
}
