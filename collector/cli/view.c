/* prof view: writes the viewer's page for a capture, or for two, and opens it in a browser. */
#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "collector/base/error.h"
#include "collector/base/files.h"
#include "collector/base/gzip.h"
#include "collector/base/progress.h"
#include "collector/cli/commands.h"
#include "collector/cli/comparison.h"
#include "collector/cli/streams.h"
#include "collector/export/formats.h"
#include "collector/viewer/html.h"

static const char about[] =
	"Opens a capture in a browser, as one file that needs no network. Given an old and a new\n"
	"capture, it compares them.";

static const char examples[] = "  prof view app.prof\n"
			       "  prof view --source --process cc1plus make.prof\n"
			       "  prof view old.prof new.prof\n"
			       "  prof view --no-open -o change.html old.prof new.prof\n";

/* Whether nothing is there, or only a page that prof wrote for this user. */
static bool may_replace(const char *path)
{
	struct stat status;
	char start[sizeof(HTML_SIGNATURE)] = "";

	if (lstat(path, &status) != 0)
		return errno == ENOENT;
	if (!S_ISREG(status.st_mode) || status.st_uid != geteuid())
		return false;

	int fd = files_open_regular(path, &status);

	if (fd < 0)
		return false;

	bool is_page = read(fd, start, sizeof(start) - 1) > 0 && g_str_equal(start, HTML_SIGNATURE);

	close(fd);
	return is_page;
}

/* Beside the capture if it can be, since a browser in a sandbox has a /tmp of its own. */
static FILE *create_private(const char *capture_path, char **path, GError **error)
{
	g_autofree char *beside = g_strconcat(capture_path, ".html", NULL);
	int fd = -1;

	if (g_file_test(capture_path, G_FILE_TEST_IS_REGULAR) && may_replace(beside)) {
		unlink(beside);
		fd = open(beside, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	}
	if (fd >= 0)
		*path = g_steal_pointer(&beside);
	else
		fd = g_file_open_tmp("prof-XXXXXX.html", path, error);
	return fd < 0 ? NULL : fdopen(fd, "w");
}

/* The commands to try, as $BROWSER lists them. */
static char **browsers(void)
{
	const char *chosen = g_getenv("BROWSER") ?: "";
	bool has_desktop = *(g_getenv("DISPLAY") ?: "") || *(g_getenv("WAYLAND_DISPLAY") ?: "");

	return g_strsplit(*chosen ? chosen : has_desktop ? "xdg-open" : "", ":", -1);
}

static void leave_session(G_GNUC_UNUSED void *data)
{
	setsid();
}

static bool start_browser(const char *command, const char *uri)
{
	g_autofree char *quoted = g_shell_quote(uri);
	g_autoptr(GString) line = g_string_new(command);
	g_auto(GStrv) arguments = NULL;

	if (!g_string_replace(line, "%s", quoted, 0))
		g_string_append_printf(line, " %s", quoted);
	return *command && g_shell_parse_argv(line->str, NULL, &arguments, NULL) &&
	       g_spawn_async(NULL, arguments, NULL,
			     G_SPAWN_SEARCH_PATH | G_SPAWN_STDOUT_TO_DEV_NULL |
				     G_SPAWN_STDERR_TO_DEV_NULL,
			     leave_session, NULL, NULL, NULL);
}

static void show(const char *path, bool opens)
{
	g_autofree char *absolute = g_canonicalize_filename(path, NULL);
	g_autofree char *uri = g_filename_to_uri(absolute, NULL, NULL);
	g_auto(GStrv) commands = browsers();

	for (char **command = commands; opens && *command; command++) {
		if (start_browser(*command, uri)) {
			streams_note("opening %s in your browser", absolute);
			return;
		}
	}
	streams_note(opens ? "wrote %s; there is no browser here, so open it or a copy in one" :
			     "wrote %s",
		     absolute);
}

static void write_page(FILE *out, bool gzipped, struct html_subject subject,
		       const struct html_options *options)
{
	G_GNUC_UNUSED g_autoptr(progress) progress = progress_begin("writing the page");
	FILE *stream = gzipped ? gzip_open(out) : out;

	html_write(stream, subject, options);
	if (gzipped)
		fclose(stream);
}

/* Of two captures, the old one goes into `options`. */
static bool load(struct reading *reading, struct comparison *comparison,
		 struct html_subject *subject, struct html_options *options, GError **error)
{
	guint count = reading->paths ? g_strv_length(reading->paths) : 0;

	if (count > DIFF_SIDES)
		return error_set(error, "%u captures were given; name one, or an old and a new one",
				 count);
	if (count < DIFF_SIDES) {
		if (!reading_load(reading, error))
			return false;
		*subject = (struct html_subject){ reading->profile, reading->path };
		return !reading->has_metric ||
		       profile_require(reading->profile, reading->query.metric, error);
	}
	if (!comparison_load(comparison, reading, error))
		return false;
	*subject =
		(struct html_subject){ comparison->profiles[DIFF_NEW], reading->paths[DIFF_NEW] };
	options->old =
		(struct html_subject){ comparison->profiles[DIFF_OLD], reading->paths[DIFF_OLD] };
	return (!reading->has_metric && comparison_has_any(comparison)) ||
	       comparison_require(comparison, reading->query.metric, error);
}

bool command_view(char **arguments, GError **error)
{
	g_auto(reading) reading = { .operands = "[[OLD] CAPTURE]" };
	g_auto(comparison) comparison = { 0 };
	g_autofree char *path = NULL;
	g_auto(GStrv) folders = NULL;
	gboolean source = FALSE, no_open = FALSE, keep_wrappers = FALSE;
	const GOptionEntry entries[] = {
		OPTION_TEXT("output", 'o', &path, "FILE", "where to write (default: CAPTURE.html)"),
		OPTION_FLAG("no-open", 0, &no_open, "only write the page"),
		OPTION_FLAG("source", 0, &source, "put the text of the source files in the page"),
		OPTION_LIST("source-dir", &folders, "DIR", "the same, and look for them here too"),
		OPTION_KEEP_WRAPPERS(&keep_wrappers),
		OPTION_WRAPPER(&reading.query.wrappers),
		G_OPTION_ENTRY_NULL,
	};
	struct command_syntax syntax = { "prof view", about, entries, examples };

	if (!reading_parse(&reading, &syntax, arguments, error))
		return false;

	struct html_subject subject = { 0 };
	struct html_options options = { .embeds_source = source || folders,
					.source_folders = folders };

	reading.query.keep_wrappers = keep_wrappers;
	if (!load(&reading, &comparison, &subject, &options, error))
		return false;

	if (g_strcmp0(path, "-") == 0) {
		write_page(stdout, false, subject, &options);
		return true;
	}

	bool gzipped = export_is_gzipped(export_format_find("html", NULL, NULL), path);
	FILE *out = path ? streams_create(path, error) : create_private(subject.path, &path, error);

	if (!out)
		return false;
	write_page(out, gzipped, subject, &options);
	if (!streams_close(out, path, error))
		return false;
	show(path, !no_open && !gzipped);
	return true;
}
