/* Where one process has its code. One thread at a time. */
#pragma once

#include <glib.h>

#include "collector/sampling/unwind_table.h"
#include "protocol/records.h"

#define NARROW_VDSO_NAME "linux-gate.so.1"

/* A mapped file, as the kernel describes it. */
struct mapped_file {
	struct wire_module wire; /* the build id may be missing though the file has one */
	uint64_t inode;		 /* given where it is */
	const char *path;
};

struct code_file {
	struct module *module;	    /* NULL for generated code */
	struct unwind_table *table; /* NULL if there is none, or the file could not be had */
};

/* Looks a file up when a sample first falls in it. The result must outlast the address spaces. */
struct file_finder {
	struct code_file (*find)(void *context, uint32_t pid, const struct mapped_file *file);
	void *context;
};

struct code_address {
	struct code_file file;
	uint64_t address; /* in the file, or for generated code in the process */
};

struct address_space;

/* A copy of `parent`, or empty if that is NULL. */
struct address_space *address_space_new(uint32_t pid, const struct address_space *parent,
					struct file_finder finder);
void address_space_free(struct address_space *space);

/* Replaces whatever was there: the kernel does not tell of unmapping. */
void address_space_map(struct address_space *space, uint64_t start, uint64_t size, uint64_t offset,
		       const struct mapped_file *file);
/* The same for all that /proc lists now, if anything. */
void address_space_read_maps(struct address_space *space);

/* Returns false if there is no code at `address`. */
bool address_space_find(struct address_space *space, uint64_t address, struct code_address *found);
