/* prof snapshot: saves a running recording's capture so far. */
#include <errno.h>
#include <sys/stat.h>

#include "collector/base/error.h"
#include "collector/base/text.h"
#include "collector/base/units.h"
#include "collector/capture/replacement.h"
#include "collector/cli/commands.h"
#include "collector/cli/control_client.h"
#include "collector/cli/streams.h"

static char *unused_name(uint32_t pid)
{
	for (unsigned number = 1;; number++) {
		g_autofree char *path = g_strdup_printf("snapshot.%u.%u.prof", pid, number);

		if (!g_file_test(path, G_FILE_TEST_EXISTS))
			return g_steal_pointer(&path);
	}
}

static bool save(struct control_target *target, const char *path, bool is_quiet, GError **error)
{
	g_auto(replacement) replacement = { 0 };
	g_autoptr(GBytes) answer = NULL;
	struct stat status;

	if (replacement_begin(&replacement, path, error)) {
		if (!(answer = control_ask(target, "snapshot", NULL, replacement.fd, error)))
			return false;
		fstat(replacement.fd, &status);
	}
	if (!answer || !replacement_commit(&replacement, error)) {
		g_prefix_error(error, "cannot write %s: ", path);
		return false;
	}

	g_autofree char *word = text_shell_word(path);

	if (!is_quiet)
		streams_note("saved %s (%s). Next: prof report %s", path,
			     units_bytes(status.st_size).text, word);
	return true;
}

bool command_snapshot(char **arguments, GError **error)
{
	g_auto(control_target) target = { 0 };
	g_autofree char *path = NULL;
	gboolean is_quiet = FALSE;
	const GOptionEntry entries[] = {
		OPTION_TEXT("output", 'o', &path, "FILE",
			    "the capture to write (default: a new snapshot.PID.N.prof)"),
		OPTION_FLAG("quiet", 'q', &is_quiet, "do not say what was saved"),
		G_OPTION_ENTRY_NULL,
	};
	struct command_syntax syntax = {
		"prof snapshot",
		"Saves all that has been recorded of a running program, which is not paused.",
		entries,
		"  prof snapshot --pid 812 -o monday.prof\n"
		"  prof snapshot --pid 812 -o friday.prof && prof diff monday.prof friday.prof\n"
	};

	if (!control_target_parse(&target, CONTROL_ONE_TREE, &syntax, arguments, error))
		return false;
	if (path && (!*path || g_str_equal(path, "-")))
		return error_set(error, "-o needs the name of a file");
	path = path ?: unused_name(target.pid);
	return save(&target, path, is_quiet, error);
}
