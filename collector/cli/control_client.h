/* For the commands that speak to a running recording: their --pid and --socket, and the call. */
#pragma once

#include "collector/cli/command_line.h"
#include "collector/cli/control_finder.h"

struct control_target {
	char *pid_text;
	char *socket;		    /* NULL unless it was given, or taken from $PROF_SOCKET */
	uint32_t pid;		    /* 0 if the target is all of a profd */
	struct control_place place; /* where control_ask() has found the process */
	bool is_gone;		    /* the collector has turned out not to be there */
};

enum control_scope { CONTROL_ONE_TREE, CONTROL_TREE_OR_DAEMON };

/*
 * Parses the command's own options together with --pid and --socket. Arguments
 * that are no options need a G_OPTION_REMAINING entry
 * in `syntax`, and are refused otherwise.
 */
bool control_target_parse(struct control_target *target, enum control_scope scope,
			  const struct command_syntax *syntax, char **arguments, GError **error);
void control_target_clear(struct control_target *target);

typedef struct control_target control_target;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(control_target, control_target_clear)

/*
 * Runs a request of collector/daemon/serving/control_requests.c, and returns its answer or NULL.
 * `text` may be NULL and `fd` -1; the collector gets a copy of that. A zero byte follows the
 * answer's data.
 */
GBytes *control_ask(struct control_target *target, const char *request, const char *text, int fd,
		    GError **error);

/* The same for a request to the collector as a whole: the target's profd, or the one last found. */
GBytes *control_ask_collector(struct control_target *target, const char *request, const char *text,
			      GError **error);
