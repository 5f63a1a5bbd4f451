/* Machine code: an ELF file's instructions as bytes, and what the addresses in them stand for. */
#pragma once

#include "collector/symbols/elf_file.h"

struct machine_code;

/* `file` must outlive the result, and stay unfinished while it is in use. */
struct machine_code *machine_code_open(struct elf_file *file);
void machine_code_close(struct machine_code *code);

/* The bytes from `address` to the end of its executable section; empty if it is in none. */
struct cursor machine_code_bytes(const struct machine_code *code, uint64_t address);

bool machine_code_is_plt(const struct machine_code *code, uint64_t address);

struct extent {
	uint64_t start, end;
	const char *linkage_name; /* NULL if only .eh_frame tells of it */
};

/* The function, or the separate part of one, that holds the address. */
bool machine_code_function(struct machine_code *code, uint64_t address, struct extent *ret);
/* The variable that holds the address. */
bool machine_code_variable(const struct machine_code *code, uint64_t address, struct extent *ret);

/* What the loader puts in an entry of the GOT. */
struct slot {
	const char *linkage_name; /* a symbol's address, or if this is NULL... */
	uint64_t target;	  /* ...this one, or that which the function there chooses */
};

bool machine_code_slot(const struct machine_code *code, uint64_t address, struct slot *ret);
