/*
 * The processes of one tree: who started whom, which program each runs, and how each ended. It
 * learns this from their messages, in order of time, and from the kernel.
 */
#pragma once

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
	/* A program that was announced, and has not reported. */
	GBytes *awaited_command;
	uint32_t awaited_obstacle;
	bool is_dead, is_settled;
	bool has_unread_rss; /* some program of it ended without giving its figure */
	uint64_t gaps;	     /* a bit for each obstacle already in the capture */
	GList link;	     /* among those not settled */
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
void processes_finish(struct processes *processes, uint32_t obstacle);
