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

		*longs++ = (struct option){ info->name,
					    has_value ? required_argument : optional_argument, NULL,
					    key_of(info) };
		if (info->letter)
			g_string_append_printf(letters, "%c%s", info->letter, has_value ? ":" : "");
	}
	*longs++ = (struct option){ "help", no_argument, NULL, 'h' };
	*longs = (struct option){ "version", no_argument, NULL, KEY_VERSION };
}

static const struct option_info *find_by_key(int key)
{
	for (const struct option_info *info = option_infos; info->name; info++)
		if (key == key_of(info))
			return info;
	return NULL;
}

/* getopt would read -output as -o utput, and -heap as -h. */
static bool lacks_a_dash(const char *typed, struct line *problem)
{
	g_autofree char *name = g_strndup(typed + 1, strcspn(typed + 1, "="));

	for (const struct option_info *info = option_infos; info->name; info++)
		if (g_str_equal(name, info->name))
			line_add(problem, "there is no option -", name, "; write --", name);
	return problem->length;
}

static bool apply(const struct option_info *info, const char *typed, struct options *options,
		  struct line *problem)
{
	g_autofree char *flag = g_strconcat("--", info->name, NULL);
	const char *value = optarg ?: "1";

	/* As in -o=app.prof. */
	if (typed[1] != '-' && value == strchr(typed, '='))
		value++;
	return options_set(options, info, value, flag, problem);
}

/* Takes a key that sets nothing. Returns only if it was a mistake. */
static void answer(int key, const char *typed, struct line *problem)
{
	if (key == 'h' && !strchr(typed, '='))
		print_help();
	else if (key == KEY_VERSION)
		printf("prof-run %s\n", PROF_VERSION);
	else if (key == ':')
		line_add(problem, typed, " needs a value");
	else
		line_add(problem, "there is no option ", typed, "; `prof-run --help` lists them");
	if (!problem->length)
		exit(EXIT_SUCCESS);
}

char **run_arguments_parse(int argc, char **argv, struct options *options, struct line *problem)
{
	/* Those that no flag has overruled. The options keep pointers into them. */
	static char **variables;
	struct option longs[OPTIONS_MAX] = { 0 };
	/* Stops at the command, and leaves the messages to us. */
	g_autoptr(GString) letters = g_string_new("+:h");

	variables = g_get_environ();
	describe_options(longs, letters);
	for (int key, first = 1; (key = getopt_long(argc, argv, letters->str, longs, NULL)) != -1;
	     first = optind) {
		const struct option_info *info = find_by_key(key);

		if (lacks_a_dash(argv[first], problem))
			return NULL;
		if (!info)
			answer(key, argv[first], problem);
		if (!info || !apply(info, argv[first], options, problem))
			return NULL;
		variables = g_environ_unsetenv(variables, info->variable);
	}
	if (!options_read_environment(options, variables, problem))
		return NULL;
	if (optind >= argc)
		line_add(problem,
			 "no command was given; try `prof-run ./app` or `prof-run --help`");
	return optind < argc ? argv + optind : NULL;
}
