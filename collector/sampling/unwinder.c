#include "collector/sampling/unwinder.h"

#define WORD sizeof(uint64_t)
#define PC ARCH_RETURN_ADDRESS
/* More than a copy can hold, so only tables that go round in circles get here. */
#define STEPS_MAX 16384

struct walk {
	struct address_space *space;
	const struct stack_copy *copy;
	uint64_t registers[ARCH_REGISTERS];
	bool is_interrupted; /* the instruction is yet to run, and is no return address */
	bool has_guessed;    /* in the latest step */
	bool has_met_profiler;
};

enum step { STEP_TAKEN, STEP_OUTERMOST, STEP_LOST };

static bool read_word(const struct walk *walk, uint64_t address, uint64_t *value)
{
	uint64_t offset = address - walk->copy->registers[ARCH_SP];

	if (offset >= walk->copy->size || walk->copy->size - offset < WORD)
		return false;
	memcpy(value, walk->copy->bytes + offset, WORD);
	return true;
}

static bool evaluate(const struct walk *walk, struct cfi_location where, uint64_t cfa,
		     uint64_t *value)
{
	uint64_t address = (where.how == CFI_AT_CFA ? cfa : walk->registers[where.base]) +
			   (uint64_t)where.offset;

	if (where.how == CFI_IS_REGISTER)
		*value = address;
	else if ((where.how != CFI_AT_CFA && where.how != CFI_AT_REGISTER) ||
		 !read_word(walk, address, value))
		return false;
	*value += (uint64_t)where.addend;
	return true;
}

static enum step step_by_row(struct walk *walk, const struct cfi_row *row)
{
	uint64_t cfa, caller[ARCH_REGISTERS];

	if (row->registers[PC].how == CFI_UNDEFINED)
		return STEP_OUTERMOST;
	if (!evaluate(walk, row->cfa, 0, &cfa))
		return STEP_LOST;
	memcpy(caller, walk->registers, sizeof(caller));
	caller[ARCH_SP] = cfa;
	/* In an epilogue, a register that is popped again is said to be below the copy. It stays.
	 */
	for (unsigned i = 0; i < ARCH_REGISTERS; i++)
		if (row->registers[i].how != CFI_UNCHANGED &&
		    !evaluate(walk, row->registers[i], cfa, &caller[i]) && i == PC)
			return STEP_LOST;
	if (caller[ARCH_SP] == walk->registers[ARCH_SP] && caller[PC] == walk->registers[PC])
		return STEP_LOST;
	memcpy(walk->registers, caller, sizeof(caller));
	/* Fiber libraries end a stack with a null return address. */
	return caller[PC] || walk->has_guessed ? STEP_TAKEN : STEP_OUTERMOST;
}

static enum step step_by_frame_pointer(struct walk *walk)
{
	uint64_t *registers = walk->registers, fp = registers[ARCH_FP];

	if (!fp && walk->has_guessed)
		return STEP_OUTERMOST;
	if (fp < registers[ARCH_SP] || fp % WORD || !read_word(walk, fp + WORD, &registers[PC]) ||
	    !read_word(walk, fp, &registers[ARCH_FP]))
		return STEP_LOST;
	registers[ARCH_SP] = fp + ARCH_FRAME_RECORD_WORDS * WORD;
	return STEP_TAKEN;
}

/* For code that has no frame, and has pushed fewer than `words`. */
static enum step step_by_return_address(struct walk *walk, unsigned words)
{
	uint64_t *registers = walk->registers;
	struct code_address unused;

	while (words-- && read_word(walk, registers[ARCH_SP], &registers[PC])) {
		registers[ARCH_SP] += WORD;
		if (address_space_find(walk->space, registers[PC] - 1, &unused))
			return STEP_TAKEN;
	}
	return STEP_LOST;
}

static const struct unwind_site *find_site(struct unwind_table *table, uint64_t address)
{
	static const struct unwind_site bare = { .kind = SITE_BARE };

	return table ? unwind_table_find(table, address) : &bare;
}

/* Moves `code` to the address that names the frame, if that is another. */
static enum step step(struct walk *walk, struct code_address *code, bool trusts_frame_pointer)
{
	const struct unwind_site *site = find_site(code->file.table, code->address);
	bool is_innermost = walk->registers[ARCH_SP] == walk->copy->registers[ARCH_SP];
	bool was_interrupted = walk->is_interrupted;
	enum step result;

	walk->is_interrupted = false;
	if (site->kind == SITE_BARE && !was_interrupted) {
		/* makecontext() has a fiber's function return to the very start of another. */
		if (find_site(code->file.table, code->address + 1)->kind == SITE_DESCRIBED) {
			code->address++;
			return STEP_OUTERMOST;
		}
		site = find_site(NULL, 0);
	} else if (site->kind == SITE_BARE && is_innermost && walk->copy->is_in_kernel) {
		/* The tables of clone() end before its system call, since they fit only the parent.
		 */
		site = find_site(code->file.table, code->address - MACHINE_SYSCALL_SIZE - 1);
	}
	if (site->kind == SITE_DESCRIBED) {
		walk->is_interrupted = site->row.is_signal_frame;
		code->address += site->row.is_signal_frame && !was_interrupted;
		result = step_by_row(walk, &site->row);
	} else if (site->kind == SITE_ENTRY) {
		result = STEP_OUTERMOST;
	} else if (site->kind == SITE_STUB) {
		/* A stub that is not yet bound pushes two words for the loader. */
		result = step_by_return_address(walk, 3);
	} else if (is_innermost && !trusts_frame_pointer) {
		result = step_by_return_address(walk, 1);
	} else {
		result = step_by_frame_pointer(walk);
	}
	walk->has_guessed = site->kind == SITE_BARE;
	return result;
}

static enum stack_outcome walk_once(struct address_space *space, const struct stack_copy *copy,
				    GArray *frames, bool trusts_frame_pointer)
{
	struct walk walk = { .space = space, .copy = copy, .is_interrupted = true };
	struct code_address code;

	memcpy(walk.registers, copy->registers, sizeof(walk.registers));
	for (unsigned count = 0;
	     count < STEPS_MAX &&
	     address_space_find(space, walk.registers[PC] - !walk.is_interrupted, &code);
	     count++) {
		enum code_owner owner = code.file.table ?
						unwind_table_owner(code.file.table, code.address) :
						CODE_OF_HOST;

		if (owner != CODE_OF_HOST && !walk.has_met_profiler &&
		    (!count || owner == CODE_OF_PROFILER))
			return STACK_OF_PROFILER;

		enum step result = step(&walk, &code, trusts_frame_pointer);

		/* A handler is the host's work, whatever it has interrupted. */
		walk.has_met_profiler |= owner != CODE_OF_HOST || walk.is_interrupted;
		if (owner == CODE_OF_HOST)
			g_array_append_vals(
				frames, &(struct sampled_frame){ code.file.module, code.address },
				1);
		if (result != STEP_TAKEN)
			return result == STEP_OUTERMOST ? STACK_WHOLE : STACK_CUT;
	}
	return STACK_CUT;
}

static bool starts_in_bare_code(struct address_space *space, const struct stack_copy *copy)
{
	struct code_address code;

	return address_space_find(space, copy->registers[PC], &code) &&
	       find_site(code.file.table, code.address)->kind == SITE_BARE;
}

enum stack_outcome unwinder_walk(struct address_space *space, const struct stack_copy *copy,
				 GArray *frames)
{
	guint first = frames->len;
	enum stack_outcome outcome = walk_once(space, copy, frames, true);
	guint end = frames->len;

	if (outcome != STACK_CUT || !starts_in_bare_code(space, copy))
		return outcome;
	/* Assembly often has neither tables nor a frame. Arriving at the entry bears that out. */
	outcome = walk_once(space, copy, frames, false);
	if (outcome == STACK_WHOLE)
		g_array_remove_range(frames, first, end - first);
	else
		g_array_set_size(frames, end);
	return outcome;
}
