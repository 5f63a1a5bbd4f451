/*
 * ELF file: sections of one file, copied into memory. The file is never mapped, since truncating a
 * mapped file raises SIGBUS in its reader. Take the sections that are needed, then call
 * elf_file_finish(); they last until the file is freed.
 */
#pragma once

#include <gelf.h>
#include <glib.h>
#include <stdbool.h>
#include <sys/stat.h>

#include "collector/base/cursor.h"

struct elf_file {
	Elf *elf;
	int fd; /* -1 once finished, and for a file in memory */
	char *path;
	struct stat opened;
	GPtrArray *buffers; /* what `elf` points into but does not own */
};

/* Takes over `fd` and notes the file's state. Reads nothing. */
struct elf_file *elf_file_new(int fd, const char *path);

/* Reads the headers. False unless this is unchanged ELF in the machine's byte order. */
bool elf_file_begin(struct elf_file *file);

/* Both of the above. NULL on failure. */
struct elf_file *elf_file_open(const char *path);

/* The file that MiniDebugInfo packs into `file`, or NULL. */
struct elf_file *elf_file_open_embedded(struct elf_file *file);

/* Closes the descriptor. False if the file has changed, so that what was read may be wrong. */
bool elf_file_finish(struct elf_file *file);

void elf_file_free(struct elf_file *file);
typedef struct elf_file elf_file;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(elf_file, elf_file_free)

/* The first such section that has contents, or NULL. */
Elf_Scn *elf_file_section(struct elf_file *file, const char *name);
Elf_Scn *elf_file_section_of_type(struct elf_file *file, GElf_Word type);

/* "" if it has none. */
const char *elf_file_section_name(struct elf_file *file, const GElf_Shdr *header);

/* A string in the section with this index. NULL if there is none, or it is empty. */
const char *elf_file_string(struct elf_file *file, size_t section, size_t offset);

/* Copies bytes from the file, keeping none. False unless all are there. */
bool elf_file_read(struct elf_file *file, uint64_t offset, size_t size, void *ret);

/* EM_NONE unless it is a 64-bit file. */
unsigned elf_file_machine(struct elf_file *file);

/* Inflates a zlib section faster than libelf would, if libdeflate is installed. */
void elf_file_inflate(struct elf_file *file, Elf_Scn *section);

/* Whether the file has the checksum that .gnu_debuglink gives. */
bool elf_file_has_crc(struct elf_file *file, uint32_t crc);

/* Empty if `section` is NULL or cannot be read. */
struct cursor elf_section_bytes(Elf_Scn *section);

/* The same for a table of strings, which is cut after its last NUL. */
struct cursor elf_section_strings(Elf_Scn *section);

/* Empty if there is none. */
struct cursor elf_build_id(Elf *elf);
bool elf_has_build_id(Elf *elf, struct cursor build_id);
