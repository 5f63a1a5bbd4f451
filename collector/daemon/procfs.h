/* What the kernel tells about other processes. Each answer may be missing. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct procfs_status {
	bool has_ended;
	uint64_t peak_rss_bytes; /* 0 if unknown */
};

struct procfs_status procfs_read_status(uint32_t pid);

/* The child of `parent` that knows itself as `inner_pid`, or 0. */
uint32_t procfs_find_child(uint32_t parent, uint32_t inner_pid);

/* How a process that is no child of ours ended. `pidfd` may be -1. */
bool procfs_read_wait_status(uint32_t pid, int pidfd, int *wait_status);

/* Both open a regular file or return -1. This one follows `path` from the root of `pid`, if not 0.
 */
int procfs_open_as(uint32_t pid, const char *path);
/* The file that was at `path` when the process mapped it. That takes a privilege. */
int procfs_open_mapped(uint32_t pid, const char *path);
