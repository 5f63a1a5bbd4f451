/*
 * Lobby: the collector's connections, until they have shown a right to be there, and the streams.
 * Each takes a thread and a descriptor, so they are limited in number. Any thread.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <sys/socket.h>

struct visit {
	int socket;
	struct ucred peer;
	GQueue *queue; /* the one that it is in, or NULL */
	GList link;
	int64_t entered_us;
	bool is_dismissed;
};

/* Waits for room, which an earlier visit has to make: one of the same process if possible. */
void lobby_enter(struct visit *visit);
/* It is a stream, and need not make room. */
void lobby_seat(struct visit *visit);
/* Whether one more tree, of this visit's user, would leave enough for the others. */
bool lobby_has_room(const struct visit *visit, GError **error);
/* Once it is trusted, or before its socket is closed. It may be called again. */
void lobby_leave(struct visit *visit);

/* Ends every visit, now and from now on. */
void lobby_close(void);
