/*
 * The perf events of one process tree: one of each kind for each CPU, inherited by every later
 * thread and child. All kinds on a CPU share one buffer.
 */
#pragma once

#include <linux/perf_event.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "collector/sampling/perf_grant.h"

/* CPU time, and then EVENT_NAMES in their order. */
enum event_kind {
	EVENT_CPU,
	EVENT_CYCLES,
	EVENT_INSTRUCTIONS,
	EVENT_CACHE_MISSES,
	EVENT_BRANCH_MISSES,
	EVENT_PAGE_FAULTS,
	EVENT_KINDS
};

#define PERF_BUFFER_DEFAULT (2u << 20)
#define PERF_BUFFER_MIN (128u << 10)

struct perf_request {
	uint32_t pid;
	uint32_t kinds; /* a bit for each */
	uint32_t frequency;
	uint32_t buffer_bytes; /* for each CPU, a power of two. It is halved until it is allowed. */
	bool starts_at_exec;
};

/* An event on a thread that was there before the recording, and so inherited none. */
struct perf_extra {
	int fd;
	enum event_kind kind;
	uint64_t id;
};

struct perf_buffer {
	int cpu;
	int fds[EVENT_KINDS]; /* -1 for a kind that is not open */
	uint64_t ids[EVENT_KINDS];
	int owner_fd; /* the one of them that is mapped, and reports forks and mappings */
	struct perf_event_mmap_page *page; /* the records follow it */
	struct perf_extra *extras;
	unsigned extra_count;
};

struct perf_events {
	struct perf_grant grants[EVENT_KINDS];
	struct perf_buffer *buffers; /* none if no kind is open */
	unsigned buffer_count;
	uint32_t buffer_bytes, stack_bytes;
	/* Only counts them, since an event stands still while a burst has it throttled; or -1. */
	int fault_counter_fd;
};

/* Opens what it can, and returns whether that is anything. Close `events` either way. */
bool perf_events_open(struct perf_events *events, const struct perf_request *request);
void perf_events_close(struct perf_events *events);

/* As the kernel gives it. */
struct perf_count {
	uint64_t value;
	uint64_t enabled_ns, running_ns; /* the second is less if it had to share a counter */
	uint64_t lost;			 /* records that found no room, if it counts those */
};

/* An open kind's total over the whole tree. The second stops it first. */
struct perf_count perf_events_read(const struct perf_events *events, enum event_kind kind);
struct perf_count perf_events_stop(const struct perf_events *events, enum event_kind kind);

/*
 * Between a task and its children, the kernel switches by swapping their events, which is many
 * times cheaper. But the task's running period then ends with the child. While the descriptor that
 * this returns is open, the task's events are unlike its later children's, and stay with it. May be
 * -1.
 */
int perf_events_pin(uint32_t tid);

const char *perf_event_name(enum event_kind kind);
