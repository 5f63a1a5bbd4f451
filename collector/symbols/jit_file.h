/*
 * JIT file: follows a perf map or a jitdump while its runtime writes it. The file is untrusted, and
 * may be cut or written anew at any moment. Times are of CLOCK_MONOTONIC.
 */
#pragma once

#include "collector/symbols/jit_table.h"

enum jit_file_kind { JIT_FILE_DUMP, JIT_FILE_MAP, JIT_FILE_KINDS };

struct jit_file;

/* `start_ns` is when the program started. Nothing is read until there is a descriptor. */
struct jit_file *jit_file_new(enum jit_file_kind kind, uint64_t start_ns);
void jit_file_free(struct jit_file *file);

/* Takes over `fd`, and reads it unless it was last written before the program started. */
void jit_file_follow(struct jit_file *file, int fd);
/* Whether it has no descriptor, or one of a file that was deleted. */
bool jit_file_is_missing(const struct jit_file *file);

/* Reads what has been added. Where entries have no time, frequent calls narrow it down. */
void jit_file_update(struct jit_file *file);

/* Whether it stops within an entry, so that more must be waiting in the runtime's buffer. */
bool jit_file_is_behind(const struct jit_file *file);

const struct jit_table *jit_file_table(const struct jit_file *file);

uint64_t jit_now_ns(void);
