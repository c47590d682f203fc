#include "base/io/drafts.h"

#include "base/path.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct draft drafts = { NULL, &drafts, &drafts };
static unsigned serial;
static bool any_in_place, abandoned;

static void enlist(struct draft *draft, char *path)
{
	*draft = (struct draft){ .previous = &drafts, .next = drafts.next };
	draft->path = path;
	draft->next->previous = draft;
	drafts.next = draft;
}

void draft_adopt(struct draft *draft, char *path)
{
	pthread_mutex_lock(&lock);
	enlist(draft, path);
	pthread_mutex_unlock(&lock);
}

static int create(struct draft *draft, const char *destination)
{
	int directory_length = (int)(path_file_name(destination) - destination);

	for (;;) {
		char *path;
		int fd;

		if (asprintf(&path, "%.*s.auxprof-%ld-%u", directory_length, destination,
			     (long)getpid(), serial++) < 0)
			return -1;
		fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
		if (fd >= 0) {
			enlist(draft, path);
			return fd;
		}
		free(path);
		if (errno != EEXIST && errno != EINTR)
			return -1;
	}
}

int draft_create(struct draft *draft, const char *destination)
{
	int fd;

	pthread_mutex_lock(&lock);
	errno = ECANCELED;
	fd = abandoned ? -1 : create(draft, destination);
	pthread_mutex_unlock(&lock);
	return fd;
}

static void unlist(struct draft *draft)
{
	draft->previous->next = draft->next;
	draft->next->previous = draft->previous;
	free(draft->path);
	draft->path = NULL;
}

bool draft_put_in_place(struct draft *draft, const char *destination)
{
	bool renamed;

	pthread_mutex_lock(&lock);
	errno = ECANCELED;
	renamed = !abandoned && rename(draft->path, destination) == 0;
	any_in_place |= renamed;
	if (renamed)
		unlist(draft);
	pthread_mutex_unlock(&lock);
	return renamed;
}

void draft_discard(struct draft *draft)
{
	if (!draft->path)
		return;
	pthread_mutex_lock(&lock);
	remove(draft->path);
	unlist(draft);
	pthread_mutex_unlock(&lock);
}

bool drafts_abandon(bool even_if_written)
{
	bool done;

	pthread_mutex_lock(&lock);
	done = abandoned |= even_if_written || !any_in_place;
	for (const struct draft *draft = drafts.next; done && draft != &drafts; draft = draft->next)
		remove(draft->path);
	pthread_mutex_unlock(&lock);
	return done;
}
