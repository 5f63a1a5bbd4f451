/*
 * One thread's time off the CPU. The kernel's counters say exactly how much that is, and looks at
 * the thread say where: the time between two looks goes to the sleeps that they found.
 */
#pragma once

#include "collector/daemon/processes/roster.h"
#include "collector/daemon/timeline/tags.h"
#include "collector/sampling/task.h"

/* A sum that is not yet in the capture. */
struct open_stretch {
	struct capture_account account;
	uint64_t start_ns, end_ns, weight;
};

struct wait_look {
	uint64_t time_ns;
	struct task_times times;
	struct capture_account place; /* where it is asleep. The node is 0 if it is running */
	uint64_t held_ns;	      /* by the collector, since the look before */
};

#define WAIT_BOOKS_OPEN_MAX 4

struct wait_books {
	struct samples *samples;
	uint32_t event;
	uint64_t looked_ns, booked_ns;
	struct task_times times;
	struct capture_account place; /* of the latest look */
	uint64_t asleep_since_ns;
	/* Time that is neither running nor runnable, and has no place yet. It may be overstated. */
	int64_t unplaced_ns;
	uint64_t unplaced_since_ns;
	struct open_stretch open[WAIT_BOOKS_OPEN_MAX];
	const struct tags *tags;
	uint64_t stay_ns; /* in the zones of `place` */
	struct wait_look deferred;
	struct thread *deferred_thread; /* NULL if no look is deferred */
};

/* A thread that is asleep at the first look is taken to have been so from `since_ns`. */
void wait_books_open(struct wait_books *books, struct samples *samples, uint32_t event,
		     const struct wait_look *look, uint64_t since_ns, bool is_new_thread);
void wait_books_add(struct wait_books *books, const struct wait_look *look);
/*
 * The same in two steps, with a drain between them. Only that tells which zones and which fiber the
 * thread was in at `seen_ns`, when the look found its place.
 */
void wait_books_defer(struct wait_books *books, const struct wait_look *look,
		      const struct tags *tags, struct thread *thread, uint64_t seen_ns);
void wait_books_catch_up(struct wait_books *books);

/* Whether so much sleep has escaped the looks that it should be written off. */
bool wait_books_are_behind(const struct wait_books *books, uint64_t interval_ns);
/* `kind` is UNKNOWN; or RUNNABLE if it never slept, so that a hypervisor or interrupts had it. */
void wait_books_write_off(struct wait_books *books, enum capture_frame_kind kind);

/* A sleep in progress is taken to have lasted until `until_ns`. */
void wait_books_close(struct wait_books *books, uint64_t until_ns);
/* Writes all that has been booked. */
void wait_books_write(struct wait_books *books);
