/* Captures for the fuzz targets. */
#pragma once

#include "tests/fuzz/fuzz.h"

/* An input is so many bytes of choices, and then the records of each chunk as a piece. */
enum { CHOICE_BYTES = 3 };

/* The file that has those records, packed and with sound checksums. */
GByteArray *captures_pack(struct cursor records);
GByteArray *captures_load(const char *path);
/* Changes a choice, a whole record or one of its fields. */
void captures_mutate(GByteArray *input, GRand *random);

/* Writes one with something in every table, and returns its path. Each name is another run. */
const char *captures_write_sample(const char *name);

/* The same, with `excess` added to one cost of each kind. */
const char *captures_write_extreme(const char *name, uint64_t excess);

/* Adds the records of the file to `seeds`, once for each reading command. */
void captures_add_seeds(GPtrArray *seeds, const char *path);
