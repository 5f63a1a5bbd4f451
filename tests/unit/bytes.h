/* Lays out the bytes of a test's input. Each returns the array that it is given. */
#pragma once

#include <glib.h>
#include <stdint.h>
#include <string.h>

#define PUT(bytes, type, ...)                                             \
	g_byte_array_append(bytes, (const void *)(type[]){ __VA_ARGS__ }, \
			    sizeof((type[]){ __VA_ARGS__ }))

/* Without its terminator. */
static inline GByteArray *put_text(GByteArray *bytes, const char *text)
{
	return g_byte_array_append(bytes, (const void *)text, (guint)strlen(text));
}
