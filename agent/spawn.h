/* Follows the host into the programs that it starts. All of this may run in a vfork child. */
#pragma once

#include <spawn.h>
#include <stdbool.h>

#include "protocol/records.h"

/* The arguments of an exec or posix_spawn call. */
struct spawn {
	/* Makes the real call with this environment, and returns 0 or an errno. */
	int (*call)(const struct spawn *spawn, char *const envp[]);
	int dirfd, flags;
	const char *path;
	bool searches; /* in PATH */
	char *const *argv, *const *envp;
	/* For posix_spawn; `pid` is NULL for an exec. */
	pid_t *pid;
	const posix_spawn_file_actions_t *actions;
	const posix_spawnattr_t *attributes;
};

/* Makes the call, with the profiler in the environment if the program can take it. */
int spawn_follow(const struct spawn *spawn);

/*
 * system() and popen() spawn from inside libc, with an environment that the profiler is not in. A
 * shell that is given the command that this returns puts it back.
 */
struct shell_command {
	const char *text;
	size_t mapped_size;
};

struct shell_command spawn_wrap_command(const char *command);
void spawn_release_command(struct shell_command *command);

/* The host has waited for a child. */
void spawn_reaped(pid_t pid, int wait_status, struct cpu_time total);
