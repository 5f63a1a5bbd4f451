/* Writing millions of small pieces, for which printf() is too slow. Errors stay in the stream. */
#pragma once

#include <glib.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

static inline void put(FILE *out, const char *text)
{
	fwrite_unlocked(text, 1, strlen(text), out);
}

static inline void put_string(FILE *out, const GString *string)
{
	fwrite_unlocked(string->str, 1, string->len, out);
}

/* Each of these writes `before` first. */
void put_integer(FILE *out, const char *before, int64_t value);
/* Nanoseconds as microseconds or milliseconds, exactly. */
void put_us(FILE *out, const char *before, int64_t ns);
void put_ms(FILE *out, const char *before, int64_t ns);
/* A JSON string. Bytes that are not UTF-8 become U+FFFD. */
void put_json(FILE *out, const char *before, const char *bytes);
/* A JSON number, or null for one that is not finite. */
void put_real(FILE *out, const char *before, double value);

/* What goes before the entry of a list that has `index` others before it. */
static inline const char *comma(size_t index)
{
	return index ? "," : "";
}
