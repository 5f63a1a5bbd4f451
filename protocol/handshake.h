/*
 * The conversation on the collector's Unix socket. A client sends OPEN or JOIN, a MODULE for each
 * file that it has mapped, and READY; the collector answers WELCOME or REFUSED, and both hang up.
 */
#pragma once

#include <sys/un.h>

#include "protocol/options.h"
#include "protocol/records.h"
#include "protocol/tree.h"

#define HANDSHAKE_MAGIC 0x666f7270u /* "prof" */
#define HANDSHAKE_MAX_FDS 2
#define HANDSHAKE_LABEL_MAX 1024
#define HANDSHAKE_ID_SIZE 16
#define HANDSHAKE_TOKEN_SIZE 32
#define HANDSHAKE_PATH_MAX sizeof(((struct sockaddr_un *)0)->sun_path)

enum packet_type {
	PACKET_REFUSED, /* text for the user; the same in every version */
	PACKET_OPEN,
	PACKET_JOIN,
	PACKET_MODULE, /* a struct wire_module and its path, with the open file */
	PACKET_READY,
	PACKET_WELCOME, /* with the tree's memory */
	PACKET_CONTROL, /* these three are in control.h */
	PACKET_ANSWER,
	PACKET_NOT_HERE,
	PACKET_STREAM, /* and these in stream.h */
	PACKET_PIECE,
	PACKET_END,
};

/* Leads every packet, in every version, so that any two versions can refuse each other. */
struct packet_header {
	uint32_t magic, version, type, size;
};

/* How a program finds its tree again after exec. Each text is terminated, and may be empty. */
struct tree_address {
	char id[HANDSHAKE_ID_SIZE + 1];
	/* A secret, which admits a process that no longer runs as the owner. */
	char token[HANDSHAKE_TOKEN_SIZE + 1];
	/* The abstract socket survives chroot, and the path a new network namespace. */
	char abstract_name[HANDSHAKE_ID_SIZE + 6];
	char path[HANDSHAKE_PATH_MAX];
	uint32_t owner_uid;
};

/* OPEN always brings a descriptor, if need be one of no use, since a forwarded socket drops them.
 */
enum open_flags {
	OPEN_HAS_OUTPUT = 1 << 0,  /* the first descriptor; otherwise the collector picks a file */
	OPEN_HAS_SUMMARY = 1 << 1, /* the last descriptor is where the summary goes */
	OPEN_NO_COLOR = 1 << 2,
	OPEN_HEAP_OFF = 1 << 3,
	OPEN_UNTIL_ALL = 1 << 4,
	OPEN_SUPERVISED = 1 << 5, /* the client is the command's parent, and will report its end */
	OPEN_WAITS_OFF = 1 << 6,
	OPEN_LEAKS_ON = 1 << 12,
	OPEN_PAUSED = 1 << 20,
	OPEN_LATE = 1 << 21, /* by prof_start(), in a program that has run for a while */
};

/* Starts a tree. Only the used part of `command` is sent. */
struct packet_open {
	uint64_t keep_bytes;
	uint32_t flags;
	uint32_t command_pid; /* if supervised; otherwise the command is the client */
	uint32_t obstacle;
	struct sampling_options sampling;
	uint32_t sample_bytes, sample_seed; /* the first is 0 unless the heap is sampled */
	char label[HANDSHAKE_LABEL_MAX];
	char output_path[PATH_MAX]; /* for messages */
	char command[WIRE_COMMAND_MAX];
};

struct packet_welcome {
	struct tree_layout layout;
	struct tree_address address;
	uint32_t flags; /* those of OPEN */
	uint32_t outer_pid;
	uint32_t is_command;	  /* the client is the tree's first process */
	uint32_t timer_period_ns; /* 0 unless the agent is to sample by timer */
	uint32_t collector_pid, padding;
	uint32_t sample_bytes, sample_seed;
};
_Static_assert(sizeof(struct packet_welcome) == 240, "wire layout changed: bump WIRE_VERSION");

struct packet_fds {
	int fds[HANDSHAKE_MAX_FDS];
	unsigned count;
};

/* These return 0 or -errno. `fds` may be NULL. */
int packet_send(int socket, enum packet_type type, const void *body, size_t size,
		const struct packet_fds *fds);

/*
 * -EPROTO: the peer is no part of prof. -EPROTONOSUPPORT: it has another version, which is in
 * `header`. Whatever the result, the caller closes `fds`.
 */
int packet_receive(int socket, struct packet_header *header, void *body, size_t capacity,
		   struct packet_fds *fds);
/* The same, leaving the body in the socket. */
int packet_receive_header(int socket, struct packet_header *header, struct packet_fds *fds);
void packet_fds_close(struct packet_fds *fds);

/* Makes each call on the socket give up after TREE_STALL_SECONDS. */
void socket_set_timeouts(int socket);
void socket_set_patience(int socket, int seconds);

/* Returns a socket with that patience, or -errno. */
int socket_connect(const char *name, bool is_abstract, int seconds);

/* Returns the size of the address, or 0 if `name` is too long. */
unsigned socket_address(struct sockaddr_un *address, const char *name, bool is_abstract);

/* Adds why packet_receive() has failed with `result`, as a client sees it. */
void handshake_describe_silence(struct line *problem, int result,
				const struct packet_header *header);

/* Adds the sentence with which either side refuses the other's version. */
void handshake_describe_mismatch(struct line *problem, uint32_t library, uint32_t collector);
