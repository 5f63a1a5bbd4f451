/* The one line that the agent may write to the host's stderr. */
#pragma once

#include <limits.h>

#include "protocol/line.h"

#define COMPLAINT_MAX (PATH_MAX + 256)

/* Before the host can have changed its stderr. */
void complaint_init(void);

/* Says nothing if the host has put a file of its own in stderr's place. */
void complain(const struct line *problem);
