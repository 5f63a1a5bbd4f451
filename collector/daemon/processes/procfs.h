/* What the kernel tells about other processes. Each answer may be missing. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#include "protocol/records.h"

struct procfs_status {
	bool has_ended;
	uint64_t peak_rss_bytes; /* 0 if unknown */
};

struct procfs_status procfs_read_status(uint32_t pid);

/* All 0 if there is no such process or thread. */
struct procfs_identity {
	uint32_t pid, ppid, uid;
};

struct procfs_identity procfs_read_identity(uint32_t id);
bool procfs_has_name(uint32_t pid, const char *name);

/* The process that a descriptor of `holder` stands for, or 0. */
uint32_t procfs_pid_of_pidfd(uint32_t holder, int pidfd);

/* Unlike the page map, this is open to every user. All 0 if the process has no memory. */
struct procfs_resident {
	uint64_t bytes, file_bytes;
};

struct procfs_resident procfs_read_resident(uint32_t pid);

/* An id that leads to its memory, as its own does not once the first thread has ended; or 0. */
uint32_t procfs_find_live_thread(uint32_t pid);

/* The minor page faults of all its threads, since it was forked. */
uint64_t procfs_read_faults(uint32_t pid);

/* Whether it has not called exec since it was forked. */
bool procfs_is_fork(uint32_t pid);

/* Whether it is seen to be running or to have ended, rather than stopped. */
bool procfs_is_past_stop(uint32_t pid);

/* UINT64_MAX if unknown. */
uint64_t procfs_read_age_ns(uint32_t pid);

/* What the kernel has charged it so far. `pidfd`, unless negative, guards against a reused id. */
struct cpu_time procfs_read_cpu_time(uint32_t pid, int pidfd);

/* Its arguments, if it still runs a program that the kernel calls `name`; otherwise NULL. */
GBytes *procfs_read_command(uint32_t pid, const char *name);

/* The id by which a process or thread knows itself, or 0. */
uint32_t procfs_innermost_id(uint32_t id);

/* The child of `parent` that knows itself as `inner_pid`, or 0. */
uint32_t procfs_find_child(uint32_t parent, uint32_t inner_pid);

/* How a process that is no child of ours ended. `pidfd` may be -1. */
bool procfs_read_wait_status(uint32_t pid, int pidfd, int *wait_status);

/* Both open a regular file or return -1. This one follows `path` from the root of `pid`, if not 0.
 */
int procfs_open_as(uint32_t pid, const char *path);
/* A file that was at `path`, and that the process has open or, given a privilege, mapped. */
int procfs_open_deleted(uint32_t pid, const char *path, bool (*is_wanted)(int fd, const void *data),
			const void *data);
