/* Rewrite: condenses a recording's file on a thread of its own, while its writer holds. */
#pragma once

#include "collector/capture/condense.h"

struct rewrite {
	struct condensing condensing;
	int fd; /* the recording's */
	/* For a new period: its file, which is taken over. Otherwise -1, and the old is replaced.
	 */
	int next_fd;

	GThread *thread;
	GAsyncQueue *done;
	struct capture_writer *result;
	GError *error;
};

/* Holds `writer`, which has been flushed to `fd`. The border is in the file's own time. */
struct rewrite *rewrite_start(struct capture_writer *writer, int fd, int next_fd,
			      uint64_t border_ns);
bool rewrite_wait(struct rewrite *rewrite, uint64_t wait_us);

/*
 * After that has returned true. Frees `rewrite`, and lets the writer go on: in the new file, which
 * `fd` now is, or after a failure in the old. `*border_ns` is where the border came to lie.
 */
bool rewrite_finish(struct rewrite *rewrite, struct capture_writer *writer, uint64_t *border_ns,
		    GError **error);
