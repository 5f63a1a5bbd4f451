/* The agent's start, its new start in a fork child, and its withdrawal. */
#pragma once

#include <stdbool.h>

#include "protocol/records.h"

/*
 * Returns whether the calling process has an image to record into. Libraries' constructors run
 * before ours, so any hook may be the first to call this.
 */
bool lifecycle_ensure_image(void);

/* Starts a tree if the agent is dormant, or waits for the thread that is doing so. */
void lifecycle_start_late(void);

/* Whether the caller has another process's memory, as after vfork(). False if it may not ask. */
bool lifecycle_is_sharing_child(void);

/* The host is about to restrict its system calls. */
void lifecycle_confine(void);

/* From now on the hooks only forward, and the collector is told why. */
void lifecycle_withdraw(enum wire_obstacle obstacle);
