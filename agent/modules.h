/* The loaded executables and libraries: finding them without a lock, and telling the collector. */
#pragma once

#include "agent/writer.h"
#include "protocol/cfi.h"

struct module {
	const struct link_map *map;
	const Elf64_Phdr *segments;
	size_t segment_count;
	uintptr_t start, end;
	struct cfi_tables tables;
};

void modules_init(void);

extern const char __ehdr_start[] __attribute__((visibility("hidden")));

/* Whether this code is libprof.so's. The dynamic section follows the code, whatever the linker. */
static inline bool module_is_own(uintptr_t address)
{
	return address >= (uintptr_t)__ehdr_start && address < (uintptr_t)_DYNAMIC;
}

bool module_find(uintptr_t address, struct module *module);
/* The loaded segment that holds `address`, or NULL. */
const Elf64_Phdr *module_segment(const struct module *module, uintptr_t address);

/* The module's id, announced on its first use; 0 if that cannot be done. */
uint32_t module_id(struct writer *writer, const struct module *module);

/* Hands the collector the files loaded so far, in case they are deleted or replaced later. */
void modules_send_files(int socket);

/* Called with each block that the loader frees. The last trace of an unloaded module is one. */
COLD void modules_note_loader_free(const void *block);

/* The same by a search, for a host whose free() is not the hook. */
void modules_forget_unloaded(void);

/* Grows whenever a module may have been unloaded. */
extern __attribute__((visibility("hidden"))) _Atomic uint32_t modules_loader_frees;
