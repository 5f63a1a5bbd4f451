/* What a wait is for. The system call tells most of it, and the stack tells one futex from another.
 */
#pragma once

#include "collector/analysis/blame.h"

enum wait_kind {
	WAIT_UNKNOWN,
	WAIT_QUEUED,
	WAIT_SLEEP,
	WAIT_READ,
	WAIT_WRITE,
	WAIT_POLL,   /* for descriptors that may be those of one request */
	WAIT_EVENTS, /* in the calls that event loops and servers are made of */
	WAIT_SIGNAL,
	WAIT_CHILD,
	WAIT_JOIN,
	WAIT_LOCK, /* one of the capture's; those below are known only by the stack */
	WAIT_MUTEX,
	WAIT_RWLOCK,
	WAIT_STDIO_LOCK,
	WAIT_MALLOC_LOCK,
	WAIT_INTERPRETER_LOCK,
	WAIT_ONCE,
	WAIT_BARRIER,
	WAIT_CONDITION,
	WAIT_SEMAPHORE,
	WAIT_FUTEX,
	WAIT_FAULT,
	WAIT_STOPPED,
	WAIT_CALL,
	WAIT_KINDS
};

struct wait_kind_info {
	const char *name;		/* for programs */
	const char *noun, *preposition; /* `a mutex`, and `on` to make it follow "waiting" */
	bool is_for_peers;   /* another thread ends it, and may take as long as it likes */
	bool is_for_outside; /* the same for something outside the process */
};

extern const struct wait_kind_info wait_kinds[WAIT_KINDS];

/* Remembers what it has learned of each function. One thread at a time. */
struct wait_sorter;

struct wait_sorter *wait_sorter_new(const struct capture *capture, struct blame *blame);
void wait_sorter_free(struct wait_sorter *sorter);
enum wait_kind wait_sorter_kind(struct wait_sorter *sorter, uint32_t node, uint32_t cause);

/* Steps through a stack's calls, inlined ones too, from the innermost to a bounded depth. */
struct call_walk {
	const struct capture *capture;
	uint32_t node, place, steps;
};

/* The next place, or 0 at the end. Start with the capture and the node. */
uint32_t call_walk_next(struct call_walk *walk);
