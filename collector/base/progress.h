/*
 * A line on stderr for work that turns out to be slow. It appears after a second, only on a
 * terminal, and is erased at the end. A thread draws it, so the work may block.
 *
 *	g_autoptr(progress) progress = progress_begin("reading symbols");
 */
#pragma once

#include <glib.h>
#include <stdint.h>

struct progress;

/* Returns NULL where nothing would be shown. The other functions accept that. */
struct progress *progress_begin(const char *activity);
/* Optional: adds a percentage. Any thread may call it. */
void progress_update(struct progress *progress, uint64_t done, uint64_t total);
/* Call it before printing anything else. */
void progress_end(struct progress *progress);

typedef struct progress progress;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(progress, progress_end)
