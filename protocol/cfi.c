#include "protocol/cfi.h"

#include <dwarf.h>

#define REMEMBERED_MAX 4

/* After a read past the end, `failed` stays set and every read gives zero. */
struct reader {
	const uint8_t *next, *end;
	bool failed;
};

/* What a function's entry takes from its common entry. */
struct common {
	uint64_t code_factor;
	int64_t data_factor;
	uint8_t address_encoding;
	bool has_augmentation, is_signal_frame;
	struct reader program;
};

static struct reader reader_at(const struct cfi_tables *tables, uintptr_t address)
{
	if (address < (uintptr_t)tables->start || address > (uintptr_t)tables->end)
		return (struct reader){ .failed = true };
	return (struct reader){ .next = (const uint8_t *)address, .end = tables->end };
}

/* Splits off the next `size` bytes. */
static struct reader read_part(struct reader *reader, uint64_t size)
{
	if (reader->failed || size > (uint64_t)(reader->end - reader->next))
		return *reader = (struct reader){ .failed = true };
	reader->next += size;
	return (struct reader){ .next = reader->next - size, .end = reader->next };
}

static uint64_t read_unsigned(struct reader *reader, unsigned size)
{
	struct reader bytes = read_part(reader, size);
	uint64_t value = 0;

	while (bytes.end != bytes.next)
		value = value << 8 | *--bytes.end;
	return value;
}

static uint64_t read_leb(struct reader *reader, bool is_signed)
{
	uint64_t value = 0, byte;
	unsigned shift = 0;

	do {
		byte = read_unsigned(reader, 1);
		value |= (byte & 0x7f) << (shift % 64);
		shift += 7;
	} while (byte & 0x80);
	return is_signed && byte & 0x40 && shift < 64 ? value | ~0ull << shift : value;
}

static uint64_t read_uleb(struct reader *reader)
{
	return read_leb(reader, false);
}

static uint64_t read_sleb(struct reader *reader)
{
	return read_leb(reader, true);
}

static uintptr_t read_encoded(struct reader *reader, uint8_t encoding)
{
	uintptr_t base = (encoding & 0x70) == DW_EH_PE_pcrel ? (uintptr_t)reader->next : 0;

	switch (encoding & 0x0f) {
	case DW_EH_PE_uleb128:
		return base + read_uleb(reader);
	case DW_EH_PE_sleb128:
		return base + read_sleb(reader);
	case DW_EH_PE_udata2:
		return base + read_unsigned(reader, 2);
	case DW_EH_PE_sdata2:
		return base + (uintptr_t)(int16_t)read_unsigned(reader, 2);
	case DW_EH_PE_udata4:
		return base + read_unsigned(reader, 4);
	case DW_EH_PE_sdata4:
		return base + (uintptr_t)(int32_t)read_unsigned(reader, 4);
	default:
		return base + read_unsigned(reader, 8);
	}
}

/* The contents of the entry at `address`, after its length. */
static struct reader entry_at(const struct cfi_tables *tables, uintptr_t address)
{
	struct reader reader = reader_at(tables, address);
	uint64_t size = read_unsigned(&reader, 4);

	return read_part(&reader, size == UINT32_MAX ? read_unsigned(&reader, 8) : size);
}

/* The entry of the last function that starts at or before `address`. */
static struct reader search(const struct cfi_tables *tables, uintptr_t address)
{
	struct pair {
		int32_t function, entry;
	} __attribute__((packed));
	uintptr_t base = (uintptr_t)tables->header;
	struct reader header = reader_at(tables, base);
	uint64_t version = read_unsigned(&header, 1);
	uint8_t pointer_encoding = (uint8_t)read_unsigned(&header, 1);
	uint8_t count_encoding = (uint8_t)read_unsigned(&header, 1);
	uint64_t table_encoding = read_unsigned(&header, 1);

	read_encoded(&header, pointer_encoding);

	uint32_t count = (uint32_t)read_encoded(&header, count_encoding);
	const struct pair *pairs = (const void *)read_part(&header, count * sizeof(*pairs)).next;

	if (!pairs || !count || version != 1 ||
	    table_encoding != (DW_EH_PE_datarel | DW_EH_PE_sdata4))
		return (struct reader){ .failed = true };
	for (uint32_t half; (half = count / 2); count -= half)
		if (base + (uintptr_t)pairs[half].function <= address)
			pairs += half;
	return entry_at(tables, base + (uintptr_t)pairs->entry);
}

static bool read_common(struct reader entry, struct common *common)
{
	uint64_t id = read_unsigned(&entry, 4), version = read_unsigned(&entry, 1);
	struct reader letters = entry;

	while (read_unsigned(&entry, 1))
		;
	*common = (struct common){ .code_factor = read_uleb(&entry) };
	common->data_factor = (int64_t)read_sleb(&entry);

	uint64_t return_column = version == 1 ? read_unsigned(&entry, 1) : read_uleb(&entry);
	uint64_t letter = read_unsigned(&letters, 1);

	if (id || return_column != ARCH_RETURN_ADDRESS || (letter && letter != 'z'))
		return false;
	common->has_augmentation = letter == 'z';

	struct reader data = read_part(&entry, letter ? read_uleb(&entry) : 0);

	while (letter && (letter = read_unsigned(&letters, 1))) {
		if (letter == 'R')
			common->address_encoding = (uint8_t)read_unsigned(&data, 1);
		else if (letter == 'P')
			read_encoded(&data, (uint8_t)read_unsigned(&data, 1));
		else if (letter == 'L')
			read_unsigned(&data, 1);
		else if (letter == 'S')
			common->is_signal_frame = true;
	}
	common->program = entry;
	return !entry.failed && !data.failed;
}

static struct cfi_location location(enum cfi_how how, uint64_t base, uint64_t offset)
{
	if (base >= ARCH_REGISTERS || offset != (uint64_t)(int32_t)offset)
		return (struct cfi_location){ .how = CFI_UNSUPPORTED };
	return (struct cfi_location){ .how = how,
				      .base = (uint8_t)base,
				      .offset = (int32_t)offset };
}

static bool skip_if(struct reader *reader, uint8_t byte)
{
	return reader->next != reader->end && *reader->next == byte && read_unsigned(reader, 1);
}

/*
 * Compilers, linkers and hand-written code use few shapes of expression: a register plus an
 * offset, perhaps read from memory and added to; and the one that covers all PLT stubs.
 */
static struct cfi_location read_expression(struct reader *program, uintptr_t address)
{
	struct reader code = read_part(program, read_uleb(program));
	uint64_t base = read_unsigned(&code, 1) - DW_OP_breg0;
	struct cfi_location result = location(CFI_IS_REGISTER, base, read_sleb(&code));

	if (result.how == CFI_IS_REGISTER && skip_if(&code, DW_OP_deref)) {
		result.how = CFI_AT_REGISTER;
		if (skip_if(&code, DW_OP_plus_uconst))
			result.addend = (int16_t)read_uleb(&code);
	} else if (skip_if(&code, DW_OP_breg0 + ARCH_RETURN_ADDRESS) && !read_sleb(&code) &&
		   skip_if(&code, DW_OP_lit15) && skip_if(&code, DW_OP_and)) {
		/* From this byte of its stub on, the stub has pushed a word. */
		uint64_t pushed_from = read_unsigned(&code, 1) - DW_OP_lit0;

		if (skip_if(&code, DW_OP_ge) && skip_if(&code, DW_OP_lit3) &&
		    skip_if(&code, DW_OP_shl) && skip_if(&code, DW_OP_plus))
			result.offset += address % 16 >= pushed_from ? 8 : 0;
	}
	if (code.failed || code.next != code.end)
		result.how = CFI_UNSUPPORTED;
	return result;
}

struct interpreter {
	const struct common *common;
	uintptr_t position, target;
	struct cfi_row row, initial, remembered[REMEMBERED_MAX];
	unsigned remembered_count;
};

static void set(struct interpreter *state, uint64_t column, struct cfi_location where)
{
	if (column < ARCH_REGISTERS)
		state->row.registers[column] = where;
}

static void set_saved(struct interpreter *state, uint64_t column, uint64_t factored)
{
	set(state, column,
	    location(CFI_AT_CFA, 0, factored * (uint64_t)state->common->data_factor));
}

static void restore(struct interpreter *state, uint64_t column)
{
	if (column < ARCH_REGISTERS)
		state->row.registers[column] = state->initial.registers[column];
}

/* The instructions whose first operand is the register that they describe. */
static bool describe_register(struct interpreter *state, uint8_t code, struct reader *program)
{
	uint64_t column = read_uleb(program);
	struct cfi_location where = { .how = CFI_UNSUPPORTED };

	switch (code) {
	case DW_CFA_offset_extended:
	case DW_CFA_offset_extended_sf:
		set_saved(state, column, read_leb(program, code == DW_CFA_offset_extended_sf));
		return true;
	case DW_CFA_restore_extended:
		restore(state, column);
		return true;
	case DW_CFA_undefined:
		where.how = CFI_UNDEFINED;
		break;
	case DW_CFA_same_value:
		where.how = CFI_UNCHANGED;
		break;
	case DW_CFA_register:
		where = location(CFI_IS_REGISTER, read_uleb(program), 0);
		break;
	case DW_CFA_expression:
		where = read_expression(program, state->target);
		where.how = where.how == CFI_IS_REGISTER ? CFI_AT_REGISTER : CFI_UNSUPPORTED;
		break;
	case DW_CFA_val_expression:
		where = read_expression(program, state->target);
		break;
	case DW_CFA_val_offset:
	case DW_CFA_val_offset_sf:
		read_uleb(program);
		break;
	default:
		return false;
	}
	set(state, column, where);
	return true;
}

static bool execute(struct interpreter *state, struct reader *program)
{
	uint8_t code = (uint8_t)read_unsigned(program, 1), operand = code & 0x3f;
	uint64_t code_factor = state->common->code_factor;
	uint64_t data_factor = (uint64_t)state->common->data_factor, base;
	struct cfi_location *cfa = &state->row.cfa;

	switch (code & 0xc0 ?: code) {
	case DW_CFA_advance_loc:
		state->position += operand * code_factor;
		return true;
	case DW_CFA_advance_loc1:
	case DW_CFA_advance_loc2:
	case DW_CFA_advance_loc4:
		state->position +=
			read_unsigned(program, 1u << (code - DW_CFA_advance_loc1)) * code_factor;
		return true;
	case DW_CFA_set_loc:
		state->position = read_encoded(program, state->common->address_encoding);
		return true;
	case DW_CFA_offset:
		set_saved(state, operand, read_uleb(program));
		return true;
	case DW_CFA_restore:
		restore(state, operand);
		return true;
	case DW_CFA_def_cfa:
	case DW_CFA_def_cfa_sf:
		base = read_uleb(program);
		*cfa = location(CFI_IS_REGISTER, base,
				code == DW_CFA_def_cfa ? read_uleb(program) :
							 read_sleb(program) * data_factor);
		return true;
	case DW_CFA_def_cfa_register:
		*cfa = location(CFI_IS_REGISTER, read_uleb(program), (uint64_t)cfa->offset);
		return true;
	case DW_CFA_def_cfa_offset:
		*cfa = location(cfa->how, cfa->base, read_uleb(program));
		return true;
	case DW_CFA_def_cfa_offset_sf:
		*cfa = location(cfa->how, cfa->base, read_sleb(program) * data_factor);
		return true;
	case DW_CFA_def_cfa_expression:
		*cfa = read_expression(program, state->target);
		return true;
	case DW_CFA_remember_state:
		if (state->remembered_count == REMEMBERED_MAX)
			return false;
		state->remembered[state->remembered_count++] = state->row;
		return true;
	case DW_CFA_restore_state:
		if (!state->remembered_count)
			return false;
		state->row = state->remembered[--state->remembered_count];
		return true;
	case DW_CFA_GNU_args_size:
		read_uleb(program);
		return true;
	case DW_CFA_AARCH64_negate_ra_state: /* readers strip every return address, signed or not */
		return ARCH_SIGNS_RETURN_ADDRESSES;
	case DW_CFA_nop:
		return true;
	default:
		return describe_register(state, code, program);
	}
}

static bool run(struct interpreter *state, struct reader program)
{
	while (program.next != program.end && state->position <= state->target)
		if (!execute(state, &program))
			return false;
	return !program.failed;
}

/*
 * On aarch64, glibc's lazy binder leaves the two words that the PLT has pushed out of its frame.
 * It shows by a return address that is said to lie in the caller's.
 */
static bool count_pushed_words(struct cfi_row *row)
{
	enum { PUSHED = 16 };
	struct cfi_location *link = &row->registers[ARCH_RETURN_ADDRESS];

	if (link->how != CFI_AT_CFA || !ARCH_HAS_LINK_REGISTER || link->offset != PUSHED / 2 ||
	    row->is_signal_frame || row->cfa.how != CFI_IS_REGISTER || row->cfa.base != ARCH_SP)
		return false;
	row->cfa = location(CFI_IS_REGISTER, ARCH_SP, (uint64_t)row->cfa.offset + PUSHED);
	for (struct cfi_location *saved = row->registers; saved < row->registers + ARCH_REGISTERS;
	     saved++)
		if (saved->how == CFI_AT_CFA)
			*saved = location(CFI_AT_CFA, 0, (uint64_t)saved->offset - PUSHED);
	if (!row->cfa.offset)
		link->how = CFI_UNCHANGED;
	return true;
}

/* `start` is the function's, or 0 if the tables lie where they were loaded, and so can tell. */
static bool read_row(const struct cfi_tables *tables, struct reader entry, uintptr_t start,
		     uintptr_t address, struct cfi_row *row)
{
	uintptr_t id_address = (uintptr_t)entry.next;
	uint64_t distance = read_unsigned(&entry, 4);
	struct common common;

	if (!distance || !read_common(entry_at(tables, id_address - distance), &common))
		return false;

	struct interpreter state;

	state.common = &common;
	state.position = read_encoded(&entry, common.address_encoding);
	state.position = start ?: state.position;
	state.target = address;
	state.remembered_count = 0;
	state.initial = state.row = (struct cfi_row){ .cfa.how = CFI_UNSUPPORTED,
						      .is_signal_frame = common.is_signal_frame };
	if (address - state.position >= read_encoded(&entry, common.address_encoding & 0x0f))
		return false;
	if (common.has_augmentation)
		read_part(&entry, read_uleb(&entry));
	if (!run(&state, common.program))
		return false;
	state.initial = state.row;

	bool is_at_start = address == state.position;

	if (!run(&state, entry))
		return false;
	*row = state.row;
	if (count_pushed_words(row) || !ARCH_HAS_LINK_REGISTER || !is_at_start)
		return true;
	/* The binder's first instruction only marks a branch target, and has no row of its own. */
	state.row = state.initial;
	state.position = address;
	state.target = address + sizeof(uint32_t);
	if (run(&state, entry) && count_pushed_words(&state.row))
		*row = state.row;
	return true;
}

bool cfi_find_row(const struct cfi_tables *tables, uintptr_t address, struct cfi_row *row)
{
	return read_row(tables, search(tables, address), 0, address, row);
}

bool cfi_read_row(const struct cfi_tables *tables, uint32_t entry_offset, uintptr_t start,
		  uintptr_t address, struct cfi_row *row)
{
	return read_row(tables, entry_at(tables, (uintptr_t)tables->start + entry_offset), start,
			address, row);
}
