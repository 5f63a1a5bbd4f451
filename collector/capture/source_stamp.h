/* What a capture notes of a source file, to tell later whether a file is still that one. */
#pragma once

#include <glib.h>

#include "collector/capture/records.h"

/*
 * Reads the file at `stamp->path`, fills in the rest of `stamp`, and returns the text, for
 * g_free(). On failure it returns NULL, and errno says why.
 */
char *source_stamp_read(struct capture_source *stamp);

static inline bool source_stamp_is_known(const struct capture_source *stamp)
{
	return stamp->size || stamp->mtime_ns || stamp->hash;
}
