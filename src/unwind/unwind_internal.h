/* What the files of this folder share. */
#pragma once

#include "image/image_internal.h"
#include "unwind/unwinder.h"

#include <elfutils/libdwfl.h>

/* frame_tables.c */

/* A binary's unwind tables, in memory. Only one thread may use them, as libdw adds to them. */
struct frame_tables {
	struct elf_file file; /* closed if there are none */
	Dwarf_CFI *eh_frame;
	Dwarf *debug;	     /* if it has a .debug_frame */
	uint64_t start, end; /* of all its segments, as libdwfl reckons them */
};

enum frame_rule {
	RULE_NONE,
	RULE_OUTERMOST, /* the thread starts there */
	RULE_CALL,
	RULE_SIGNAL, /* what follows is where a signal came, and no return address */
};

void frame_tables_open(struct frame_tables *tables, struct image *image);
/* By ELF virtual address. */
enum frame_rule frame_tables_rule(const struct frame_tables *tables, uint64_t address);
void frame_tables_close(struct frame_tables *tables);

/* registers.c */

enum {
	MAX_REGISTERS = 32
};

struct registers {
	uint64_t values[MAX_REGISTERS]; /* by DWARF's numbers */
	uint32_t known;
	uint64_t pc, sp;
	uint64_t pointer_mask; /* takes the signature off a return address */
};

/* False unless the stack pointer and the program counter were recorded. */
bool registers_read(struct registers *registers, const struct stack_copy *copy);
/* Goes back to the caller from a stub that has changed nothing. False if that is not recorded. */
bool registers_leave_stub(struct registers *registers, const struct stack_copy *copy,
			  bool at_its_start);
