/* Turns records into entries of a capture's tables. Private to this folder. */
#pragma once

#include "collector/capture/storage.h"

/* Takes over `chunk`, which is unpacked. Returns false if a record in it is malformed. */
bool decode_chunk(struct capture_storage *storage, uint8_t *chunk, size_t size);

/* Adds an entry whose fields are all zero or empty, and returns its index. */
uint32_t decode_blank(struct capture_storage *storage, enum capture_kind kind);
