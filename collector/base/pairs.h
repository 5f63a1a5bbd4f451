/* A hash table from two indexes, such as a parent and a frame, to a third that is never 0. */
#pragma once

#include <glib.h>
#include <stdint.h>

#include "collector/base/order.h"

static inline guint pairs_hash(const void *key)
{
	return (guint)((uintptr_t)key * UINT64_C(0x9e3779b97f4a7c15) >> 32);
}

static inline void *pairs_key(uint32_t first, uint32_t second)
{
	G_STATIC_ASSERT(sizeof(void *) == sizeof(uint64_t));
	return (void *)(uintptr_t)((uint64_t)first << 32 | second);
}

static inline guint pairs_hash_all(const uint32_t *parts, size_t count)
{
	guint hash = 0;

	for (size_t i = 0; i < count; i++)
		hash = pairs_hash(pairs_key(hash, parts[i]));
	return hash;
}

/* For a key of several numbers. Keys that differ only in one that is left out make a table slow. */
#define HASH_OF(...)                                      \
	pairs_hash_all((const uint32_t[]){ __VA_ARGS__ }, \
		       G_N_ELEMENTS(((const uint32_t[]){ __VA_ARGS__ })))

/* For a GTree whose keys are pairs, or other numbers. */
static inline int pairs_compare(const void *left, const void *right)
{
	return ORDER((uintptr_t)left, (uintptr_t)right);
}

static inline GHashTable *pairs_new(void)
{
	return g_hash_table_new(pairs_hash, NULL);
}

/* Returns 0 for a pair that was not added. */
static inline uint32_t pairs_find(GHashTable *pairs, uint32_t first, uint32_t second)
{
	return GPOINTER_TO_UINT(g_hash_table_lookup(pairs, pairs_key(first, second)));
}

static inline void pairs_add(GHashTable *pairs, uint32_t first, uint32_t second, uint32_t index)
{
	g_hash_table_insert(pairs, pairs_key(first, second), GUINT_TO_POINTER(index));
}
