/* prof-run as the command's parent: signals and job control work as if it were not there. */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <sys/resource.h>

/*
 * A signal to the whole process group reaches the command by itself, and a second SIGTERM may mean
 * "abort" to it. Nothing in a signal says whom it was for, so a witness stands in the group.
 */
struct witness {
	pid_t pid;
	int socket;
};

struct supervisor {
	struct witness witness;
	bool may_lend_terminal; /* to a process group that the command makes */
	/* As prof-run got them. */
	sigset_t mask;
	struct sigaction child_action;
};

/* Before the fork: from here on, signals wait for supervisor_wait(). */
void supervisor_begin(struct supervisor *supervisor);
/* For the child, and for the parent once the command has ended. */
void supervisor_restore(const struct supervisor *supervisor);

/* Before the command starts its program. */
void supervisor_watch_group(struct supervisor *supervisor);
/* Passes signals on until the command ends. Returns its wait status. `usage` may be NULL. */
int supervisor_wait(struct supervisor *supervisor, pid_t command, struct rusage *usage);

_Noreturn void supervisor_end_as(int wait_status);
