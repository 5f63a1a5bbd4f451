/*
 * The client's side of the handshake, for the agent and for prof-run. Each function that fails
 * leaves no descriptor open, and adds one sentence to `problem`.
 */
#pragma once

#include "protocol/handshake.h"

/* What starting a tree needs to know. */
struct client_request {
	const struct options *options;
	char *const *argv, *const *envp;
	const char *library; /* the path of libprof.so, from which that of profd follows */
	int command_pid;     /* if the client only supervises the command; otherwise 0 */
	enum wire_obstacle obstacle;
	bool is_late; /* see OPEN_LATE */
};

/* Whether the client opens the capture, rather than a profd. */
static inline bool client_has_output(const struct client_request *request)
{
	return request->options->output || !request->options->socket;
}

static inline int client_command_pid(const struct client_request *request)
{
	return request->command_pid ?: (int)sys(getpid);
}

struct client {
	int socket;
	int collector_pid;	 /* a private collector that a supervising client must reap, or 0 */
	const char *output_path; /* of a capture that this client has opened, or NULL */
	struct packet_welcome welcome;
	struct tree_header *header;
};

/* Each of these begins the conversation. The caller may then send modules on the socket. */
bool client_open(struct client *client, const struct client_request *request, struct line *problem);
bool client_join(struct client *client, const struct tree_address *address, struct line *problem);

/*
 * Lets the collector see where the calling process waits, where Yama allows that only to ancestors.
 * For a process in the collector's PID namespace. A child does not inherit it.
 */
void client_admit_collector(const struct packet_welcome *welcome);

/* Ends it, and maps the tree's header. */
bool client_finish(struct client *client, struct line *problem);
