/* Finds the threads that only sleep, or sit in one read, while the program goes its way. */
#pragma once

#include "collector/analysis/wait_roles.h"

/* Takes waits by account and whether each thread leads, and changes only the role of causes. */
void wait_bystanders_find(const struct capture *capture, struct judged_wait *waits,
			  const bool *leads);
