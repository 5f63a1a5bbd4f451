/*
 * Fuzz targets. libfuzzer.c gives one to libFuzzer for `make fuzz`, and tests/unit/fuzz_test.c runs
 * each on seeded mutations. A target aborts at a fault that the sanitizers would not notice.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#include "collector/base/cursor.h"
#include "tests/unit/bytes.h"

struct fuzz_target {
	const char *name;
	/* Returns whether the product took the input, which it must do for every seed. */
	bool (*run)(struct cursor input);
	/* Adds a GByteArray for each. They are the same each time. */
	void (*add_seeds)(GPtrArray *seeds);
	/* A change that keeps the input's framing. May be NULL. */
	void (*mutate)(GByteArray *input, GRand *random);
};

#define FUZZ_TARGETS(X) \
	X(capture)      \
	X(condense)     \
	X(rings) X(connections) X(answers) X(eh_frame) X(jit) X(baseline) X(suppressions)
#define AS_DECLARATION(name) extern const struct fuzz_target fuzz_##name;
FUZZ_TARGETS(AS_DECLARATION)
#undef AS_DECLARATION

/* GLib would carry on after a warning, and libFuzzer keeps no input after its trap. */
void fuzz_abort_at_warnings(void);

GPtrArray *fuzz_seeds(const struct fuzz_target *target);
/* Runs it on a copy of the exact size, so that the sanitizers see a read past the end. */
bool fuzz_run(const struct fuzz_target *target, const uint8_t *bytes, size_t size);
void fuzz_mutate(const struct fuzz_target *target, GByteArray *input, GRand *random);
/* Mostly small, or near a power of two. */
uint64_t fuzz_number(GRand *random);
void fuzz_splice(GByteArray *bytes, guint at, guint removed, const void *added, guint size);

/* An input may be in pieces. A mark parts them, since a mutation would spoil a length. */
#define FUZZ_CUT "\376CUT"
struct cursor fuzz_next_piece(struct cursor *input);

/* 0 past the end. */
static inline uint8_t fuzz_byte(struct cursor *input)
{
	return cursor_left(input) ? *input->next++ : 0;
}

/* Adds an empty seed, and returns it. */
GByteArray *fuzz_new_seed(GPtrArray *seeds);

/* A folder that is removed at exit, and the path of a file in it. Both last. */
const char *fuzz_folder(void);
const char *fuzz_path(const char *name);
const char *fuzz_write(const char *name, const void *bytes, size_t size);
void fuzz_empty_folder(void);
