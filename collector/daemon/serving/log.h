/*
 * profd's log: one line on stderr for each event. A thread writes them, so that nobody waits for a
 * reader. Before log_open(), as in a private collector, lines go nowhere. Any thread.
 */
#pragma once

#include <glib.h>

void log_open(void);
/* Gives the last lines a moment to be written. */
void log_close(void);

G_GNUC_PRINTF(1, 2) void log_info(const char *format, ...);
G_GNUC_PRINTF(1, 2) void log_warning(const char *format, ...);
/* A warning that any client can cause at will, so only the first few in a minute are written. */
G_GNUC_PRINTF(1, 2) void log_refusal(const char *format, ...);
