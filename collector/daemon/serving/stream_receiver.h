/* profd's end of --transport=stream. It stores only whole chunks that pass their checks. */
#pragma once

#include "collector/daemon/serving/board.h"
#include "collector/daemon/serving/session.h"

/* Returns when the stream has ended, one way or another. `tree` has the sender's own claims. */
bool stream_receive(struct sessions *sessions, int socket, const struct board_entry *tree,
		    GError **error);
