/* The collector's side of the handshake, and the recordings that it has started. */
#pragma once

#include "collector/daemon/recording.h"
#include "collector/daemon/serving/guests.h"
#include "collector/daemon/serving/lobby.h"

struct sessions {
	const char *folder; /* for captures that name no file; NULL in a private collector */
	struct tree_address address; /* where it listens; each tree adds an id and a token */
	summary_printer *print_summary;
	const struct guests *guests; /* or NULL */
	uint64_t retained_bytes;     /* 0 for all */
	struct archive_limits limits;
	const char *stream_to; /* the socket of a private collector's profd, or NULL */
	/* Called for each finished capture that the collector has named itself. Any thread. */
	capture_receiver *on_finished;
	/* Called as each recording has ended, before its memory is freed. */
	void (*on_ended)(void);

	GMutex lock;
	GHashTable *recordings;	      /* by id */
	struct stream_sender *sender; /* to `stream_to` */
	_Atomic bool is_stopping;
	uint64_t start_ns;
	_Atomic uint64_t saved; /* captures */
};

/* The fields above the lock are the caller's to fill. */
void sessions_init(struct sessions *sessions);

/*
 * Serves one connection and closes it. If it starts a tree, this returns when that is finished.
 * Through a side door, it may only join a tree or ask about one.
 */
void sessions_serve(struct sessions *sessions, struct visit *visit, bool is_side_door);

/* References to the recording with that id, or to all of them if it is empty. */
GPtrArray *sessions_list(struct sessions *sessions, const char *id);

void sessions_refuse(int socket, const GError *error);
/* Also reads on for a moment: a forwarder that fails to write does not pass the refusal back. */
void sessions_dismiss(int socket, const GError *error);

/* Interrupts every recording, and refuses new ones. */
void sessions_stop(struct sessions *sessions);

/* Fills `text`, but for its terminator, with unguessable hexadecimal digits. */
void sessions_randomize(char *text, size_t size);
