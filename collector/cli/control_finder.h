/* Finds the collectors that may be recording a process. It only reads /proc. */
#pragma once

#include <glib.h>

#include "protocol/control.h"

struct control_place {
	struct tree_address address; /* without a token; the id is empty if it is not known */
	uint32_t witness;	     /* a process in whose root the address's path lies */
};

/* Of struct control_place, the likeliest first. */
GArray *control_find_places(uint32_t pid);
