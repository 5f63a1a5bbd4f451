#include "agent/modules.h"

#include <dlfcn.h>
#include <string.h>
#include <sys/auxv.h>

#include "agent/dynamic.h"
#include "agent/leaks.h"
#include "agent/libc.h"
#include "agent/memory.h"
#include "agent/module_search.h"
#include "agent/rules.h"

/* Marks an entry that a thread is still filling in. */
#define RESERVED ((const struct link_map *)1)

_Atomic uint32_t modules_loader_frees;

static int (*find_object)(void *address, struct dl_find_object *result);
static uint32_t offered_count;
static char program_path[PATH_MAX];
/* Unlike the path, this still leads to a program that has been deleted. */
static const char *program_file = "/proc/self/exe";

void modules_init(void)
{
	struct module loader;

	find_object = dynamic_find_from(dynamic_first_module(), "_dl_find_object").address;
	/* With no base, the kernel ran the loader as the program, and the loader ran this one. */
	if (!getauxval(AT_BASE) ||
	    sys(readlinkat, AT_FDCWD, program_file, program_path, sizeof(program_path) - 1) <= 0) {
		struct line path = LINE_OVER(program_path);

		line_add_absolute(&path, (const char *)getauxval(AT_EXECFN) ?: "");
		program_file = program_path;
	}
	if (module_find(
		    (uintptr_t)dynamic_find_from(dynamic_first_module(), "__tls_get_addr").address,
		    &loader)) {
		agent.loader_start = loader.start;
		agent.loader_size = loader.end - loader.start;
	}
}

static bool read_segments_at(uintptr_t address, struct module *module)
{
	const Elf64_Ehdr *header = (const Elf64_Ehdr *)address;

	if (memcmp(header->e_ident, ELFMAG, SELFMAG) != 0 ||
	    header->e_phoff + header->e_phnum * sizeof(Elf64_Phdr) > MACHINE_PAGE_MIN)
		return false;
	module->segments = (const Elf64_Phdr *)(address + header->e_phoff);
	module->segment_count = header->e_phnum;
	return true;
}

/* Widens `module` to all its segments. Its ELF header is likely to be at `first_page`. */
static void read_segments(struct module *module, uintptr_t first_page)
{
	if (!module->map->l_prev) {
		module->segments = (const Elf64_Phdr *)getauxval(AT_PHDR);
		module->segment_count = getauxval(AT_PHNUM);
	} else if (!(first_page && read_segments_at(first_page, module)) &&
		   memory_is_readable(module->map->l_addr)) {
		read_segments_at(module->map->l_addr, module);
	}
	for (size_t i = 0; i < module->segment_count; i++) {
		const Elf64_Phdr *segment = &module->segments[i];
		uintptr_t start = module->map->l_addr + segment->p_vaddr;

		if (segment->p_type == PT_LOAD && start < module->start)
			module->start = start;
		if (segment->p_type == PT_LOAD && start + segment->p_memsz > module->end)
			module->end = start + segment->p_memsz;
		if (segment->p_type == PT_GNU_EH_FRAME)
			module->tables.header = (const uint8_t *)start;
	}
	module->tables.start = (const uint8_t *)module->start;
	module->tables.end = (const uint8_t *)module->end;
}

static bool search_modules(uintptr_t address, struct module *module)
{
	const struct link_map *neighbours[MODULE_NEIGHBOURS];

	module_search(address, neighbours);
	for (size_t i = 0; i < MODULE_NEIGHBOURS; i++) {
		if (!neighbours[i])
			continue;
		*module = (struct module){ .map = neighbours[i], .start = UINTPTR_MAX };
		read_segments(module,
			      dynamic_first_table(module->map) & -(uintptr_t)MACHINE_PAGE_SIZE);
		if (address >= module->start && address < module->end)
			return true;
	}
	return false;
}

bool module_find(uintptr_t address, struct module *module)
{
	struct dl_find_object found;

	if (!find_object)
		return !libc.obstacle && search_modules(address, module);
	if (find_object((void *)address, &found) != 0)
		return false;
	/* For a module with holes, the range is that of one segment. */
	*module = (struct module){
		.map = found.dlfo_link_map,
		.start = (uintptr_t)found.dlfo_map_start,
		.end = (uintptr_t)found.dlfo_map_end,
		.tables.header = found.dlfo_eh_frame,
	};
	read_segments(module, module->start);
	/* The kernel leaves the loader's holes open, for the vDSO or generated code to fill. */
	return module->start != agent.loader_start || !module->segment_count ||
	       module_segment(module, address);
}

const Elf64_Phdr *module_segment(const struct module *module, uintptr_t address)
{
	for (size_t i = 0; i < module->segment_count; i++) {
		const Elf64_Phdr *segment = &module->segments[i];

		if (segment->p_type == PT_LOAD &&
		    address - module->map->l_addr - segment->p_vaddr < segment->p_memsz)
			return segment;
	}
	return NULL;
}

static void read_build_id(const struct module *module, const Elf64_Phdr *notes,
			  struct wire_module *wire)
{
	uintptr_t next = module->map->l_addr + notes->p_vaddr, end = next + notes->p_memsz;
	uintptr_t mask = notes->p_align == 8 ? 7 : 3;

	if (!module_segment(module, next))
		return;
	while (next + sizeof(Elf64_Nhdr) <= end) {
		const Elf64_Nhdr *note = (const Elf64_Nhdr *)next;
		uintptr_t contents = ((uintptr_t)(note + 1) + note->n_namesz + mask) & ~mask;

		next = (contents + note->n_descsz + mask) & ~mask;
		if (next <= end && note->n_type == NT_GNU_BUILD_ID && note->n_namesz == 4 &&
		    !memcmp(note + 1, "GNU", 4) && note->n_descsz <= WIRE_BUILD_ID_MAX) {
			wire->build_id_size = note->n_descsz;
			memcpy(wire->build_id, (const void *)contents, note->n_descsz);
		}
	}
}

/* The host may have changed its folder since it loaded the module by a relative name. */
static void correct_path(const struct module *module, struct line *path)
{
	const Elf64_Phdr *first = module_segment(module, module->start);
	uintptr_t page_mask = -(uintptr_t)MACHINE_PAGE_SIZE;
	char link_text[64];
	struct line link = LINE_OVER(link_text);

	if (!first || sys(faccessat, AT_FDCWD, path->text, F_OK) == 0)
		return;
	line_add(&link, "/proc/self/map_files/");
	line_add_digits(&link, module->start & page_mask, 16);
	line_add(&link, "-");
	line_add_digits(&link, (module->start + first->p_filesz + ~page_mask) & page_mask, 16);

	long length = sys(readlinkat, AT_FDCWD, link_text, path->text, path->capacity - 1);

	if (length > 0)
		path->text[path->length = (size_t)length] = 0;
}

/* Fills in `wire` and the path after it, which has room for PATH_MAX. Returns the size of both. */
static size_t describe(const struct module *module, uint32_t id, struct wire_module *wire)
{
	struct line path = line_over((char *)(wire + 1), PATH_MAX);
	const char *name = module->map->l_prev ? module->map->l_name : program_path;

	*wire = (struct wire_module){ .id = id };
	for (size_t i = 0; i < module->segment_count; i++)
		if (module->segments[i].p_type == PT_NOTE)
			read_build_id(module, &module->segments[i], wire);
	if (*name != '/' && strchr(name, '/') && !agent.confined) {
		line_add_absolute(&path, name);
		correct_path(module, &path);
	} else {
		line_add(&path, name);
	}
	return sizeof(*wire) + path.length;
}

static struct known_module *find_known(const struct link_map *map)
{
	uint32_t used = atomic_load(&agent.modules_used);

	for (uint32_t i = 0; i < used && i < MAX_MODULES; i++)
		if (atomic_load(&agent.modules[i].map) == map)
			return &agent.modules[i];
	return NULL;
}

static struct known_module *reserve_known(void)
{
	while (atomic_load(&agent.modules_used) <= MAX_MODULES) {
		struct known_module *known = find_known(NULL);
		const struct link_map *none = NULL;

		if (!known)
			atomic_fetch_add(&agent.modules_used, 1);
		else if (atomic_compare_exchange_strong(&known->map, &none, RESERVED))
			return known;
	}
	return NULL;
}

/* Those that were loaded at the start stay, so the list is safe to follow that far. */
static bool was_offered(const struct link_map *map)
{
	const struct link_map *next = dynamic_first_module();

	for (uint32_t i = 1; i < offered_count && next != map; i++)
		next = next ? next->l_next : NULL;
	return next == map;
}

uint32_t module_id(struct writer *writer, const struct module *module)
{
	struct known_module *known = find_known(module->map);

	if (known)
		return known->id;

	struct wire_module *wire = message_begin(writer, sizeof(*wire) + PATH_MAX);

	if (!wire || !(known = reserve_known()))
		return 0;
	known->start = module->start;
	known->end = module->end;
	known->id = atomic_fetch_add(&agent.last_module, 1) + 1;
	message_end(writer, MESSAGE_MODULE, describe(module, known->id, wire));
	/* Generated code may have been here before. */
	rules_forget(module->start, module->end);
	/* After the message, so that another thread's use of the id comes later than that. */
	atomic_store(&known->map, module->map);
	/* Plugins unpacked to temporary files are soon deleted. */
	if (!was_offered(module->map)) {
		tree_ring_doorbell(agent.header);
		if (agent.seeks_leaks)
			leaks_check_module(module->map);
	}
	return known->id;
}

void modules_send_files(int socket)
{
	static struct {
		struct wire_module wire;
		char path[PATH_MAX];
	} packet;
	struct module module;

	for (const struct link_map *map = dynamic_first_module(); map; map = map->l_next) {
		offered_count++;
		if (map->l_ld == _DYNAMIC || !module_find((uintptr_t)map->l_ld, &module))
			continue;

		size_t size = describe(&module, 0, &packet.wire);
		const char *file = map->l_prev ? packet.path : program_file;
		struct packet_fds fds = { { file[0] == '/' ? sys_open(file, O_RDONLY) : -1 }, 1 };

		if (fds.fds[0] < 0)
			continue;

		int result = packet_send(socket, PACKET_MODULE, &packet, size, &fds);

		packet_fds_close(&fds);
		if (result < 0)
			return;
	}
}

void modules_forget_unloaded(void)
{
	uint32_t used = atomic_load(&agent.modules_used);
	struct module found;

	for (uint32_t i = 0; i < used && i < MAX_MODULES; i++) {
		const struct link_map *map = atomic_load(&agent.modules[i].map);

		if (map && map != RESERVED &&
		    (!module_find(agent.modules[i].start, &found) || found.map != map))
			modules_note_loader_free(map);
	}
}

void modules_note_loader_free(const void *block)
{
	atomic_fetch_add(&modules_loader_frees, 1);
	/* Two threads may each have announced the module. */
	for (struct known_module *known; (known = find_known(block));) {
		rules_forget(known->start, known->end);
		atomic_store(&known->map, NULL);
		atomic_store(&image.epoch, atomic_fetch_add(&agent.latest_epoch, 1) + 1);
	}
}
