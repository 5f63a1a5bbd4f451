/* prof: reads captures. */
#include <stdio.h>
#include <stdlib.h>

#include "collector/base/error.h"
#include "collector/cli/commands.h"
#include "collector/cli/streams.h"

enum { EXIT_TROUBLE = 2 };

static const struct command {
	const char *name;
	const char *help;
	bool (*run)(char **arguments, GError **error);
} commands[] = {
	{ "report", "say where the CPU time and the memory went", command_report },
	{ "annotate", "show a function's lines or instructions, each with its cost",
	  command_annotate },
	{ "view", "open a capture in a browser, or compare two", command_view },
	{ "export", "convert a capture for other tools", command_export },
	{ "diff", "compare two captures, by function and by stack", command_diff },
	{ "baseline", "write what each test takes, for `prof check`", command_baseline },
	{ "check", "fail if a test allocates or leaks more than it may", command_check },
	{ "merge", "join captures, such as those of a test suite's shards", command_merge },
	{ "symbolize", "add names to a capture, once debug files turn up", command_symbolize },
	{ "top", "watch running programs, by function", command_top },
	{ "snapshot", "save a capture of a running program, without pausing it", command_snapshot },
	{ "status", "say what a profd is recording, or where a process is recorded",
	  command_status },
	{ "pause", "stop recording a running program for a while", command_pause },
	{ "resume", "go on recording a paused program", command_resume },
	{ "mark", "name this instant in a running program's recording", command_mark },
	{ "doctor", "say what works on this machine, and how to fix the rest", command_doctor },
};

static void print_help(void)
{
	printf("Usage: prof COMMAND [OPTION...] [ARGUMENT...]\n\n"
	       "Reads the captures that prof-run, libprof.so and profd write.\n\n"
	       "Commands:\n");
	for (size_t i = 0; i < G_N_ELEMENTS(commands); i++)
		printf("  %-10s %s\n", commands[i].name, commands[i].help);
	printf("\nOptions:\n"
	       "  -h, --help   show this; `prof COMMAND --help` shows a command's options\n"
	       "  --version    show the version\n\n"
	       "Examples:\n"
	       "  prof-run -o app.prof -- ./app --jobs 4\n"
	       "  prof report app.prof\n"
	       "  prof annotate app.prof parse_line\n"
	       "  prof export --format folded app.prof | flamegraph.pl > app.svg\n");
}

static bool run_command(char **arguments, GError **error)
{
	for (size_t i = 0; i < G_N_ELEMENTS(commands); i++)
		if (g_str_equal(arguments[0], commands[i].name))
			return commands[i].run(arguments, error);
	if (g_str_equal(arguments[0], "run") || g_str_equal(arguments[0], "record"))
		return error_set(error, "there is no command '%s'; record with `prof-run PROGRAM`",
				 arguments[0]);
	if (g_file_test(arguments[0], G_FILE_TEST_IS_REGULAR))
		return error_set(
			error,
			"'%s' is a file, not a command; read a capture with `prof report FILE`, or make one with `prof-run PROGRAM`",
			arguments[0]);
	return error_set(error, "there is no command '%s'; `prof --help` lists them", arguments[0]);
}

static bool run(char **arguments, GError **error)
{
	const char *first = arguments[0];

	if (!first)
		return error_set(
			error, "no command was given; try `prof report CAPTURE` or `prof --help`");
	if (g_str_equal(first, "help") && arguments[1])
		return run_command((char *[]){ arguments[1], "--help", NULL }, error);
	if (g_str_equal(first, "help") || g_str_equal(first, "--help") || g_str_equal(first, "-h"))
		print_help();
	else if (g_str_equal(first, "--version"))
		printf("prof %s\n", PROF_VERSION);
	else
		return run_command(arguments, error);
	return true;
}

int main(int argc, char **argv)
{
	g_autoptr(GError) error = NULL;

	if (run(argv + MIN(argc, 1), &error) && streams_close(stdout, "standard output", &error))
		return command_exit_status;
	streams_note("%s", error->message);
	return EXIT_TROUBLE;
}
