/*
 * Finds where a tree's threads wait, by looking at each in /proc every few milliseconds. That takes
 * no perf event and no hook, and costs a thread nothing however often it sleeps.
 */
#pragma once

#include "collector/daemon/history/needs.h"
#include "collector/daemon/processes/process_table.h"

/* Lists the event in the capture. Returns NULL, and says so there, if the kernel cannot tell. */
struct waits *waits_new(struct ledger *ledger);
void waits_free(struct waits *waits);

/* After a drain. Does nothing until a look is due. */
void waits_poll(struct waits *waits, struct processes *processes);
uint64_t waits_due_in_us(const struct waits *waits);

/* For one that has `waits`, when it or the recording has ended. Lists where its threads were. */
void waits_end_process(struct waits *waits, struct process *process, uint64_t time_ns);

/* Closes the books of its threads. Those that are found after the pause get new ones. */
void waits_pause_process(struct process *process, uint64_t time_ns);
/* For one that has `waits` and goes on: writes its sums so far; lists where its threads are now. */
void waits_catch_up(struct process *process);
void waits_write_stalls(const struct process *process, struct capture_writer *writer,
			uint64_t time_ns);
void waits_note_needs(const struct process *process, struct needs *needs);
