/* prof-run as the command's parent: signals and job control work as if it were not there. */
#pragma once

#include <signal.h>

struct supervisor {
	/* As prof-run got them. */
	sigset_t mask;
	struct sigaction child_action;
};

/* Before the fork: from here on, signals wait for supervisor_wait(). */
void supervisor_begin(struct supervisor *supervisor);
/* For the child, and for the parent once the command has ended. */
void supervisor_restore(const struct supervisor *supervisor);

/* Passes signals on until the command ends. Returns its wait status. */
int supervisor_wait(pid_t command);

_Noreturn void supervisor_end_as(int wait_status);
