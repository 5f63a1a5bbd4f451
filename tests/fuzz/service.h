/*
 * A collector inside the fuzzer, as profd has it but without a listener, and a tree to feed it. It
 * writes only in fuzz_folder(), and looks into no process but an idle one that this starts.
 */
#pragma once

#include "collector/daemon/serving/session.h"
#include "tests/fuzz/fuzz.h"

/* Inputs have this for the idle process. */
#define HOST_PID 1

/* For a pid or tid from an input: the idle process's, 0, or one that no process can have. */
uint32_t service_confine_pid(uint32_t pid);

struct service {
	struct sessions sessions;
	/* Of the tree, if there is one: */
	GThread *thread;
	struct packet_welcome welcome;
	struct tree_header *header;
	int memory;
};

struct call {
	int socket;
	struct visit visit;
};

void service_begin(struct service *service);
/* `open` may lack its command. Returns once the tree is being recorded. */
void service_open_tree(struct service *service, struct packet_open *open);
/* Returns once the collector has applied all that the rings hold. */
void service_await_drain(struct service *service);
/* Aborts unless every capture that the tree has left can be read. Returns whether all are complete.
 */
bool service_end(struct service *service, bool interrupts);

/* A connection from the idle process. What is sent on `socket` waits for service_answer(). */
struct call service_dial(void);
/* Serves it and closes it. Returns the type of the last answer; PACKET_REFUSED for none. */
enum packet_type service_answer(struct service *service, struct call *call, bool is_side_door);
