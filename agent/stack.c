#include "agent/stack.h"

#include <string.h>

#include "agent/memory.h"
#include "agent/writer.h"
#include "machine_code.h"

#define WORD sizeof(uintptr_t)
#define PAGE ((uintptr_t)MACHINE_PAGE_MIN)
/* A stack pointer this close below the known part of a thread's stack is worth probing for. */
#define PROBE_REACH (256u << 10)
/* While the stack stays past the limit, walking all of the limit each time would be ruinous. */
#define TOO_DEEP_FRAMES 256

static void use_buffers(struct stack *stack, struct stack_frame *frames, struct stack_word *words,
			uint32_t capacity)
{
	stack->frames = frames;
	stack->words = words;
	stack->capacity = capacity;
	words[0] = (struct stack_word){ .slot = (const uintptr_t *)-WORD };
	stack_forget(stack);
}

void stack_bind(struct stack *stack, uintptr_t top, uintptr_t size)
{
	stack->top = top;
	stack->size = size;
	stack->size_is_final = size != 0;
	stack->too_deep_sp = stack->too_deep_sample_sp = 0;
	if (stack->capacity)
		stack_forget(stack);
	else
		use_buffers(stack, stack->first_frames, stack->first_words, STACK_FIRST_CAPACITY);
}

static size_t buffers_size(uint32_t capacity)
{
	return capacity * sizeof(struct stack_frame) +
	       STACK_WORDS_FOR((size_t)capacity) * sizeof(struct stack_word);
}

/* Keeps the frames found so far. */
static bool grow_buffers(struct stack *stack)
{
	uint32_t capacity = stack->capacity * 8;
	struct stack_frame *frames =
		capacity <= WIRE_MAX_DEPTH ? memory_allocate(buffers_size(capacity)) : NULL;

	if (!frames)
		return false;
	memcpy(frames, stack->frames, stack->capacity * sizeof(*frames));
	if (stack->frames != stack->first_frames)
		sys(munmap, stack->frames, buffers_size(stack->capacity));
	use_buffers(stack, frames, (struct stack_word *)(frames + capacity), capacity);
	return true;
}

/* For a thread whose stack size is unknown: follows the stack down to `sp`, or to its guard. */
static void probe_down_to(struct stack *stack, uintptr_t sp)
{
	while (!stack->size_is_final && stack->top - stack->size - sp - 1 < PROBE_REACH) {
		uintptr_t page = (stack->top - stack->size - 1) & -PAGE;

		if (memory_is_readable(page))
			stack->size = stack->top - page;
		else
			stack->size_is_final = true;
	}
}

struct walker {
	struct stack *stack;
	uint32_t count; /* the frame in hand is the last of these */
	uintptr_t address, sp, fp;
	uintptr_t own_floor; /* the lowest address of the thread's own stack known to be in use */
	/* An address came from a guess, so it may lead into memory that has since been unmapped. */
	bool has_guessed;
	bool lacks_sp; /* the latest step knew only the least that `sp` may be */
	uintptr_t probed_page;
	uint64_t probing_step; /* the latest step, if it had to probe */
	/* For a sample. At an arbitrary instruction even the tables may be wrong. */
	const ucontext_t *context;
	/* If not 0, the innermost frame is taken to be of this size, and to set no frame pointer.
	 */
	uint32_t first_frame_words;
};

/* Fibers move between threads, so all share these. */
static _Atomic uint64_t *sound_step_slot(uint64_t step)
{
	static _Atomic uint64_t sound_steps[8192];

	return &sound_steps[rule_hash(step) % LENGTH(sound_steps)];
}

/*
 * That a page could once be read is not enough: where a stack was switched behind the tables' back,
 * they lead past its top, into a neighbour that may since have gone. So the probe is spared only
 * for a step from the same code to the same page as one that has found a caller there.
 */
static COLD bool enter_page(struct walker *walker, uintptr_t page)
{
	uint64_t step = page + walker->address * 0x9e3779b97f4a7c15;

	if (walker->has_guessed || walker->context ||
	    atomic_load_explicit(sound_step_slot(step), memory_order_relaxed) != step) {
		if (!memory_is_readable(page))
			return false;
		walker->probing_step = step;
	}
	walker->probed_page = page;
	return true;
}

static ALWAYS_INLINE bool read_word(struct walker *walker, uintptr_t address, uintptr_t *value)
{
	uintptr_t page = address & -PAGE;
	bool is_known = (page && page == walker->probed_page) ||
			(address >= walker->own_floor && address < walker->stack->top);

	if (address % WORD || !(is_known || enter_page(walker, page)))
		return false;
	*value = *(const uintptr_t *)address;
	return true;
}

/* A register's value in the frame in hand: what the nearest callee that saved it put away. */
static bool read_register(struct walker *walker, unsigned number, uintptr_t *value)
{
	const struct stack_frame *frames = walker->stack->frames;
	struct cfi_row row;

	if (number == ARCH_SP || number == ARCH_FP) {
		*value = number == ARCH_SP ? walker->sp : walker->fp;
		return true;
	}
	for (uint32_t i = walker->count - 1; i--;) {
		if (frames[i].rule.kind == RULE_SIGNAL)
			return read_word(
				walker,
				arch_context_slot(arch_signal_context(frames[i].sp), number),
				value);
		if (!rule_find_row(frames[i].address, &row))
			return false;

		struct cfi_location where = row.registers[number];

		if (where.how == CFI_AT_CFA)
			return read_word(walker, frames[i + 1].sp + (uintptr_t)where.offset, value);
		if (where.how == CFI_AT_REGISTER && where.base == ARCH_FP)
			return read_word(walker, frames[i].fp + (uintptr_t)where.offset, value);
		if (where.how != CFI_UNCHANGED)
			return false;
	}
	return walker->context &&
	       read_word(walker, arch_context_slot((uintptr_t)walker->context, number), value);
}

/* Leaves `value` alone where the location says that it is unchanged or does not matter. */
static bool evaluate(struct walker *walker, struct cfi_location where, uintptr_t cfa,
		     uintptr_t *value)
{
	uintptr_t base = cfa;

	if (where.how == CFI_UNCHANGED || where.how == CFI_UNDEFINED)
		return true;
	if (where.how == CFI_UNSUPPORTED ||
	    (where.how != CFI_AT_CFA && !read_register(walker, where.base, &base)))
		return false;
	*value = base + (uintptr_t)where.offset;
	if (where.how != CFI_IS_REGISTER && !read_word(walker, *value, value))
		return false;
	*value += (uintptr_t)where.addend;
	return true;
}

/* Whether the frame in hand was stopped by a signal, rather than at a call. */
static bool is_interrupted(const struct walker *walker)
{
	return walker->count > 1 ?
		       walker->stack->frames[walker->count - 2].rule.kind == RULE_SIGNAL :
		       walker->context != NULL;
}

/* Where an interrupted function would return to, if it has not yet saved or moved that. */
static bool read_return_address(struct walker *walker, uintptr_t *address)
{
	bool found = ARCH_HAS_LINK_REGISTER ? read_register(walker, ARCH_RETURN_ADDRESS, address) :
					      read_word(walker, walker->sp, address);

	if (found)
		*address = machine_code_address(*address);
	return found;
}

static bool step_by_tables(struct walker *walker)
{
	struct cfi_row row;
	uintptr_t cfa = 0, address = 0, fp = walker->fp;

	if (!rule_find_row(walker->address, &row) || !evaluate(walker, row.cfa, 0, &cfa))
		return false;
	/* gcc's tables miss that a function which aligns its stack has restored the frame pointer.
	 */
	if (is_interrupted(walker) && row.registers[ARCH_FP].how == CFI_AT_REGISTER &&
	    row.registers[ARCH_FP].base == ARCH_FP && (fp < walker->sp || fp >= cfa))
		row.registers[ARCH_FP].how = CFI_UNCHANGED;
	if (ARCH_HAS_LINK_REGISTER && row.registers[ARCH_RETURN_ADDRESS].how == CFI_UNCHANGED &&
	    !(is_interrupted(walker) && read_return_address(walker, &address)))
		return false;
	if (!evaluate(walker, row.registers[ARCH_RETURN_ADDRESS], cfa, &address) ||
	    !evaluate(walker, row.registers[ARCH_FP], cfa, &fp) ||
	    !evaluate(walker, row.registers[ARCH_SP], cfa, &cfa))
		return false;
	walker->address = machine_code_address(address);
	walker->sp = cfa;
	walker->fp = fp;
	return address != 0;
}

static bool step_over_signal(struct walker *walker)
{
	uintptr_t context = arch_signal_context(walker->sp);
	bool found = read_word(walker, arch_context_slot(context, ARCH_PC), &walker->address) &&
		     read_word(walker, arch_context_slot(context, ARCH_SP), &walker->sp) &&
		     read_word(walker, arch_context_slot(context, ARCH_FP), &walker->fp);

	/* Rules are looked up one byte back, in the call; this instruction was not yet run. */
	walker->address++;
	return found;
}

static bool is_code_readable(uintptr_t code)
{
	return code > MACHINE_CODE_BEFORE && memory_is_readable(code - MACHINE_CODE_BEFORE) &&
	       memory_is_readable(code + MACHINE_CODE_AFTER);
}

/* Whether the return address is from a call to just before `code`, which sets no frame up. */
static bool is_in_frameless_leaf(struct walker *walker, uintptr_t code)
{
	uintptr_t top, entry;

	return read_return_address(walker, &top) && is_code_readable(top) &&
	       code - (entry = machine_call_target((const uint8_t *)top, top)) <
		       MACHINE_LEAF_SIZE_MAX &&
	       !(ARCH_HAS_LINK_REGISTER && top > entry && top <= code) && is_code_readable(entry) &&
	       machine_words_pushed((const uint8_t *)entry) < 0;
}

/* For interrupted code without tables: the words that it has pushed, or -1 if it has its frame. */
static int guess_words_pushed(struct walker *walker)
{
	uintptr_t code = walker->address - 1;
	int pushed = is_code_readable(code) ? machine_words_pushed((const uint8_t *)code) : -1;

	if (walker->first_frame_words && walker->count == 1)
		pushed = (int)walker->first_frame_words - 1;
	else if (pushed < 0 && is_in_frameless_leaf(walker, code))
		pushed = 0;
	return pushed;
}

static bool step(struct walker *walker, union rule rule)
{
	int pushed = rule.kind == RULE_GUESSED && is_interrupted(walker) ?
			     guess_words_pushed(walker) :
			     -1;

	walker->has_guessed |= rule.kind == RULE_GUESSED;
	/* The frame pointer is then at this function's record, whose place the rule has. */
	if (walker->lacks_sp && rule.kind == RULE_FROM_SP && rule_fp_words(rule) &&
	    walker->fp >= walker->sp) {
		rule.kind = RULE_FROM_FP;
		rule.cfa_words = (uint32_t)rule_fp_words(rule);
	}
	walker->lacks_sp = !ARCH_RECORD_ENDS_FRAME && rule.kind == RULE_GUESSED;
	if (pushed >= 0 && ARCH_HAS_LINK_REGISTER)
		return read_return_address(walker, &walker->address);
	if (pushed >= 0)
		rule = (union rule){ .kind = RULE_FROM_SP, .cfa_words = (uint32_t)pushed + 1 };
	if (rule.kind == RULE_SIGNAL)
		return step_over_signal(walker);
	if (rule.kind == RULE_COMPLEX)
		return step_by_tables(walker);

	uintptr_t offset = rule.cfa_words * WORD;
	uintptr_t cfa = (rule.kind == RULE_FROM_SP ? walker->sp : walker->fp) + offset;
	uintptr_t fp_slot = rule_fp_words(rule) ? cfa - rule_fp_words(rule) * WORD : 0;

	if (rule.kind == RULE_REALIGNED) {
		fp_slot = walker->fp;
		if (!read_word(walker, walker->fp - offset, &cfa))
			return false;
	}
	/* Only a frame pointer vouched for by the tables may lead to another stack. */
	if (cfa == walker->sp || (cfa < walker->sp && rule.kind == RULE_GUESSED))
		return false;
	walker->sp = cfa;
	if ((fp_slot && !read_word(walker, fp_slot, &walker->fp)) ||
	    !read_word(walker, cfa - arch_return_words(rule.saves) * WORD, &walker->address))
		return false;
	walker->address = machine_code_address(walker->address);
	return true;
}

static union rule find_rule(struct writer *writer, uintptr_t address)
{
	const struct rule_table *rules = atomic_load(&agent.rules);
	union rule rule = rule_lookup(rules, rules->mask, address);

	return rule.kind == RULE_NONE ? rule_learn(writer, address) : rule;
}

/* Guesses that led nowhere are not frames: only the first, which a real rule led to, is. */
static uint32_t mark_truncated(struct stack_frame *frames, uint32_t count, bool is_dead_end)
{
	while (is_dead_end && count > 1 && frames[count - 1].rule.kind == RULE_GUESSED &&
	       frames[count - 2].rule.kind == RULE_GUESSED)
		count--;
	frames[count].rule.frame = WIRE_FRAME_TRUNCATED;
	return count + 1;
}

static uint32_t walk(struct writer *writer, struct walker *walker, uintptr_t *last_too_deep_sp)
{
	struct stack *stack = walker->stack = &writer->stack;
	uintptr_t first_sp = walker->sp;
	uintptr_t too_deep_sp = first_sp <= *last_too_deep_sp ? *last_too_deep_sp : 0;

	*last_too_deep_sp = 0;
	probe_down_to(stack, first_sp);
	walker->own_floor = stack->top - first_sp <= stack->size ? first_sp : UINTPTR_MAX;
	if (walker->own_floor == UINTPTR_MAX)
		too_deep_sp = 0;
	for (;;) {
		union rule rule = find_rule(writer, walker->address);

		if (rule.kind == RULE_NONE)
			return mark_truncated(stack->frames, walker->count, true);
		if (walker->probing_step && rule.kind != RULE_GUESSED && !walker->has_guessed &&
		    !walker->context)
			atomic_store_explicit(sound_step_slot(walker->probing_step),
					      walker->probing_step, memory_order_relaxed);
		walker->probing_step = 0;
		/* One place stays free for the mark of truncation. */
		if ((too_deep_sp && walker->count == TOO_DEEP_FRAMES) ||
		    (walker->count + 1 == stack->capacity && !grow_buffers(stack))) {
			*last_too_deep_sp = too_deep_sp ?: first_sp;
			return mark_truncated(stack->frames, walker->count, false);
		}
		stack->frames[walker->count++] = (struct stack_frame){
			.sp = walker->sp, .fp = walker->fp, .address = walker->address, .rule = rule
		};
		if (rule.kind == RULE_OUTERMOST)
			return walker->count;
		if (!step(walker, rule))
			return mark_truncated(stack->frames, walker->count, true);
		/* Fiber libraries end a stack with a null return address. */
		if (!walker->address && !walker->has_guessed)
			return walker->count;
	}
}

uint32_t stack_walk_carefully(struct writer *writer, struct caller caller)
{
	struct walker walker = {
		.address = caller_address(caller),
		.sp = caller.sp,
		.fp = arch_caller_fp(caller),
		.probed_page = (caller.sp - WORD) & -PAGE,
	};

	return walk(writer, &walker, &writer->stack.too_deep_sp);
}

static bool is_truncated(const struct stack *stack, uint32_t count)
{
	return stack->frames[count - 1].rule.frame == WIRE_FRAME_TRUNCATED;
}

static uint32_t walk_from(struct writer *writer, const ucontext_t *context,
			  uint32_t first_frame_words)
{
	struct walker walker = {
		.address = arch_interrupted_address(context) + 1,
		.sp = arch_interrupted_register(context, ARCH_SP),
		.fp = arch_interrupted_register(context, ARCH_FP),
		.context = context,
		.first_frame_words = first_frame_words,
	};

	return walk(writer, &walker, &writer->stack.too_deep_sample_sp);
}

uint32_t stack_walk_interrupted(struct writer *writer, const ucontext_t *context)
{
	const struct stack *stack = &writer->stack;
	uint32_t count = walk_from(writer, context, 0);

	if (stack->frames[0].rule.kind != RULE_GUESSED || !is_truncated(stack, count))
		return count;
	/* Assembly often has neither tables nor a frame. Arriving at the entry bears it out. */
	for (uint32_t words = 1; words <= MACHINE_BARE_FRAME_WORDS_MAX; words++)
		if (!is_truncated(stack, count = walk_from(writer, context, words)))
			return count;
	return walk_from(writer, context, 0);
}
