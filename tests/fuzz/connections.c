/*
 * What clients say on the collector's socket: handshakes, requests and streams. Each piece of the
 * input is a struct heading and the body of one packet.
 */
#include <unistd.h>

#include "protocol/control.h"
#include "protocol/stream.h"
#include "tests/fuzz/service.h"
#include "tests/unit/chunks.h"

/* Stands for the id of a tree that is being recorded meanwhile. */
#define TREE_ID "0123456789abcdef"
#define OPEN_FIXED_SIZE offsetof(struct packet_open, label)

/* Nothing is read until a connection is whole, so it must fit the socket. */
enum { PACKETS_MAX = 16, BODY_MAX = 4200 };

enum manner {
	HANGS_UP = 1 << 0, /* after this packet */
	AS_STRANGER = 1 << 1,
	BY_SIDE_DOOR = 1 << 2,
	WITH_PIDFD = 1 << 3,
	WITH_FILE = 1 << 4,
	WITH_SUMMARY = 1 << 5,
	WITH_OWN_HEADER = 1 << 6, /* which leads the body, but for its type. Then it hangs up */
};

struct heading {
	uint8_t type, manner;
};

/* The input has a short label, and leaves out the path, to which a collector may rename files. */
static void complete_open(GByteArray *body)
{
	g_autofree struct packet_open *open = g_new0(struct packet_open, 1);

	if (body->len < OPEN_FIXED_SIZE)
		return;
	memcpy(open, body->data, OPEN_FIXED_SIZE);
	memcpy(open->label, body->data + OPEN_FIXED_SIZE,
	       MIN(body->len - OPEN_FIXED_SIZE, sizeof(open->label)));
	open->command_pid = service_confine_pid(open->command_pid);
	g_strlcpy(open->output_path, fuzz_path("named"), sizeof(open->output_path));
	fuzz_splice(body, 0, OPEN_FIXED_SIZE, open, offsetof(struct packet_open, command));
}

static void complete_body(struct service *service, uint8_t type, GByteArray *body)
{
	uint8_t *id = memmem(body->data, body->len, TREE_ID, strlen(TREE_ID));
	uint32_t *words = (uint32_t *)body->data;

	if (id && !service->thread) {
		g_autofree struct packet_open *open = g_new0(struct packet_open, 1);

		open->sampling.cpu = CPU_OFF;
		service->sessions.is_stopping = false;
		service_open_tree(service, open);
	}
	for (; id; id = memmem(id, body->data + body->len - id, TREE_ID, strlen(TREE_ID)))
		memcpy(id, service->welcome.address.id, HANDSHAKE_ID_SIZE);
	if (type == PACKET_OPEN || type == PACKET_STREAM)
		complete_open(body);
	if (type == PACKET_CONTROL && body->len >= offsetof(struct packet_control, name))
		words[1] = service_confine_pid(words[1]);
}

static struct packet_fds descriptors_for(uint8_t manner)
{
	struct packet_fds fds = { 0 };

	if (manner & WITH_PIDFD)
		fds.fds[fds.count++] = (int)sys(pidfd_open, service_confine_pid(HOST_PID), 0);
	if (manner & WITH_FILE)
		fds.fds[fds.count++] = open(fuzz_write("named", NULL, 0), O_RDWR | O_CLOEXEC);
	if (manner & WITH_SUMMARY && fds.count < HANDSHAKE_MAX_FDS)
		fds.fds[fds.count++] = memfd_create("summary", MFD_CLOEXEC);
	return fds;
}

static void send_piece(struct service *service, int socket, struct heading heading,
		       struct cursor piece)
{
	struct packet_header header = { 0 };

	if (heading.manner & WITH_OWN_HEADER)
		cursor_read(&piece, sizeof(header), &header);

	g_autoptr(GByteArray) body = g_byte_array_append(g_byte_array_sized_new(1), piece.next,
							 MIN(cursor_left(&piece), BODY_MAX));
	struct packet_fds fds = descriptors_for(heading.manner);

	complete_body(service, header.type = heading.type, body);
	if (heading.manner & WITH_OWN_HEADER) {
		g_byte_array_prepend(body, (const uint8_t *)&header, sizeof(header));
		g_assert_cmpint(write(socket, body->data, body->len), ==, body->len);
	} else {
		packet_send(socket, heading.type, body->data, body->len, &fds);
	}
	packet_fds_close(&fds);
}

static bool run(struct cursor input)
{
	struct service service;
	bool was_refused = false;

	service_begin(&service);
	for (unsigned count = 0; cursor_left(&input) && count < PACKETS_MAX;) {
		struct call call = service_dial();
		struct heading heading;

		do {
			struct cursor piece = fuzz_next_piece(&input);

			heading.type = fuzz_byte(&piece);
			heading.manner = fuzz_byte(&piece);
			send_piece(&service, call.socket, heading, piece);
		} while (++count < PACKETS_MAX && cursor_left(&input) &&
			 !(heading.manner & (HANGS_UP | WITH_OWN_HEADER)));
		if (heading.manner & AS_STRANGER)
			call.visit.peer.uid++;
		/* A tree that this connection opens then ends at once. */
		service.sessions.is_stopping = true;
		was_refused |= service_answer(&service, &call, heading.manner & BY_SIDE_DOOR) ==
			       PACKET_REFUSED;
	}
	service_end(&service, false);
	return !was_refused;
}

static GByteArray *put_packet(GByteArray *seed, enum packet_type type, enum manner manner,
			      const void *body, size_t size)
{
	if (seed->len)
		put_text(seed, FUZZ_CUT);
	return g_byte_array_append(PUT(seed, struct heading, { type, manner }), body, (guint)size);
}

static void put_open(GByteArray *seed, enum packet_type type, enum manner manner, uint32_t flags)
{
	g_autofree struct packet_open *open = g_new0(struct packet_open, 1);

	open->flags = flags;
	open->command_pid = HOST_PID;
	open->sampling.cpu = CPU_TIMER;
	PUT(put_packet(seed, type, manner, open, OPEN_FIXED_SIZE), char, 'a', 0, '-', 'v', 0);
}

static void put_modules(GByteArray *seed)
{
	const struct wire_module module = { 1, 2, { 1, 2 } };

	put_text(put_packet(seed, PACKET_MODULE, WITH_SUMMARY, &module, sizeof(module)), "lib.so");
	put_packet(seed, PACKET_READY, HANGS_UP, NULL, 0);
}

static void put_request(GByteArray *seed, const char *name, const char *text, enum manner manner)
{
	struct packet_control request = { .flags = (manner & WITH_PIDFD ? CONTROL_HAS_PIDFD : 0) |
						   (manner & WITH_FILE ? CONTROL_HAS_FD : 0),
					  .pid = HOST_PID,
					  .tree = TREE_ID };

	g_strlcpy(request.name, name, sizeof(request.name));
	put_text(put_packet(seed, PACKET_CONTROL, manner | HANGS_UP, &request,
			    offsetof(struct packet_control, text)),
		 text);
}

/* The file comes in two pieces, and is then replaced. */
static void put_stream(GByteArray *seed)
{
	static const uint8_t records[] = { CAPTURE_RUN, 1, 1 };
	g_autoptr(GByteArray) file = file_add_chunk(file_new(), records, sizeof(records));
	const guint starts[] = { 0, 20, 0 }, ends[] = { 20, file->len, file->len };

	put_open(seed, PACKET_STREAM, 0, 0);
	for (size_t i = 0; i < LENGTH(starts); i++) {
		PUT(put_packet(seed, PACKET_PIECE, 0, NULL, 0), uint64_t, starts[i], file->len, 1,
		    100, 0, 0, 0);
		g_byte_array_append(seed, file->data + starts[i], ends[i] - starts[i]);
	}
	put_packet(seed, PACKET_END, HANGS_UP, NULL, 0);
}

static void add_seeds(GPtrArray *seeds)
{
	const struct tree_address address = { .id = TREE_ID };
	GByteArray *seed;

	put_open(seed = fuzz_new_seed(seeds), PACKET_OPEN, WITH_FILE | WITH_SUMMARY,
		 OPEN_HAS_OUTPUT | OPEN_HAS_SUMMARY);
	put_modules(seed);
	put_open(seed = fuzz_new_seed(seeds), PACKET_OPEN, WITH_SUMMARY,
		 OPEN_SUPERVISED | OPEN_LEAKS_ON);
	put_modules(seed);
	put_modules(put_packet(fuzz_new_seed(seeds), PACKET_JOIN, 0, &address, sizeof(address)));
	put_stream(fuzz_new_seed(seeds));
	put_request(seed = fuzz_new_seed(seeds), "pause", "", 0);
	put_request(seed, "mark", "here", 0);
	put_request(seed, "resume", "", 0);
	put_request(seed, "snapshot", "", WITH_FILE);
	put_request(seed = fuzz_new_seed(seeds), "identify", "", 0);
	put_request(seed, "status", "", 0);
	put_request(seed, "follow", TREE_ID " 1 16", 0);
}

const struct fuzz_target fuzz_connections = { "connections", run, add_seeds, NULL };
