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
/* Returns at once. Any thread. */
void aftercare_add(struct aftercare *aftercare, const char *path);
/* Waits until the command has run on every capture. */
void aftercare_close(struct aftercare *aftercare);
