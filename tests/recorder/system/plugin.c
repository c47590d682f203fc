/*
 * A plugin for qemu-system-aarch64, whose CPUs must take turns on one thread. It follows each CPU
 * through exceptions and context switches, and writes into the current folder: the traces that its
 * trace=... arguments describe, the truth, and `code`, each kernel instruction as it last ran.
 */
#include <stddef.h>

#include "../native/guest.h"
#include "../native/qemu.h"
#include "observers.h"
#include "signals.h"

const int qemu_plugin_version = 1;

enum {
	VECTORS_SIZE = 2048,
	VECTOR_SIZE = 128,
	EXCEPTION_CALL = 2,
	EXCEPTION_DATA_FAULT = 12,
	EXCEPTION_IRQ = 14,
	SYSTEM_CALL_NUMBER = 8, /* its register */
	STATE_WORDS = 256,	/* ELR_EL1 is among this many */
};

#define MSR_VBAR_EL1 0xd518c000U
#define MSR_CONTEXTIDR_EL1 0xd518d020U
#define WFE 0xd503205fU
#define WFI 0xd503207fU

static struct cpu {
	const struct block *previous;
	uint64_t vectors;
	uint64_t tid, next_tid; /* a new ID takes effect at the barrier that follows it */
	bool traced;
} cpus[MOST_CPUS];

static FILE *code;
static uint64_t clock_now = 1;
static size_t link_word; /* where QEMU keeps ELR_EL1, in words after the general registers */
static bool tracing;

static uint64_t state_word(const struct guest_cpu *guest, size_t index)
{
	return ((const uint64_t *)(guest + 1))[index];
}

/* At the start of the handler, only that register has the address after the call. */
static void start_tracing(const struct guest_cpu *guest, uint64_t return_address)
{
	while (state_word(guest, link_word) != return_address)
		if (++link_word == STATE_WORDS)
			die("ELR_EL1 was not found");
	tracing = true;
}

/* QEMU ends a block at a write to a system register, so its source is still unchanged. */
static void watch(struct cpu *cpu, const struct guest_cpu *guest)
{
	const struct block *block = cpu->previous;
	uint32_t word = last_word(block), source = word & 31;

	if (word - source == MSR_VBAR_EL1)
		cpu->vectors = guest->x[source];
	else if (word - source == MSR_CONTEXTIDR_EL1)
		cpu->next_tid = source == 31 ? 0 : guest->x[source];
	else if (block->end == END_SYSCALL && guest->x[SYSTEM_CALL_NUMBER] == SIGNAL_START_TRACING)
		start_tracing(guest, block->limit);
	else if (block->end == END_SYSCALL && guest->x[SYSTEM_CALL_NUMBER] == SIGNAL_STOP_TRACING)
		tracing = false;
}

static struct moment moment_of(const struct cpu *cpu)
{
	return (struct moment){ (unsigned int)(cpu - cpus), cpu->tid, clock_now };
}

static void arrive(struct cpu *cpu, uint64_t address)
{
	cpu->tid = cpu->next_tid;
	tracers_arrive(moment_of(cpu), address);
	truth_arrive(moment_of(cpu), address);
}

static void count(struct cpu *cpu, uint64_t instructions)
{
	clock_now += instructions;
	truth_instructions(moment_of(cpu), cpu->previous->address, instructions);
}

static void complete(struct cpu *cpu, uint64_t next)
{
	const struct block *block = cpu->previous;

	count(cpu, block->count);
	tracers_block(moment_of(cpu), block, next);
	truth_block(moment_of(cpu), block, next);
	if (returns_from_exception(block) ||
	    (block->end == END_BARRIER && cpu->tid != cpu->next_tid))
		arrive(cpu, next);
}

/* An interrupt comes between two blocks, and a fault can cut one short. */
static void take_exception(struct cpu *cpu, uint64_t vector, uint64_t link)
{
	const struct block *block = cpu->previous;
	bool synchronous = (vector - cpu->vectors) / VECTOR_SIZE % 4 == 0;
	bool calls = synchronous && block->end == END_SYSCALL && link == block->limit;

	if (synchronous && link >= block->address && link < block->limit)
		count(cpu, (link - block->address) / 4);
	else
		complete(cpu, link);
	tracers_exception(moment_of(cpu),
			  calls		? EXCEPTION_CALL
			  : synchronous ? EXCEPTION_DATA_FAULT
					: EXCEPTION_IRQ,
			  link);
	truth_exception(moment_of(cpu), calls ? link - 4 : link, link);
	arrive(cpu, vector);
}

static void on_execute(unsigned int number, void *data)
{
	const struct guest_cpu *guest = GUEST_CPU();
	const struct block *block = data;
	struct cpu *cpu = &cpus[number % MOST_CPUS];

	if (!guest)
		die("the guest's registers need an x86-64 host");
	if (cpu->previous)
		watch(cpu, guest);
	if (tracing && !(cpu->traced && cpu->previous))
		arrive(cpu, block->address);
	else if (tracing && block->address - cpu->vectors < VECTORS_SIZE &&
		 block->address % VECTOR_SIZE == 0)
		take_exception(cpu, block->address, state_word(guest, link_word));
	else if (tracing)
		complete(cpu, block->address);
	cpu->traced = tracing;
	cpu->previous = block;
}

static void on_translate(uint64_t id, struct qemu_plugin_tb *tb)
{
	size_t size = qemu_plugin_tb_n_insns(tb);
	struct block *block = allocate(sizeof(*block) + size * sizeof(*block->instructions));

	(void)id;
	block->address = qemu_plugin_tb_vaddr(tb);
	block->count = (uint32_t)size;
	for (size_t i = 0; i < size; i++) {
		struct instruction *instruction = &block->instructions[i];

		instruction->size = sizeof(instruction->word);
		memcpy(&instruction->word, qemu_plugin_insn_data(qemu_plugin_tb_get_insn(tb, i)),
		       instruction->size);
		if (is_kernel(block->address))
			fwrite((uint64_t[]){ block->address + 4 * i, instruction->word },
			       sizeof(uint64_t), 2, code);
	}
	block_describe_a64(block);
	/* ETE has an atom for these too. */
	if (last_word(block) == WFI || last_word(block) == WFE)
		block->end = END_BARRIER;
	qemu_plugin_register_vcpu_tb_exec_cb(tb, on_execute, 0, block);
}

static void on_exit_of_qemu(uint64_t id, void *data)
{
	(void)id;
	(void)data;
	tracers_finish(clock_now);
	truth_finish();
	fclose(code);
}

int qemu_plugin_install(uint64_t id, const void *info, int argc, char **argv)
{
	(void)info;
	for (int i = 0; i < argc; i++)
		if (strncmp(argv[i], "trace=", strlen("trace=")) == 0)
			tracers_add(argv[i] + strlen("trace="));
	code = create("code");
	qemu_plugin_register_vcpu_tb_trans_cb(id, on_translate);
	qemu_plugin_register_atexit_cb(id, on_exit_of_qemu, NULL);
	return 0;
}
