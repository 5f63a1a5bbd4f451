#include "collector/symbols/delegates.h"

#include "collector/symbols/x86_code.h"

/* Anything longer does more than choose or jump. */
enum { MAX_CODE_SIZE = 1024 };

struct delegates {
	GHashTable *by_start; /* to struct function_name */
};

static void add(struct delegates *delegates, uint64_t start, const struct function_name *function)
{
	const struct function_name *known = delegates_find(delegates, start);

	/* memcpy and memmove share theirs. The choice must not depend on the order of symbols. */
	if (start && function && (!known || strcmp(function->name, known->name) < 0))
		g_hash_table_insert(delegates->by_start, GSIZE_TO_POINTER(start), (void *)function);
}

/*
 * A resolver loads the address of each version. Bytes that only look like such an instruction do no
 * harm, short of giving the very start of a nameless function.
 */
static void add_versions(struct delegates *delegates, struct x86_code code,
			 const struct function_name *function)
{
	while (cursor_left(&code.bytes)) {
		if (!x86_skip(&code, "\x48\x8d") && !x86_skip(&code, "\x4c\x8d")) {
			cursor_take(&code.bytes, 1);
			continue;
		}
		/* lea distance(%rip), into any register */
		for (char operands[2] = { 0x05 }; operands[0] < 0x40; operands[0] += 8) {
			struct x86_code instruction = code;

			add(delegates, x86_target(&instruction, operands), function);
		}
	}
}

/* Returns where a function leads that only jumps or calls, with or without a frame. Or else 0. */
static uint64_t decode_wrapper(struct x86_code code)
{
	int8_t short_jump;

	x86_skip_endbr(&code);
	x86_skip(&code, "\x55\x48\x89\xe5"); /* push %rbp; mov %rsp, %rbp */
	x86_skip(&code, "\x5d");	     /* pop %rbp */

	uint64_t callee = x86_target(&code, "\xe8");

	if (callee)
		return x86_skip(&code, "\x5d\xc3") ? callee : 0; /* pop %rbp; ret */
	if (x86_skip(&code, "\xeb") && cursor_read(&code.bytes, sizeof(short_jump), &short_jump))
		return x86_address(&code) + short_jump;
	return x86_target(&code, "\xe9");
}

static bool read_code(struct elf_file *file, const GElf_Sym *symbol, uint8_t *bytes)
{
	GElf_Shdr section;

	return symbol->st_size <= MAX_CODE_SIZE &&
	       gelf_getshdr(elf_getscn(file->elf, symbol->st_shndx), &section) &&
	       section.sh_type == SHT_PROGBITS &&
	       elf_file_read(file, section.sh_offset + (symbol->st_value - section.sh_addr),
			     symbol->st_size, bytes);
}

struct delegates *delegates_read(struct elf_file *file, struct symbol_table *symbols)
{
	struct delegates *delegates = g_new0(struct delegates, 1);
	Elf_Scn *table = elf_file_section_of_type(file, SHT_DYNSYM);
	Elf_Data *entries = elf_getdata(table, NULL);
	uint8_t bytes[MAX_CODE_SIZE];
	GElf_Shdr header;
	GElf_Sym symbol;

	delegates->by_start = g_hash_table_new(NULL, NULL);
	if (elf_file_machine(file) != EM_X86_64 || !gelf_getshdr(table, &header))
		return delegates;
	for (int i = 0; gelf_getsym(entries, i, &symbol); i++) {
		bool is_indirect = GELF_ST_TYPE(symbol.st_info) == STT_GNU_IFUNC;
		/* Elsewhere, what an exported function jumps to may have other callers. */
		bool is_vdso = names_is_vdso(elf_file_string(file, header.sh_link, symbol.st_name));

		if ((!is_indirect && !is_vdso) || !read_code(file, &symbol, bytes))
			continue;

		struct x86_code code = x86_code_over(bytes, symbol.st_size, symbol.st_value);

		if (is_indirect)
			add_versions(delegates, code,
				     symbol_table_find_indirect(symbols, symbol.st_value));
		else
			add(delegates, decode_wrapper(code),
			    symbol_table_find(symbols, symbol.st_value));
	}
	return delegates;
}

void delegates_free(struct delegates *delegates)
{
	g_hash_table_unref(delegates->by_start);
	g_free(delegates);
}

const struct function_name *delegates_find(const struct delegates *delegates, uint64_t start)
{
	return g_hash_table_lookup(delegates->by_start, GSIZE_TO_POINTER(start));
}
