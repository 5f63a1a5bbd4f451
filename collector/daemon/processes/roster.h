/*
 * Roster: one image of the capture, and its threads. The agent and the kernel's samples both tell
 * of those, in either order, and a program that has no agent has only the second.
 */
#pragma once

#include "collector/daemon/code/generated.h"
#include "collector/daemon/ledger.h"
#include "collector/sampling/unwinder.h"

struct zone_stack {
	struct open_zone *open;
	uint32_t depth, capacity;
	uint64_t excess;  /* open zones that were too deep to keep */
	uint64_t last_ns; /* see zones_time() */
};

/* A thread or a fiber. */
struct thread {
	struct heap_thread heap;
	uint32_t scope;		/* of its own zones */
	struct thread *fiber;	/* that which a thread works for now, or NULL */
	struct thread *carrier; /* the reverse */
	struct zone_stack zones;
	uint32_t pause_turns; /* as of a thread's latest zone */
	/* The time of a look at it, until a drain has passed that; then what it was doing. */
	uint64_t looked_ns;
	struct capture_account looked_at;
	uint64_t stay_ns; /* how long it was in just those zones */
	struct capture_thread entry;
	char name[WIRE_THREAD_NAME_SIZE];
	bool is_reported; /* by the agent */
	/* While a hook says that it waits for a lock: that cause, and the holder's index if known.
	 */
	uint32_t awaited_lock, lock_holder;
	uint64_t end_ns, cpu_ns; /* once its agent has told of its end */
	uint64_t booked_wait_ns;
	uint64_t held_ns;   /* how long it has waited for the collector since the latest look */
	uint64_t missed_ns; /* when a sweep first did not find it, or 0 */
};

/* Whose the thread's work is now. */
static inline struct thread *thread_actor(struct thread *thread)
{
	return thread->fiber ?: thread;
}

/* What its costs at that stack are charged to now. */
static inline struct capture_account thread_account(struct thread *thread, uint32_t node,
						    uint32_t cause)
{
	const struct thread *actor = thread_actor(thread);

	return (struct capture_account){
		.thread = actor->heap.index, .node = node, .cause = cause, .scope = actor->scope
	};
}

/* Call it before the thread's zones or fiber change at `time_ns`. */
static inline void thread_pass_time(struct thread *thread, uint64_t time_ns)
{
	if (unlikely(thread->looked_ns && time_ns > thread->looked_ns)) {
		thread->looked_at = thread_account(thread, 0, 0);
		thread->stay_ns = time_ns - MIN(time_ns, thread_actor(thread)->zones.last_ns);
		thread->looked_ns = 0;
	}
}

/* What the hooks see of a program. */
struct measures {
	bool heap, locks;
};

struct roster {
	uint32_t index; /* in the capture */
	uint64_t start_ns;
	bool is_provisional; /* it was listed for a sample's sake, and its agent may yet report */
	struct measures measures;
	struct generated *generated;

	GPtrArray *threads, *fibers;
	struct thread *main_thread; /* or NULL */
	uint32_t rest_thread;	    /* see roster_rest_thread() */
	bool forgotten_threads;	    /* it has had more than it lists */
	GHashTable *by_tid;
	GHashTable *inner_tids;	 /* by the collector's id, in another PID namespace; or NULL */
	GHashTable *births;	 /* threads about to start */
	GHashTable *early_names; /* by tid: a thread may be named before it reports */
};

/* It takes over `generated`, and lasts as long as its process is remembered. */
struct roster *roster_new(struct generated *generated, uint64_t start_ns);
/* No more threads will come. */
void roster_retire(struct roster *roster);
void roster_free(struct roster *roster);

/* The agent's messages. `pid` is the process's own idea of its id. */
struct thread *roster_add_thread(struct roster *roster, struct ledger *ledger, uint32_t pid,
				 const struct wire_thread *wire, uint64_t time_ns);
void roster_expect_thread(struct roster *roster, uint32_t birth, const struct thread *creator,
			  uint32_t node);
void roster_name_thread(struct roster *roster, struct ledger *ledger,
			const struct wire_thread_name *wire);

/* `number` counts the run's fibers. */
struct thread *roster_add_fiber(struct roster *roster, struct ledger *ledger,
				const struct thread *creator, uint32_t number, const char *name,
				uint64_t time_ns);

/* The thread that the kernel has seen run, by its own id. `name` may be empty. */
struct thread *roster_seen_thread(struct roster *roster, struct ledger *ledger, uint32_t pid,
				  uint32_t tid, const char *name, uint64_t time_ns);

/* The thread is gone. Its entry says so, and is not written again. */
void roster_end_thread(struct roster *roster, struct ledger *ledger, struct thread *thread);

/* The index of the thread that unsampled time goes to: the only one, or else one that is none. */
uint32_t roster_rest_thread(struct roster *roster, struct ledger *ledger, uint32_t pid);

struct sampled_stack {
	const struct sampled_frame *frames; /* innermost first, beginning with the kernel's */
	uint32_t depth, kernel_depth;
	enum stack_outcome outcome;
};

/* The node of a stack that the collector has unwound itself. */
uint32_t roster_node(struct roster *roster, struct ledger *ledger, struct sampled_stack stack,
		     uint64_t time_ns);
