/* Looks at another process's threads through /proc, without stopping them. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* Since the thread began. While it is on a CPU or queued for one, the times lag. */
struct task_times {
	uint64_t running_ns, runnable_ns;
	uint64_t turns; /* how often it has been given a CPU */
};

enum task_state {
	TASK_GONE,
	TASK_RUNNING, /* or ready to */
	TASK_ASLEEP,
	TASK_HIDDEN, /* asleep, in a process that may not be traced */
};

struct task_call {
	int64_t number; /* of the system call, or -1 outside one */
	uint64_t arguments[6];
	uint64_t sp, pc;
};

/* Of uint32_t. */
GArray *task_list(uint32_t pid);

/* Returns false if the thread is gone, or the kernel keeps no such count. */
bool task_read_times(uint32_t pid, uint32_t tid, struct task_times *times);
/* Fills in `call` for TASK_ASLEEP. */
enum task_state task_read_call(uint32_t pid, uint32_t tid, struct task_call *call);
/* What follows the name, which may hold any character, in the text of a `stat` file; or "". */
const char *task_stat_fields(const char *stat);
/* The letter that ps shows, or 0. */
char task_read_letter(uint32_t pid, uint32_t tid);
/* Whether it is gone, on its way out, or about to be taken down with its process. */
bool task_is_dying(uint32_t pid, uint32_t tid);
/* How often it has gone to sleep. This one is slow. */
uint64_t task_read_sleeps(uint32_t pid, uint32_t tid);
/* Empty if unknown. */
void task_read_name(uint32_t pid, uint32_t tid, char *name, size_t size);

/* Returns how many bytes it got, which is fewer where the mapping ends. */
size_t task_read_memory(uint32_t tid, uint64_t address, void *bytes, size_t size);
