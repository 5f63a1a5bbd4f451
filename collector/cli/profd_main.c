/* profd: the collector. */
#include <stdio.h>
#include <unistd.h>

#include "collector/base/error.h"
#include "collector/cli/streams.h"
#include "collector/daemon/server.h"
#include "collector/report/summary.h"
#include "collector/symbols/symbols.h"
#include "protocol/launch.h"

enum { EXIT_TROUBLE = 2 };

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

static bool run(char **argv, GError **error)
{
	g_autofree char *socket = NULL, *folder = NULL;
	gboolean debuginfod = FALSE, is_private = FALSE, version = FALSE;
	const GOptionEntry entries[] = {
		{ "socket", 0, 0, G_OPTION_ARG_FILENAME, &socket, "the Unix socket to listen on",
		  "PATH" },
		{ "dir", 0, 0, G_OPTION_ARG_FILENAME, &folder,
		  "the folder for captures; it is made if need be", "DIR" },
		{ "debuginfod", 0, 0, G_OPTION_ARG_NONE, &debuginfod,
		  "download missing debug files from $DEBUGINFOD_URLS", NULL },
		{ "version", 0, 0, G_OPTION_ARG_NONE, &version, "show the version", NULL },
		{ LAUNCH_OPTION, 0, G_OPTION_FLAG_HIDDEN, G_OPTION_ARG_NONE, &is_private, NULL,
		  NULL },
		G_OPTION_ENTRY_NULL,
	};
	g_autoptr(GOptionContext) context = g_option_context_new("--socket PATH --dir DIR");
	g_auto(GStrv) arguments = g_strdupv(argv);

	g_option_context_set_summary(
		context, "Collects for many programs at once: one capture for each process tree.\n"
			 "SIGTERM finishes the open captures and stops it.");
	g_option_context_set_description(
		context, "Examples:\n"
			 "  profd --socket /tmp/prof.sock --dir captures &\n"
			 "  prof-run --socket /tmp/prof.sock ./app\n"
			 "  PROF_SOCKET=/tmp/prof.sock LD_PRELOAD=libprof.so ./app");
	g_option_context_add_main_entries(context, entries, NULL);
	if (!g_option_context_parse_strv(context, &arguments, error))
		return false;
	if (version)
		return printf("profd %s\n", PROF_VERSION) > 0;
	if (arguments[0] && arguments[1])
		return error_set(error, "profd takes no argument such as '%s'; see `profd --help`",
				 arguments[1]);
	if (is_private ? socket || folder : !socket || !folder || !*socket || !*folder)
		return error_set(error,
				 "profd needs --socket PATH and --dir DIR; see `profd --help`");
	if (folder && !prepare_folder(&folder, error))
		return false;
	symbols_init(debuginfod);
	return server_run(
		&(struct server_options){ socket, folder, summary_print_after_run, streams_note },
		error);
}

int main(int argc, char **argv)
{
	g_autoptr(GError) error = NULL;

	(void)argc;
	if (run(argv, &error))
		return EXIT_SUCCESS;
	streams_note("%s", error ? error->message : "cannot write to standard output");
	return EXIT_TROUBLE;
}
