/* Starts a private collector: a profd that serves one tree and then ends. */
#pragma once

#include "protocol/client.h"

/* Its first connection is already open, on this descriptor. */
#define LAUNCH_SOCKET_FD 3
#define LAUNCH_FLAG "--private"

/*
 * Returns a socket connected to it, or -1. For a supervising client it is a child, `*pid`; the
 * host's own wait() never sees it.
 */
int launch_collector(const struct client_request *request, int *pid, struct line *problem);
