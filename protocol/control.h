/*
 * The conversation by which `prof` asks something of a recording. It sends CONTROL; the collector
 * says READY at once, which shows that it is alive, and later ANSWER, NOT_HERE or REFUSED.
 */
#pragma once

#include "protocol/handshake.h"

#define CONTROL_NAME_MAX 16
#define CONTROL_TEXT_MAX 4096

/*
 * A tree's memory is named "prof ID ABSTRACT_NAME PATH" after its address, so the mappings of any
 * process in it lead to its collector.
 */
#define CONTROL_MEMORY_PREFIX "prof "

enum control_flags {
	/* The first descriptor. It names the process whatever PID namespace either side is in. */
	CONTROL_HAS_PIDFD = 1 << 0,
	CONTROL_HAS_FD = 1 << 1, /* the last descriptor is for the request */
};

/* Only the used part of `text` is sent. */
struct packet_control {
	uint32_t flags;
	uint32_t pid;			  /* 0 if the request is for no process in particular */
	char name[CONTROL_NAME_MAX];	  /* of the request */
	char tree[HANDSHAKE_ID_SIZE + 4]; /* its id, or empty for the one that holds the process */
	char text[CONTROL_TEXT_MAX + 1];
};
_Static_assert(offsetof(struct packet_control, text) == 44,
	       "wire layout changed: bump WIRE_VERSION");
