#include "collector/cli/command_line.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "collector/base/error.h"
#include "collector/cli/streams.h"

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

/* The command's own and the shared ones. Either may be NULL. */
enum { OPTION_LISTS = 2 };

/* Whether the option of that long name, or else of that letter, takes a value. */
static bool takes_value(const GOptionEntry *const *lists, const char *name, char letter)
{
	for (int i = 0; i < OPTION_LISTS; i++)
		for (const GOptionEntry *entry = lists[i]; entry && entry->long_name; entry++)
			if (name ? g_str_equal(entry->long_name, name) :
				   entry->short_name == letter)
				return entry->arg != G_OPTION_ARG_NONE;
	return false;
}

/* Where the value starts in a word such as `-gn5`, if that has an option with one; or NULL. */
static const char *find_value(const GOptionEntry *const *lists, const char *word)
{
	if (g_str_has_prefix(word, "--"))
		return takes_value(lists, word + 2, 0) ? strchr(word, 0) : NULL;
	for (const char *letter = word + 1; *word == '-' && *letter; letter++)
		if (takes_value(lists, NULL, *letter))
			return letter + 1;
	return NULL;
}

/* GLib takes `-n 5` but not `-n5`, as getopt and so prof-run do. */
static char **detach_values(const GOptionEntry *const *lists, char **arguments)
{
	GPtrArray *words = g_ptr_array_new_null_terminated(1, NULL, TRUE);
	bool is_value = false, are_operands = false;

	for (char **word = arguments; *word; word++) {
		const char *value = is_value || are_operands ? NULL : find_value(lists, *word);

		g_ptr_array_add(words,
				value ? g_strndup(*word, (gsize)(value - *word)) : g_strdup(*word));
		if (value && *value)
			g_ptr_array_add(words, g_strdup(value));
		are_operands |= !is_value && g_str_equal(*word, "--");
		is_value = value && !*value;
	}
	return (char **)g_ptr_array_free(words, FALSE);
}

bool command_line_parse(const struct command_syntax *syntax, const struct shared_syntax *shared,
			char **arguments, GError **error)
{
	gboolean wants_help = FALSE, wants_version = FALSE;
	const GOptionEntry common[] = {
		OPTION_FLAG("help", 'h', &wants_help, "show this help"),
		OPTION_FLAG("version", 0, &wants_version, "show the version"),
		G_OPTION_ENTRY_NULL,
	};
	g_autoptr(GOptionContext) context = g_option_context_new(NULL);
	const GOptionEntry *lists[OPTION_LISTS] = { syntax->options,
						    shared ? shared->options : NULL };
	g_auto(GStrv) unparsed = detach_values(lists, arguments);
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
	if (!wants_help && !wants_version)
		return true;
	if (wants_help)
		print_help(context, syntax, shared);
	else
		printf("%.*s %s\n", (int)strcspn(syntax->name, " "), syntax->name, PROF_VERSION);
	if (!streams_close(stdout, "standard output", error))
		return false;
	exit(EXIT_SUCCESS);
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
