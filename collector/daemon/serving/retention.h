/* Keeps the captures in profd's folder within a size, by removing the oldest. */
#pragma once

#include <glib.h>
#include <stdint.h>

/*
 * Only files that are named as profd names them count. These are never removed: one that is being
 * written, the newest finished one, and those for which `is_spared` says so.
 */
void retention_enforce(const char *folder, uint64_t limit_bytes,
		       gboolean (*is_spared)(const char *path, void *data), void *data);

/* Whether so little is free that it has to be left to others. */
gboolean retention_disk_is_nearly_full(const char *folder);
