/* One connection from a private collector to a profd, which carries one capture. */
#pragma once

#include <glib.h>

#include "collector/daemon/history/archive.h"
#include "protocol/stream.h"

struct stream_link {
	int socket;		      /* -1 while there is none */
	char *path;		      /* of the capture, as profd names it */
	struct archive_limits limits; /* profd's */
	bool is_refused;	      /* profd has said no, and would again */
	bool is_delivered;
};

/* All of these close the link if they fail. */
bool stream_link_open(struct stream_link *link, const char *socket_path, GBytes *greeting,
		      GError **error);
bool stream_link_send(struct stream_link *link, enum packet_type type, const void *body,
		      size_t size, GError **error);
/* Takes one of profd's packets. */
bool stream_link_receive(struct stream_link *link, GError **error);

void stream_link_close(struct stream_link *link);
