/* Finds the files behind mappings of code, from what the kernel says of them. */
#pragma once

#include <stdbool.h>

#include "protocol/records.h"

/* As the loader calls it. */
#define VDSO_NAME "linux-vdso.so.1"

/* Whether a mapping with this name is memory that its process has filled. */
bool code_files_is_generated(const char *path);

/* A copy of the collector's own vDSO, which is every 64-bit process's; or -1. */
int code_files_open_vdso(void);

/* Opens the file if it is still that inode, and reads its build id. Returns -1 otherwise. */
int code_files_open(uint32_t pid, const char *path, uint64_t inode, struct wire_module *wire);

/* `libz.so.1` for `libz.so.1.2.13`, if that leads to it; otherwise `path`. For g_free(). */
char *code_files_usual_name(const char *path);
