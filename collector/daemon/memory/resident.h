/* Each process's highest resident memory, without the profiler's. */
#pragma once

#include "collector/daemon/processes/process_table.h"

/* A reading of the kernel's high-water mark, or 0. */
void resident_note(struct process *process, uint64_t bytes);
/* One from which the agent has taken the size of its rings. */
void resident_note_early(struct process *process, uint64_t bytes);
/* A present size, from which all of the profiler's has been taken. */
void resident_note_present(struct process *process, uint64_t bytes);

/* A fork child that merely calls exec was as large as its parent, which says nothing about it. */
void resident_forget_fork(struct process *process);
