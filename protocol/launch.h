/* Starts a private collector: a profd that serves one tree and then ends. */
#pragma once

#include "protocol/client.h"

/* Its first connection is already open, on this descriptor. */
#define LAUNCH_SOCKET_FD 3
#define LAUNCH_OPTION "private"
/* Names the profd to which it streams the capture. */
#define LAUNCH_STREAM_OPTION "stream-to"
/*
 * Names the file that its client is about to make, and would leave empty if it were killed then.
 * As an argument, it would make `pkill -f PROGRAM` match the collector.
 */
#define LAUNCH_OUTPUT_VARIABLE "PROF_FORESEEN_OUTPUT"

/*
 * Returns a socket connected to it, or -1. For a supervising client it is a child, `*pid`; the
 * host's own wait() never sees it.
 */
int launch_collector(const struct client_request *request, int *pid, struct line *problem);

/* A pipe that stayed open in a helper process would never reach its end for the host's reader. */
void launch_close_from(int first);
