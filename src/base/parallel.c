#include "base/parallel.h"

#include "base/array.h"

#include <pthread.h>
#include <stdatomic.h>

struct task_queue {
	void (*task)(void *context, size_t index);
	void *context;
	size_t count;
	atomic_size_t next;
};

static void *take_tasks(void *argument)
{
	struct task_queue *tasks = argument;

	for (size_t index; (index = tasks->next++) < tasks->count;)
		tasks->task(tasks->context, index);
	return NULL;
}

void parallel_for(size_t threads, size_t count, void (*task)(void *context, size_t index),
		  void *context)
{
	struct task_queue tasks = { task, context, count, 0 };
	ARRAY(pthread_t) helpers = { 0 };

	/* Fewer threads than were asked for give the same result. */
	while (helpers.count + 1 < MIN(threads, count) && array_reserve(&helpers, 1) &&
	       pthread_create(&helpers.items[helpers.count], NULL, take_tasks, &tasks) == 0)
		helpers.count++;
	take_tasks(&tasks);
	array_each(helper, &helpers)
		pthread_join(*helper, NULL);
	array_free(&helpers);
}
