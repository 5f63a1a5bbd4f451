#include "collector/export/formats.h"

#include "collector/base/error.h"
#include "collector/export/folded.h"

#define GZIP_ENDING ".gz"

const struct export_format export_formats[] = {
	{ .name = "folded",
	  .help = "one line for each stack, for flamegraph.pl",
	  .endings = ".folded .collapsed",
	  .traits = EXPORT_OWNER_FRAMES,
	  .write = folded_write },
	{ .name = NULL },
};

/* The length of the format's longest ending that `name` has, or 0. */
static size_t ending_length(const struct export_format *format, const char *name)
{
	g_auto(GStrv) endings = g_strsplit(format->endings, " ", -1);
	size_t longest = 0;

	for (char **ending = endings; *ending; ending++)
		if (g_str_has_suffix(name, *ending))
			longest = MAX(longest, strlen(*ending));
	return longest;
}

static const struct export_format *implied_by(const char *path)
{
	g_autofree char *name = g_ascii_strdown(path, -1);
	const struct export_format *best = NULL;

	if (g_str_has_suffix(name, GZIP_ENDING))
		name[strlen(name) - strlen(GZIP_ENDING)] = '\0';
	for (const struct export_format *format = export_formats; format->name; format++)
		if (ending_length(format, name) > (best ? ending_length(best, name) : 0))
			best = format;
	return best;
}

const struct export_format *export_format_find(const char *name, const char *path, GError **error)
{
	const struct export_format *implied = path && !name ? implied_by(path) : NULL;
	g_autoptr(GString) known = g_string_new(NULL);

	for (const struct export_format *format = export_formats; format->name; format++) {
		if (format == implied || g_strcmp0(name, format->name) == 0)
			return format;
		g_string_append_printf(known, "%s%s", known->len ? ", " : "", format->name);
	}
	if (name)
		error_set(error, "there is no format '%s'; --format takes: %s", name, known->str);
	else if (path)
		error_set(error, "no format was given, and '%s' implies none; --format takes: %s",
			  path, known->str);
	else
		error_set(error, "no format was given; --format takes: %s", known->str);
	return NULL;
}

bool export_is_gzipped(const struct export_format *format, const char *path)
{
	g_autofree char *name = g_ascii_strdown(path ?: "", -1);

	return (format->traits & EXPORT_GZIPPED) || g_str_has_suffix(name, GZIP_ENDING);
}
