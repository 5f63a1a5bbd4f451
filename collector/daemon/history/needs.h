/* For a sweep: the images, threads and accounts that some book may yet refer to. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* Each is a set of indexes in the capture. */
struct needs {
	GHashTable *images, *threads, *accounts;
};

static inline void indexes_add(GHashTable *set, uint32_t index)
{
	if (index)
		g_hash_table_add(set, GUINT_TO_POINTER(index));
}

static inline bool indexes_have(GHashTable *set, uint32_t index)
{
	return g_hash_table_contains(set, GUINT_TO_POINTER(index));
}

static inline gboolean indexes_have_key(void *key, G_GNUC_UNUSED void *value, void *set)
{
	return g_hash_table_contains(set, key);
}

/* Removes the entries whose keys are in `set`. */
static inline void indexes_remove(GHashTable *table, GHashTable *set)
{
	g_hash_table_foreach_remove(table, indexes_have_key, set);
}
