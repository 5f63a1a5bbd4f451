#include "collector/cli/command_line.h"

#include <stdio.h>
#include <unistd.h>

#include "collector/base/error.h"

static void print_help(GOptionContext *context, const struct command_syntax *syntax,
		       const struct shared_syntax *shared)
{
	g_autofree char *generated = g_option_context_get_help(context, TRUE, NULL);
	g_autoptr(GString) help = g_string_new(generated);

	g_string_replace(help, "…", "...", 0);
	g_string_replace(help, "Application Options:", "Options:", 1);
	printf("%s\n\n", g_strchomp(help->str));
	if (shared && shared->print_help)
		shared->print_help();
	printf("Examples:\n%s", syntax->examples);
}

bool command_line_parse(const struct command_syntax *syntax, const struct shared_syntax *shared,
			char **arguments, bool *is_done, GError **error)
{
	gboolean wants_help = FALSE, wants_version = FALSE;
	const GOptionEntry common[] = {
		OPTION_FLAG("help", 'h', &wants_help, "show this help"),
		OPTION_FLAG("version", 0, &wants_version, "show the version"),
		G_OPTION_ENTRY_NULL,
	};
	g_autoptr(GOptionContext) context = g_option_context_new(NULL);
	g_auto(GStrv) unparsed = g_strdupv(arguments);
	g_autoptr(GError) misuse = NULL;

	g_set_prgname(syntax->name);
	g_option_context_set_help_enabled(context, FALSE);
	g_option_context_set_summary(context, syntax->summary);
	g_option_context_add_main_entries(context, syntax->options, NULL);
	if (shared)
		g_option_context_add_main_entries(context, shared->options, NULL);
	g_option_context_add_main_entries(context, common, NULL);
	if (!g_option_context_parse_strv(context, &unparsed, &misuse))
		return error_set(error, "%s; see `%s --help`", misuse->message, syntax->name);
	if (wants_help)
		print_help(context, syntax, shared);
	else if (wants_version)
		printf("%.*s %s\n", (int)strcspn(syntax->name, " "), syntax->name, PROF_VERSION);
	*is_done = wants_help || wants_version;
	return true;
}

bool command_line_terminal(const char *color, struct terminal *terminal, GError **error)
{
	*terminal = terminal_probe(STDOUT_FILENO, true);
	if (!color || g_str_equal(color, "auto"))
		return true;
	terminal->color = g_str_equal(color, "always");
	return terminal->color || g_str_equal(color, "never") ||
	       error_set(error, "--color takes auto, always or never, not '%s'", color);
}

bool command_line_percent(const char *text, double *percent, GError **error)
{
	char *end;

	if (!text)
		return true;
	*percent = g_ascii_strtod(text, &end);
	return (end > text && !end[*end == '%'] && *percent >= 0 && *percent <= 100) ||
	       error_set(error, "--min-percent '%s' is not a percentage; give one from 0 to 100",
			 text);
}

bool command_line_count(const char *option, const char *text, unsigned *count, GError **error)
{
	guint64 value = *count;

	if (text && !g_ascii_string_to_unsigned(text, 10, 0, G_MAXUINT, &value, NULL))
		return error_set(error, "%s '%s' is not a count; give a whole number, or 0 for all",
				 option, text);
	*count = (unsigned)value;
	return true;
}
