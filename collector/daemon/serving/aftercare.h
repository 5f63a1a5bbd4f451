/* What becomes of the finished captures in profd's folder: the user's command, then retention. */
#pragma once

#include <glib.h>
#include <stdint.h>

struct aftercare_options {
	const char *folder;
	char **command; /* or NULL. A word `{}` stands for the path, which is otherwise added */
	uint64_t retained_bytes; /* 0 for all */
};

struct aftercare;

/* Borrows what `options` points to. */
struct aftercare *aftercare_open(const struct aftercare_options *options);
/* From any thread. It unlocks the capture, through `fd`, once retention knows to spare it. */
void aftercare_add(struct aftercare *aftercare, const char *path, int fd);
/* Waits until the command has had one try at every capture. */
void aftercare_close(struct aftercare *aftercare);
