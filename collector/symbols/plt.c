#include "collector/symbols/plt.h"

#include "collector/symbols/range_map.h"
#include "collector/symbols/x86_code.h"

enum { SHORT_STUB_SIZE = 8, STUB_SIZE = 16, RELOCATIONS_PER_READ = 1024 };

/* What a slot of the global offset table is filled with. */
struct target {
	const char *symbol;
	uint64_t resolver; /* of an indirect function, if there is no symbol */
	struct function_name function;
};

/* A capture may be read on another kind of machine. */
struct stub_format {
	unsigned machine;
	/* Returns the slot that the stub jumps through, or 0. Linkers do not all state the size. */
	uint64_t (*decode)(struct cursor bytes, uint64_t address, size_t *size);
	uint32_t jump_slot, global_data, indirect; /* types of relocation */
};

struct plt {
	const struct stub_format *format;
	struct symbol_table *symbols;
	struct names *names;
	GArray *targets;
	struct range_map stubs; /* to indexes of `targets` */
};

static uint64_t decode_x86_64(struct cursor bytes, uint64_t address, size_t *size)
{
	struct x86_code code = x86_code_over(bytes.next, cursor_left(&bytes), address);
	bool is_marked = x86_skip_endbr(&code);

	if (x86_skip(&code, "\x41\xbb")) /* mold's mov $index, %r11d */
		cursor_take(&code.bytes, sizeof(uint32_t));

	bool has_bnd = x86_skip(&code, "\xf2");
	uint64_t slot = x86_target(&code, "\xff\x25");
	bool is_short = slot && !is_marked && x86_skip(&code, has_bnd ? "\x90" : "\x66\x90");

	*size = is_short ? SHORT_STUB_SIZE : STUB_SIZE;
	return slot;
}

/* adrp x16, ldr x17, add x16 and br x17, perhaps with `bti c` before and hints or padding between.
 */
static uint64_t decode_aarch64(struct cursor bytes, uint64_t address, size_t *size)
{
	enum { WIDTH = sizeof(uint32_t), MOST_AFTER_LOAD = 3 };
	const uint8_t *start = bytes.next;
	uint32_t page = 0, load = 0, last = 0;

	*size = MIN(WIDTH, cursor_left(&bytes));
	if (cursor_read(&bytes, WIDTH, &page) && page == 0xd503245f) {
		cursor_read(&bytes, WIDTH, &page);
		address += WIDTH;
	}
	cursor_read(&bytes, WIDTH, &load);
	for (int i = 0; i < MOST_AFTER_LOAD && last != 0xd61f0220; i++)
		cursor_read(&bytes, WIDTH, &last);
	if ((page & 0x9f00001f) != 0x90000010 || (load & 0xffc003ff) != 0xf9400211 ||
	    last != 0xd61f0220)
		return 0;

	int32_t pages = (int32_t)((page >> 5 << 2 | (page >> 29 & 3)) << 11) >> 11;

	*size = (size_t)(bytes.next - start);
	return (address & ~(uint64_t)0xfff) + ((uint64_t)pages << 12) +
	       (uint64_t)(load >> 10 & 0xfff) * sizeof(uint64_t);
}

static const struct stub_format formats[] = {
	{ EM_X86_64, decode_x86_64, R_X86_64_JUMP_SLOT, R_X86_64_GLOB_DAT, R_X86_64_IRELATIVE },
	{ EM_AARCH64, decode_aarch64, R_AARCH64_JUMP_SLOT, R_AARCH64_GLOB_DAT,
	  R_AARCH64_IRELATIVE },
};

/* `by_slot` leads to 1 + the index of a target. */
static void add_stubs(struct plt *plt, struct cursor bytes, uint64_t address, GHashTable *by_slot)
{
	for (size_t size; cursor_left(&bytes); cursor_take(&bytes, size), address += size) {
		uint64_t slot = plt->format->decode(bytes, address, &size);

		if (!slot)
			continue;
		range_map_add(&plt->stubs, address, address + size, plt->targets->len);
		g_array_set_size(plt->targets, plt->targets->len + 1);
		g_hash_table_insert(by_slot, GSIZE_TO_POINTER(slot),
				    GUINT_TO_POINTER(plt->targets->len));
	}
}

static const char *symbol_name(struct elf_file *file, GElf_Word table_index, uint32_t index)
{
	Elf_Scn *table = elf_getscn(file->elf, table_index);
	GElf_Shdr header;
	GElf_Sym symbol;

	if (!gelf_getshdr(table, &header) ||
	    !gelf_getsym(elf_getdata(table, NULL), (int)index, &symbol))
		return NULL;
	return elf_file_string(file, header.sh_link, symbol.st_name);
}

static void apply_relocation(struct plt *plt, struct elf_file *file, const GElf_Shdr *section,
			     const Elf64_Rela *relocation, GHashTable *by_slot)
{
	uint32_t type = ELF64_R_TYPE(relocation->r_info);

	if (type != plt->format->jump_slot && type != plt->format->global_data &&
	    type != plt->format->indirect)
		return;

	guint number = GPOINTER_TO_UINT(
		g_hash_table_lookup(by_slot, GSIZE_TO_POINTER(relocation->r_offset)));

	if (!number)
		return;

	struct target *target = &g_array_index(plt->targets, struct target, number - 1);

	if (type == plt->format->indirect)
		target->resolver = relocation->r_addend;
	else
		target->symbol =
			symbol_name(file, section->sh_link, ELF64_R_SYM(relocation->r_info));
}

/* In pieces, since a large program has megabytes of relocations and few concern stubs. */
static void read_relocations(struct plt *plt, struct elf_file *file, const GElf_Shdr *section,
			     GHashTable *by_slot)
{
	Elf64_Rela piece[RELOCATIONS_PER_READ];

	for (uint64_t done = 0; done < section->sh_size; done += sizeof(piece)) {
		size_t size = MIN(sizeof(piece), section->sh_size - done);

		if (!elf_file_read(file, section->sh_offset + done, size, piece))
			return;
		for (size_t i = 0; i < size / sizeof(*piece); i++)
			apply_relocation(plt, file, section, &piece[i], by_slot);
	}
}

struct plt *plt_read(struct elf_file *file, struct symbol_table *symbols, struct names *names)
{
	static const char *const sections[] = { ".plt", ".plt.sec", ".plt.got", ".iplt" };
	g_autoptr(GHashTable) by_slot = g_hash_table_new(NULL, NULL);
	struct plt *plt = g_new0(struct plt, 1);
	GElf_Shdr header;

	plt->symbols = symbols;
	plt->names = names;
	plt->targets = g_array_new(FALSE, TRUE, sizeof(struct target));
	for (size_t i = 0; i < G_N_ELEMENTS(formats); i++)
		if (formats[i].machine == elf_file_machine(file))
			plt->format = &formats[i];
	if (!plt->format)
		return plt;
	for (size_t i = 0; i < G_N_ELEMENTS(sections); i++) {
		Elf_Scn *section = elf_file_section(file, sections[i]);

		if (gelf_getshdr(section, &header))
			add_stubs(plt, elf_section_bytes(section), header.sh_addr, by_slot);
	}
	range_map_sort(&plt->stubs);
	for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));)
		if (gelf_getshdr(section, &header) && header.sh_type == SHT_RELA &&
		    header.sh_flags & SHF_ALLOC)
			read_relocations(plt, file, &header, by_slot);
	return plt;
}

void plt_free(struct plt *plt)
{
	range_map_deinit(&plt->stubs);
	g_array_unref(plt->targets);
	g_free(plt);
}

static const char *with_suffix(struct plt *plt, const char *name)
{
	g_autofree char *suffixed = name ? g_strconcat(name, "@plt", NULL) : NULL;

	return suffixed ? names_intern(plt->names, suffixed) : NULL;
}

const struct function_name *plt_find(struct plt *plt, uint64_t address)
{
	const struct range *stub = range_map_find(&plt->stubs, address);

	if (!stub)
		return NULL;

	struct target *target = &g_array_index(plt->targets, struct target, stub->value);

	if (target->function.name)
		return &target->function;

	const struct function_name *callee =
		target->symbol ? names_demangle(plt->names, target->symbol) :
				 symbol_table_find_indirect(plt->symbols, target->resolver);

	if (!callee)
		return NULL;
	target->function = (struct function_name){ with_suffix(plt, callee->name),
						   with_suffix(plt, callee->linkage_name) };
	return &target->function;
}
