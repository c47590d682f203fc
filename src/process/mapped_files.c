#include "process/mapped_files.h"

#include <string.h>

struct known_file {
	uint64_t path, has_id;
	struct file_identity identity;
	struct image *image;
	enum file_match match;
};

/* The mappings that perf reads from /proc have no generation. */
static bool same_file(const struct file_identity *a, const struct file_identity *b)
{
	return a->device == b->device && a->inode == b->inode &&
	       (!a->generation || !b->generation || a->generation == b->generation);
}

static bool note_file(struct mapped_files *files, const char *path,
		      const struct file_identity *identity, int32_t pid, uint32_t *index)
{
	char *bare = strndup(path, image_path_length(path));
	bool stored =
		bare && array_reserve(&files->list, 1) && names_index(&files->paths, bare, index);
	struct namesakes *known;

	free(bare);
	if (!stored)
		return false;
	known = &files->list.items[*index];
	if (*index == files->list.count) {
		*known = (struct namesakes){ .first = *identity, .first_pid = pid };
		files->list.count++;
	} else if (same_file(&known->first, identity)) {
		known->first.generation = MAX(known->first.generation, identity->generation);
	} else if (!known->several) {
		known->several = true;
		known->other_pid = pid;
	}
	return true;
}

static bool note_later_file(void *files, const struct perf_mmap *mmap)
{
	return !mmap->inode || !mmap->executable ||
	       note_file(files, mmap->path,
			 &(struct file_identity){ mmap->device, mmap->inode, mmap->generation },
			 mmap->pid, &(uint32_t){ 0 });
}

/* Samples in the first file of a path come before the mapping of the second. */
static bool look_ahead(struct mapped_files *files)
{
	bool is_done = files->has_looked_ahead || !files->recording;

	files->has_looked_ahead = true;
	return is_done || perf_file_each_mapping(files->recording, note_later_file, files);
}

static struct image *stand_in_for(struct images *images, struct image_request request,
				  uint64_t cause)
{
	request.build_id = (struct build_id){ 0 };
	request.code_hash = cause;
	return images_get(images, &request);
}

bool mapped_files_resolve(struct mapped_files *files, struct images *images,
			  struct image_request request, const struct file_identity *identity,
			  struct mapping *mapping)
{
	struct namesakes *namesakes;
	struct known_file *file;
	uint32_t path;

	if (!files->list.count)
		files->known = TABLE_OF(struct known_file, image);
	if (!note_file(files, request.path, identity, request.pid, &path) ||
	    !(file = table_intern(&files->known, &(struct known_file){ path, request.build_id.size,
								       .identity = *identity })))
		return false;
	/* Anonymous memory has an image for each process. */
	if (!file->image || image_is_anonymous(file->image))
		file->image =
			images_get_mapped(images, request, identity, &files->origin, &file->match);
	mapping->image = file->image;
	if (!file->image || file->match == MATCH_CONFIRMED)
		return file->image != NULL;
	if (file->match == MATCH_REPLACED)
		return (mapping->image = stand_in_for(images, request, CODE_REPLACED)) != NULL;
	if (file->match == MATCH_DOUBTFUL) {
		mapping->needs_trace = true;
		return (mapping->memory = stand_in_for(images, request, CODE_REPLACED)) != NULL;
	}
	if (!look_ahead(files))
		return false;
	namesakes = &files->list.items[path];
	if (!namesakes->several) {
		namesakes->assumed = file->image;
		return true;
	}
	/* The build ID cache holds hard links, which outlast a deployment. */
	if (image_uses_mapped_file(file->image, identity, &files->origin)) {
		file->match = MATCH_CONFIRMED;
		return true;
	}
	mapping->needs_trace = true;
	mapping->memory = namesakes->stand_in = stand_in_for(images, request, CODE_OF_NAMESAKE);
	return mapping->memory != NULL;
}

void mapped_files_free(struct mapped_files *files)
{
	names_free(&files->paths);
	array_free(&files->list);
	table_free(&files->known);
}
