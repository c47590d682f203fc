#include "process/tasks.h"

#include "image/find/perf_map.h"
#include "image/find/vdso.h"
#include "image/patches.h"
#include "process/process_internal.h"

#include <inttypes.h>
#include <pthread.h>
#include <sys/utsname.h>

enum {
	/* Samples and trace can follow an EXIT record, so the latest to end are always kept. */
	GRACE = 128,
	FORGET_AFTER = 256,
	SWITCHES_PER_ENDING = 256,
	MAX_EXPORTERS = 4096,
};

struct process {
	struct space *space;
	const struct image *executable; /* the first file that it mapped, or NULL */
	struct jit_memory jit;
	int32_t pid;
	size_t references;
	uint64_t threaded_since; /* the sequence number at which it got a second thread */
};

/* A thread between two changes of its name or process. */
struct incarnation {
	struct incarnation *older;
	struct process *process;
	const char *comm;
	struct change born;
	uint64_t ended; /* a stamp, or UINT64_MAX */
	uint64_t program;
};

struct thread {
	int64_t tid;
	struct incarnation *newest;
};

struct cpu_switch {
	struct change when;
	int32_t tid; /* who runs from then on */
};

struct cpu {
	ARRAY(struct cpu_switch) switches;
};

struct tasks {
	pthread_mutex_t lock;
	struct images *images;
	struct names *names;
	const char *kcore_directory;
	unsigned machine;
	struct table threads;
	struct space *kernel;
	ARRAY(struct mapping) exporters; /* every mapping that it has had */
	struct mapped_files files;
	struct vdso_origin vdso_origin;
	struct known_vdso vdso;
	bool has_sought_vdso;
	ARRAY(struct cpu) cpus;
	uint64_t recent_endings[GRACE];
	size_t endings, endings_at_forget, switches;
	size_t kept; /* threads and replaced mappings, when it last forgot */
	size_t copied_mappings;
};

struct tasks *tasks_new(struct images *images, struct names *names, const char *kcore_directory)
{
	struct tasks *tasks = malloc(sizeof(*tasks));

	if (!tasks)
		return NULL;
	*tasks = (struct tasks){ .lock = PTHREAD_MUTEX_INITIALIZER,
				 .images = images,
				 .names = names,
				 .kcore_directory = kcore_directory,
				 .threads = TABLE_OF(struct thread, newest) };
	tasks->kernel = space_new(&tasks->copied_mappings);
	if (tasks->kernel)
		return tasks;
	free(tasks);
	return NULL;
}

void tasks_set_recording(struct tasks *tasks, struct perf_file *recording, struct timespec written)
{
	const char *recorded = perf_file_header(recording)->hostname;
	struct utsname host;

	tasks->vdso_origin.release = perf_file_header(recording)->os_release;
	tasks->files.recording = recording;
	tasks->files.origin =
		(struct recording_origin){ written, recorded && uname(&host) == 0 &&
							    strcmp(recorded, host.nodename) == 0 };
}

void tasks_set_machine(struct tasks *tasks, unsigned machine)
{
	tasks->machine = machine;
}

static struct process *new_process(struct tasks *tasks, int32_t pid)
{
	struct process *process = malloc(sizeof(*process));

	if (!process)
		return NULL;
	*process = (struct process){ .space = space_new(&tasks->copied_mappings),
				     .pid = pid,
				     .threaded_since = UINT64_MAX };
	if (process->space)
		return process;
	free(process);
	return NULL;
}

static void release_process(struct process *process)
{
	if (!process || --process->references)
		return;
	space_release(process->space);
	array_free(&process->jit.images);
	free(process);
}

static void free_incarnations(struct incarnation **link)
{
	while (*link) {
		struct incarnation *gone = *link;

		*link = gone->older;
		release_process(gone->process);
		free(gone);
	}
}

void tasks_free(struct tasks *tasks)
{
	if (!tasks)
		return;
	table_each(struct thread, entry, &tasks->threads)
		free_incarnations(&entry->newest);
	table_free(&tasks->threads);
	space_release(tasks->kernel);
	array_free(&tasks->exporters);
	mapped_files_free(&tasks->files);
	array_each(cpu, &tasks->cpus)
		array_free(&cpu->switches);
	array_free(&tasks->cpus);
	free(tasks);
}

static struct incarnation *newest(const struct tasks *tasks, int32_t tid)
{
	const struct thread *thread = table_find(&tasks->threads, &(int64_t){ tid });

	return thread ? thread->newest : NULL;
}

static void note_ending(struct tasks *tasks, struct change now)
{
	tasks->recent_endings[tasks->endings++ % GRACE] = now.stamp;
}

/* A new process is made when `model.process` is NULL. */
static struct incarnation *begin(struct tasks *tasks, int32_t pid, int32_t tid,
				 struct incarnation model)
{
	struct thread *thread = table_intern(&tasks->threads, &(int64_t){ tid });
	struct incarnation *incarnation = thread ? malloc(sizeof(*incarnation)) : NULL;

	if (incarnation && !model.process)
		model.process = new_process(tasks, pid);
	if (!incarnation || !model.process) {
		free(incarnation);
		return NULL;
	}
	model.process->references++;
	if (tid != pid)
		model.process->threaded_since =
			MIN(model.process->threaded_since, model.born.sequence);
	model.older = thread->newest;
	model.ended = UINT64_MAX;
	if (model.older && model.older->ended == UINT64_MAX) {
		model.older->ended = model.born.stamp;
		note_ending(tasks, model.born);
	}
	*incarnation = model;
	return thread->newest = incarnation;
}

/* The thread as it is now, made up if no record has introduced it. */
static struct incarnation *current(struct tasks *tasks, int32_t pid, int32_t tid, struct change now)
{
	struct incarnation *known = newest(tasks, tid), *leader;
	struct incarnation model = { .born = now, .program = now.sequence };

	if (known && known->process->pid == pid)
		return known;
	leader = newest(tasks, pid);
	if (!leader || leader->process->pid != pid)
		leader = begin(tasks, pid, pid, model);
	if (!leader || tid == pid)
		return leader;
	model.process = leader->process;
	return begin(tasks, pid, tid, model);
}

static bool apply_comm(struct tasks *tasks, const struct perf_task *task, struct change now)
{
	const char *comm = names_intern(tasks->names, task->comm);
	struct incarnation *thread = comm ? current(tasks, task->pid, task->tid, now) : NULL;

	if (!thread)
		return false;
	if (thread->born.sequence == now.sequence) {
		thread->comm = comm;
		return true;
	}
	if (task->exec) {
		space_clear(thread->process->space, now);
		thread->process->executable = NULL;
	}
	return begin(tasks, task->pid, task->tid,
		     (struct incarnation){ .process = thread->process,
					   .comm = comm,
					   .born = now,
					   .program = task->exec ? now.sequence
								 : thread->program }) != NULL;
}

static bool apply_fork(struct tasks *tasks, const struct perf_task *task, struct change now)
{
	const struct incarnation *parent = newest(tasks, task->other_tid),
				 *known = newest(tasks, task->tid);
	struct incarnation model = { .comm = parent ? parent->comm : NULL,
				     .born = now,
				     .program = now.sequence },
			   *child;

	if (task->pid != task->tid) {
		const struct incarnation *leader = current(tasks, task->pid, task->pid, now);

		model.process = leader ? leader->process : NULL;
		return leader && begin(tasks, task->pid, task->tid, model);
	}
	/* With no time to sort by, the child's own records can come first. */
	if (known && known->ended == UINT64_MAX && known->process->pid == task->pid &&
	    now.stamp == now.sequence)
		return true;
	child = begin(tasks, task->pid, task->tid, model);
	if (!child || !parent || task->synthesized)
		return child != NULL;
	child->process->executable = parent->process->executable;
	return jit_memory_inherit(&child->process->jit, &parent->process->jit, tasks->images,
				  task->pid) &&
	       space_inherit(child->process->space, parent->process->space, now);
}

static void apply_exit(struct tasks *tasks, const struct perf_task *task, struct change now)
{
	struct incarnation *thread = newest(tasks, task->tid);

	if (thread)
		thread->ended = now.stamp;
	note_ending(tasks, now);
}

static bool is_in_huge_pages(const struct perf_mmap *mmap)
{
	return mmap->huge_pages || path_is_in_huge_pages(mmap->path);
}

/* A 32-bit process has another, and no addresses that high. */
static void identify_vdso(struct tasks *tasks, const struct perf_mmap *mmap,
			  struct image_request *request)
{
	if (request->kernel && strncmp(mmap->path, KERNEL_NAME, strlen(KERNEL_NAME)) == 0)
		tasks->vdso_origin.kernel_id = mmap->build_id;
	if (mmap->build_id.size || mmap->start <= UINT32_MAX || strcmp(mmap->path, "[vdso]") != 0)
		return;
	tasks->vdso_origin.is_this_host = tasks->files.origin.is_this_host;
	tasks->vdso_origin.machine = tasks->machine;
	if (!tasks->has_sought_vdso)
		tasks->vdso = images_identify_vdso(tasks->images, &tasks->vdso_origin);
	tasks->has_sought_vdso = true;
	request->build_id = tasks->vdso.id;
	request->file = tasks->vdso.file;
}

static bool find_image(struct tasks *tasks, const struct perf_record *record,
		       struct mapping *mapping)
{
	const struct perf_mmap *mmap = &record->mmap;
	struct file_identity identity = { mmap->device, mmap->inode, mmap->generation };
	struct image_request request = { .path = mmap->path,
					 .build_id = mmap->build_id,
					 .kernel = record->mode == MODE_KERNEL,
					 .huge_pages = is_in_huge_pages(mmap),
					 .pid = mmap->pid,
					 .kcore_directory = tasks->kcore_directory,
					 .machine = tasks->machine,
					 .text_is_located = mmap->module_text_offset > 0 };

	identify_vdso(tasks, mmap, &request);
	if (image_request_is_anonymous(&request))
		request.perf_map = images_guess_perf_map(tasks->images, mmap->pid, mmap->start,
							 mmap->start + mmap->size);
	images_look_into_apk(tasks->images, &request.path, &mapping->range.offset);
	if (identity.inode && !request.kernel)
		return mapped_files_resolve(&tasks->files, tasks->images, request, &identity,
					    mapping);
	mapping->image = images_get(tasks->images, &request);
	return mapping->image != NULL;
}

static uint64_t kernel_anchor(struct image *image, const struct perf_mmap *mmap)
{
	if (image_is_module(image))
		return mmap->module_text_offset ? mmap->start + mmap->module_text_offset : 0;
	return image_kernel_reference(image, mmap->path, mmap->offset ? mmap->offset : mmap->start);
}

static bool apply_mmap(struct tasks *tasks, const struct perf_record *record, struct change now,
		       const char *input, struct error *error)
{
	const struct perf_mmap *mmap = &record->mmap;
	struct mapping mapping = {
		.range = { .start = mmap->start,
			   .end = mmap->start + MIN(mmap->size, UINT64_MAX - mmap->start),
			   .offset = mmap->offset },
		.born = now,
	};
	struct process *process = NULL;
	struct space *space = tasks->kernel;
	size_t replaced;

	if (mapping.range.start == mapping.range.end || record->mode >= MODE_GUEST_KERNEL ||
	    (!mmap->executable && record->mode != MODE_KERNEL))
		return true;
	if (record->mode != MODE_KERNEL) {
		struct incarnation *thread = current(tasks, mmap->pid, mmap->tid, now);

		if (!thread)
			return false;
		process = thread->process;
		space = process->space;
	}
	if (space_size(space) >= MAX_MAPPINGS)
		return fail(error, ERROR_INPUT,
			    "%s: at byte %" PRIu64 ", process %" PRId32
			    " has more mappings than the limit of %d",
			    input, record->position, mmap->pid, MAX_MAPPINGS);
	replaced = space_replaced(space);
	if (!find_image(tasks, record, &mapping))
		return false;
	if (image_is_kernel(mapping.image))
		mapping.range.offset = kernel_anchor(mapping.image, mmap);
	if (process && image_is_anonymous(mapping.image)) {
		if (!jit_memory_add(&process->jit, mapping.image) ||
		    !map_anonymous(space, &mapping, process->executable, is_in_huge_pages(mmap)))
			return false;
	} else if (!(process ? map_file(space, &mapping) : space_map(space, &mapping))) {
		return false;
	} else if (process && !process->executable) {
		process->executable = mapping.image;
	}
	if (!process && tasks->exporters.count < MAX_EXPORTERS &&
	    !array_push(&tasks->exporters, mapping))
		return false;
	if (space_replaced(space) > replaced)
		note_ending(tasks, now);
	return true;
}

static bool apply_switch(struct tasks *tasks, const struct perf_record *record, struct change now)
{
	const struct perf_task *task = &record->task;
	struct cpu_switch next = { now, task->switch_out ? task->other_tid : task->tid };
	struct cpu *cpu;

	if (record->cpu < 0 || record->cpu >= MAX_CPUS || next.tid < 0)
		return true;
	while (tasks->cpus.count <= (size_t)record->cpu)
		if (!array_push(&tasks->cpus, (struct cpu){ 0 }))
			return false;
	cpu = &tasks->cpus.items[record->cpu];
	if (cpu->switches.count && array_last(&cpu->switches)->tid == next.tid)
		return true;
	/* The first switch also tells who ran before it. */
	if (!cpu->switches.count && record->type == RECORD_SWITCH_CPU_WIDE &&
	    !array_push(&cpu->switches,
			(struct cpu_switch){ { 0, now.sequence },
					     task->switch_out ? task->tid : task->other_tid }))
		return false;
	if (++tasks->switches % SWITCHES_PER_ENDING == 0)
		note_ending(tasks, now);
	return array_push(&cpu->switches, next);
}

bool tasks_apply(struct tasks *tasks, const struct perf_record *record, const char *input,
		 struct error *error)
{
	struct change now = { record->stamp, record->sequence };
	bool applied = true;

	pthread_mutex_lock(&tasks->lock);
	switch (record->type) {
	case RECORD_COMM:
		applied = apply_comm(tasks, &record->task, now);
		break;
	case RECORD_FORK:
		applied = apply_fork(tasks, &record->task, now);
		break;
	case RECORD_EXIT:
		apply_exit(tasks, &record->task, now);
		break;
	case RECORD_MMAP:
	case RECORD_MMAP2:
		applied = apply_mmap(tasks, record, now, input, error);
		break;
	case RECORD_SWITCH:
	case RECORD_SWITCH_CPU_WIDE:
		applied = apply_switch(tasks, record, now);
		break;
	default:
		break;
	}
	if (applied && tasks->copied_mappings > MAX_COPIED_MAPPINGS)
		applied = fail(error, ERROR_INPUT,
			       "%s: at byte %" PRIu64
			       ", forked processes have replaced more of their "
			       "parents' mappings than the limit of %d",
			       input, record->position, MAX_COPIED_MAPPINGS);
	pthread_mutex_unlock(&tasks->lock);
	return applied || fail_memory(error);
}

static const struct incarnation *as_of(const struct tasks *tasks, int32_t tid,
				       const struct moment *moment)
{
	const struct incarnation *found = NULL;

	for (const struct incarnation *at = newest(tasks, tid); at; at = at->older) {
		if (at->born.sequence > moment->horizon)
			continue;
		found = at;
		if (at->born.stamp <= moment->latest)
			break;
	}
	return found;
}

struct task tasks_find(struct tasks *tasks, int32_t pid, int32_t tid, const struct moment *moment)
{
	struct task task = { .pid = pid, .tid = tid };
	const struct incarnation *thread, *leader;

	pthread_mutex_lock(&tasks->lock);
	thread = as_of(tasks, tid, moment);
	if (thread && pid >= 0 && thread->process->pid != pid)
		thread = NULL;
	if (thread) {
		task.pid = thread->process->pid;
		task.comm = thread->comm;
		task.process = thread->process;
		task.program = thread->program;
		task.alone = thread->process->threaded_since > moment->horizon;
		task.changed = thread->older && thread->born.stamp > moment->earliest;
	}
	leader = task.pid == tid ? thread : as_of(tasks, task.pid, moment);
	if (leader) {
		task.process_comm = leader->comm;
		task.process = thread ? thread->process : leader->process;
	}
	pthread_mutex_unlock(&tasks->lock);
	if (!task.comm)
		task.comm = task.process_comm ? task.process_comm
			    : tid == 0	      ? "swapper"
					      : "[unknown]";
	if (!task.process_comm)
		task.process_comm = task.comm;
	return task;
}

static bool exporter_at(struct tasks *tasks, size_t index, struct mapping *mapping)
{
	bool exists;

	pthread_mutex_lock(&tasks->lock);
	exists = index < tasks->exporters.count;
	if (exists)
		*mapping = tasks->exporters.items[index];
	pthread_mutex_unlock(&tasks->lock);
	return exists;
}

/* No record maps it. The kernel's own mapping comes first, and is stretched to hold it. */
static bool find_trampoline(struct tasks *tasks, uint64_t address, const struct moment *moment,
			    struct mapping *found)
{
	struct mapping kernel;

	if (!(address >> 63) || !exporter_at(tasks, 0, &kernel) ||
	    kernel.born.sequence > moment->horizon ||
	    !image_has_trampoline_at(kernel.image, address))
		return false;
	kernel.range = (struct image_mapping){ kernel.range.end, UINT64_MAX, kernel.range.offset,
					       kernel.range.end - kernel.range.start };
	*found = kernel;
	return true;
}

enum mapping_lookup tasks_locate_traced(struct tasks *tasks, const struct process *process,
					uint64_t address, const struct moment *moment,
					struct mapping *found)
{
	enum mapping_lookup result;

	pthread_mutex_lock(&tasks->lock);
	result = process ? space_find(process->space, address, moment, found) : LOOKUP_UNMAPPED;
	if (result == LOOKUP_UNMAPPED) {
		result = space_find(tasks->kernel, address, moment, found);
	} else {
		found->image = jit_memory_own(&process->jit, found->image);
		found->memory = jit_memory_own(&process->jit, found->memory);
	}
	pthread_mutex_unlock(&tasks->lock);
	return result == LOOKUP_UNMAPPED && find_trampoline(tasks, address, moment, found)
		       ? LOOKUP_FOUND
		       : result;
}

enum mapping_lookup tasks_locate(struct tasks *tasks, const struct process *process,
				 uint64_t address, const struct moment *moment,
				 struct mapping *found)
{
	enum mapping_lookup result = tasks_locate_traced(tasks, process, address, moment, found);

	if (result != LOOKUP_UNMAPPED && found->needs_trace)
		found->image = found->memory;
	return result;
}

bool tasks_have_kernel_files(const struct tasks *tasks)
{
	return tasks->exporters.count && !tasks->kcore_directory;
}

/* The kernel is mapped first, and has most of what modules need. */
uint64_t tasks_find_export(struct tasks *tasks, uint64_t import, const struct moment *moment)
{
	struct mapping exporter, there;
	uint64_t offset;

	for (size_t i = 0;
	     exporter_at(tasks, i, &exporter) && exporter.born.sequence <= moment->horizon; i++) {
		uint64_t address =
			image_export(exporter.image, import, &offset)
				? image_kernel_address(exporter.image, &exporter.range, offset)
				: 0;

		if (address && tasks_locate(tasks, NULL, address, moment, &there) == LOOKUP_FOUND &&
		    there.born.sequence == exporter.born.sequence)
			return address;
	}
	return 0;
}

const struct mapped_files *tasks_mapped_files(const struct tasks *tasks)
{
	return &tasks->files;
}

/* How many of the CPU's switches had happened by `stamp`. */
static size_t switches_by(const struct cpu *cpu, uint64_t stamp, uint64_t horizon)
{
	return array_search(each, &cpu->switches,
			    each->when.stamp <= stamp && each->when.sequence <= horizon);
}

enum mapping_lookup tasks_running(struct tasks *tasks, int32_t cpu, const struct moment *moment,
				  int32_t *tid)
{
	enum mapping_lookup result = LOOKUP_UNMAPPED;

	pthread_mutex_lock(&tasks->lock);
	if (cpu >= 0 && (size_t)cpu < tasks->cpus.count) {
		const struct cpu *history = &tasks->cpus.items[cpu];
		size_t last = switches_by(history, moment->latest, moment->horizon);

		if (last) {
			*tid = history->switches.items[last - 1].tid;
			result = MAX(switches_by(history, moment->earliest, moment->horizon), 1) ==
						 last
					 ? LOOKUP_FOUND
					 : LOOKUP_AMBIGUOUS;
		}
	}
	pthread_mutex_unlock(&tasks->lock);
	return result;
}

bool tasks_want_to_forget(const struct tasks *tasks)
{
	/* In step with what was kept, so that the work stays linear when little can go. */
	return tasks->endings - tasks->endings_at_forget >= MAX(FORGET_AFTER, tasks->kept / 2);
}

static void forget_switches(struct cpu *cpu, uint64_t stamp)
{
	size_t gone = switches_by(cpu, stamp, UINT64_MAX);

	if (gone-- >= 2)
		array_drop_first(&cpu->switches, gone);
}

void tasks_forget(struct tasks *tasks, uint64_t stamp)
{
	size_t count = tasks->threads.count;

	stamp = MIN(stamp, tasks->recent_endings[tasks->endings % GRACE]);
	/* The table is filled again in place: an entry only ever moves down. */
	table_clear(&tasks->threads);
	tasks->kept = 0;
	for (size_t i = 0; i < count; i++) {
		struct thread thread = *(struct thread *)table_at(&tasks->threads, i);
		struct incarnation **link = &thread.newest;

		/* A leader that has ended still stands for the threads that outlive it. */
		if (*link && (*link)->process->pid == thread.tid &&
		    (*link)->process->references > 1)
			link = &(*link)->older;
		while (*link && (*link)->ended >= stamp)
			link = &(*link)->older;
		free_incarnations(link);
		if (!thread.newest)
			continue;
		if (thread.newest->process->pid == thread.tid) {
			space_forget(thread.newest->process->space, stamp);
			tasks->kept += space_replaced(thread.newest->process->space);
		}
		((struct thread *)table_intern(&tasks->threads, &thread.tid))->newest =
			thread.newest;
	}
	array_each(cpu, &tasks->cpus)
		forget_switches(cpu, stamp);
	tasks->kept += tasks->threads.count;
	tasks->endings_at_forget = tasks->endings;
}
