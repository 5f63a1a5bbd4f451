/* prof pause and prof resume: stop and continue the recording of a running program. */
#include "collector/cli/commands.h"
#include "collector/cli/control_client.h"
#include "collector/cli/streams.h"

static const GOptionEntry no_options[] = { G_OPTION_ENTRY_NULL };

static const char examples[] = "  prof-run --paused ./server &\n"
			       "  prof resume --pid $! && ./load-test && prof pause --pid $!\n";

static bool turn(const struct command_syntax *syntax, const char *request, const char *needless,
		 char **arguments, GError **error)
{
	g_auto(control_target) target = { 0 };

	if (!control_target_parse(&target, CONTROL_ONE_TREE, syntax, arguments, error))
		return false;

	g_autoptr(GBytes) answer = control_ask(&target, request, NULL, -1, error);

	if (answer && !g_bytes_get_size(answer))
		streams_note("the recording of process %u %s", target.pid, needless);
	return answer != NULL;
}

bool command_pause(char **arguments, GError **error)
{
	static const struct command_syntax syntax = {
		"prof pause",
		"Stops recording a program and the rest of its process tree, which go on running.",
		no_options, examples
	};

	return turn(&syntax, "pause", "was paused already", arguments, error);
}

bool command_resume(char **arguments, GError **error)
{
	static const struct command_syntax syntax = {
		"prof resume", "Continues a recording that was paused, or started with --paused.",
		no_options, examples
	};

	return turn(&syntax, "resume", "was not paused", arguments, error);
}
