/* Reads the host's seccomp filters, so that the agent gives up what they would kill it for. */
#pragma once

#include <stdint.h>

/* The bits of agent.forbidden. */
enum {
	FORBIDS_REMAPPING = 1 << 0, /* remap_file_pages(), which has a stand-in */
	FORBIDS_PROGRAMS = 1 << 1,  /* the agent's start in a program that inherits the filter */
	FORBIDS_WRITERS = 1 << 2,   /* that, and its start in a new thread or process */
};

/* Takes the address of a struct sock_fprog that the host is about to install. It may be wild. */
void filters_note(uintptr_t address);

/* What the caller's filters forbid. A vfork child's need not be in agent.forbidden. */
unsigned filters_forbidden(void);
