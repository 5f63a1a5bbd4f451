/* The collector's side of the control channel: requests that run on a recording's own thread. */
#pragma once

#include "collector/daemon/processes/process_table.h"

struct recording;
struct sessions;

/* What a request works on. All of it is valid only on the recording's thread. */
struct control_subject {
	struct recording *recording;
	struct ledger *ledger;
	struct processes *processes; /* with the tree's `header` */
	uint64_t ticks;		     /* all that happened before the request has been applied */
};

struct control_call {
	const struct control_request *request;
	uint32_t pid;	  /* in the collector's namespace, or 0 */
	const char *text; /* may be empty, and is never NULL */
	int fd;		  /* or -1. It is closed afterwards, unless the request sets this to -1 */
	int socket;	  /* the client's, for `finish` to notice that it has left */
	struct sessions *sessions;
	struct control_subject subject;
	struct process *process; /* the one that was named; for its prof-run, the command */
	GString *answer;	 /* any bytes */
	void *state;		 /* from `run` to `finish`, which frees it */
};

struct control_request {
	const char *name;
	/* On the recording's thread, between two drains. Hosts wait if it takes long. NULL for a
	 * request to the collector as a whole, which has only `finish`. */
	bool (*run)(struct control_call *call, GError **error);
	/*
	 * The slow part, if there is any and `run` succeeded: on the connection's thread, so
	 * without `subject` and `process`. A private collector does not end before this has.
	 */
	bool (*finish)(struct control_call *call, GError **error);
};

/* NULL if there is no such request. The table is in control_requests.c. */
const struct control_request *control_request_find(const char *name);

/* The calls that wait for one recording's thread. */
struct control_queue {
	GMutex lock;
	GCond changed;
	GQueue waiting, due;
	unsigned unanswered;
	bool is_closed;
	struct tree_header *header;
	uint32_t supervisor; /* the pid of its prof-run, or 0 */
};

enum control_result { CONTROL_DONE, CONTROL_FAILED, CONTROL_NOT_HERE };

void control_queue_init(struct control_queue *queue, struct tree_header *header,
			uint32_t supervisor);

/*
 * For the connection's thread: makes the call and waits for it. Whatever the result, it then
 * answers its client and calls control_queue_leave().
 */
enum control_result control_queue_call(struct control_queue *queue, struct control_call *call,
				       GError **error);
void control_queue_leave(struct control_queue *queue);

/* For the recording's thread: the first goes before a drain, and the second after it. */
void control_queue_take(struct control_queue *queue);
void control_queue_run(struct control_queue *queue, const struct control_subject *subject);

/* Turns away the calls that wait, and later ones. */
void control_queue_close(struct control_queue *queue);
/* Waits until every client has its answer. */
void control_queue_await_answers(struct control_queue *queue);
