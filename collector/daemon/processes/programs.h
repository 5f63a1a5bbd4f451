/*
 * Which program each process runs. Agents announce an exec and report after it; perf sees forks and
 * execs, also where no agent is. Both come in order of time. Each `command` is copied.
 */
#pragma once

#include "collector/daemon/processes/process_table.h"

/* The process is about to run a program, which should report unless there is an `obstacle`. */
void programs_await(struct process *process, struct capture_command command, uint32_t obstacle,
		    uint64_t ticks);

/* The messages of `image`. */
void programs_on_image(struct processes *processes, struct image *image,
		       const struct wire_image *wire, struct capture_command command,
		       uint64_t ticks);
void programs_on_exec(struct processes *processes, struct image *image,
		      const struct wire_exec *wire, struct capture_command command, uint64_t ticks);
void programs_on_exec_failed(struct processes *processes, struct image *image, uint32_t pid);

/* What perf has seen. Ids are in space 0. */
struct process *programs_saw_fork(struct processes *processes, uint32_t pid, uint32_t parent_pid,
				  uint64_t ticks);
struct process *programs_saw_running(struct processes *processes, uint32_t pid, uint64_t ticks);
void programs_saw_exec(struct processes *processes, struct process *process, const char *name,
		       uint64_t ticks);
/* Tries again, if need be: perf tells of an exec before /proc has its arguments. */
void programs_read_arguments(struct process *process);

/* That of the program which it runs now, listed provisionally if need be. */
struct roster *programs_roster(struct processes *processes, struct process *process);

/* The process has no more to tell. Afterwards it has a roster. */
void programs_settle(struct processes *processes, struct process *process);
