/* prof status: says what is being recorded. */
#include <stdio.h>

#include "collector/base/text.h"
#include "collector/cli/commands.h"
#include "collector/cli/control_client.h"

bool command_status(char **arguments, GError **error)
{
	g_auto(control_target) target = { 0 };
	const GOptionEntry entries[] = { G_OPTION_ENTRY_NULL };
	struct command_syntax syntax = { "prof status", "Says what is being recorded.", entries,
					 "  prof status --pid 812\n" };

	if (!control_target_parse(&target, CONTROL_ONE_TREE, &syntax, arguments, error))
		return false;
	if (target.showed_help)
		return true;

	g_autoptr(GBytes) answer = control_ask(&target, "path", NULL, -1, error);
	g_autofree char *path = answer ? text_for_terminal(g_bytes_get_data(answer, NULL)) : NULL;

	if (path)
		printf("%s\n", path);
	return path;
}
