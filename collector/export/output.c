#include "collector/export/output.h"

#include <math.h>
#include <stdbool.h>

/* Writes value / 10^decimals, without zeros at the end of the fraction. */
static void put_fixed(FILE *out, const char *before, int64_t value, int decimals)
{
	char text[32], *const end = text + sizeof(text), *start = end;
	uint64_t left = value < 0 ? -(uint64_t)value : (uint64_t)value;

	for (; decimals && left % 10 == 0; decimals--)
		left /= 10;
	if (decimals) {
		for (; decimals; decimals--, left /= 10)
			*--start = (char)('0' + left % 10);
		*--start = '.';
	}
	do {
		*--start = (char)('0' + left % 10);
	} while (left /= 10);
	if (value < 0)
		*--start = '-';
	for (; *before; before++)
		putc_unlocked(*before, out);
	for (; start < end; start++)
		putc_unlocked(*start, out);
}

void put_integer(FILE *out, const char *before, int64_t value)
{
	put_fixed(out, before, value, 0);
}

void put_us(FILE *out, const char *before, int64_t ns)
{
	put_fixed(out, before, ns, 3);
}

void put_ms(FILE *out, const char *before, int64_t ns)
{
	put_fixed(out, before, ns, 6);
}

void put_json(FILE *out, const char *before, const char *bytes)
{
	g_autofree char *repaired =
		g_utf8_validate(bytes, -1, NULL) ? NULL : g_utf8_make_valid(bytes, -1);

	put(out, before);
	putc_unlocked('"', out);
	for (const char *at = repaired ?: bytes, *end; *at; at = end + (*end != 0)) {
		for (end = at; (unsigned char)*end >= ' ' && *end != '"' && *end != '\\';)
			end++;
		fwrite_unlocked(at, 1, (size_t)(end - at), out);
		if (*end)
			fprintf(out, *end < ' ' ? "\\u%04x" : "\\%c", *end);
	}
	putc_unlocked('"', out);
}

void put_real(FILE *out, const char *before, double value)
{
	char text[G_ASCII_DTOSTR_BUF_SIZE];

	if (fabs(value) < 0x1p53 && value == (double)(int64_t)value) {
		put_integer(out, before, (int64_t)value);
		return;
	}
	put(out, before);
	put(out, isfinite(value) ? g_ascii_dtostr(text, sizeof(text), value) : "null");
}
