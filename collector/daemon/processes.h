/*
 * The processes of one tree: who started whom, which program each runs, and how each ended. It
 * learns this from their messages, in order of time, and from the kernel.
 */
#pragma once

#include "collector/daemon/cpu_books.h"
#include "collector/daemon/image.h"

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
	bool is_guessed;   /* no agent has announced that program */
	bool is_unclaimed; /* no agent has spoken of the process at all */
	bool is_followed;  /* its parent had an agent, so it should get one */
	struct cpu_books cpu;
	uint64_t settled_ns;
	bool is_dead, is_settled;
	bool has_unread_rss; /* some program of it ended without giving its figure */
	uint64_t gaps;	     /* a bit for each obstacle already in the capture */
	GList link;	     /* among those not settled, and then those whose CPU books are open */
};

struct processes;

struct processes *processes_new(struct ledger *ledger, struct tree_header *header,
				bool measures_heap);
void processes_free(struct processes *processes);

/* The first process. Each `command` below is copied. */
struct process *processes_add_command(struct processes *processes, uint32_t outer_pid,
				      uint32_t outer_ppid, struct capture_command command,
				      uint32_t obstacle);

/* The image with this id on the wire, which is new and unreported if need be. */
struct image *processes_image(struct processes *processes, uint32_t id);

/* The messages of `image`. */
void processes_on_image(struct processes *processes, struct image *image,
			const struct wire_image *wire, struct capture_command command,
			uint64_t ticks);
void processes_on_exec(struct processes *processes, struct image *image,
		       const struct wire_exec *wire, struct capture_command command,
		       uint64_t ticks);
void processes_on_exec_failed(struct processes *processes, struct image *image, uint32_t pid);
void processes_on_exit(struct processes *processes, struct image *image,
		       const struct wire_exit *wire, uint64_t ticks);
void processes_on_reaped(struct processes *processes, struct image *image,
			 const struct wire_reaped *wire, uint64_t ticks);

/* What perf has seen, in the same order of time. Ids are in space 0. */
struct process *processes_saw_fork(struct processes *processes, uint32_t pid, uint32_t parent_pid,
				   uint64_t ticks);
struct process *processes_saw_running(struct processes *processes, uint32_t pid, uint64_t ticks);
void processes_saw_exec(struct processes *processes, struct process *process, const char *name,
			uint64_t ticks);

/* That of the program which it runs now, listed provisionally if need be. */
struct roster *processes_roster(struct processes *processes, struct process *process);

void processes_add_gap(struct processes *processes, struct process *process, uint32_t obstacle);
void processes_set_ending(struct processes *processes, struct process *process, int wait_status,
			  uint64_t ticks);

/*
 * These two go around each drain, and the first before its clock is read. What has died by then
 * has no records left afterwards, and is settled.
 */
void processes_watch(struct processes *processes);
void processes_settle(struct processes *processes, uint64_t ticks);

bool processes_all_settled(const struct processes *processes);

/* Settles the rest. Those that have not ended get a gap for `obstacle`, unless that is none. */
void processes_finish(struct processes *processes, uint32_t obstacle, uint64_t ticks);
