/* The files that a tree's code lies in, and the frames in them, each once however many use it. */
#pragma once

#include "collector/daemon/namer.h"
#include "protocol/records.h"

struct modules;
struct module;

struct modules *modules_new(struct capture_writer *writer);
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

/* The frame's index in the capture. `module` is NULL for generated code. */
uint32_t modules_frame(struct modules *modules, struct module *module, uint64_t address);

/* See namer_collect(). */
bool modules_collect_names(struct modules *modules, uint64_t wait_us);
