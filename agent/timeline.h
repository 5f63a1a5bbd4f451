/* What the functions of prof.h tell the collector. Each is safe in a signal handler but the last.
 */
#pragma once

#include <stdarg.h>

#include "protocol/records.h"

void timeline_zone_begin(const char *name, size_t length);
void timeline_zone_end(void);

/* Any other event. `text` may be NULL. */
void timeline_post(enum wire_timeline_event event, const char *text, uint64_t first,
		   uint64_t second);
/* The same for an event of a track. */
void timeline_post_on(const char *track, enum wire_timeline_event event, const char *text,
		      uint64_t first, uint64_t second);

int timeline_is_recording(void);

__attribute__((format(printf, 1, 0))) void timeline_mark_formatted(const char *format,
								   va_list arguments);
