/* Moves a record from one numbering and one start of time to another. Private to this folder. */
#pragma once

#include "collector/capture/format.h"
#include "collector/capture/writer.h"

/* Returns 0 for an entry that is gone. */
typedef uint32_t index_mapper(const void *context, enum capture_kind kind, uint32_t index);

struct renumberer {
	index_mapper *map;
	const void *context;
	uint64_t origin_ns; /* becomes time 0, as does whatever is earlier */
};

/*
 * Writes a copy of `record`, of any kind, under `index` or else as a new entry. Returns its index,
 * or 1 if its kind has none; or 0 if it belongs to an entry that is gone, and so was left out.
 */
uint32_t renumber_write(const struct renumberer *renumberer, struct capture_writer *writer,
			enum capture_kind kind, uint32_t index, const void *record);
