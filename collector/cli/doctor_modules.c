#include "collector/cli/doctor_modules.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <gnu/libc-version.h>
#include <stdlib.h>
#include <unistd.h>

#include "collector/base/error.h"
#include "collector/base/files.h"
#include "collector/capture/reader.h"
#include "collector/cli/doctor_packages.h"
#include "protocol/program.h"

static void clear_module(void *data)
{
	struct module_facts *module = data;

	g_free(module->path);
	g_free(module->problem);
	g_free(module->debug_package);
}

static void add_file(GArray *modules, const char *path)
{
	struct stat status;
	int fd = files_open_regular(path, &status);

	if (fd < 0)
		return;

	struct symbol_file *symbols = symbol_file_open(fd, path);
	struct module_facts module = { .path = g_strdup(path),
				       .level = symbol_file_level(symbols) };

	symbol_file_close(symbols);
	g_array_append_val(modules, module);
}

static void add_libc(GArray *modules)
{
	Dl_info library;

	if (dladdr(gnu_get_libc_version(), &library))
		add_file(modules, library.dli_fname);
}

/* ldd's lines are `NAME => PATH (ADDRESS)`, or `PATH (ADDRESS)` for the loader. */
static void add_libraries(GArray *modules, const char *program)
{
	g_auto(GStrv) lines = tool_lines((const char *[]){ "ldd", "--", program, NULL });

	for (char **line = lines; *line; line++) {
		char *arrow = strstr(*line, " => "), *address = g_strrstr(*line, " (0x");

		if (!address)
			continue;
		*address = '\0';
		if (strchr(*line, '/'))
			add_file(modules, arrow && arrow < address ? arrow + strlen(" => ") :
								     g_strchug(*line));
	}
}

static void add_capture(GArray *modules, const struct capture *capture)
{
	g_autoptr(module_search) search = module_search_new(NULL, "", NULL);
	g_autofree bool *has_frames = g_new0(bool, capture->module_count);

	for (uint32_t i = 1; i < capture->frame_count; i++)
		has_frames[capture->frames[i].module] = true;
	for (uint32_t i = 1; i < capture->module_count; i++) {
		const struct capture_module *entry = &capture->modules[i];
		g_auto(module_files) files = { 0 };

		if (!has_frames[i] || !module_is_file(entry))
			continue;
		if (entry->symbols != CAPTURE_SYMBOLS_LINES)
			files = module_files_find(search, entry);

		struct module_facts module = {
			.path = g_strdup(entry->path),
			.level = files.level,
			.is_in_capture = true,
			.capture_has_lines = entry->symbols == CAPTURE_SYMBOLS_LINES,
			.capture_has_names = entry->symbols >= CAPTURE_SYMBOLS_NAMES,
			.problem = g_steal_pointer(&files.problem),
		};

		g_array_append_val(modules, module);
	}
}

static bool starts_with(const char *path, const char *magic)
{
	char start[SELFMAG] = "";
	struct stat status;
	int fd = files_open_regular(path, &status);
	bool matches = fd >= 0 && read(fd, start, sizeof(start)) > 0 &&
		       !strncmp(start, magic, strlen(magic));

	if (fd >= 0)
		close(fd);
	return matches;
}

static bool add_subject(struct subject_facts *facts, const char *subject, GError **error)
{
	char found[PATH_MAX];
	struct line line = LINE_OVER(found);
	bool is_file = g_file_test(subject, G_FILE_TEST_IS_REGULAR);

	if (!is_file && program_search(subject, environ, &line) != 0)
		return error_set(
			error, "'%s' is neither a file nor a command; name a program or a capture",
			subject);

	const char *path = is_file ? subject : found;

	facts->is_script = starts_with(path, "#!");
	if (facts->is_script || starts_with(path, ELFMAG)) {
		facts->program = g_strdup(path);
		facts->obstacle = program_inspect(AT_FDCWD, path, NULL, environ, NULL);
		if (!facts->is_script) {
			add_file(facts->modules, path);
			add_libraries(facts->modules, path);
		}
		return true;
	}

	g_autoptr(capture) capture = capture_open(path, error);

	facts->capture = g_strdup(path);
	if (capture)
		add_capture(facts->modules, capture);
	return capture != NULL;
}

bool subject_facts_gather(const char *subject, struct subject_facts *ret, GError **error)
{
	g_auto(package_finder) finder = { 0 };

	ret->modules = g_array_new(FALSE, FALSE, sizeof(struct module_facts));
	g_array_set_clear_func(ret->modules, clear_module);
	ret->debug_archive = package_debug_archive();
	if (!subject)
		add_libc(ret->modules);
	else if (!add_subject(ret, subject, error))
		return false;
	for (guint i = 0; i < ret->modules->len; i++) {
		struct module_facts *module = &g_array_index(ret->modules, struct module_facts, i);

		if (module->level < SYMBOLS_LINES && !module->capture_has_lines && !module->problem)
			module->debug_package = package_find_debug(&finder, module->path,
								   &module->apt_knows_package);
	}
	return true;
}

void subject_facts_clear(struct subject_facts *facts)
{
	g_free(facts->capture);
	g_free(facts->program);
	g_free(facts->debug_archive);
	g_clear_pointer(&facts->modules, g_array_unref);
}
