/* The one GError domain. Callers show the message; none of them tells errors apart. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* Sets *error and returns false, so that a failure is one statement. */
G_GNUC_PRINTF(2, 3) bool error_set(GError **error, const char *format, ...);
