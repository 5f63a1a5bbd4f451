/*
 * The host's part of --leaks=on. The collector takes any word that looks like a pointer for one, so
 * the hooks leave none behind. Call these only if `agent.seeks_leaks` is set.
 */
#pragma once

#include "agent/writer.h"

void leaks_init(void);

/* Once the allocator has been set up. Until then the next does nothing. */
void leaks_begin_clearing(void);
/* Erases what looks like a pointer in a new block, from `offset` on. Returns `block`. */
void *leaks_clear_block(void *block, size_t offset, size_t size);

/* After the block's record. Tells the collector if the loader or the allocator asked for it. */
void leaks_note_caller(const void *block, struct caller caller);

/* A thread's argument, from before it starts; NULL takes that back. */
void leaks_expect_thread(uint32_t birth, const void *argument);
void leaks_begin_thread(const struct writer *writer);

/* Each looks for calls to the allocator by names that have no hook. */
void leaks_check_module(const struct link_map *module);
void leaks_check_plugins(void);

/* Adds handlers for quick_exit(), and for threads that call exit() while another is in it. */
void leaks_expect_exits(void);
/* Waits for the scan, whichever thread began it. `is_exit_handler` tells exit() from _exit(). */
void leaks_await_scan(bool is_exit_handler);
