/* The processes of one tree, and the ids by which each is known. */
#pragma once

#include "collector/daemon/processes/image.h"
#include "collector/daemon/time/cpu_books.h"

/* A process id as some process sees it. Space 0 is the collector's PID namespace. */
struct pid_name {
	uint32_t space, pid;
};

struct process {
	struct capture_process entry;
	uint32_t index; /* in the capture */
	struct pid_name name;
	uint32_t outer_pid;   /* in space 0; 0 if unknown */
	uint32_t child_space; /* that of children which it starts in a new namespace, or 0 */
	int pidfd;
	struct image *image;	/* the latest that reported, or NULL */
	uint64_t program_ticks; /* when it last started a program */
	GBytes *command;	/* the latest known; at first its parent's */
	struct roster *roster;	/* of the program that it runs; NULL until that is listed */
	GSList *rosters;	/* all that it has had */
	struct roster *forked_from;
	/* A program that was announced or seen to start, and has not reported. */
	GBytes *awaited_command;
	uint32_t awaited_obstacle;
	bool has_started_awaited;
	bool lacks_arguments; /* so `awaited_command` is only the kernel's name for it */
	bool is_guessed;      /* no agent has announced that program */
	bool is_unclaimed;    /* no agent has spoken of the process at all */
	bool is_followed;     /* its parent had an agent, so it should get one */
	struct cpu_books cpu;
	GQueue ended_threads;	     /* whose waits are yet to be made up to their lives */
	struct process_waits *waits; /* NULL until its threads are looked at */
	uint32_t exiting_thread;     /* the index of the one that called exit, or 0 */
	uint64_t settled_ns;
	bool is_dead, is_settled;
	uint64_t polled_rss_bytes; /* before the drain in hand, and of the program that it still
				      runs */
	bool has_unread_rss;	   /* some program of it ended without giving its figure */
	uint64_t gaps;		   /* a bit for each obstacle already in the capture */
	GList link; /* among those not settled, and then those whose CPU books are open */
};

struct processes {
	struct ledger *ledger;
	struct tree_header *header;
	struct waits *waits; /* NULL if they are not recorded */
	bool measures_heap;
	GPtrArray *all; /* that are remembered, in order of their indexes */
	GHashTable *by_name, *images;
	GQueue unsettled, unclosed;
	uint32_t last_space;
	char *outer_label; /* the PROF_LABEL that the whole tree has inherited, or NULL */
	int epoll;
	uint64_t next_poll_ns;
	bool has_polled; /* before this drain */
	/* Processes that have died, images that were replaced, and how many before this drain. */
	GPtrArray *dead, *replaced;
	guint dead_before, replaced_before;
};

uint64_t process_table_ns(const struct processes *processes, uint64_t ticks);

/* By its index in the capture. NULL for 0, and for one that has been forgotten. */
struct process *process_at(const struct processes *processes, uint32_t index);
struct process *process_find(const struct processes *processes, uint32_t space, uint32_t pid);
/* The process that `viewer` means by `pid`; or its child that calls itself so. */
struct process *process_find_from(const struct processes *processes, const struct process *viewer,
				  uint32_t pid);
/* Who wrote a message that gives `pid`: a vfork child writes to its parent's ring. */
struct process *process_of_sender(struct processes *processes, const struct image *image,
				  uint32_t pid, uint64_t ticks);

/* Or the one that perf has already seen start. `parent` may be NULL, and `outer_pid` 0. */
struct process *process_add(struct processes *processes, const struct process *parent,
			    struct pid_name name, uint32_t outer_pid, uint64_t ticks);
struct process *process_add_child(struct processes *processes, const struct process *parent,
				  uint32_t pid, uint64_t ticks);

/* The thread of its roster that the collector knows as `tid`. `name` may be empty. */
struct thread *process_seen_thread(const struct process *process, struct ledger *ledger,
				   uint32_t tid, const char *name, uint64_t time_ns);

bool process_knows_thread(const struct process *process, uint32_t tid);

void process_set_name(struct processes *processes, struct process *process, struct pid_name name);
void process_set_outer_pid(struct processes *processes, struct process *process, uint32_t pid);
void process_set_label(const struct processes *processes, struct process *process,
		       const char *label);
void process_mark_dead(struct processes *processes, struct process *process);
bool process_has_ended(const struct process *process);
/* Its blocks and mappings are no longer part of the tree's. */
void process_leave_heap(struct processes *processes, const struct process *process);

void process_save(const struct processes *processes, const struct process *process);
void process_add_gap(struct processes *processes, struct process *process, uint32_t obstacle);
