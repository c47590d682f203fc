#include "base/parallel.h"

static void *take_tasks(void *argument)
{
	struct task_queue *tasks = argument;

	for (size_t index; (index = tasks->next++) < tasks->end;)
		tasks->task(tasks->context, index);
	return NULL;
}

static void start(struct task_queue *tasks, size_t threads)
{
	size_t wanted = MIN(threads, tasks->end - tasks->next);

	while (tasks->helpers.count + 1 < wanted && array_reserve(&tasks->helpers, 1) &&
	       pthread_create(tasks->helpers.items + tasks->helpers.count, NULL, take_tasks,
			      tasks) == 0)
		tasks->helpers.count++;
}

static void finish(struct task_queue *tasks)
{
	take_tasks(tasks);
	array_each(helper, &tasks->helpers)
		pthread_join(*helper, NULL);
	array_free(&tasks->helpers);
}

void parallel_for(size_t threads, size_t count, void (*task)(void *context, size_t index),
		  void *context)
{
	struct task_queue tasks = { .task = task, .context = context, .end = count };

	start(&tasks, threads);
	finish(&tasks);
}

static bool turn_round(struct ordered_parts *parts)
{
	size_t filled = parts->first_filled, made = PARTS_PER_ROUND - filled,
	       end = parts->making.end;

	finish(&parts->making);
	parts->making = (struct task_queue){
		.task = parts->make, .context = parts->context, .end = parts->slot, .next = filled
	};
	parts->slot = parts->first_filled = made;
	start(&parts->making, parts->threads);
	while (made < end && parts->write(parts->context, made))
		made++;
	return made >= end;
}

bool ordered_parts_add(struct ordered_parts *parts)
{
	return parts->slot++ % PARTS_PER_ROUND + 1 < MIN(parts->round_size, PARTS_PER_ROUND) ||
	       turn_round(parts);
}

bool ordered_parts_flush(struct ordered_parts *parts)
{
	bool written = true;

	for (int round = 0; written && round < 2; round++)
		written = turn_round(parts);
	return written;
}

void ordered_parts_stop(struct ordered_parts *parts)
{
	parts->making.next = parts->making.end;
	finish(&parts->making);
}
