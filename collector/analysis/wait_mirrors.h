/* Finds the waits that another thread's wait already shows: the same delay, seen from its source.
 */
#pragma once

#include "collector/analysis/wait_roles.h"

/* Each takes waits by account, and changes only the role of causes. */
void wait_mirrors_find_holders(const struct capture *capture, struct blame *blame,
			       struct judged_wait *waits);
void wait_mirrors_find_feeders(const struct capture *capture, struct judged_wait *waits);
