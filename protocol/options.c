#include "protocol/options.h"

#include <string.h>
#include <strings.h>

#include "protocol/environment.h"

#define FIELD(name) offsetof(struct options, name)

const struct option_info option_infos[] = {
	{ "output", "PROF_OUTPUT", 'o', OPTION_TEXT, "FILE", FIELD(output),
	  "the capture; %p is the pid (default: NAME.PID.prof)" },
	{ "quiet", "PROF_QUIET", 'q', OPTION_SWITCH, NULL, FIELD(quiet), "print no summary" },
	{ "heap", "PROF_HEAP", 0, OPTION_CHOICE, "exact|off", FIELD(heap),
	  "record every allocation, or only the processes" },
	{ "until", "PROF_UNTIL", 0, OPTION_CHOICE, "command|all", FIELD(until),
	  "stop with the command, or with its last descendant" },
	{ "label", "PROF_LABEL", 0, OPTION_TEXT, "TEXT", FIELD(label), "a name for this run" },
	{ "socket", "PROF_SOCKET", 0, OPTION_TEXT, "PATH", FIELD(socket),
	  "use this profd rather than a private collector" },
	{ "debuginfod", "PROF_DEBUGINFOD", 0, OPTION_SWITCH, NULL, FIELD(debuginfod),
	  "download missing debug files from $DEBUGINFOD_URLS" },
	{ 0 },
};

/* The position of `word` among `words`, or -1. */
static int find_choice(const char *words, const char *word)
{
	for (int index = 0; *words; index++) {
		size_t length = strcspn(words, "|");

		if (strlen(word) == length && !strncasecmp(words, word, length))
			return index;
		words += length + (words[length] == '|');
	}
	return -1;
}

bool options_set(struct options *options, const struct option_info *info, const char *value,
		 const char *spelled, struct line *problem)
{
	void *field = (char *)options + info->offset;
	bool is_switch = info->type == OPTION_SWITCH;

	if (info->type == OPTION_TEXT) {
		*(const char **)field = value;
		if (!*value)
			line_add(problem, spelled, " needs a value");
		return *value != 0;
	}

	int choice =
		find_choice(is_switch ? "0|1|off|on|no|yes|false|true" : info->argument, value);

	if (choice < 0) {
		line_add(problem, spelled, " must be ", is_switch ? "0|1" : info->argument,
			 ", not '", value, "'");
		return false;
	}
	*(int *)field = is_switch ? choice % 2 : choice;
	return true;
}

bool options_read_environment(struct options *options, char *const envp[], struct line *problem)
{
	for (const struct option_info *info = option_infos; info->name; info++) {
		const char *value = environment_find(envp, info->variable);

		if (value && *value && !options_set(options, info, value, info->variable, problem))
			return false;
	}
	return true;
}
