/* The recording options. One table serves prof-run's flags, their PROF_ twins and --help. */
#pragma once

#include "protocol/line.h"

enum heap_mode { HEAP_EXACT, HEAP_OFF };
enum until_mode { UNTIL_COMMAND, UNTIL_ALL };

/* All zero is the default. The strings are borrowed. */
struct options {
	const char *output, *socket, *label;
	int quiet, debuginfod;
	int heap;  /* enum heap_mode */
	int until; /* enum until_mode */
};

enum option_type { OPTION_TEXT, OPTION_SWITCH, OPTION_CHOICE };

struct option_info {
	const char *name, *variable;
	char letter;
	enum option_type type;
	const char *argument; /* for a choice, its words in order, between bars */
	size_t offset;
	const char *help;
};

/* Up to an entry without a name. */
extern const struct option_info option_infos[];

/* `spelled` is how the user named the option, for the message. */
bool options_set(struct options *options, const struct option_info *info, const char *value,
		 const char *spelled, struct line *problem);

/* An empty variable counts as unset. */
bool options_read_environment(struct options *options, char *const envp[], struct line *problem);
