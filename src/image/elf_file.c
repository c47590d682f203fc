#include "image/elf_file.h"

#include "base/array.h"

#include <elfutils/libdwelf.h>
#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

int regular_file_open(const char *path, struct stat *status)
{
	int fd;

	/* Merely opening a device can have an effect, so look first. */
	if (stat(path, status) != 0)
		return -1;
	if (S_ISREG(status->st_mode)) {
		fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
		if (fd < 0 || (fstat(fd, status) == 0 && S_ISREG(status->st_mode)))
			return fd;
		close(fd);
	}
	errno = EINVAL;
	return -1;
}

FILE *text_file_open(const char *path)
{
	struct stat status;
	int fd = regular_file_open(path, &status);
	FILE *file = fd < 0 ? NULL : fdopen(fd, "r");

	if (fd >= 0 && !file)
		close(fd);
	return file;
}

bool file_is_unchanged(int fd, const struct file_stamp *stamp)
{
	const struct stat *then = &stamp->status;
	struct stat now;

	return fstat(fd, &now) == 0 && now.st_dev == then->st_dev && now.st_ino == then->st_ino &&
	       now.st_size == then->st_size && now.st_mtim.tv_sec == then->st_mtim.tv_sec &&
	       now.st_mtim.tv_nsec == then->st_mtim.tv_nsec;
}

bool allocation_failed(uint64_t size)
{
	void *volatile probe;
	bool harmless;

	if (errno != ENOMEM)
		return false;
	/* A thread with no room for an arena of its own gets ENOMEM from calls that succeed too. */
	errno = 0;
	probe = malloc((size_t)MIN(size, SIZE_MAX / 2) + 4096);
	harmless = probe && errno == ENOMEM;
	free(probe);
	errno = harmless ? 0 : ENOMEM;
	return !harmless;
}

static const char *open_failure(void)
{
	switch (errno) {
	case ENOTDIR:
	case ENAMETOOLONG:
	case ENOENT:
		errno = ENOENT;
		return "there is no such file";
	case EINVAL:
		return "it is not a regular file";
	case EACCES:
		return "there is no permission to read it";
	default:
		return "it cannot be opened";
	}
}

static const char *reject(struct elf_file *file, const char *reason)
{
	int cause = errno == EIO ? EIO : allocation_failed(0) ? ENOMEM : ENOEXEC;

	elf_file_close(file);
	errno = cause;
	return cause == EIO ? "it cannot be read" : reason;
}

const char *elf_file_open(struct elf_file *file, const char *path)
{
	const void *id = NULL;
	ssize_t id_size;

	*file = (struct elf_file){ 0 };
	file->fd = regular_file_open(path, &file->status);
	if (file->fd < 0)
		return open_failure();
	errno = 0;
	/* Distributions compress their modules, as NAME.ko.xz and the like. */
	file->elf = strstr(path_file_name(path), ".ko.") ? dwelf_elf_begin(file->fd)
							 : elf_begin(file->fd, ELF_C_READ, NULL);
	if (!file->elf)
		close(file->fd);
	if (!file->elf || elf_kind(file->elf) != ELF_K_ELF ||
	    !gelf_getehdr(file->elf, &file->header))
		return reject(file, "it is not an ELF file");
	if (file->header.e_ident[EI_DATA] != ELFDATA2LSB)
		return reject(file, "it is big-endian");
	id_size = dwelf_elf_gnu_build_id(file->elf, &id);
	if (errno == EIO || allocation_failed(0))
		return reject(file, "memory ran out");
	if (id_size > 0)
		file->build_id = build_id_of(id, (size_t)id_size);
	return NULL;
}

void elf_file_detach(struct elf_file *file)
{
	if (!file->elf || file->fd < 0)
		return;
	elf_cntl(file->elf, ELF_C_FDDONE);
	close(file->fd);
	file->fd = -1;
}

void elf_file_close(struct elf_file *file)
{
	elf_file_detach(file);
	elf_end(file->elf);
	file->elf = NULL;
}

bool elf_file_next_section(const struct elf_file *file, struct section *section)
{
	size_t names;

	section->handle = elf_nextscn(file->elf, section->handle);
	if (!section->handle || !gelf_getshdr(section->handle, &section->header) ||
	    elf_getshdrstrndx(file->elf, &names) != 0)
		return false;
	section->name = elf_strptr(file->elf, names, section->header.sh_name);
	if (!section->name)
		section->name = "";
	return true;
}

bool elf_file_section(const struct elf_file *file, const char *name, struct section *section)
{
	for (*section = (struct section){ 0 }; elf_file_next_section(file, section);)
		if (section->header.sh_type != SHT_NOBITS && strcmp(section->name, name) == 0)
			return true;
	return false;
}

Elf_Data *section_data(Elf_Scn *handle)
{
	Elf_Data *data = elf_getdata(handle, NULL);

	return data && data->d_buf ? data : NULL;
}

struct symbol_reader symbols_of(const struct elf_file *file)
{
	struct symbol_reader reader = { .file = file };

	if (!elf_file_section(file, ".symtab", &reader.section))
		reader.section = (struct section){ 0 };
	return reader;
}

bool symbols_next(struct symbol_reader *reader)
{
	if (!gelf_getsym(section_data(reader->section.handle), reader->next++, &reader->symbol))
		return false;
	reader->name = elf_strptr(reader->file->elf, reader->section.header.sh_link,
				  reader->symbol.st_name);
	reader->name = reader->name ? reader->name : "";
	return true;
}
