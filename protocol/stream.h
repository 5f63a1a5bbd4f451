/*
 * The conversation by which a private collector sends one capture to a profd, as bytes alone. It
 * sends STREAM, which is a struct packet_open, then PIECEs and END. profd says READY to STREAM,
 * with its limits and the capture's path, and to each PIECE; and ANSWER to END once all is on its
 * disk. It may say REFUSED at any time.
 */
#pragma once

#include "protocol/handshake.h"

/* Small, so that even a slow link shows progress. */
#define STREAM_PIECE_MAX (4u << 10)
/* A sender with nothing to say sends an empty piece, so silence means that the link is dead. */
#define STREAM_HEARTBEAT_SECONDS 10
#define STREAM_SILENCE_SECONDS 60

/* What the first READY has. Only the used part of `path` is sent. */
struct packet_stream_ready {
	uint64_t keep_bytes, period_ns; /* profd's --keep and --rotate, or 0 */
	char path[PATH_MAX];
};

/* What `prof status` shows of a tree. Each is -1 if it is not known. */
struct tree_figures {
	int64_t processes, live_bytes, lost_events, is_paused;
	int64_t is_estimate; /* of `live_bytes` */
};

/* Only the used part of `bytes` is sent. */
struct packet_piece {
	/* Pieces follow each other. 0 starts a file that replaces what has been sent. */
	uint64_t offset;
	uint64_t file_bytes; /* how much the sender has */
	struct tree_figures figures;
	char bytes[STREAM_PIECE_MAX];
};
_Static_assert(offsetof(struct packet_piece, bytes) == 56,
	       "wire layout changed: bump WIRE_VERSION");
