/*
 * Delegates: local functions of a stripped file that do all the work of an exported one. They are
 * the versions that an indirect function such as memcpy chooses from, and what the vDSO jumps to.
 */
#pragma once

#include "collector/symbols/symbol_table.h"

struct delegates;

/* `symbols` must outlive the result. Never fails. */
struct delegates *delegates_read(struct elf_file *file, struct symbol_table *symbols);
void delegates_free(struct delegates *delegates);

/* The exported function whose delegate starts at `start`, or NULL. */
const struct function_name *delegates_find(const struct delegates *delegates, uint64_t start);
