/* Allowance: how large a recording's file may be, and which part of its history fits in that. */
#pragma once

#include <glib.h>

#include "collector/capture/records.h"

/* No capture passes these unasked. Condensing one takes up to twice the size of its tables. */
#define ALLOWANCE_LIMIT ((uint64_t)1 << 30)
#define ALLOWANCE_TABLES_LIMIT ((uint64_t)512 << 20)

struct allowance {
	uint64_t keep_bytes; /* 0 until there is a reason to drop history */
	enum capture_keep_cause cause;
	const char *remark;	/* on the cause, to follow the size that was reached */
	uint64_t most_bytes;	/* that any file may have */
	uint64_t due_bytes;	/* the size at which the file is to be condensed */
	uint64_t fixed_bytes;	/* the part of it that is no history, as last seen */
	uint64_t size, written; /* the second counts through all of its replacements */
	uint64_t kept_bytes;
	GArray *marks; /* how much had been written by when */
};

void allowance_init(struct allowance *allowance, uint64_t keep_bytes);
void allowance_deinit(struct allowance *allowance);

/* The file `fd` has reached `size`. Returns whether that has lowered `keep_bytes`. */
bool allowance_note(struct allowance *allowance, int fd, uint64_t size, uint64_t table_bytes,
		    uint64_t time_ns);

/* History is dropped by whole flushes, and a size is only known after one. So none may be large. */
bool allowance_wants_flush(const struct allowance *allowance, uint64_t unflushed_bytes);

static inline bool allowance_is_spent(const struct allowance *allowance)
{
	return allowance->keep_bytes && allowance->size >= allowance->due_bytes;
}

/* The time from which history is to be kept, which is `time_ns` at the latest. */
uint64_t allowance_choose_border(struct allowance *allowance, uint64_t time_ns);
/* The file was condensed to `size`. */
void allowance_restart(struct allowance *allowance, uint64_t size);
