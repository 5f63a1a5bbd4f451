/* The collector as a process: its sockets, a thread for each connection, and its end. */
#pragma once

#include "collector/daemon/recording.h"
#include "collector/daemon/serving/guests.h"

struct server_options {
	/* Both NULL for a private collector, which serves the tree on LAUNCH_SOCKET_FD and ends. */
	const char *socket, *folder;
	summary_printer *print_summary;
	const char *stream_to;	     /* for a private one: the socket of a profd, or NULL */
	const struct guests *guests; /* or NULL */
	char **on_capture;	     /* or NULL */
	uint64_t retained_bytes;     /* 0 for all */
	struct archive_limits limits;
};

/* Returns after SIGTERM, SIGINT or SIGHUP, once every capture is finished. Call it once. */
bool server_run(const struct server_options *options, GError **error);
