#include "image/find/vdso.h"

#include "base/io/scratch.h"
#include "base/reader.h"
#include "image/find/unpack.h"
#include "image/kernel/kernel.h"

#include <dirent.h>
#include <sys/auxv.h>
#include <sys/utsname.h>
#include <unistd.h>

#define OWN_LABEL "this host's vdso"

enum {
	NOTE_KERNEL_VERSION = 0,
	NOTE_BUILD_SALT = 0x100
};

static bool ran_on_this_kernel(const struct vdso_origin *origin)
{
	struct utsname host;

	if (origin->kernel_id.size)
		return host_runs_kernel(&origin->kernel_id);
	return origin->is_this_host && origin->release && uname(&host) == 0 &&
	       strcmp(host.release, origin->release) == 0;
}

/* Its section headers come last. */
static const char *copy_own(struct images *images)
{
	/* NOLINTNEXTLINE(performance-no-int-to-ptr) */
	const Elf64_Ehdr *own = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);
	const char *path = unpacked_find(images, OWN_LABEL);
	int fd;

	if (path || !own || own->e_ident[EI_CLASS] != ELFCLASS64)
		return path;
	fd = scratch_file_open();
	if (fd >= 0 && write_all(fd, own, own->e_shoff + (size_t)own->e_shnum * own->e_shentsize))
		return unpacked_add(images, OWN_LABEL, fd);
	if (fd >= 0)
		close(fd);
	return NULL;
}

/* Distributions keep the release in the salt, since theirs does not have the kernel's version. */
static bool is_of_release(const struct elf_file *file, const char *release)
{
	bool has_version = false;
	char *end;
	unsigned long version = strtoul(release, &end, 10);

	for (int part = 0; part < 2; part++) {
		unsigned long number = *end == '.' ? strtoul(end + 1, &end, 10) : 0;

		version = version << 8 | MIN(number, 255);
	}
	for (struct section section = { 0 }; elf_file_next_section(file, &section);) {
		Elf_Data *notes =
			section.header.sh_type == SHT_NOTE ? section_data(section.handle) : NULL;
		size_t name, value;
		GElf_Nhdr note;

		for (size_t at = 0;
		     notes && (at = gelf_getnote(notes, at, &note, &name, &value));) {
			const char *bytes = notes->d_buf, *salt;
			struct reader body = reader_of(bytes + value, note.n_descsz);

			if (note.n_namesz != sizeof("Linux") ||
			    memcmp(bytes + name, "Linux", sizeof("Linux")) != 0)
				continue;
			if (note.n_type == NOTE_BUILD_SALT && *(salt = read_string(&body)))
				return strcmp(salt, release) == 0;
			has_version |=
				note.n_type == NOTE_KERNEL_VERSION && read_u32(&body) == version;
		}
	}
	return has_version;
}

/* `release` may be NULL. */
static struct build_id id_if_fits(const char *path, unsigned machine, const char *release)
{
	struct build_id id = { 0 };
	struct elf_file file = { 0 };

	if (path && !elf_file_open(&file, path) && file.header.e_machine == machine &&
	    file.header.e_ident[EI_CLASS] == ELFCLASS64 &&
	    (!release || is_of_release(&file, release)))
		id = file.build_id;
	elf_file_close(&file);
	return id;
}

static struct build_id only_one_in_cache(struct images *images, const struct vdso_origin *origin)
{
	char *folder = images_format(images, "%s/[vdso]", images->cache);
	DIR *listing = folder ? opendir(folder) : NULL;
	struct build_id only = { 0 };
	size_t count = 0;

	for (const struct dirent *entry; listing && (entry = readdir(listing));) {
		char *path = images_format(images, "%s/%s/vdso", folder, entry->d_name);
		struct build_id id = id_if_fits(path, origin->machine, origin->release);

		only = id.size ? id : only;
		count += id.size > 0;
		free(path);
	}
	if (listing)
		closedir(listing);
	free(folder);
	return count == 1 ? only : (struct build_id){ 0 };
}

struct known_vdso images_identify_vdso(struct images *images, const struct vdso_origin *origin)
{
	struct known_vdso own = { 0 };

	if (ran_on_this_kernel(origin)) {
		pthread_mutex_lock(&images->unpack_lock);
		own.file = copy_own(images);
		pthread_mutex_unlock(&images->unpack_lock);
		own.id = id_if_fits(own.file, origin->machine, NULL);
	}
	if (own.id.size)
		return own;
	return (struct known_vdso){ .id = images->cache && origin->release
						  ? only_one_in_cache(images, origin)
						  : own.id };
}
