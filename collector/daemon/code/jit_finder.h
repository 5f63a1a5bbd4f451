/*
 * JIT finder: opens the files in which one process names its generated code. They lie in folders
 * that anyone may write to, under an id that other processes have had.
 */
#pragma once

#include "collector/symbols/jit_file.h"

struct jit_finder {
	uint32_t pid, inner_pid;
	uint32_t owner;
	uint64_t start_ns;   /* no later than the process started, in CLOCK_MONOTONIC */
	int root_fd;	     /* held, since Java writes its map as it exits; -1 if unknown */
	char *dump_path;     /* as the process sees it, or NULL */
	uint64_t scan_at_ns; /* when its mappings may be searched again */
};

/* Learns what it can while the process runs. `earliest_ns` is no later than its start. */
void jit_finder_init(struct jit_finder *finder, uint32_t pid, uint64_t earliest_ns);
void jit_finder_deinit(struct jit_finder *finder);

void jit_finder_note_dump(struct jit_finder *finder, const char *path);

/* A descriptor of a regular file of a trusted owner, or -1. */
int jit_finder_open(struct jit_finder *finder, enum jit_file_kind kind);
