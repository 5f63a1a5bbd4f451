#include "collector/cli/gating.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "collector/analysis/coverage.h"
#include "collector/base/error.h"
#include "collector/base/files.h"
#include "collector/base/progress.h"
#include "collector/capture/merge.h"

static void print_help(void)
{
	printf("A TEST is a test's name as `prof report --tests` shows it, or a program's. A PATTERN is a\n"
	       "function's name. In both, * and ? are wildcards. A folder stands for its *.prof files.\n\n");
}

bool gating_parse(struct gating *gating, const struct command_syntax *syntax, char **arguments,
		  GError **error)
{
	GOptionEntry shared[SETTING_COUNT + 2] = {
		[SETTING_COUNT] =
			OPTION_LIST(G_OPTION_REMAINING, &gating->paths, "CAPTURE...", NULL),
	};

	for (enum gate_setting setting = 0; setting < SETTING_COUNT; setting++) {
		const struct gate_setting_info *info = &gate_setting_infos[setting];

		shared[setting] = (GOptionEntry)OPTION_LIST(
			info->name, &gating->settings.values[setting], info->argument, info->help);
	}
	shared[SETTING_METRIC].short_name = 'm';
	return command_line_parse(syntax, &(struct shared_syntax){ shared, print_help }, arguments,
				  error);
}

void gating_clear(struct gating *gating)
{
	g_strfreev(gating->paths);
	gate_settings_clear(&gating->settings);
}

static int compare_paths(const void *left, const void *right)
{
	return strcmp(*(char *const *)left, *(char *const *)right);
}

static bool add_folder(GPtrArray *files, const char *path, GError **error)
{
	g_autoptr(GDir) folder = g_dir_open(path, 0, error);
	guint first = files->len;

	if (!folder)
		return false;
	for (const char *name; (name = g_dir_read_name(folder));)
		if (g_str_has_suffix(name, ".prof"))
			g_ptr_array_add(files, g_build_filename(path, name, NULL));
	if (files->len == first)
		return error_set(error,
				 "the folder %s has no *.prof; did the tests run under prof-run?",
				 path);
	qsort(files->pdata + first, files->len - first, sizeof(*files->pdata), compare_paths);
	return true;
}

static bool list_captures(const struct gating *gating, GPtrArray *files, GError **error)
{
	if (!gating->paths)
		return error_set(
			error,
			"no capture was named; make one with `prof-run --leaks=on -o run.prof -- ctest`");
	for (char **path = gating->paths; *path; path++) {
		if (!g_file_test(*path, G_FILE_TEST_IS_DIR))
			g_ptr_array_add(files, g_strdup(*path));
		else if (!add_folder(files, *path, error))
			return false;
	}
	return true;
}

static bool holds_whole_runs(const struct capture *capture)
{
	for (uint32_t i = 1; i < capture->gap_count; i++)
		if (g_str_equal(capture->gaps[i].kind, MERGE_GAP_PART_OF_RUN))
			return false;
	return !capture->run->history_from_ns && !capture->run->period && !capture->run->running;
}

static bool read_capture(const char *path, const GPtrArray *sinks, GError **error)
{
	g_autoptr(capture) capture = capture_open(path, error);
	g_autofree char *why_incomplete = capture ? coverage_why_incomplete(capture) : NULL;

	if (why_incomplete)
		return error_set(error, "%s is incomplete (%s); record it again", path,
				 why_incomplete);
	if (capture && !holds_whole_runs(capture))
		return error_set(
			error,
			"%s holds only part of a run's history, so its tests cannot be told apart; record it without --keep, to its end, in one capture",
			path);
	for (guint i = 0; capture && i < sinks->len; i++)
		outcomes_add(sinks->pdata[i], capture);
	return capture != NULL;
}

bool gating_read_captures(struct gating *gating, const GPtrArray *sinks, GError **error)
{
	g_autoptr(GPtrArray) files = g_ptr_array_new_with_free_func(g_free);
	g_autoptr(progress) progress = progress_begin("reading captures");
	const struct outcomes *outcomes = sinks->pdata[0];

	if (!list_captures(gating, files, error))
		return false;
	for (; gating->capture_count < files->len; gating->capture_count++) {
		progress_update(progress, gating->capture_count, files->len);
		if (!read_capture(files->pdata[gating->capture_count], sinks, error))
			return false;
	}
	if (!outcomes->has_matched)
		return error_set(error, "%s", outcomes->mismatch->message);
	return outcomes->all->len ||
	       error_set(
		       error,
		       "no test ran in %s: runners, shells and tools are none, unless --include names them; `prof report --processes` lists what ran",
		       files->len > 1 ? "these captures" : (char *)files->pdata[0]);
}

bool gating_spare_capture(const char *option, const char *path, GError **error)
{
	struct stat status;
	int fd = path ? files_open_regular(path, &status) : -1;

	if (fd < 0)
		return true;

	g_autoptr(capture) capture = capture_open_fd(fd, path, NULL);

	close(fd);
	return !capture || !status.st_size ||
	       error_set(error, "%s is a capture; give %s another name", path, option);
}
