/* Where the reading commands write. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdio.h>

/* One line on stderr, safe for a terminal whatever the arguments hold. */
G_GNUC_PRINTF(1, 2) void streams_note(const char *format, ...);

/* Fails if `path` is a capture, as in `-o *.prof` with the output's name forgotten. */
bool streams_spare(const char *path, GError **error);

/*
 * Opens `path` to be written from its start, unless it is a capture. A new file is its owner's
 * alone, like the capture whose command lines it will hold.
 */
FILE *streams_create(const char *path, GError **error);

/* Closes the stream, and fails if any write to it did. */
bool streams_close(FILE *stream, const char *name, GError **error);
