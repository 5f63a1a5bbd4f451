#include "tests/fuzz/commands.h"

#include <stdio.h>
#include <yajl/yajl_parse.h>

#include "collector/cli/commands.h"

static const struct {
	const char *name;
	bool (*run)(char **arguments, GError **error);
} commands[] = {
	{ "report", command_report }, { "annotate", command_annotate },
	{ "view", command_view },     { "export", command_export },
	{ "diff", command_diff },     { "baseline", command_baseline },
	{ "check", command_check },   { "symbolize", command_symbolize },
	{ "merge", command_merge },   { "status", command_status },
	{ "pause", command_pause },   { "snapshot", command_snapshot },
};

struct diversion {
	FILE **stream, *former;
	GString *text;
};

static ssize_t append(void *text, const char *bytes, size_t size)
{
	g_string_append_len(text, bytes, (gssize)size);
	return (ssize_t)size;
}

static void divert(struct diversion *diversion, FILE **stream)
{
	*diversion = (struct diversion){ stream, *stream, g_string_new(NULL) };
	*stream = fopencookie(diversion->text, "w", (cookie_io_functions_t){ .write = append });
}

static void restore(struct diversion *diversion)
{
	fclose(*diversion->stream);
	*diversion->stream = diversion->former;
}

void commands_require_plain_text(const char *line, const GString *output)
{
	if (!g_utf8_validate_len(output->str, output->len, NULL))
		g_error("prof %s: the output is not UTF-8", line);
	for (const char *at = output->str; *at; at++)
		if (g_ascii_iscntrl(*at) && !strchr("\n\t\177", *at))
			g_error("prof %s: a control character comes before: %.80s", line, at + 1);
}

static void require_json(const char *line, const GString *output)
{
	yajl_handle parser = yajl_alloc(NULL, NULL, NULL);
	const unsigned char *text = (const unsigned char *)output->str;

	if (yajl_parse(parser, text, output->len) != yajl_status_ok ||
	    yajl_complete_parse(parser) != yajl_status_ok)
		g_error("prof %s: %s", line, yajl_get_error(parser, 1, text, output->len));
	yajl_free(parser);
}

static char **split(const char *line)
{
	g_auto(GStrv) words = g_strsplit(line, " ", 0);
	g_autoptr(GStrvBuilder) arguments = g_strv_builder_new();

	for (char **word = words; *word; word++)
		if (**word)
			g_strv_builder_add(arguments, **word == '@' ? fuzz_path(*word + 1) : *word);
	return g_strv_builder_end(arguments);
}

bool commands_run(const char *line)
{
	g_auto(GStrv) arguments = split(line);
	g_autoptr(GError) error = NULL;
	struct diversion output, notes;
	size_t i = 0;

	while (!g_str_equal(arguments[0], commands[i].name))
		i++;
	/* What is made up here must not reach the pages of a CI service. */
	g_unsetenv("GITHUB_ACTIONS");
	g_unsetenv("GITHUB_STEP_SUMMARY");
	divert(&output, &stdout);
	divert(&notes, &stderr);

	bool is_done = commands[i].run(arguments, &error);

	restore(&notes);
	restore(&output);
	if (is_done == (error != NULL))
		g_error("prof %s: %s", line, error ? error->message : "it failed without a word");
	commands_require_plain_text(line, notes.text);
	if (!strstr(line, "pprof") && !strstr(line, "--color=always"))
		commands_require_plain_text(line, output.text);
	if (is_done && (strstr(line, "--json") || strstr(line, "firefox") ||
			strstr(line, "chrome") || strstr(line, "speedscope")))
		require_json(line, output.text);
	g_string_free(output.text, TRUE);
	g_string_free(notes.text, TRUE);
	return is_done;
}
