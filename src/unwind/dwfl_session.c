/*
 * libdwfl wants the modules of one process. But it consults only the module of the frame at hand,
 * so one session serves all processes: a binary is added where a frame is found in it, and the
 * session starts afresh when that would overlap another.
 */
#include "unwind/unwind_internal.h"

#include "symbol/symbols.h"

#include <errno.h>

enum {
	MAX_FRAMES = 1 << 14, /* more than a record has room for */
	MAX_MODULES = 256,
	MAX_OPEN_BINARIES = 256,
	ANY_THREAD = 1
};

struct open_binary {
	uint64_t image;
	struct frame_tables tables;
};

struct place_rule {
	place_t place;
	uint64_t address; /* in the ELF file */
	enum frame_rule rule;
	bool known;
};

struct added_module {
	uint64_t start, end;
	uint32_t image;
};

struct unwinder {
	struct table binaries, rules;
	Dwfl *session; /* or NULL */
	unsigned machine;
	ARRAY(struct added_module) modules;

	/* Of the sample at hand. */
	const struct stack_copy *copy;
	struct registers registers;
	ARRAY(uint64_t) frames;
	enum unwind_end end;
	bool left_stub, at_first_frame, lost_register;
	enum frame_rule rule; /* of the latest frame */
	bool overlaps, failed;
};

static pid_t next_thread(Dwfl *session, void *unwinder, void **state)
{
	(void)session;
	if (*state)
		return 0;
	*state = unwinder;
	return ANY_THREAD;
}

static bool read_word(Dwfl *session, Dwarf_Addr address, Dwarf_Word *word, void *context)
{
	struct unwinder *unwinder = context;
	struct reader stack = unwinder->copy->bytes;

	(void)session;
	read_bytes(&stack, address - unwinder->registers.sp);
	*word = read_u64(&stack) & unwinder->registers.pointer_mask;
	if (address < unwinder->registers.sp)
		unwinder->lost_register |= unwinder->frames.count == 1;
	else if (stack.overrun)
		unwinder->end = UNWIND_COPY_ENDED;
	return !stack.overrun;
}

static bool set_registers(Dwfl_Thread *thread, void *context)
{
	const struct unwinder *unwinder = context;
	const struct registers *registers = &unwinder->registers;

	for (int i = 0; i < MAX_REGISTERS; i++)
		if (registers->known >> i & 1 &&
		    !dwfl_thread_state_registers(thread, i, 1, &registers->values[i]))
			return false;
	/* A return address may lie beyond the function that made the call. */
	dwfl_thread_state_register_pc(thread, registers->pc - unwinder->left_stub);
	return true;
}

static int give_elf(Dwfl_Module *module, void **elf, const char *name, Dwarf_Addr base, char **path,
		    Elf **result)
{
	(void)module, (void)name, (void)base, (void)path;
	*result = elf_begin(-1, ELF_C_READ, *elf);
	return -1;
}

static int give_no_debug_file(Dwfl_Module *module, void **elf, const char *name, Dwarf_Addr base,
			      const char *path, const char *link, GElf_Word checksum, char **result)
{
	(void)module, (void)elf, (void)name, (void)base, (void)path, (void)link, (void)checksum;
	*result = NULL;
	return -1;
}

static void end_session(struct unwinder *unwinder)
{
	dwfl_end(unwinder->session);
	unwinder->session = NULL;
	unwinder->modules.count = 0;
}

static bool begin_session(struct unwinder *unwinder, Elf *of_the_machine)
{
	static const Dwfl_Callbacks files = { .find_elf = give_elf,
					      .find_debuginfo = give_no_debug_file };
	static const Dwfl_Thread_Callbacks thread = { .next_thread = next_thread,
						      .memory_read = read_word,
						      .set_initial_registers = set_registers };

	unwinder->machine = unwinder->copy->machine;
	unwinder->session = dwfl_begin(&files);
	return unwinder->session &&
	       dwfl_attach_state(unwinder->session, of_the_machine, ANY_THREAD, &thread, unwinder);
}

/* `bias` turns its ELF addresses into run-time ones. False if it cannot be added. */
static bool add_module(struct unwinder *unwinder, const struct open_binary *binary, uint64_t bias)
{
	struct added_module own = { binary->tables.start + bias, binary->tables.end + bias,
				    (uint32_t)binary->image };
	Dwfl_Module *module;
	void **elf;

	array_each(other, &unwinder->modules) {
		if (other->image == own.image && other->start == own.start)
			return true;
		unwinder->overlaps |= other->start < own.end && own.start < other->end;
	}
	if (unwinder->overlaps || own.end <= own.start)
		return false;
	unwinder->failed |=
		!array_push(&unwinder->modules, own) ||
		(!unwinder->session && !begin_session(unwinder, binary->tables.file.elf));
	if (unwinder->failed)
		return false;
	dwfl_report_begin_add(unwinder->session);
	module = dwfl_report_module(unwinder->session, "", own.start, own.end);
	dwfl_report_end(unwinder->session, NULL, NULL);
	unwinder->failed |= !dwfl_module_info(module, &elf, NULL, NULL, NULL, NULL, NULL, NULL);
	if (!unwinder->failed)
		*elf = binary->tables.file.elf;
	return !unwinder->failed;
}

/* Whether the frame at this address has a caller, and libdwfl now has the rule for it. */
static bool prepare(struct unwinder *unwinder, uint64_t address, place_t place)
{
	struct image *image = images_at(unwinder->copy->images, place_image(place));
	size_t known = unwinder->binaries.count;
	struct open_binary *binary;
	struct place_rule *rule;

	unwinder->rule = RULE_NONE;
	if (!image || image_machine(image) != unwinder->copy->machine)
		return false;
	binary = table_intern(&unwinder->binaries, &(uint64_t){ place_image(place) });
	rule = table_intern(&unwinder->rules, &place);
	unwinder->failed |= !binary || !rule;
	if (binary && unwinder->binaries.count > known)
		frame_tables_open(&binary->tables, image);
	if (unwinder->failed)
		return false;
	if (!rule->known && image_address(image, place_offset(place), &rule->address))
		rule->rule = place_starts_program(unwinder->copy->images, place)
				     ? RULE_OUTERMOST
				     : frame_tables_rule(&binary->tables, rule->address);
	rule->known = true;
	unwinder->rule = rule->rule;
	return rule->rule > RULE_OUTERMOST && add_module(unwinder, binary, address - rule->address);
}

/* Notes a frame. `is_exact` unless it is a return address. False if the callers end with it. */
static bool add_frame(struct unwinder *unwinder, uint64_t address, bool is_exact)
{
	const struct stack_copy *copy = unwinder->copy;
	uint64_t inside = address - !is_exact;
	place_t place = copy->locate(copy->context, inside);
	bool has_caller;

	/* Also if libdwfl finds no further frame, although the tables promise one. */
	unwinder->end = UNWIND_DAMAGED;
	if ((!place && unwinder->frames.count) || unwinder->frames.count == MAX_FRAMES)
		return false;
	unwinder->failed |= !array_push(&unwinder->frames, address);
	has_caller = prepare(unwinder, inside, place);
	unwinder->failed |= allocation_failed(0);
	if (has_caller)
		return true;
	unwinder->end = unwinder->rule == RULE_OUTERMOST ? UNWIND_WHOLE : UNWIND_NO_TABLES;
	return false;
}

static int take_frame(Dwfl_Frame *frame, void *context)
{
	struct unwinder *unwinder = context;
	Dwarf_Addr address = 0;

	/* The first was added before there was a session. */
	if (unwinder->at_first_frame) {
		unwinder->at_first_frame = false;
		return DWARF_CB_OK;
	}
	/* Without memory, libdwfl goes on by the frame pointer. */
	unwinder->failed |= allocation_failed(0);
	dwfl_frame_pc(frame, &address, NULL);
	return add_frame(unwinder, address, unwinder->rule == RULE_SIGNAL) ? DWARF_CB_OK
									   : DWARF_CB_ABORT;
}

/* Some linkers write no tables for the stubs in a PLT. */
static bool leave_stub(struct unwinder *unwinder)
{
	const struct stack_copy *copy = unwinder->copy;
	place_t place = copy->locate(copy->context, unwinder->registers.pc);
	const struct function *function = function_at_place(copy->images, place);

	unwinder->left_stub = !unwinder->overlaps && function &&
			      path_ends_with(function->symbol, "@plt") &&
			      registers_leave_stub(&unwinder->registers, copy,
						   function->start == place_offset(place));
	return unwinder->left_stub && add_frame(unwinder, unwinder->registers.pc, false);
}

static void find_frames(struct unwinder *unwinder)
{
	unwinder->frames.count = 0;
	unwinder->overlaps = unwinder->left_stub = unwinder->lost_register = false;
	unwinder->at_first_frame = true;
	unwinder->end = UNWIND_NO_TABLES;
	errno = 0;
	if (registers_read(&unwinder->registers, unwinder->copy) &&
	    (add_frame(unwinder, unwinder->registers.pc, true) || leave_stub(unwinder)))
		dwfl_getthread_frames(unwinder->session, ANY_THREAD, take_frame, unwinder);
	unwinder->failed |= allocation_failed(0);
	if (unwinder->end == UNWIND_DAMAGED && unwinder->lost_register)
		unwinder->end = UNWIND_IN_EPILOGUE;
}

static void forget(struct unwinder *unwinder)
{
	end_session(unwinder);
	table_each(struct open_binary, entry, &unwinder->binaries)
		frame_tables_close(&entry->tables);
	table_free(&unwinder->binaries);
	table_free(&unwinder->rules);
}

bool unwind(struct unwinder **kept, const struct stack_copy *copy, struct unwound *unwound)
{
	struct unwinder *unwinder = *kept;

	if (!unwinder) {
		if (!(*kept = unwinder = calloc(1, sizeof(*unwinder))))
			return false;
		unwinder->binaries = TABLE_OF(struct open_binary, tables);
		unwinder->rules = TABLE_OF(struct place_rule, address);
	}
	if (unwinder->binaries.count > MAX_OPEN_BINARIES)
		forget(unwinder);
	if (unwinder->modules.count > MAX_MODULES || unwinder->machine != copy->machine)
		end_session(unwinder);
	unwinder->copy = copy;
	find_frames(unwinder);
	if (unwinder->overlaps) {
		end_session(unwinder);
		find_frames(unwinder);
	}
	/* A circle gives no callers that can be trusted. */
	if (unwinder->frames.count == MAX_FRAMES)
		unwinder->frames.count = 1;
	*unwound =
		(struct unwound){ unwinder->frames.items, unwinder->frames.count, unwinder->end };
	return !unwinder->failed;
}

void unwinder_free(struct unwinder *unwinder)
{
	if (!unwinder)
		return;
	forget(unwinder);
	array_free(&unwinder->modules);
	array_free(&unwinder->frames);
	free(unwinder);
}
