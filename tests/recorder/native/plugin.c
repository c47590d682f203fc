/*
 * A QEMU TCG plugin that writes each guest thread's control flow (flow.h). The first thread writes
 * to the descriptor fd=N, and every other to a file in dir=PATH. With stacks=1 it adds stack
 * pointers, and with signal_period=N each thread gets SIGUSR1 every N blocks.
 */
#define _GNU_SOURCE
#include <fcntl.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <unistd.h>

#include "flow.h"
#include "guest.h"
#include "memory.h"
#include "qemu.h"

const int qemu_plugin_version = 1;

enum {
	GUEST_A32_EXIT = 1,
	GUEST_EXIT = 93,
	GUEST_EXIT_GROUP = 94,
	GUEST_SIGACTION = 134,
	GUEST_SIGRETURN = 139,
	GUEST_CLONE = 220,
	GUEST_EXECVE = 221,
	GUEST_MMAP = 222,
	GUEST_PROT_EXEC = 0x4,
	GUEST_MAP_ANONYMOUS = 0x20,
	GUEST_CLONE_THREAD = 0x10000,
	GUEST_SIGNALS = 65,
	/* The guest shares QEMU's descriptors: stay clear of those it will be given. */
	FIRST_PRIVATE_FD = 512,
	STREAM_BYTES = 1 << 16,
};

#define MOV_X8_SIGRETURN 0xd2801168U

struct block {
	unsigned int checked; /* the `handler_changes` that the next is right for */
	bool is_handler;
	struct flow_block header;
	struct flow_instruction instructions[];
};

struct stream {
	int fd;
	struct bytes pending;
	struct bytes defined;  /* a flag per block ID */
	uint64_t arguments[6]; /* of the system call in progress */
	uint64_t stack_pointer, blocks;
};

static _Thread_local struct stream *current __attribute__((tls_model("initial-exec")));
static const char *directory;
static int first_fd = -1;
static atomic_uint block_count;
static bool writes_stacks;
static uint64_t signal_period;
static const uint8_t *guest_base;
static _Atomic uint64_t handlers[GUEST_SIGNALS];
static atomic_uint handler_changes;

static void flush(struct stream *stream)
{
	for (size_t done = 0; done < stream->pending.size;) {
		ssize_t written =
			write(stream->fd, stream->pending.data + done, stream->pending.size - done);

		if (written < 0)
			die("recorder plugin: write");
		done += (size_t)written;
	}
	stream->pending.size = 0;
}

static inline void put(struct stream *stream, const void *data, size_t size)
{
	memcpy(bytes_extend(&stream->pending, size), data, size);
}

static void put_tagged(struct stream *stream, uint32_t tag, const void *data, size_t size)
{
	put(stream, &tag, sizeof(tag));
	put(stream, data, size);
}

static void put_event(const struct flow_event *event)
{
	put_tagged(current, FLOW_TAG_EVENT, event, sizeof(*event));
}

static int make_private(int fd)
{
	int moved = fcntl(fd, F_DUPFD, FIRST_PRIVATE_FD);

	if (moved < 0)
		die("recorder plugin: stream");
	close(fd);
	return moved;
}

static void open_stream(void)
{
	char path[4096];

	current = allocate(sizeof(*current));
	if (first_fd >= 0) {
		current->fd = make_private(first_fd);
		first_fd = -1;
		put_event(&(struct flow_event){ .kind = FLOW_START,
						.address = qemu_plugin_start_code() });
		return;
	}
	snprintf(path, sizeof(path), "%s/%d", directory, gettid());
	current->fd = make_private(open(path, O_WRONLY | O_CREAT | O_EXCL, 0600));
}

static void define_block(const struct block *block)
{
	if (!current)
		open_stream();
	bytes_grow_zeroed(&current->defined, (size_t)block->header.id + 1);
	current->defined.data[block->header.id] = true;
	put_tagged(current, FLOW_TAG_BLOCK, &block->header,
		   sizeof(block->header) + block->header.count * sizeof(block->instructions[0]));
}

static bool is_handler(uint64_t address)
{
	for (size_t i = 0; i < GUEST_SIGNALS; i++)
		if (handlers[i] == address)
			return true;
	return false;
}

static bool enters_handler(uint64_t address, const uint64_t *registers)
{
	return is_handler(address) && registers[GUEST_LINK_REGISTER] &&
	       *(const uint32_t *)(guest_base + registers[GUEST_LINK_REGISTER]) == MOV_X8_SIGRETURN;
}

/* Of signals that come together, each interrupts the handler of the last before it has begun. */
static void report_signal(const uint64_t *registers)
{
	const unsigned long faults =
		1UL << SIGILL | 1UL << SIGTRAP | 1UL << SIGBUS | 1UL << SIGFPE | 1UL << SIGSEGV;
	struct flow_event event = { .kind = faults >> registers[0] % 64 & 1 ? FLOW_FAULT
									    : FLOW_SIGNAL,
				    .size = registers[GUEST_LINK_REGISTER] };

	do {
		const struct guest_signal_frame *frame =
			(const void *)(guest_base + registers[GUEST_STACK_POINTER]);

		event.address = frame->pc;
		registers = frame->x;
	} while (enters_handler(event.address, registers));
	event.offset = registers[GUEST_STACK_POINTER];
	put_event(&event);
}

static void inspect(struct block *block, const struct guest_cpu *cpu)
{
	if (block->checked != handler_changes) {
		block->checked = handler_changes;
		block->is_handler = is_handler(block->header.address);
	}
	if (!cpu && (block->is_handler || writes_stacks))
		die("recorder plugin: signals and stack pointers need an x86-64 host");
	if (block->is_handler && enters_handler(block->header.address, cpu->x))
		report_signal(cpu->x);
	if (writes_stacks && current->stack_pointer != cpu->x[GUEST_STACK_POINTER]) {
		current->stack_pointer = cpu->x[GUEST_STACK_POINTER];
		put_tagged(current, FLOW_TAG_STACK, &current->stack_pointer, sizeof(uint64_t));
	}
	if (signal_period && handlers[SIGUSR1] && ++current->blocks % signal_period == 0)
		tgkill(getpid(), gettid(), SIGUSR1);
}

static void on_execute(unsigned int vcpu, void *data)
{
	struct block *block = data;
	uint32_t id = block->header.id;

	(void)vcpu;
	if (!current || id >= current->defined.size || !current->defined.data[id])
		define_block(block);
	if (writes_stacks || atomic_load_explicit(&handler_changes, memory_order_relaxed))
		inspect(block, GUEST_CPU());
	put(current, &id, sizeof(id));
	if (current->pending.size >= STREAM_BYTES)
		flush(current);
}

static void on_translate(uint64_t id, struct qemu_plugin_tb *tb)
{
	size_t count = qemu_plugin_tb_n_insns(tb);
	struct block *block = allocate(sizeof(*block) + count * sizeof(block->instructions[0]));

	(void)id;
	block->header = (struct flow_block){ .address = qemu_plugin_tb_vaddr(tb),
					     .id = block_count++,
					     .count = (uint32_t)count };
	guest_base = (const uint8_t *)qemu_plugin_insn_haddr(qemu_plugin_tb_get_insn(tb, 0)) -
		     block->header.address;
	for (size_t i = 0; i < count; i++) {
		const struct qemu_plugin_insn *insn = qemu_plugin_tb_get_insn(tb, i);
		struct flow_instruction *copy = &block->instructions[i];

		copy->size = (uint32_t)qemu_plugin_insn_size(insn);
		memcpy(&copy->word, qemu_plugin_insn_data(insn), copy->size);
	}
	qemu_plugin_register_vcpu_tb_exec_cb(tb, on_execute, 0, block);
}

static void on_syscall(uint64_t id, unsigned int vcpu, int64_t number, uint64_t a0, uint64_t a1,
		       uint64_t a2, uint64_t a3, uint64_t a4, uint64_t a5, uint64_t a6, uint64_t a7)
{
	const uint64_t arguments[] = { a0, a1, a2, a3, a4, a5 };

	(void)id, (void)vcpu, (void)a6, (void)a7;
	memcpy(current->arguments, arguments, sizeof(arguments));
	if (number == GUEST_SIGRETURN)
		put_event(&(struct flow_event){ .kind = FLOW_SIGNAL_RETURN });
	if (number == GUEST_EXIT || number == GUEST_EXIT_GROUP || number == GUEST_EXECVE ||
	    number == GUEST_A32_EXIT)
		flush(current);
}

static void report_mapping(uint64_t address, const uint64_t *arguments)
{
	struct flow_event event = {
		.kind = FLOW_MAP, .address = address, .size = arguments[1], .offset = arguments[5]
	};
	char link[64];

	if (!(arguments[2] & GUEST_PROT_EXEC) || (arguments[3] & GUEST_MAP_ANONYMOUS))
		return;
	snprintf(link, sizeof(link), "/proc/self/fd/%d", (int)arguments[4]);
	if (readlink(link, event.path, sizeof(event.path) - 1) < 0)
		die("recorder plugin: readlink");
	put_event(&event);
}

/* The default action and "ignore" are 0 and 1. */
static void note_handler(const uint64_t *arguments)
{
	if (arguments[0] < GUEST_SIGNALS && arguments[1]) {
		uint64_t handler = *(const uint64_t *)(guest_base + arguments[1]);

		handlers[arguments[0]] = handler > 1 ? handler : 0;
		handler_changes++;
	}
}

static void on_syscall_return(uint64_t id, unsigned int vcpu, int64_t number, int64_t result)
{
	(void)id, (void)vcpu;
	if (result < 0)
		return;
	if (number == GUEST_MMAP) {
		report_mapping((uint64_t)result, current->arguments);
	} else if (number == GUEST_SIGACTION) {
		note_handler(current->arguments);
	} else if (number == GUEST_CLONE && result == 0) {
		/* The parent's descriptor stays open, so that its reader waits for this child. */
		open_stream();
	} else if (number == GUEST_CLONE) {
		bool thread = current->arguments[0] & GUEST_CLONE_THREAD;

		put_event(&(struct flow_event){ .kind = thread ? FLOW_THREAD : FLOW_FORK,
						.address = (uint64_t)result });
	}
}

int qemu_plugin_install(uint64_t id, const void *info, int argc, char **argv)
{
	(void)info;
	for (int i = 0; i < argc; i++) {
		if (strncmp(argv[i], "fd=", 3) == 0)
			first_fd = (int)strtol(argv[i] + 3, NULL, 10);
		else if (strncmp(argv[i], "dir=", 4) == 0)
			directory = strdup(argv[i] + 4);
		else if (strncmp(argv[i], "signal_period=", 14) == 0)
			signal_period = strtoull(argv[i] + 14, NULL, 10);
		else
			writes_stacks |= strcmp(argv[i], "stacks=1") == 0;
	}
	if (first_fd < 0 || !directory)
		return -1;
	qemu_plugin_register_vcpu_tb_trans_cb(id, on_translate);
	qemu_plugin_register_vcpu_syscall_cb(id, on_syscall);
	qemu_plugin_register_vcpu_syscall_ret_cb(id, on_syscall_return);
	return 0;
}
