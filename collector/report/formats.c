#include "collector/report/formats.h"

#include "collector/base/error.h"
#include "collector/report/folded.h"

const struct export_format export_formats[] = {
	{ "folded", "one line for each stack, for flamegraph.pl and speedscope", folded_write },
	{ NULL, NULL, NULL },
};

const struct export_format *export_format_find(const char *name, GError **error)
{
	g_autoptr(GString) known = g_string_new(NULL);

	for (const struct export_format *format = export_formats; format->name; format++) {
		if (g_strcmp0(name, format->name) == 0)
			return format;
		g_string_append_printf(known, "%s%s", known->len ? ", " : "", format->name);
	}
	if (name)
		error_set(error, "there is no format '%s'; --format takes: %s", name, known->str);
	else
		error_set(error, "no format was given; --format takes: %s", known->str);
	return NULL;
}
