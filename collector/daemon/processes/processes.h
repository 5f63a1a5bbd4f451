/* Watches a tree's processes run and end, through their messages and through the kernel. */
#pragma once

#include "collector/daemon/processes/process_table.h"

/* `waits` is borrowed, and may be NULL. */
struct processes *processes_new(struct ledger *ledger, struct tree_header *header,
				bool measures_heap, struct waits *waits);
void processes_free(struct processes *processes);

/* The first process. `command` is copied. */
struct process *processes_add_command(struct processes *processes, uint32_t outer_pid,
				      uint32_t outer_ppid, struct capture_command command,
				      uint32_t obstacle);

/* The image with this id on the wire, which is new and unreported if need be. */
struct image *processes_image(struct processes *processes, uint32_t id);

/* The messages of `image`. */
void processes_on_exit(struct processes *processes, struct image *image,
		       const struct thread *thread, const struct wire_exit *wire, uint64_t ticks);
void processes_on_reaped(struct processes *processes, struct image *image,
			 const struct wire_reaped *wire, uint64_t ticks);

void processes_set_ending(struct processes *processes, struct process *process, int wait_status,
			  uint64_t ticks);

/*
 * These two go around each drain, and the first before its clock is read. What has died by then
 * has no records left afterwards, and is settled.
 */
void processes_watch(struct processes *processes);
void processes_settle(struct processes *processes, uint64_t ticks);

/* Whether the heap of any running process is recorded. */
bool processes_have_heap(const struct processes *processes);
bool processes_all_settled(const struct processes *processes);

/* Settles the rest. Those that have not ended get a gap for `obstacle`, unless that is none. */
void processes_finish(struct processes *processes, uint32_t obstacle, uint64_t ticks);

/* Frees those whose indexes are in the set. Nothing else may still lead to them. */
void processes_forget(struct processes *processes, GHashTable *indexes);
