/*
 * Symbols: names, inlined calls and source lines for addresses in one ELF file.
 *
 * Lookups in one file take turns, and those in separate files run in parallel. The file
 * is untrusted and may be truncated or rewritten at any moment: that costs names, never a crash or
 * a wrong name.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

enum symbols_level {
	SYMBOLS_UNREADABLE, /* not ELF, or changed since it was opened */
	SYMBOLS_EXPORTED,   /* stripped: only the dynamic symbols */
	SYMBOLS_NAMES,	    /* a full symbol table */
	SYMBOLS_LINES,	    /* debug information */
};

/* One function on the way to an address. The strings last until the file is closed. */
struct symbol_place {
	/*
	 * Demangled, without a return type, a version or a clone suffix. NULL where no symbol
	 * covers the address; an inlined call always has a name.
	 */
	const char *name;
	const char *linkage_name; /* as in the file; NULL if that is the same as `name` */
	/* For a function that is local to a source file, that file's name, without folders. */
	const char *home;
	const char *source; /* NULL if unknown */
	uint32_t line;	    /* 0 if unknown */
	/* For a nameless place: its function's start in .eh_frame, or else the address itself. */
	uint64_t start;
};

struct symbol_file;

/* Call once, before any thread starts. Nothing is downloaded unless `use_debuginfod` is set. */
void symbols_init(bool use_debuginfod);

/* Looks for debug files under `directory` too, as under /usr/lib/debug. Before any thread starts.
 */
void symbols_add_debug_directory(const char *directory);

/* Whether the ELF file has this build id. Cheap: it reads only the headers and notes. */
bool symbols_has_build_id(int fd, const uint8_t *build_id, size_t size);

/*
 * Takes over `fd` and notes the file's state; reading waits for the first lookup. `path` is where
 * the file was, to find debug files beside it. Never fails.
 */
struct symbol_file *symbol_file_open(int fd, const char *path);
/*
 * The running kernel, with its modules and BPF programs. It is unreadable where /proc/kallsyms is
 * missing or hides addresses. Its nameless places have `start` 0, to give no address away.
 */
struct symbol_file *symbol_file_open_kernel(void);
void symbol_file_close(struct symbol_file *file);

/*
 * Takes over a file that has had no lookup, and returns it or an equal one that is shared already,
 * so that a collector reads libc once for all its trees. Each user closes what it got.
 */
struct symbol_file *symbol_file_share(struct symbol_file *file);

/*
 * Replaces the contents of `places` (struct symbol_place) with at least one place: the real
 * function first, then each call inlined into it. A place's line is that of the next call, or for
 * the last one of `address`, which is an ELF virtual address inside an instruction.
 */
void symbol_file_resolve(struct symbol_file *file, uint64_t address, GArray *places);

/*
 * The demangled name of the variable that holds `address`, or NULL. Only with a name does `*offset`
 * change, to that of the address in the variable.
 */
const char *symbol_file_find_variable(struct symbol_file *file, uint64_t address, uint64_t *offset);

/* What lookups have to work with. Like the first lookup, it reads the file and closes `fd`. */
enum symbols_level symbol_file_level(struct symbol_file *file);
