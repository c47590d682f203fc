/*
 * The threads of a recording and their address spaces, as they change. The reader applies records
 * while workers look things up as of an earlier moment; a lock inside keeps them apart.
 */
#pragma once

#include "base/names.h"
#include "perf/record.h"
#include "process/mapped_files.h"
#include "process/space.h"

enum {
	MAX_CPUS = 8192,
	MAX_MAPPINGS = 1 << 18,	      /* of one process */
	MAX_COPIED_MAPPINGS = 1 << 21 /* that forked processes hold, having mapped over them */
};

struct tasks;
struct process;

struct task {
	int32_t pid, tid;
	const char *comm, *process_comm; /* in the `names` of tasks_new() */
	const struct process *process;	 /* NULL when nothing is known of it */
	uint64_t program;		 /* changes on exec, and when the thread ID is reused */
	bool alone;			 /* its process has had no other thread so far */
	bool changed;			 /* the answer was another at the start of the moment */
};

/* `kcore_directory` may be NULL. The arguments must outlive the result. */
struct tasks *tasks_new(struct images *images, struct names *names, const char *kcore_directory);
void tasks_free(struct tasks *tasks);
/* Where the records come from, and when that was last written, or 0. */
void tasks_set_recording(struct tasks *tasks, struct perf_file *recording, struct timespec written);
/* The ELF machine that the recording was made on, for the mappings to come. */
void tasks_set_machine(struct tasks *tasks, unsigned machine);
/* Ignores a record that says nothing about threads or mappings. `input` is for messages. */
bool tasks_apply(struct tasks *tasks, const struct perf_record *record, const char *input,
		 struct error *error);

/* `pid` may be -1. */
struct task tasks_find(struct tasks *tasks, int32_t pid, int32_t tid, const struct moment *moment);
/* Looks in the process, which may be NULL, and then in the kernel. */
enum mapping_lookup tasks_locate(struct tasks *tasks, const struct process *process,
				 uint64_t address, const struct moment *moment,
				 struct mapping *found);
/* The same for an address that trace leads to, and so can show to hold code that was moved. */
enum mapping_lookup tasks_locate_traced(struct tasks *tasks, const struct process *process,
					uint64_t address, const struct moment *moment,
					struct mapping *found);
/* Whether it maps a kernel or a module whose code can only come from a file. For the reader. */
bool tasks_have_kernel_files(const struct tasks *tasks);
/* The run-time address of the function that a module's import is linked to, or 0. */
uint64_t tasks_find_export(struct tasks *tasks, uint64_t import, const struct moment *moment);
/* Who had the CPU, by the switch records: LOOKUP_UNMAPPED if there are none. */
enum mapping_lookup tasks_running(struct tasks *tasks, int32_t cpu, const struct moment *moment,
				  int32_t *tid);

/* Once all records are applied. */
const struct mapped_files *tasks_mapped_files(const struct tasks *tasks);

/* Whether enough has ended for tasks_forget() to be worth its while. */
bool tasks_want_to_forget(const struct tasks *tasks);
/* Frees what ended before `stamp`, except the most recent. No lookup may be under way. */
void tasks_forget(struct tasks *tasks, uint64_t stamp);
