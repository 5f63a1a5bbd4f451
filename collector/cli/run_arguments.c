#include "collector/cli/run_arguments.h"

#include <getopt.h>
#include <glib.h>
#include <stdio.h>
#include <unistd.h>

enum { OPTIONS_MAX = 32, FLAG_WIDTH = 25, KEY_VERSION = 256, KEY_FIRST_LONG };

static void print_help(void)
{
	printf("Usage: prof-run [OPTION...] [--] COMMAND [ARGUMENT...]\n\n"
	       "Runs a command, records it and all its children in one capture, and prints a summary.\n\n"
	       "Options:\n");
	for (const struct option_info *info = option_infos; info->name; info++) {
		g_autofree char *flag = g_strdup_printf(
			"%c%c%c --%s %s", info->letter ? '-' : ' ', info->letter ?: ' ',
			info->letter ? ',' : ' ', info->name, info->argument ?: "");
		bool is_long = strlen(flag) >= FLAG_WIDTH;

		printf("  %-*s%s%*s%s\n", FLAG_WIDTH, flag, is_long ? "\n  " : "",
		       is_long ? FLAG_WIDTH : 0, "", info->help);
	}
	printf("  -h, --help               show this\n"
	       "      --version            show the version\n\n"
	       "Each option has a twin in the environment: --heap is PROF_HEAP.\n"
	       "prof-run ends as the command did. Its own failure is 125, a command that cannot\n"
	       "be run 126, and one that is not found 127.\n\n"
	       "Examples:\n"
	       "  prof-run ./app --jobs 4\n"
	       "  prof-run -q -o build.prof -- make -j2 && prof report build.prof\n"
	       "  prof-run --heap=off -e cycles,page-faults ./app\n"
	       "  prof-run --until all -- redis-server --daemonize yes\n");
}

static int key_of(const struct option_info *info)
{
	return info->letter ?: KEY_FIRST_LONG + (int)(info - option_infos);
}

static void describe_options(struct option *longs, GString *letters)
{
	for (const struct option_info *info = option_infos; info->name; info++) {
		bool has_value = info->type != OPTION_SWITCH;

		*longs++ = (struct option){ info->name, has_value, NULL, key_of(info) };
		if (info->letter)
			g_string_append_printf(letters, "%c%s", info->letter, has_value ? ":" : "");
	}
	*longs++ = (struct option){ "help", no_argument, NULL, 'h' };
	*longs = (struct option){ "version", no_argument, NULL, KEY_VERSION };
}

static bool apply(int key, const char *typed, struct options *options, struct line *problem)
{
	for (const struct option_info *info = option_infos; info->name; info++) {
		if (key == key_of(info)) {
			g_autofree char *flag = g_strconcat("--", info->name, NULL);

			return options_set(options, info, optarg ?: "1", flag, problem);
		}
	}
	if (key == 'h')
		print_help();
	else if (key == KEY_VERSION)
		printf("prof-run %s\n", PROF_VERSION);
	else if (key == ':')
		line_add(problem, typed, " needs a value");
	else
		line_add(problem, "there is no option ", typed, "; `prof-run --help` lists them");
	if (!problem->length)
		exit(EXIT_SUCCESS);
	return false;
}

char **run_arguments_parse(int argc, char **argv, struct options *options, struct line *problem)
{
	struct option longs[OPTIONS_MAX] = { 0 };
	/* Stops at the command, and leaves the messages to us. */
	g_autoptr(GString) letters = g_string_new("+:h");

	describe_options(longs, letters);
	if (!options_read_environment(options, environ, problem))
		return NULL;

	/* Flags add to each other, but not to the variable. */
	int events_of_variable = options->sampling.events;

	options->sampling.events = 0;
	for (int key, first = 1; (key = getopt_long(argc, argv, letters->str, longs, NULL)) != -1;
	     first = optind)
		if (!apply(key, argv[first], options, problem))
			return NULL;
	options->sampling.events = options->sampling.events ?: events_of_variable;
	if (optind >= argc)
		line_add(problem,
			 "no command was given; try `prof-run ./app` or `prof-run --help`");
	return optind < argc ? argv + optind : NULL;
}
