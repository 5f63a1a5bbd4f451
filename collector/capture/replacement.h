/* A capture that is written beside its path and takes that name in one step, or not at all. */
#pragma once

#include <glib.h>
#include <stdbool.h>

struct replacement {
	int fd; /* with mode 0600 */
	char *path, *temporary_path;
};

/* Refuses a path that a run is writing. Errors do not name it. */
bool replacement_begin(struct replacement *replacement, const char *path, GError **error);
bool replacement_commit(struct replacement *replacement, GError **error);
/* Accepts one that is all zero. */
void replacement_clear(struct replacement *replacement);

typedef struct replacement replacement;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(replacement, replacement_clear)

/* False if a collector is writing the file. Otherwise none can start to while `fd` is open. */
bool replacement_keep_collectors_out(int fd);
