#include "collector/symbols/eh_frame.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

#include "collector/symbols/dwarf_cursor.h"

enum { ENCODING_FORMAT = 0x0f, ENCODING_BASE = 0xf0 };

void eh_frame_init(struct eh_frame *frame, struct elf_file *file)
{
	Elf_Scn *section = elf_file_section(file, ".eh_frame");
	GElf_Shdr header;

	*frame = (struct eh_frame){ .ident = (unsigned char *)elf_getident(file->elf, NULL) };
	if (gelf_getshdr(section, &header)) {
		frame->data = elf_getdata(section, NULL);
		frame->address = header.sh_addr;
	}
}

void eh_frame_deinit(struct eh_frame *frame)
{
	range_map_deinit(&frame->functions);
	frame->data = NULL;
}

static uint64_t read_encoded(const struct eh_frame *frame, struct cursor *cursor, int encoding)
{
	switch (encoding & ENCODING_FORMAT) {
	case DW_EH_PE_absptr:
		return cursor_fixed(cursor, frame->ident[EI_CLASS] == ELFCLASS32 ? 4 : 8);
	case DW_EH_PE_udata4:
		return cursor_fixed(cursor, 4);
	case DW_EH_PE_sdata4:
		return (int32_t)cursor_fixed(cursor, 4);
	case DW_EH_PE_udata8:
	case DW_EH_PE_sdata8:
		return cursor_fixed(cursor, 8);
	case DW_EH_PE_uleb128:
		return cursor_varint(cursor);
	case DW_EH_PE_sleb128:
		return cursor_sleb128(cursor);
	default:
		cursor_fail(cursor);
		return 0;
	}
}

/* How the functions that share the CIE at `offset` encode their addresses. */
static int address_encoding(const struct eh_frame *frame, Dwarf_Off offset)
{
	Dwarf_CFI_Entry entry;
	Dwarf_Off next;

	if (dwarf_next_cfi(frame->ident, frame->data, true, offset, &next, &entry) != 0 ||
	    !dwarf_cfi_cie_p(&entry))
		return DW_EH_PE_omit;
	if (entry.cie.augmentation[0] != 'z')
		return DW_EH_PE_absptr;

	struct cursor data =
		cursor_over(entry.cie.augmentation_data, entry.cie.augmentation_data_size);

	for (const char *letter = entry.cie.augmentation; *letter; letter++) {
		if (*letter == 'R')
			return cursor_fixed(&data, 1);
		if (*letter == 'L')
			cursor_take(&data, 1);
		if (*letter == 'P')
			read_encoded(frame, &data, cursor_fixed(&data, 1));
	}
	return DW_EH_PE_absptr;
}

static void add_function(struct eh_frame *frame, const Dwarf_FDE *fde, int encoding,
			 Dwarf_Off offset)
{
	struct cursor cursor = cursor_over(fde->start, fde->end - fde->start);
	uint64_t start = read_encoded(frame, &cursor, encoding);
	uint64_t size = read_encoded(frame, &cursor, encoding);

	if ((encoding & ENCODING_BASE) == DW_EH_PE_pcrel)
		start += frame->address + (fde->start - (const uint8_t *)frame->data->d_buf);
	else if (encoding & ENCODING_BASE)
		return;
	if (!cursor.failed)
		range_map_add(&frame->functions, start, start + size, (uint32_t)offset);
}

static void index_functions(struct eh_frame *frame)
{
	Dwarf_Off offset = 0, next, cie = DW_CIE_ID_64;
	int encoding = DW_EH_PE_omit;
	Dwarf_CFI_Entry entry;

	for (; dwarf_next_cfi(frame->ident, frame->data, true, offset, &next, &entry) == 0;
	     offset = next) {
		if (dwarf_cfi_cie_p(&entry))
			continue;
		if (entry.fde.CIE_pointer != cie) {
			cie = entry.fde.CIE_pointer;
			encoding = address_encoding(frame, cie);
		}
		add_function(frame, &entry.fde, encoding, offset);
	}
	range_map_sort(&frame->functions);
	frame->data = NULL;
}

const struct range *eh_frame_find(struct eh_frame *frame, uint64_t address)
{
	if (frame->data)
		index_functions(frame);
	return range_map_find(&frame->functions, address);
}

uint64_t eh_frame_function_start(struct eh_frame *frame, uint64_t address)
{
	const struct range *function = eh_frame_find(frame, address);

	return function ? function->start : address;
}
