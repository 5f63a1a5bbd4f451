/* prof mark: puts a marker on the timeline of a running program. */
#include "collector/base/error.h"
#include "collector/cli/commands.h"
#include "collector/cli/control_client.h"

static const char about[] =
	"Names this instant in the recording of a program, for --from and --to to refer to.";

static const char examples[] =
	"  prof mark --pid 812 warm && ./load-test && prof mark --pid 812 done\n"
	"  prof report --from warm --to done server.812.prof\n";

bool command_mark(char **arguments, GError **error)
{
	g_auto(GStrv) words = NULL;
	g_auto(control_target) target = { 0 };
	const GOptionEntry entries[] = {
		OPTION_LIST(G_OPTION_REMAINING, &words, "TEXT...", NULL),
		G_OPTION_ENTRY_NULL,
	};
	struct command_syntax syntax = { "prof mark", about, entries, examples };

	if (!control_target_parse(&target, CONTROL_ONE_TREE, &syntax, arguments, error))
		return false;

	g_autofree char *text = words ? g_strjoinv(" ", words) : NULL;

	if (!text || !*text)
		return error_set(error, "no text was given; use `prof mark --pid PID TEXT`");

	g_autoptr(GBytes) answer = control_ask(&target, "mark", text, -1, error);

	return answer != NULL;
}
