/* Figures as people read and write them, the same in every locale. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum unit { UNIT_COUNT, UNIT_BYTES, UNIT_NANOSECONDS };

/* Returned by value, so that `units_bytes(size).text` can be an argument of printf(). */
struct figure {
	char text[64];
};

struct figure units_count(int64_t count); /* 203,004 */
struct figure units_bytes(int64_t bytes); /* 600 B, 1.50 MiB, 193 MiB */
struct figure units_time(int64_t ns);	  /* 41.0 ms, 2.81 s */
struct figure units_format(enum unit unit, int64_t value);

/* "1 process", "2,000 processes". */
struct figure units_counted(int64_t count, const char *singular, const char *plural);

/* A percentage that is 0% only for none and 100% only for all. Empty if `whole` is zero. */
struct figure units_share(int64_t part, int64_t whole);

/* Reads `1.5s`, `200ms`, `50us`, `10ns`, `2m` or `1h`. A bare number is seconds. */
bool units_parse_time(const char *text, uint64_t *ns);

/*
 * Reads a time as above, a count such as `5,000` or `1.5k`, or a size such as `4096`, `64M` or
 * `1.5 GiB`. K, M and G are powers of 1,024 for sizes, and of 1,000 for counts.
 */
bool units_parse(enum unit unit, const char *text, int64_t *value);
