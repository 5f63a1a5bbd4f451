/* The tables behind a capture that is read. Private to this folder. */
#pragma once

#include "collector/capture/reader.h"

#define KIND_BIT(kind) (UINT64_C(1) << CAPTURE_##kind)

struct capture_storage {
	GArray *tables[CAPTURE_KINDS];
	GPtrArray *blocks; /* what the tables' pointers lead into, each for g_free() */
	/* For a follower: a set of GBytes that holds the tables' text instead, and a bit for each
	 * kind of record that is passed over. */
	GHashTable *texts;
	uint64_t skipped_kinds;
	GArray *slice_ends_ns; /* uint64_t by pool: that of its latest slice */
};

#define STORAGE_ENTRY(storage, KIND, name, index) \
	(&g_array_index((storage)->tables[CAPTURE_##KIND], struct capture_##name, index))

static inline uint32_t storage_count(const struct capture_storage *storage, enum capture_kind kind)
{
	return storage->tables[kind]->len;
}

struct capture_storage *storage_new(void);
void storage_free(struct capture_storage *storage);

/* Names the frames that have no place yet, and points `capture` at the tables. */
void storage_publish(struct capture_storage *storage, struct capture *capture);

/* Before the first chunk. Lets the next drop the samples, stretches, slices and items so far. */
void storage_keep_texts(struct capture_storage *storage);
void storage_drop_history(struct capture_storage *storage);
/* From here on, the tables stay as they are, and the same chunks give only their history. */
void storage_rewind_history(struct capture_storage *storage);
/* Drops it after `visit` has seen them. */
void storage_pass_history(struct capture_storage *storage, history_visitor *visit, void *data);
