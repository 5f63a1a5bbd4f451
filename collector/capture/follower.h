/*
 * Follower: reads a capture piece by piece while it is being written. It keeps the tables, and
 * history only from one piece to the next, so a piece costs the same however long the run has been.
 */
#pragma once

#include "collector/capture/reader.h"

struct follower;

struct follower *follower_new(void);
void follower_free(struct follower *follower);

/* Takes the file's next bytes, which may end anywhere. After a failure, it can only be freed. */
bool follower_feed(struct follower *follower, const void *bytes, size_t size, GError **error);

/*
 * All the tables, with the samples, stretches and slices that the latest piece completed. It is
 * valid until the next piece.
 */
const struct capture *follower_capture(const struct follower *follower);
