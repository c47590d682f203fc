#include "base/pages.h"

#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static size_t round_up(size_t value, size_t multiple)
{
	return (value + multiple - 1) / multiple * multiple;
}

static size_t mapped_size(size_t size)
{
	return size < HUGE_PAGE_SIZE ? size : round_up(size, HUGE_PAGE_SIZE);
}

void *pages_alloc(size_t size)
{
	size_t slack = size < HUGE_PAGE_SIZE ? 0 : HUGE_PAGE_SIZE, head;
	char *start = mmap(NULL, mapped_size(size) + slack, PROT_READ | PROT_WRITE,
			   MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (start == MAP_FAILED)
		return NULL;
	if (!slack)
		return start;
	head = -(uintptr_t)start % HUGE_PAGE_SIZE;
	if (head)
		munmap(start, head);
	munmap(start + head + mapped_size(size), slack - head);
	madvise(start + head, mapped_size(size), MADV_HUGEPAGE);
	return start + head;
}

void *pages_move(void *to, void *from, size_t size)
{
	for (size_t done = 0; done < size; done += HUGE_PAGE_SIZE) {
		size_t part = MIN(size - done, HUGE_PAGE_SIZE);

		if (part == HUGE_PAGE_SIZE &&
		    mremap((char *)from + done, part, part, MREMAP_MAYMOVE | MREMAP_FIXED,
			   (char *)to + done) != MAP_FAILED)
			continue;
		memcpy((char *)to + done, (char *)from + done, part);
		munmap((char *)from + done, size < HUGE_PAGE_SIZE ? size : HUGE_PAGE_SIZE);
	}
	return to;
}

void pages_free(void *pages, size_t size)
{
	if (pages)
		munmap(pages, mapped_size(size));
}

/* The first few are too small to be huge, so that a small program stays small. */
static size_t arena_page_size(size_t index)
{
	return index < 4 ? HUGE_PAGE_SIZE / 2 : HUGE_PAGE_SIZE;
}

void *arena_take(struct arena *arena, size_t size)
{
	size = round_up(size, _Alignof(max_align_t));
	if (size > arena->left) {
		char *page = array_reserve(&arena->pages, 1)
				     ? pages_alloc(arena_page_size(arena->pages.count))
				     : NULL;

		if (!page)
			return NULL;
		arena->left = arena_page_size(arena->pages.count);
		arena->pages.items[arena->pages.count++] = page;
	}
	arena->left -= size;
	return *array_last(&arena->pages) + arena_page_size(arena->pages.count - 1) - arena->left -
	       size;
}

void arena_free(struct arena *arena)
{
	for (size_t i = 0; i < arena->pages.count; i++)
		pages_free(arena->pages.items[i], arena_page_size(i));
	array_free(&arena->pages);
	arena->left = 0;
}
