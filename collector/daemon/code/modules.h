/* The files that a tree's code lies in, and the frames in them, each once however many use it. */
#pragma once

#include "collector/daemon/code/namer.h"
#include "collector/sampling/address_space.h"

struct modules;
struct module;

/* `unwinds` says that modules_finder() will be used. */
struct modules *modules_new(struct capture_writer *writer, bool unwinds);
void modules_free(struct modules *modules);

/* Takes over a file that process `pid` opened as it joined. Any thread may call this. */
void modules_offer(struct modules *modules, uint32_t pid, const struct wire_module *wire,
		   const char *path, int fd);

/*
 * A module of process `pid`, or 0 if that is unknown. `offered_by` is the process whose offers
 * apply: for a fork child, an ancestor.
 */
struct module *modules_find(struct modules *modules, uint32_t pid, uint32_t offered_by,
			    const struct wire_module *wire, const char *path);

/* Does the same for a file that the kernel has seen it map, on any thread. */
struct file_finder modules_finder(struct modules *modules);

struct module *modules_kernel(struct modules *modules);

/* The frame's index in the capture. */
uint32_t modules_frame(struct modules *modules, struct module *module, uint64_t address);

/* Lists a lock whose `offset` is its address in the module's file, and returns its index. */
uint32_t modules_add_lock(struct modules *modules, struct module *module, struct capture_lock lock);

struct namer *modules_namer(const struct modules *modules);

/* See namer_collect(). */
bool modules_collect_names(struct modules *modules, uint64_t wait_us);
