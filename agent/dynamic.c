#include "agent/dynamic.h"

#include <stddef.h>
#include <stdint.h>

#include "machine.h"

/* glibc has the first and musl the second; each must be able to load this library. */
#pragma weak _r_debug
extern struct r_debug *_dl_debug_addr __attribute__((weak));

#define VERSION_HIDDEN 0x8000

struct tables {
	Elf64_Sym *symbols;
	const char *strings;
	const uint32_t *gnu_hash, *hash;
	const uint16_t *versions;
	const Elf64_Rela *relocations[2]; /* the PLT's are the second */
	size_t relocation_counts[2];
	const Elf64_Verdef *version_names;
	const char *wanted_version; /* NULL for the default one */
	Elf64_Addr wanted_value;    /* if not 0, it counts in place of the version */
};

/* No libc here: a sanitizer's strcmp() would start the sanitizer, which then calls the hooks. */
static const char *after_prefix(const char *text, const char *prefix)
{
	for (; *prefix; text++, prefix++)
		if (*text != *prefix)
			return NULL;
	return text;
}

static bool is_equal(const char *a, const char *b)
{
	const char *rest = after_prefix(a, b);

	return rest && !*rest;
}

static const char *file_name(const struct link_map *module)
{
	const char *name = module->l_name;

	for (const char *next = name; *next; next++)
		if (*next == '/')
			name = next + 1;
	return name;
}

bool dynamic_name_starts_with(const struct link_map *module, const char *prefix)
{
	return module && after_prefix(file_name(module), prefix);
}

const struct link_map *dynamic_first_module(void)
{
	return &_r_debug ? _r_debug.r_map : _dl_debug_addr->r_map;
}

const struct link_map *dynamic_own_module(void)
{
	const struct link_map *module = dynamic_first_module();

	while (module && module->l_ld != _DYNAMIC)
		module = module->l_next;
	return module;
}

static struct tables read_tables(const struct link_map *module)
{
	struct tables tables = { 0 };

	for (const Elf64_Dyn *entry = module->l_ld; entry && entry->d_tag; entry++) {
		/* Only glibc relocates these, and only where the section is writable. */
		uintptr_t value = entry->d_un.d_ptr;
		bool is_relocated = value >= module->l_addr && (intptr_t)module->l_addr >= 0;
		void *address = (void *)(is_relocated ? value : value + module->l_addr);

		if (entry->d_tag == DT_SYMTAB)
			tables.symbols = address;
		else if (entry->d_tag == DT_STRTAB)
			tables.strings = address;
		else if (entry->d_tag == DT_GNU_HASH)
			tables.gnu_hash = address;
		else if (entry->d_tag == DT_HASH)
			tables.hash = address;
		else if (entry->d_tag == DT_VERSYM)
			tables.versions = address;
		else if (entry->d_tag == DT_VERDEF)
			tables.version_names = address;
		else if (entry->d_tag == DT_RELA || entry->d_tag == DT_JMPREL)
			tables.relocations[entry->d_tag == DT_JMPREL] = address;
		else if (entry->d_tag == DT_RELASZ || entry->d_tag == DT_PLTRELSZ)
			tables.relocation_counts[entry->d_tag == DT_PLTRELSZ] =
				value / sizeof(Elf64_Rela);
	}
	return tables;
}

uintptr_t dynamic_first_table(const struct link_map *module)
{
	struct tables tables = read_tables(module);
	uintptr_t first = (uintptr_t)tables.symbols;

	if (tables.hash && (uintptr_t)tables.hash < first)
		first = (uintptr_t)tables.hash;
	return tables.gnu_hash && (uintptr_t)tables.gnu_hash < first ? (uintptr_t)tables.gnu_hash :
								       first;
}

/* As for the loader, a symbol without a version serves for any. */
static bool has_wanted_version(const struct tables *tables, uint32_t index)
{
	uint16_t version = tables->versions ? tables->versions[index] : VER_NDX_GLOBAL;
	const Elf64_Verdef *entry = tables->version_names;

	if (!tables->wanted_version || !entry || version == VER_NDX_GLOBAL)
		return !(version & VERSION_HIDDEN);
	while (entry->vd_ndx != (version & ~VERSION_HIDDEN) && entry->vd_next)
		entry = (const Elf64_Verdef *)((const char *)entry + entry->vd_next);

	const Elf64_Verdaux *name = (const Elf64_Verdaux *)((const char *)entry + entry->vd_aux);

	return is_equal(tables->strings + name->vda_name, tables->wanted_version);
}

static bool defines(const struct tables *tables, uint32_t index, const char *name)
{
	const Elf64_Sym *symbol = &tables->symbols[index];

	return symbol->st_shndx != SHN_UNDEF && is_equal(tables->strings + symbol->st_name, name) &&
	       (tables->wanted_value ? symbol->st_value == tables->wanted_value :
				       has_wanted_version(tables, index));
}

static const uint32_t *gnu_buckets(const struct tables *tables)
{
	return tables->gnu_hash + 4 + 2 * (size_t)tables->gnu_hash[2];
}

/* Both return the symbol's index, or 0. */
static uint32_t search_gnu_hash(const struct tables *tables, const char *name)
{
	uint32_t bucket_count = tables->gnu_hash[0], first_symbol = tables->gnu_hash[1];
	const uint32_t *buckets = gnu_buckets(tables);
	uint32_t hash = 5381;

	for (const char *next = name; *next; next++)
		hash = hash * 33 + (uint8_t)*next;
	for (uint32_t index = bucket_count ? buckets[hash % bucket_count] : 0; index; index++) {
		uint32_t link = buckets[bucket_count + index - first_symbol];

		if ((link | 1) == (hash | 1) && defines(tables, index, name))
			return index;
		if (link & 1)
			break;
	}
	return 0;
}

static uint32_t search_all(const struct tables *tables, const char *name)
{
	for (uint32_t index = 1; index < tables->hash[1]; index++)
		if (defines(tables, index, name))
			return index;
	return 0;
}

static struct definition find_in(const struct link_map *module, const char *name,
				 const char *version, Elf64_Addr value)
{
	struct tables tables = read_tables(module);

	tables.wanted_version = version;
	tables.wanted_value = value;

	uint32_t index = !tables.symbols || !tables.strings ? 0 :
			 tables.gnu_hash		    ? search_gnu_hash(&tables, name) :
			 tables.hash			    ? search_all(&tables, name) :
							      0;

	if (!index)
		return (struct definition){ 0 };

	Elf64_Sym *symbol = &tables.symbols[index];
	void *address = (void *)(module->l_addr + symbol->st_value);

	if (ELF64_ST_TYPE(symbol->st_info) == STT_GNU_IFUNC)
		address = machine_resolve(address);
	return (struct definition){ address, module, symbol };
}

struct definition dynamic_find_in(const struct link_map *module, const char *name)
{
	return find_in(module, name, NULL, 0);
}

struct definition dynamic_find_at(const struct link_map *module, const char *name,
				  const void *address)
{
	return find_in(module, name, NULL, (uintptr_t)address - module->l_addr);
}

static uint32_t count_symbols(const struct tables *tables)
{
	if (tables->hash)
		return tables->hash[1];

	uint32_t bucket_count = tables->gnu_hash[0], first_symbol = tables->gnu_hash[1], last = 0;
	const uint32_t *buckets = gnu_buckets(tables);

	for (uint32_t i = 0; i < bucket_count; i++)
		last = buckets[i] > last ? buckets[i] : last;
	while (last && !(buckets[bucket_count + last - first_symbol] & 1))
		last++;
	return last + 1;
}

void dynamic_each_own_name(void (*visit)(const char *name))
{
	struct tables tables = read_tables(dynamic_own_module());

	for (uint32_t index = 1, count = count_symbols(&tables); index < count; index++)
		if (tables.symbols[index].st_shndx != SHN_UNDEF)
			visit(tables.strings + tables.symbols[index].st_name);
}

struct definition dynamic_find_version_from(const struct link_map *module, const char *name,
					    const char *version)
{
	struct definition found = { 0 };

	for (; module && !found.address; module = module->l_next)
		found = find_in(module, name, version, 0);
	return found;
}

struct definition dynamic_find_from(const struct link_map *module, const char *name)
{
	return dynamic_find_version_from(module, name, NULL);
}

/* By the relocations: a hash table that is empty does not tell how many symbols there are. */
bool dynamic_imports(const struct link_map *module, const char *const *prefixes, size_t count)
{
	struct tables tables = read_tables(module);

	for (size_t list = 0; tables.symbols && tables.strings && list < 2; list++) {
		for (size_t index = 0; index < tables.relocation_counts[list]; index++) {
			size_t number = ELF64_R_SYM(tables.relocations[list][index].r_info);
			const Elf64_Sym *symbol = &tables.symbols[number];

			for (size_t i = 0; number && symbol->st_shndx == SHN_UNDEF && i < count;
			     i++)
				if (after_prefix(tables.strings + symbol->st_name, prefixes[i]))
					return true;
		}
	}
	return false;
}

static bool needs(const struct link_map *module, const struct link_map *library)
{
	const char *strings = read_tables(module).strings, *name = file_name(library);

	for (const Elf64_Dyn *entry = module->l_ld; strings && entry->d_tag; entry++)
		if (entry->d_tag == DT_NEEDED && is_equal(strings + entry->d_un.d_val, name))
			return true;
	return false;
}

struct definition dynamic_find_for(const struct link_map *module, const char *name)
{
	const struct link_map *own = dynamic_own_module(), *root = module;
	struct definition found = { 0 };

	if (module && module != own) {
		/* The library given to dlopen() heads the scope; what it brought in follows it. */
		for (const struct link_map *other = module->l_prev; other; other = other->l_prev)
			if (needs(other, root))
				root = other;
		for (; root != module->l_next && !found.address; root = root->l_next)
			if (root != own)
				found = dynamic_find_in(root, name);
		for (const struct link_map *other = own->l_next; other && !found.address;
		     other = other->l_next)
			if (needs(module, other))
				found = dynamic_find_in(other, name);
	}
	/* After a tail call, the code that the hook returns to says nothing of the scope. */
	return found.address ? found : dynamic_find_from(own->l_next, name);
}
