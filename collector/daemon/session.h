/* The collector's side of the handshake, and the recordings that it has started. */
#pragma once

#include "collector/daemon/recording.h"

struct sessions {
	const char *folder; /* for captures that name no file; NULL in a private collector */
	struct tree_address address; /* where it listens; each tree adds an id and a token */
	summary_printer *print_summary;
	/* Called as each recording has finished, before its memory is freed. */
	void (*on_finished)(const char *path);

	GMutex lock;
	GHashTable *recordings; /* by id */
	bool is_stopping;
	uint64_t start_ns;
	_Atomic uint64_t saved; /* captures */
};

/* The fields above the lock are the caller's to fill. */
void sessions_init(struct sessions *sessions);

/* Serves one connection and closes it. If it starts a tree, this returns when that is finished. */
void sessions_serve(struct sessions *sessions, int socket, bool may_open);

/* References to the recording with that id, or to all of them if it is empty. */
GPtrArray *sessions_list(struct sessions *sessions, const char *id);

void sessions_refuse(int socket, const GError *error);

/* Interrupts every recording, and refuses new ones. */
void sessions_stop(struct sessions *sessions);

/* Fills `text`, but for its terminator, with unguessable hexadecimal digits. */
void sessions_randomize(char *text, size_t size);
