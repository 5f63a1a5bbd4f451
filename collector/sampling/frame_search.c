#include "collector/sampling/frame_search.h"

#include "collector/sampling/task.h"
#include "machine_code.h"

#define WORD sizeof(uint64_t)
#define GUESSES_MAX 16
#define INSTRUCTION_SIZE 4 /* where there is a link register */
#define CALLER_SIZE_MAX 8192
/* Of a function without tables: its code and its frame. */
#define BARE_CODE_MAX 8192
#define BARE_FRAME_MAX 4096

struct code_bytes {
	uint8_t around[MACHINE_CODE_BEFORE + MACHINE_CODE_AFTER];
	const uint8_t *at;
};

static bool read_code(const struct stack_copy *copy, uint64_t address, struct code_bytes *code)
{
	code->at = code->around + MACHINE_CODE_BEFORE;
	return task_read_memory(copy->tid, address - MACHINE_CODE_BEFORE, code->around,
				sizeof(code->around)) == sizeof(code->around);
}

unsigned frame_search_leaf_words(struct address_space *space, const struct stack_copy *copy)
{
	uint64_t instruction = copy->registers[ARCH_PC], top, entry;
	struct code_address unused;
	struct code_bytes code;

	if (copy->size < WORD || !read_code(copy, instruction, &code))
		return 0;

	int pushed = machine_words_pushed(code.at);

	if (pushed >= 0)
		return (unsigned)pushed + 1;
	/* Is the return address from a call to just before here, of code that sets no frame up? */
	if (ARCH_HAS_LINK_REGISTER)
		top = machine_code_address(copy->registers[ARCH_RETURN_ADDRESS]);
	else
		memcpy(&top, copy->bytes, WORD);
	return address_space_find(space, top, &unused) && read_code(copy, top, &code) &&
	       instruction - (entry = machine_call_target(code.at, top)) < MACHINE_LEAF_SIZE_MAX &&
	       !(ARCH_HAS_LINK_REGISTER && top > entry && top <= instruction) &&
	       read_code(copy, entry, &code) && machine_words_pushed(code.at) < 0;
}

struct frame_search frame_search_begin(struct address_space *space, const struct stack_copy *copy,
				       uint64_t sp, const struct unwind_site *site,
				       uint64_t function)
{
	struct frame_search search = { space, copy, .next = sp, .guesses_left = GUESSES_MAX };
	uint8_t prologue[MACHINE_PROLOGUE_MAX];

	if (site->kind != SITE_DESCRIBED)
		return search;
	search.function = function;
	/* The registers that it has pushed lie between the two. */
	for (unsigned i = 0; i < ARCH_REGISTERS; i++) {
		struct cfi_location where = site->row.registers[i];

		if (where.how == CFI_AT_CFA && -where.offset > site->row.cfa.offset)
			search.next = MAX(search.next,
					  sp + (uint64_t)(-where.offset - site->row.cfa.offset));
	}
	if (task_read_memory(copy->tid, function, prologue, sizeof(prologue)) == sizeof(prologue))
		search.expected = search.next + machine_locals_size(prologue);
	return search;
}

/* Where a call of `address` ends up, which for a stub of the PLT is elsewhere. */
static uint64_t follow_stub(const struct frame_search *search, uint64_t address)
{
	uint32_t pid = search->copy->tid;
	uint8_t stub[MACHINE_STUB_SIZE];
	struct code_address code;

	if (address_space_find(search->space, address, &code) && code.file.table &&
	    unwind_table_is_stub(code.file.table, code.address) &&
	    task_read_memory(pid, address, stub, sizeof(stub)) == sizeof(stub))
		task_read_memory(pid, machine_stub_slot(stub, address), &address, WORD);
	return address;
}

static bool is_signal_return(struct code_address code)
{
	if (!code.file.table)
		return false;

	struct unwind_site site = unwind_table_find(code.file.table, code.address);

	return site.kind == SITE_DESCRIBED && site.row.is_signal_frame;
}

enum caller { NO_CALLER, SOME_CALLER, OWN_CALLER };

static enum caller caller_at(const struct frame_search *search, uint64_t frame_pointer)
{
	uint64_t offset = frame_pointer + WORD - search->copy->registers[ARCH_SP], address;
	struct code_bytes caller;
	struct code_address code;

	if (offset >= search->copy->size || search->copy->size - offset < WORD)
		return NO_CALLER;
	memcpy(&address, search->copy->bytes + offset, WORD);
	address = machine_code_address(address);
	if (!address_space_find(search->space, address - 1, &code))
		return NO_CALLER;
	if (is_signal_return(code))
		return SOME_CALLER;
	if (!read_code(search->copy, address, &caller))
		return NO_CALLER;

	uint64_t target = machine_call_target(caller.at, address);

	if (target && follow_stub(search, target) == search->function)
		return OWN_CALLER;
	return target || machine_follows_indirect_call(caller.at) ? SOME_CALLER : NO_CALLER;
}

uint64_t frame_search_expected(const struct frame_search *search, bool *is_certain)
{
	enum caller caller = search->expected ? caller_at(search, search->expected) : NO_CALLER;

	*is_certain = caller == OWN_CALLER;
	return caller == NO_CALLER ? 0 : search->expected;
}

uint64_t frame_search_next(struct frame_search *search)
{
	uint64_t end = search->copy->registers[ARCH_SP] + search->copy->size;

	while (search->guesses_left && search->next < end) {
		search->next += WORD;
		if (caller_at(search, search->next - WORD) >=
		    (search->function ? OWN_CALLER : SOME_CALLER)) {
			search->guesses_left--;
			return search->next - WORD;
		}
	}
	return 0;
}

uint64_t frame_search_fitting(struct frame_search search, uint64_t instruction)
{
	const struct stack_copy *copy = search.copy;
	uint64_t offset = search.next - copy->registers[ARCH_SP], address;
	uint8_t prologue[MACHINE_PROLOGUE_MAX];
	struct code_address unused;
	struct code_bytes code;

	for (uint64_t size = WORD;
	     size < BARE_FRAME_MAX && offset < copy->size && offset + size + WORD <= copy->size;
	     size += WORD) {
		memcpy(&address, copy->bytes + offset + size, WORD);
		address = machine_code_address(address);
		if (!address_space_find(search.space, address - 1, &unused) ||
		    !read_code(copy, address, &code))
			continue;

		uint64_t entry = machine_call_target(code.at, address);

		/* The locals may include the saved frame pointer, as in Go before 1.21. */
		if (entry && instruction - entry < BARE_CODE_MAX &&
		    task_read_memory(copy->tid, entry, prologue, sizeof(prologue)) ==
			    sizeof(prologue) &&
		    size - machine_locals_size(prologue) <= WORD)
			return search.next + size - WORD;
	}
	return 0;
}

/* The hooks that are not in FORWARDS end in a jump, and so leave no frame. */
static bool leads_to_function(const struct frame_search *search, uint64_t target)
{
	struct code_address code;

	target = follow_stub(search, target);
	return target == search->function ||
	       (address_space_find(search->space, target, &code) && code.file.table &&
		unwind_table_owner(code.file.table, code.address) == CODE_OF_PROFILER);
}

/* Where a call of the function returns to in `caller`, if that saves its own link that far up. */
static uint64_t find_call(const struct frame_search *search, uint64_t caller, uint64_t slot_offset)
{
	uint8_t bytes[CALLER_SIZE_MAX];
	struct code_address code;

	if (!address_space_find(search->space, caller, &code) || !code.file.table)
		return 0;

	size_t size = task_read_memory(search->copy->tid, caller, bytes, sizeof(bytes));

	for (size_t end = INSTRUCTION_SIZE; end <= size; end += INSTRUCTION_SIZE) {
		uint64_t target = machine_call_target(bytes + end, caller + end);

		if (!target)
			continue;

		struct unwind_site site =
			unwind_table_find(code.file.table, code.address + end - 1);
		struct cfi_location cfa = site.row.cfa,
				    link = site.row.registers[ARCH_RETURN_ADDRESS];

		if (site.kind != SITE_DESCRIBED || site.function != code.address)
			break;
		if ((cfa.base != ARCH_SP ||
		     (uint64_t)cfa.offset + (uint64_t)link.offset == slot_offset) &&
		    leads_to_function(search, target))
			return caller + end;
	}
	return 0;
}

uint64_t frame_search_link(struct address_space *space, const struct stack_copy *copy, uint64_t sp,
			   uint64_t function)
{
	struct frame_search any_call = { space, copy, .next = sp, .guesses_left = GUESSES_MAX };
	struct frame_search own_call = { space, copy, .function = function };
	uint64_t link = 0, address;
	struct code_bytes code;

	/* The caller has saved its link, and the call before that tells who it is. */
	for (uint64_t record; !link && (record = frame_search_next(&any_call));) {
		memcpy(&address, copy->bytes + (record + WORD - copy->registers[ARCH_SP]), WORD);
		address = machine_code_address(address);
		if (read_code(copy, address, &code))
			link = find_call(
				&own_call,
				follow_stub(&own_call, machine_call_target(code.at, address)),
				record + WORD - sp);
	}
	return link;
}
