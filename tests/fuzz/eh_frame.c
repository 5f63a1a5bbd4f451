/*
 * Unwind tables, as the agent reads them in memory and as the collector reads them from a file. The
 * input is .eh_frame_hdr and then .eh_frame, and the code lies before it.
 */
#include <dwarf.h>
#include <elf.h>

#include "collector/symbols/eh_frame.h"
#include "protocol/cfi.h"
#include "tests/fuzz/fuzz.h"

enum { FUNCTIONS = 3, FUNCTION_SIZE = 64, CODE_SIZE = FUNCTIONS * FUNCTION_SIZE, STEP = 13 };
enum { HEADER_SIZE = 12 + 8 * FUNCTIONS, RELATIVE = DW_EH_PE_pcrel | DW_EH_PE_sdata4 };

static bool is_usable(const struct cfi_row *row)
{
	g_assert_cmpuint(row->cfa.how, <=, CFI_UNSUPPORTED);
	for (unsigned i = 0; i <= ARCH_REGISTERS; i++) {
		struct cfi_location location = i < ARCH_REGISTERS ? row->registers[i] : row->cfa;

		/* Unwinders use it as an index. */
		if (location.how == CFI_AT_REGISTER || location.how == CFI_IS_REGISTER)
			g_assert_cmpuint(location.base, <, ARCH_REGISTERS);
	}
	return row->cfa.how != CFI_UNSUPPORTED;
}

static bool run(struct cursor input)
{
	static const unsigned char ident[EI_NIDENT] = { [EI_CLASS] = ELFCLASS64, ELFDATA2LSB };
	struct cfi_tables loaded = { input.next, input.next, input.end };
	struct cfi_row row;
	unsigned rows = 0;

	cursor_take(&input, MIN(cursor_left(&input), HEADER_SIZE));

	struct cfi_tables copied = { NULL, input.next, input.end };
	Elf_Data data = { .d_buf = (void *)input.next, .d_size = cursor_left(&input) };
	struct eh_frame frame = { ident, &data, CODE_SIZE + HEADER_SIZE, { 0 } };

	for (uintptr_t offset = 0; offset < CODE_SIZE + STEP; offset += STEP) {
		const struct range *function = eh_frame_find(&frame, offset);

		rows += cfi_find_row(&loaded, (uintptr_t)loaded.start - CODE_SIZE + offset, &row) &&
			is_usable(&row);
		rows += function &&
			cfi_read_row(&copied, function->value, function->start, offset, &row) &&
			is_usable(&row);
	}
	eh_frame_deinit(&frame);
	return rows > CODE_SIZE / STEP + 1;
}

static void end_entry(GByteArray *tables, guint start)
{
	while (tables->len % 4)
		PUT(tables, uint8_t, DW_CFA_nop);
	memcpy(tables->data + start, &(uint32_t){ tables->len - start - 4 }, 4);
}

static void put_program(GByteArray *tables, int function)
{
	if (function == 0)
		PUT(tables, uint8_t, DW_CFA_advance_loc | 1, DW_CFA_def_cfa_offset, 16,
		    DW_CFA_offset | 6, 2, DW_CFA_advance_loc1, 3, DW_CFA_def_cfa_register, 6,
		    DW_CFA_remember_state, DW_CFA_advance_loc2, 20, 0, DW_CFA_def_cfa, 7, 8,
		    DW_CFA_restore | 6, DW_CFA_advance_loc | 9, DW_CFA_restore_state);
	else if (function == 1)
		PUT(tables, uint8_t, DW_CFA_def_cfa_expression, 3, DW_OP_breg6, 0x78, DW_OP_deref,
		    DW_CFA_expression, 6, 2, DW_OP_breg6, 0, DW_CFA_register, 3, 12,
		    DW_CFA_advance_loc | 30, DW_CFA_offset_extended_sf, 13, 0x7e,
		    DW_CFA_GNU_args_size, 8, DW_CFA_undefined, 16);
	else /* that of a PLT */
		PUT(tables, uint8_t, DW_CFA_def_cfa_expression, 11, DW_OP_breg7, 8, DW_OP_breg16, 0,
		    DW_OP_lit15, DW_OP_and, DW_OP_lit11, DW_OP_ge, DW_OP_lit3, DW_OP_shl,
		    DW_OP_plus);
}

static void add_seeds(GPtrArray *seeds)
{
	GByteArray *tables = PUT(fuzz_new_seed(seeds), uint8_t, 1, RELATIVE, DW_EH_PE_udata4,
				 DW_EH_PE_datarel | DW_EH_PE_sdata4);

	PUT(tables, uint32_t, HEADER_SIZE - 4, FUNCTIONS);
	g_byte_array_set_size(tables, HEADER_SIZE);
	PUT(tables, uint32_t, 0, 0);
	PUT(tables, uint8_t, 1, 'z', 'P', 'L', 'R', 0, 1, 0x78, 16, 7, RELATIVE, 0, 0, 0, 0,
	    RELATIVE, RELATIVE, DW_CFA_def_cfa, 7, 8, DW_CFA_offset | 16, 1);
	end_entry(tables, HEADER_SIZE);
	for (int i = 0; i < FUNCTIONS; i++) {
		int32_t entry = (int32_t)tables->len, code = i * FUNCTION_SIZE - CODE_SIZE;

		memcpy(tables->data + 12 + (size_t)8 * i, (int32_t[]){ code, entry }, 8);
		PUT(tables, int32_t, 0, entry + 4 - HEADER_SIZE, code - entry - 8, FUNCTION_SIZE);
		PUT(tables, uint8_t, 4, 0, 0, 0, 0);
		put_program(tables, i);
		end_entry(tables, (guint)entry);
	}
	PUT(tables, uint32_t, 0);
}

const struct fuzz_target fuzz_eh_frame = { "eh_frame", run, add_seeds, NULL };
