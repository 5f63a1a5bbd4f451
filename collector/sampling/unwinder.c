#include "collector/sampling/unwinder.h"

#include "collector/sampling/frame_search.h"
#include "machine_code.h"

#define WORD sizeof(uint64_t)
#define PC ARCH_PC
#define LINK ARCH_RETURN_ADDRESS
/* More than a copy can hold, so only tables that go round in circles get here. */
#define STEPS_MAX 16384

struct walk {
	struct address_space *space;
	const struct stack_copy *copy;
	uint64_t registers[ARCH_REGISTERS];
	bool is_interrupted; /* the instruction is yet to run, and is no return address */
	bool has_guessed;    /* in the latest step */
	bool has_met_profiler, lacks_frame_pointer;
	bool lacks_sp;	     /* the latest step knew only the least that it may be */
	unsigned leaf_words; /* if not 0, the size of an innermost frame that has no tables */
	bool is_trial;	     /* it began at a frame that may be a stale one */
	unsigned steps;
	bool *is_borne_out; /* set if the code itself has shown a guessed frame to be right */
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

/* Whether the link register is known, and no call has overwritten it. */
static bool has_link(const struct walk *walk)
{
	return walk->is_interrupted && walk->registers[LINK];
}

static enum step step_by_row(struct walk *walk, const struct cfi_row *row)
{
	uint64_t cfa, caller[ARCH_REGISTERS];

	if (row->registers[LINK].how == CFI_UNDEFINED)
		return STEP_OUTERMOST;
	if (!evaluate(walk, row->cfa, 0, &cfa) ||
	    (ARCH_HAS_LINK_REGISTER && row->registers[LINK].how == CFI_UNCHANGED &&
	     !has_link(walk)))
		return STEP_LOST;
	/* The frame pointer is then at this function's record, whose place the row has. */
	if (walk->lacks_sp && row->cfa.base == ARCH_SP &&
	    row->registers[ARCH_FP].how == CFI_AT_CFA &&
	    walk->registers[ARCH_FP] >= walk->registers[ARCH_SP])
		cfa = walk->registers[ARCH_FP] - (uint64_t)row->registers[ARCH_FP].offset;
	memcpy(caller, walk->registers, sizeof(caller));
	caller[ARCH_SP] = cfa;
	/* In an epilogue, a register that is popped again is said to be below the copy. It stays.
	 */
	for (unsigned i = 0; i < ARCH_REGISTERS; i++)
		if (row->registers[i].how != CFI_UNCHANGED &&
		    !evaluate(walk, row->registers[i], cfa, &caller[i]) && i == LINK)
			return STEP_LOST;
	if (row->registers[PC].how == CFI_UNCHANGED)
		caller[PC] = machine_code_address(caller[LINK]);
	/* gcc's tables miss that a function which aligns its stack has restored the frame pointer.
	 */
	if (walk->is_interrupted && row->registers[ARCH_FP].how == CFI_AT_REGISTER &&
	    row->registers[ARCH_FP].base == ARCH_FP &&
	    (walk->registers[ARCH_FP] < walk->registers[ARCH_SP] ||
	     walk->registers[ARCH_FP] >= cfa))
		caller[ARCH_FP] = walk->registers[ARCH_FP];
	if (caller[ARCH_SP] == walk->registers[ARCH_SP] && caller[PC] == walk->registers[PC])
		return STEP_LOST;
	memcpy(walk->registers, caller, sizeof(caller));
	walk->lacks_frame_pointer &= row->registers[ARCH_FP].how == CFI_UNCHANGED;
	/* Fiber libraries end a stack with a null return address. */
	return caller[PC] || walk->has_guessed || walk->is_trial ? STEP_TAKEN : STEP_OUTERMOST;
}

static enum step step_by_frame_pointer(struct walk *walk)
{
	uint64_t *registers = walk->registers, fp = registers[ARCH_FP];

	if (!fp && walk->has_guessed)
		return STEP_OUTERMOST;
	if (fp < registers[ARCH_SP] || fp % WORD || !read_word(walk, fp + WORD, &registers[PC]) ||
	    !read_word(walk, fp, &registers[ARCH_FP]))
		return STEP_LOST;
	registers[PC] = machine_code_address(registers[PC]);
	registers[ARCH_SP] = fp + ARCH_FRAME_RECORD_WORDS * WORD;
	return STEP_TAKEN;
}

/* For code that has no frame, and has pushed `least` words and fewer than `words` more. */
static enum step step_by_return_address(struct walk *walk, unsigned least, unsigned words)
{
	uint64_t *registers = walk->registers;
	struct code_address unused;

	if (ARCH_HAS_LINK_REGISTER) {
		registers[PC] = machine_code_address(registers[LINK]);
		return has_link(walk) ? STEP_TAKEN : STEP_LOST;
	}
	registers[ARCH_SP] += least * WORD;
	while (words-- && read_word(walk, registers[ARCH_SP], &registers[PC])) {
		registers[ARCH_SP] += WORD;
		if (address_space_find(walk->space, registers[PC] - 1, &unused))
			return STEP_TAKEN;
	}
	return STEP_LOST;
}

static struct unwind_site find_site(struct unwind_table *table, uint64_t address)
{
	return table ? unwind_table_find(table, address) :
		       (struct unwind_site){ .kind = SITE_BARE };
}

static bool is_innermost(const struct walk *walk)
{
	return walk->registers[ARCH_SP] == walk->copy->registers[ARCH_SP] &&
	       (!ARCH_HAS_LINK_REGISTER || walk->is_interrupted);
}

/* The site that the frame in hand is left by. Moves `code` to the address that names the frame. */
static struct unwind_site choose_site(const struct walk *walk, struct code_address *code)
{
	struct unwind_table *table = code->file.table;
	struct unwind_site site = find_site(table, code->address);

	site.is_generated = !code->file.module;
	if (site.kind == SITE_DESCRIBED)
		code->address += site.row.is_signal_frame && !walk->is_interrupted;
	if (site.kind != SITE_BARE)
		return site;
	/* makecontext() has a fiber's function return to the very start of another. */
	if (!walk->is_interrupted && find_site(table, code->address + 1).kind == SITE_DESCRIBED) {
		code->address++;
		site.kind = SITE_ENTRY;
	}
	/* The tables of clone() end before its system call, since they fit only the parent. */
	if (walk->is_interrupted && is_innermost(walk) && walk->copy->is_in_system_call)
		return find_site(table, code->address - MACHINE_SYSCALL_SIZE - 1);
	return site;
}

static bool needs_frame_pointer(const struct walk *walk, const struct unwind_site *site)
{
	if (site->kind == SITE_DESCRIBED)
		return site->row.cfa.base == ARCH_FP;
	return site->kind == SITE_BARE && !(is_innermost(walk) && walk->leaf_words);
}

static bool lacks_link(const struct walk *walk, const struct unwind_site *site)
{
	return ARCH_HAS_LINK_REGISTER && walk->copy->has_only_sp && site->kind == SITE_DESCRIBED &&
	       site->row.cfa.base == ARCH_SP && site->row.registers[LINK].how == CFI_UNCHANGED;
}

static enum step step(struct walk *walk, const struct unwind_site *site)
{
	enum step result;

	if (site->kind == SITE_DESCRIBED)
		result = step_by_row(walk, &site->row);
	else if (site->kind == SITE_ENTRY)
		result = STEP_OUTERMOST;
	else if (site->kind == SITE_STUB) /* one that is not yet bound pushes two words */
		result = step_by_return_address(walk, 0, 3);
	else if (needs_frame_pointer(walk, site))
		result = step_by_frame_pointer(walk);
	else
		result = step_by_return_address(walk, walk->leaf_words - 1, 1);
	/* Python's generated trampolines keep no frame pointer, and only align the stack. */
	if (result == STEP_LOST && site->kind == SITE_BARE && site->is_generated &&
	    !walk->has_guessed)
		result = step_by_return_address(walk, 0, 2);
	walk->is_interrupted = site->kind == SITE_DESCRIBED && site->row.is_signal_frame;
	walk->has_guessed = site->kind == SITE_BARE;
	walk->lacks_sp = walk->has_guessed && !ARCH_RECORD_ENDS_FRAME;
	/* A handler is the host's work, whatever it has interrupted. */
	walk->has_met_profiler |= walk->is_interrupted;
	return result;
}

static enum stack_outcome walk_on(struct walk walk, GArray *frames);

/* Appends the frames only if they lead to the thread's entry. */
static bool try_frame(struct walk walk, const struct unwind_site *site, uint64_t frame_pointer,
		      GArray *frames)
{
	guint count = frames->len;

	walk.lacks_frame_pointer = false;
	walk.is_trial = true;
	walk.registers[ARCH_FP] = frame_pointer;
	if (frame_pointer && step(&walk, site) == STEP_TAKEN &&
	    walk_on(walk, frames) == STACK_WHOLE)
		return true;
	g_array_set_size(frames, count);
	return false;
}

/* Whether the function of the frame before `first` comes again from there on. */
static bool recurs(const GArray *frames, guint first, struct code_address code, uint64_t function)
{
	for (guint i = first; i < frames->len; i++) {
		struct sampled_frame frame = g_array_index(frames, struct sampled_frame, i);

		if (frame.module == code.file.module &&
		    find_site(code.file.table, frame.address).function == function)
			return true;
	}
	return false;
}

/* Such a stack may be cut, as Go's are, where a stale frame would seem to lead to the entry. */
static bool follow_fitting_frame(struct walk walk, const struct unwind_site *site,
				 uint64_t frame_pointer, GArray *frames)
{
	*walk.is_borne_out = true;
	walk.lacks_frame_pointer = false;
	walk.registers[ARCH_FP] = frame_pointer;
	return step(&walk, site) == STEP_TAKEN && walk_on(walk, frames) == STACK_WHOLE;
}

static bool search_for_frame(const struct walk *walk, const struct unwind_site *site,
			     struct code_address code, uint64_t bias, GArray *frames)
{
	struct frame_search search = frame_search_begin(
		walk->space, walk->copy, walk->registers[ARCH_SP], site, site->function + bias);
	uint64_t fitting = site->kind == SITE_BARE && !site->is_generated ?
				   frame_search_fitting(search, code.address + bias) :
				   0;

	if (fitting)
		return follow_fitting_frame(*walk, site, fitting, frames);

	guint first = frames->len;
	bool is_certain;
	bool is_found = try_frame(*walk, site, frame_search_expected(&search, &is_certain), frames);
	guint end = frames->len;

	if (is_found && (is_certain || recurs(frames, first, code, site->function)))
		return true;
	/* After alloca() the frame is larger than its prologue says, and old frames lie in it. */
	for (uint64_t frame_pointer; (frame_pointer = frame_search_next(&search));) {
		if (try_frame(*walk, site, frame_pointer, frames)) {
			g_array_remove_range(frames, first, end - first);
			return true;
		}
	}
	return is_found;
}

static enum stack_outcome walk_on(struct walk walk, GArray *frames)
{
	struct code_address code;

	for (uint64_t address;
	     walk.steps++ < STEPS_MAX &&
	     address_space_find(walk.space, address = walk.registers[PC] - !walk.is_interrupted,
					    &code);) {
		enum code_owner owner = code.file.table ?
						unwind_table_owner(code.file.table, code.address) :
						CODE_OF_HOST;
		uint64_t bias = address - code.address;

		if (owner != CODE_OF_HOST && !walk.has_met_profiler &&
		    (walk.steps == 1 || owner == CODE_OF_PROFILER))
			return STACK_OF_PROFILER;
		walk.has_met_profiler |= owner != CODE_OF_HOST;

		struct unwind_site site = choose_site(&walk, &code);

		if (owner == CODE_OF_HOST)
			g_array_append_vals(
				frames, &(struct sampled_frame){ code.file.module, code.address },
				1);
		if (walk.steps == 1 && lacks_link(&walk, &site))
			walk.registers[LINK] = frame_search_link(
				walk.space, walk.copy,
				walk.registers[ARCH_SP] + (uint64_t)site.row.cfa.offset,
				site.function + bias);
		if (walk.lacks_frame_pointer && needs_frame_pointer(&walk, &site))
			return search_for_frame(&walk, &site, code, bias, frames) ? STACK_WHOLE :
										    STACK_CUT;

		enum step result = step(&walk, &site);

		if (result != STEP_TAKEN)
			return result == STEP_OUTERMOST ? STACK_WHOLE : STACK_CUT;
	}
	return STACK_CUT;
}

static enum stack_outcome walk_once(struct address_space *space, const struct stack_copy *copy,
				    GArray *frames, unsigned leaf_words, bool *is_borne_out)
{
	struct walk walk = { .space = space,
			     .copy = copy,
			     .is_interrupted = true,
			     .lacks_frame_pointer = copy->has_only_sp,
			     .leaf_words = leaf_words };

	walk.is_borne_out = is_borne_out;
	memcpy(walk.registers, copy->registers, sizeof(walk.registers));
	return walk_on(walk, frames);
}

static bool starts_in_bare_code(struct address_space *space, const struct stack_copy *copy)
{
	struct code_address code;

	return address_space_find(space, copy->registers[PC], &code) &&
	       find_site(code.file.table, code.address).kind == SITE_BARE;
}

enum stack_outcome unwinder_walk(struct address_space *space, const struct stack_copy *copy,
				 GArray *frames)
{
	bool is_borne_out = false;

	if (!starts_in_bare_code(space, copy))
		return walk_once(space, copy, frames, 0, &is_borne_out);

	/* A function that sleeps is most often a wrapper of the system call, with no frame. */
	unsigned likeliest = copy->has_only_sp ? 1 : frame_search_leaf_words(space, copy);
	guint first = frames->len;
	enum stack_outcome outcome = walk_once(space, copy, frames, likeliest, &is_borne_out);
	guint end = frames->len;

	/* Assembly often has neither tables nor a frame. Arriving at the entry tells which it is.
	 */
	for (unsigned words = 0;
	     outcome == STACK_CUT && !is_borne_out && words <= MACHINE_BARE_FRAME_WORDS_MAX;
	     words++) {
		if (words != likeliest)
			outcome = walk_once(space, copy, frames, words, &is_borne_out);
		if (outcome == STACK_WHOLE || is_borne_out)
			g_array_remove_range(frames, first, end - first);
		else
			g_array_set_size(frames, end);
	}
	return outcome;
}
