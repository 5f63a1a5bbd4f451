/* One thread, as the looks at it in /proc find it: whether it is asleep, where, and on what. */
#pragma once

#include "collector/daemon/history/needs.h"
#include "collector/daemon/time/causes.h"
#include "collector/daemon/time/sleepers.h"
#include "collector/daemon/time/wait_books.h"

/* What the looks at all of a tree's threads share. */
struct watch {
	struct ledger *ledger;
	uint32_t event;
	uint64_t interval_ns;
	struct sockets sockets;
};

struct watched_thread {
	struct watch *watch;
	struct process *process;
	struct sleepers *sleepers; /* of that process */
	uint32_t tid;
	uint64_t round; /* the latest that found it */

	struct wait_books books;
	struct thread *thread;
	const struct roster *roster;	  /* of that thread */
	uint64_t seen_ns;		  /* a time at which it was in its latest place */
	uint64_t sleeps;		  /* as last read */
	uint32_t awaited_lock, holder;	  /* as of the latest look */
	uint32_t first_node, first_cause; /* of the first look that found its latest stack */
	bool is_doubtful; /* its stack was cut, perhaps only since the mappings were out of date */
	bool is_hidden, has_ended;
};

static inline uint64_t watch_now_ns(const struct watch *watch)
{
	return clock_now_ns(&watch->ledger->clock);
}

/* For a thread whose agent has told of its end. */
static inline uint64_t thread_off_cpu_ns(const struct thread *thread)
{
	uint64_t life_ns = thread->end_ns - MIN(thread->end_ns, thread->entry.start_ns);

	return life_ns - MIN(life_ns, thread->cpu_ns);
}

/* The first look, which needs the fields up to `tid`, and each later one. Both return whether it
 * lives. If it went while asleep, its place is added to `stalls`. */
bool watched_thread_open(struct watched_thread *watched);
bool watched_thread_look(struct watched_thread *watched, GArray *stalls);
void watched_thread_end(struct watched_thread *watched, GArray *stalls, uint64_t time_ns);

/* The node is 0 unless it is asleep. */
struct capture_stall watched_thread_stall(const struct watched_thread *watched, uint64_t end_ns);
void watched_thread_note_needs(const struct watched_thread *watched, struct needs *needs);
