/* Serves one connection of the control channel: checks who asks, and finds the recording. */
#pragma once

#include "collector/daemon/serving/session.h"
#include "protocol/control.h"

/* `packet` is terminated after its last byte. The caller closes what is left in `fds`. */
bool control_session_serve(struct sessions *sessions, int socket, struct packet_control *packet,
			   struct packet_fds *fds, GError **error);
