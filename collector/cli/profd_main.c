/* profd: the collector. */
#include <stdio.h>
#include <unistd.h>

#include "collector/base/error.h"
#include "collector/base/units.h"
#include "collector/cli/command_line.h"
#include "collector/cli/streams.h"
#include "collector/daemon/serving/server.h"
#include "collector/report/summary.h"
#include "collector/symbols/symbols.h"
#include "protocol/launch.h"

enum { EXIT_TROUBLE = 2, RETAINED_MIN = 64 << 10 };

static bool prepare_folder(char **folder, GError **error)
{
	g_autofree char *given = *folder;

	/* Each program is told the path of its capture, and has a current folder of its own. */
	*folder = g_canonicalize_filename(given, NULL);
	if (g_mkdir_with_parents(*folder, 0700) != 0 || access(*folder, W_OK | X_OK) != 0)
		return error_set(error, "cannot write captures to %s: %s", given,
				 g_strerror(errno));
	return true;
}

/* Says at once what would otherwise fail for every capture. */
static bool read_command(const char *text, char ***words, GError **error)
{
	static const char *const operators[] = { "|", "||", "&&", ";", "<", ">", ">>", NULL };

	if (!g_shell_parse_argv(text, NULL, words, error)) {
		g_clear_error(error);
		return error_set(error, "--on-capture needs a command whose quotes are closed");
	}

	g_autofree char *program = g_find_program_in_path(**words);

	for (char **word = *words; *word; word++) {
		if (g_strv_contains(operators, *word))
			return error_set(error,
					 "--on-capture is run by no shell, so '%s' means nothing; "
					 "use a script, or sh -c '... \"$0\"'",
					 *word);
		if (strstr(*word, "{}") && !g_str_equal(*word, "{}"))
			return error_set(error, "in --on-capture, {} must be a word of its own");
	}
	return program || error_set(error, "--on-capture: there is no program '%s'", **words);
}

static bool read_retention(const char *text, uint64_t *bytes, GError **error)
{
	int64_t value;

	if (!units_parse(UNIT_BYTES, text, &value) || value < RETAINED_MIN)
		return error_set(error,
				 "--retain must be a size of 64K or more, such as 2G, not '%s'",
				 text);
	*bytes = (uint64_t)value;
	return true;
}

/* Either text may be NULL. */
static bool read_limits(struct archive_limits *limits, const char *rotate, const char *keep,
			GError **error)
{
	char text[256];
	struct line problem = LINE_OVER(text);

	if (rotate && (!units_parse_time(rotate, &limits->period_ns) ||
		       limits->period_ns < ARCHIVE_PERIOD_MIN_NS))
		return error_set(error,
				 "--rotate must be a time of 100ms or more, such as 1h, not '%s'",
				 rotate);
	return !keep || options_read_keep(&limits->keep_bytes, keep, "--keep", &problem) ||
	       error_set(error, "%s", text);
}

static bool run(char **argv, GError **error)
{
	g_autofree char *socket = NULL, *folder = NULL, *rotate = NULL, *keep = NULL;
	g_autofree char *retain = NULL, *on_capture = NULL, *stream_to = NULL;
	g_auto(GStrv) allowed = NULL, unexpected = NULL, command = NULL;
	gboolean debuginfod = FALSE, is_private = FALSE;
	const GOptionEntry entries[] = {
		OPTION_TEXT("socket", 0, &socket, "PATH", "the Unix socket to listen on"),
		OPTION_TEXT("dir", 0, &folder, "DIR",
			    "the folder for captures; it is made if need be"),
		OPTION_TEXT("rotate", 0, &rotate, "PERIOD",
			    "start a new capture after each, such as 1h"),
		OPTION_TEXT("keep", 0, &keep, "SIZE", "the --keep of runs that give none"),
		OPTION_TEXT("retain", 0, &retain, "SIZE",
			    "remove the oldest captures past this size"),
		OPTION_TEXT("on-capture", 0, &on_capture, "COMMAND",
			    "run this on each finished capture; {} is its path"),
		OPTION_LIST("allow", &allowed, "USER|@GROUP",
			    "take --transport=stream from them too"),
		OPTION_FLAG("debuginfod", 0, &debuginfod,
			    "download missing debug files from $DEBUGINFOD_URLS"),
		{ LAUNCH_OPTION, 0, G_OPTION_FLAG_HIDDEN, G_OPTION_ARG_NONE, &is_private, NULL,
		  NULL },
		{ LAUNCH_STREAM_OPTION, 0, G_OPTION_FLAG_HIDDEN, G_OPTION_ARG_FILENAME, &stream_to,
		  NULL, NULL },
		OPTION_LIST(G_OPTION_REMAINING, &unexpected, "--socket PATH --dir DIR", NULL),
		G_OPTION_ENTRY_NULL,
	};
	const struct command_syntax syntax = {
		"profd",
		"Collects for many programs at once: one capture for each process tree.\n"
		"SIGTERM finishes the open captures and stops it.",
		entries,
		"  profd --socket /tmp/prof.sock --dir captures --retain 2G &\n"
		"  prof-run --socket /tmp/prof.sock ./app\n"
		"  PROF_SOCKET=/tmp/prof.sock LD_PRELOAD=libprof.so ./app\n"
		"  prof status --socket /tmp/prof.sock\n",
	};
	struct server_options options = { .print_summary = summary_print_after_run };
	g_autoptr(guests) guests = NULL;

	if (!command_line_parse(&syntax, NULL, argv, error))
		return false;
	if (unexpected)
		return error_set(error, "profd takes no argument such as '%s'; see `profd --help`",
				 *unexpected);
	if (is_private ? socket || folder : !socket || !folder || !*socket || !*folder || stream_to)
		return error_set(error,
				 "profd needs --socket PATH and --dir DIR; see `profd --help`");
	if (!read_limits(&options.limits, rotate, keep, error) ||
	    (retain && !read_retention(retain, &options.retained_bytes, error)) ||
	    (on_capture && !read_command(on_capture, &command, error)) ||
	    (allowed && !(guests = guests_new(allowed, error))))
		return false;
	if (folder && !prepare_folder(&folder, error))
		return false;
	symbols_init(debuginfod);
	options.socket = socket;
	options.folder = folder;
	options.stream_to = stream_to;
	options.guests = guests;
	options.on_capture = command;
	return server_run(&options, error);
}

int main(G_GNUC_UNUSED int argc, char **argv)
{
	g_autoptr(GError) error = NULL;

	if (run(argv, &error))
		return EXIT_SUCCESS;
	streams_note("%s", error->message);
	return EXIT_TROUBLE;
}
