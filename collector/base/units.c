#include "collector/base/units.h"

#include <glib.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>

G_GNUC_PRINTF(1, 2) static struct figure figure_printf(const char *format, ...)
{
	struct figure figure;
	va_list arguments;

	va_start(arguments, format);
	g_vsnprintf(figure.text, sizeof(figure.text), format, arguments);
	va_end(arguments);
	return figure;
}

struct figure units_count(int64_t count)
{
	struct figure digits = figure_printf("%" PRId64, count), grouped = { "" };
	size_t left = strlen(digits.text);
	char *out = grouped.text;

	for (const char *in = digits.text; *in; in++) {
		*out++ = *in;
		if (--left && left % 3 == 0 && *in != '-')
			*out++ = ',';
	}
	return grouped;
}

/* Three significant digits, in the first unit that keeps the number below `step`. */
static struct figure scaled(int64_t value, double step, const char *const *names)
{
	double number = (double)value;
	char digits[G_ASCII_DTOSTR_BUF_SIZE];

	if (fabs(number) < step)
		return figure_printf("%" PRId64 " %s", value, *names);
	for (; names[1] && fabs(number) >= step - 0.5; names++)
		number /= step;
	g_ascii_formatd(digits, sizeof(digits),
			fabs(number) < 9.995 ? "%.2f" :
			fabs(number) < 99.95 ? "%.1f" :
					       "%.0f",
			number);
	return figure_printf("%s %s", digits, *names);
}

struct figure units_bytes(int64_t bytes)
{
	static const char *const names[] = { "B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB", NULL };

	return scaled(bytes, 1024, names);
}

struct figure units_time(int64_t ns)
{
	static const char *const names[] = { "ns", "us", "ms", "s", NULL };

	return ns ? scaled(ns, 1000, names) : figure_printf("0 s");
}

struct figure units_format(enum unit unit, int64_t value)
{
	switch (unit) {
	case UNIT_BYTES:
		return units_bytes(value);
	case UNIT_NANOSECONDS:
		return units_time(value);
	default:
		return units_count(value);
	}
}

struct figure units_counted(int64_t count, const char *singular, const char *plural)
{
	return figure_printf("%s %s", units_count(count).text, count == 1 ? singular : plural);
}

struct figure units_share(int64_t part, int64_t whole)
{
	if (!whole)
		return (struct figure){ "" };

	double percent = 100.0 * (double)part / (double)whole;

	if (part > 0 && percent < 1)
		return figure_printf("<1%%");
	if (part < whole && percent > 99)
		return figure_printf(percent < 99.5 ? "99%%" : ">99%%");
	return figure_printf("%.0f%%", percent);
}

bool units_parse_time(const char *text, uint64_t *ns)
{
	static const struct {
		const char *suffix;
		double ns;
	} units[] = { { "", 1e9 },     { "ns", 1 },	{ "us", 1e3 },
		      { "ms", 1e6 },   { "s", 1e9 },	{ "m", 60e9 },
		      { "min", 60e9 }, { "h", 3600e9 }, { "d", 86400e9 } };
	char *suffix;
	double number = g_ascii_strtod(text, &suffix);

	if (suffix == text || !(number >= 0))
		return false;
	suffix += *suffix == ' ';
	for (size_t i = 0; i < G_N_ELEMENTS(units); i++) {
		if (!g_ascii_strcasecmp(suffix, units[i].suffix) && number * units[i].ns < 0x1p63) {
			*ns = (uint64_t)llround(number * units[i].ns);
			return true;
		}
	}
	return false;
}

/* Copies the number without the marks between groups of three digits, and returns what follows. */
static const char *copy_number(const char *text, GString *number)
{
	for (; g_ascii_isdigit(*text) || *text == '.' ||
	       (number->len && (*text == ',' || *text == '_') &&
		strspn(text + 1, G_CSET_DIGITS) == 3);
	     text++)
		if (*text != ',' && *text != '_')
			g_string_append_c(number, *text);
	return text;
}

bool units_parse(enum unit unit, const char *text, int64_t *value)
{
	static const char prefixes[] = "kmgt";
	g_autoptr(GString) digits = g_string_new(NULL);
	g_autofree char *plain = g_strstrip(g_ascii_strdown(text, -1));

	if (unit == UNIT_NANOSECONDS)
		return units_parse_time(plain, (uint64_t *)value);

	const char *suffix = copy_number(plain, digits);
	char *end;
	double number = g_ascii_strtod(digits->str, &end);

	suffix += *suffix == ' ';

	const char *prefix = *suffix ? strchr(prefixes, *suffix) : NULL;

	if (prefix) {
		number *= pow(unit == UNIT_BYTES ? 1024 : 1000, (double)(prefix - prefixes + 1));
		suffix += unit == UNIT_BYTES && suffix[1] == 'i' ? 2 : 1;
	}
	suffix += unit == UNIT_BYTES && *suffix == 'b';
	if (!digits->len || *end || *suffix || number >= 0x1p63 ||
	    (!prefix && number != floor(number)))
		return false;
	*value = llround(number);
	return true;
}
