/*
 * Amendment: adds records to a capture that is no longer being written. They gather in memory, and
 * the result takes its name in one step, so a reader sees the old file or the new one.
 */
#pragma once

#include "collector/capture/writer.h"

struct amendment {
	struct capture *capture;
	struct capture_writer *writer;
	int original_fd, addition_fd;
};

/* Fails for a capture that a collector is still writing. Errors name `path`. */
struct amendment *amendment_begin(const char *path, GError **error);
void amendment_free(struct amendment *amendment);

typedef struct amendment amendment;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(amendment, amendment_free)

/* Writes the result with the original's mode. A chunk that was cut short is left out. */
bool amendment_save(struct amendment *amendment, const char *path, GError **error);
