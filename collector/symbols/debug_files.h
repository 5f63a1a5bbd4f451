/* Debug files: finds the separate files that describe a binary, and refuses other builds' files. */
#pragma once

#include "collector/symbols/elf_file.h"

/* Both before any thread starts. */
void debug_files_use_debuginfod(bool use);
void debug_files_add_directory(const char *directory);

/* By build id, then .gnu_debuglink, then debuginfod if allowed. NULL if there is none. */
struct elf_file *debug_files_find(struct elf_file *binary);

/* The file into which dwz moved what `debug` shares with others, or NULL. */
struct elf_file *debug_files_find_shared(struct elf_file *debug);
