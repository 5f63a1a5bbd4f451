/* A hash table whose keys are accounts, each for g_free(). */
#pragma once

#include "collector/base/pairs.h"
#include "collector/capture/records.h"

static inline guint account_table_hash(const void *key)
{
	const struct capture_account *account = key;

	return HASH_OF(account->thread, account->node, account->cause, account->scope);
}

static inline gboolean account_table_equal(const void *left, const void *right)
{
	return !memcmp(left, right, sizeof(struct capture_account));
}

static inline GHashTable *account_table_new(void)
{
	return g_hash_table_new_full(account_table_hash, account_table_equal, g_free, NULL);
}
