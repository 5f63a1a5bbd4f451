#include "collector/sampling/unwind_table.h"

#include <unistd.h>

#include "collector/base/locked.h"
#include "collector/symbols/eh_frame.h"
#include "machine_code.h"
#include "protocol/sys.h"

/* The loader's start-up code is about half of this. */
#define ENTRY_SIZE 128
#define PLT_HEADER_SIZE 32
/* About 40 MB. Past this, the cache starts again. */
#define SITES_MAX 200000
/* No more code than this is searched for the return from a signal, which the vDSO has. */
#define VDSO_CODE_MAX 16384

struct span {
	uint64_t start, size;
};

struct unwind_table {
	struct elf_file *file;
	struct eh_frame eh_frame;
	struct cursor entries;
	GArray *segments; /* GElf_Phdr: those with code */
	struct span entry, forwarding, signal_return, stubs[4];
	GMutex lock; /* for the sites, and the index of the entries */
	GHashTable *sites;
};

static bool holds(struct span span, uint64_t address)
{
	return address - span.start < span.size;
}

static struct span span_of(struct elf_file *file, const char *section)
{
	GElf_Shdr header;

	return gelf_getshdr(elf_file_section(file, section), &header) ?
		       (struct span){ header.sh_addr, header.sh_size } :
		       (struct span){ 0 };
}

/* With the byte before it, by which a return address is looked up. */
static struct span find_signal_return(struct elf_file *file)
{
	struct span text = span_of(file, ".text");

	if (text.size > VDSO_CODE_MAX || !MACHINE_SIGNAL_RETURN_SIZE)
		return (struct span){ 0 };

	struct cursor code = elf_section_bytes(elf_file_section(file, ".text"));
	const uint8_t *found = cursor_left(&code) ?
				       memmem(code.next, cursor_left(&code), MACHINE_SIGNAL_RETURN,
					      MACHINE_SIGNAL_RETURN_SIZE) :
				       NULL;

	return found ? (struct span){ text.start + (uint64_t)(found - code.next) - 1,
				      MACHINE_SIGNAL_RETURN_SIZE + 1 } :
		       (struct span){ 0 };
}

static void read_layout(struct unwind_table *table)
{
	static const char *const stub_sections[] = { ".plt", ".plt.sec", ".plt.got", ".iplt" };
	GElf_Ehdr header;
	GElf_Phdr segment;

	gelf_getehdr(table->file->elf, &header);
	table->entry = (struct span){ header.e_entry, header.e_entry ? ENTRY_SIZE : 0 };
	table->forwarding = span_of(table->file, FORWARDING_SECTION);
	table->signal_return = find_signal_return(table->file);
	for (size_t i = 0; i < LENGTH(stub_sections); i++)
		table->stubs[i] = span_of(table->file, stub_sections[i]);
	for (int i = 0; gelf_getphdr(table->file->elf, i, &segment); i++)
		if (segment.p_type == PT_LOAD && segment.p_flags & PF_X)
			g_array_append_val(table->segments, segment);
}

struct unwind_table *unwind_table_read(int fd)
{
	struct unwind_table *table = g_new0(struct unwind_table, 1);

	table->file = elf_file_new(fcntl(fd, F_DUPFD_CLOEXEC, 0), NULL);
	table->segments = g_array_new(FALSE, FALSE, sizeof(GElf_Phdr));
	table->sites = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	g_mutex_init(&table->lock);
	if (elf_file_begin(table->file)) {
		read_layout(table);
		eh_frame_init(&table->eh_frame, table->file);
		table->entries = elf_section_bytes(elf_file_section(table->file, ".eh_frame"));
		if (elf_file_finish(table->file))
			return table;
	}
	unwind_table_free(table);
	return NULL;
}

void unwind_table_free(struct unwind_table *table)
{
	eh_frame_deinit(&table->eh_frame);
	elf_file_free(table->file);
	g_array_unref(table->segments);
	g_hash_table_unref(table->sites);
	g_mutex_clear(&table->lock);
	g_free(table);
}

uint64_t unwind_table_bias(const struct unwind_table *table, uint64_t offset, uint64_t size)
{
	uint64_t bias = 0, most = 0;

	/* Neighbours may share a page of the file. */
	for (guint i = 0; i < table->segments->len; i++) {
		const GElf_Phdr *segment = &g_array_index(table->segments, GElf_Phdr, i);
		uint64_t start = MAX(offset, segment->p_offset);
		uint64_t end = MIN(offset + size, segment->p_offset + segment->p_filesz);

		if (end > start && end - start > most) {
			most = end - start;
			bias = segment->p_vaddr - segment->p_offset;
		}
	}
	return bias;
}

bool unwind_table_is_stub(const struct unwind_table *table, uint64_t address)
{
	for (size_t i = 0; i < LENGTH(table->stubs); i++)
		if (holds(table->stubs[i], address))
			return true;
	return false;
}

static void describe_signal_return(struct cfi_row *row)
{
	for (unsigned i = 0; i < ARCH_REGISTERS; i++)
		row->registers[i] =
			(struct cfi_location){ .how = CFI_AT_REGISTER,
					       .base = ARCH_SP,
					       .offset = (int32_t)machine_signal_offset(i) };
	row->cfa = row->registers[ARCH_SP];
	row->is_signal_frame = true;
}

static enum site_kind describe(struct unwind_table *table, uint64_t address,
			       struct unwind_site *site)
{
	const struct range *function = eh_frame_find(&table->eh_frame, address);
	struct cfi_tables tables = { .start = table->entries.next, .end = table->entries.end };

	site->function = function ? function->start : 0;
	if (holds(table->signal_return, address)) {
		describe_signal_return(&site->row);
		return SITE_DESCRIBED;
	}
	if (function &&
	    cfi_read_row(&tables, function->value, function->start, address, &site->row))
		return SITE_DESCRIBED;
	/* With a link register, a stub is taken to push nothing, which the header does. */
	if (unwind_table_is_stub(table, address) &&
	    !(ARCH_HAS_LINK_REGISTER && address - table->stubs[0].start < PLT_HEADER_SIZE))
		return SITE_STUB;
	return holds(table->entry, address) ? SITE_ENTRY : SITE_BARE;
}

struct unwind_site unwind_table_find(struct unwind_table *table, uint64_t address)
{
	LOCKED(&table->lock);
	struct unwind_site *site = g_hash_table_lookup(table->sites, GSIZE_TO_POINTER(address));

	if (site)
		return *site;
	if (g_hash_table_size(table->sites) == SITES_MAX)
		g_hash_table_remove_all(table->sites);
	site = g_new0(struct unwind_site, 1);
	site->kind = describe(table, address, site);
	g_hash_table_insert(table->sites, GSIZE_TO_POINTER(address), site);
	return *site;
}

enum code_owner unwind_table_owner(const struct unwind_table *table, uint64_t address)
{
	if (!table->forwarding.size)
		return CODE_OF_HOST;
	return holds(table->forwarding, address) ? CODE_THAT_FORWARDS : CODE_OF_PROFILER;
}
