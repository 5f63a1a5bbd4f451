/* Turns unpacked chunks into a capture's tables. Private to this folder. */
#pragma once

#include "collector/capture/reader.h"

struct capture_storage {
	GArray *tables[CAPTURE_KINDS];
	GPtrArray *blocks; /* what the tables' pointers lead into, each for g_free() */
};

struct capture_storage *storage_new(void);
void storage_free(struct capture_storage *storage);

/* Takes over `chunk`. Returns false if a record in it is malformed. */
bool storage_decode(struct capture_storage *storage, uint8_t *chunk, size_t size);

/* Names the frames that have no place yet, and points `capture` at the tables. */
void storage_publish(struct capture_storage *storage, struct capture *capture);
