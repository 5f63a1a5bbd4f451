#include "protocol/client.h"

#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "protocol/environment.h"
#include "protocol/launch.h"
#include "protocol/output.h"

/* How an owner outside the process's user namespace appears. */
#define UNMAPPED_UID 65534

/* Returns the socket, or -errno. Another user's collector would see all that the host does. */
static int connect_to(const char *name, bool is_abstract, uint32_t owner_uid, bool may_be_unmapped)
{
	struct ucred peer;
	socklen_t peer_size = sizeof(peer);
	int fd = socket_connect(name, is_abstract, TREE_STALL_SECONDS);

	if (fd < 0)
		return fd;

	long result = sys(getsockopt, fd, SOL_SOCKET, SO_PEERCRED, &peer, &peer_size);

	if (!result && (peer.uid == owner_uid || peer.uid == sys(geteuid) || peer.uid == 0 ||
			(may_be_unmapped && peer.uid == UNMAPPED_UID)))
		return fd;
	sys(close, fd);
	return result ? (int)result : -EPERM;
}

static int connect_to_daemon(const char *path, struct line *problem)
{
	int fd = connect_to(path, false, 0, false);

	if (fd == -EPERM || fd == -EACCES)
		line_add(
			problem, "the collector at ", path,
			" belongs to another user; if it is forwarded or allows guests, use --transport=stream");
	else if (fd < 0)
		line_add(problem, "cannot reach a collector at ", path, ": ", strerror(-fd),
			 "; start one with `profd --socket PATH --dir DIR`");
	return fd;
}

static uint32_t open_flags(const struct client_request *request)
{
	const struct options *options = request->options;
	const char *no_color = environment_find(request->envp, "NO_COLOR");
	const char *terminal = environment_find(request->envp, "TERM");

	return (options->quiet || sys(fcntl, STDERR_FILENO, F_GETFD) < 0 ? 0 : OPEN_HAS_SUMMARY) |
	       (client_has_output(request) ? OPEN_HAS_OUTPUT : 0) |
	       ((no_color && *no_color) || (terminal && !strcmp(terminal, "dumb")) ? OPEN_NO_COLOR :
										     0) |
	       (options->heap == HEAP_OFF ? OPEN_HEAP_OFF : 0) |
	       (options->waits == WAITS_OFF ? OPEN_WAITS_OFF : 0) |
	       (options->leaks == LEAKS_ON ? OPEN_LEAKS_ON : 0) |
	       (request->is_late ? OPEN_LATE : 0) |
	       (options->paused && !request->is_late ? OPEN_PAUSED : 0) |
	       (options->until == UNTIL_ALL ? OPEN_UNTIL_ALL : 0) |
	       (request->command_pid ? OPEN_SUPERVISED : 0);
}

bool client_open(struct client *client, const struct client_request *request, struct line *problem)
{
	/* Too large for a stack that is not ours; a process opens one tree, before it has threads.
	 */
	static struct packet_open open;
	const struct options *options = request->options;
	struct line label = LINE_OVER(open.label), path = LINE_OVER(open.output_path);
	struct packet_fds fds = { 0 };

	line_add(&label, options->label ?: "");
	if (label.overflowed) {
		line_add(problem, "the label must be shorter than ");
		line_add_number(problem, HANDSHAKE_LABEL_MAX);
		line_add(problem, " bytes");
		return false;
	}
	if ((options->sample_bytes || options->sample_seed) && options->heap != HEAP_SAMPLED) {
		line_add(problem, "--sample-bytes and --sample-seed need --heap=sampled");
		return false;
	}
	if (options->transport == TRANSPORT_STREAM && !options->socket) {
		line_add(problem, "--transport=stream needs --socket PATH, of a profd");
		return false;
	}
	open.flags = open_flags(request);
	open.command_pid = (uint32_t)request->command_pid;
	open.obstacle = request->obstacle;
	open.keep_bytes = options->keep_bytes;
	open.sampling = options->sampling;
	if (options->heap == HEAP_SAMPLED)
		open.sample_bytes = (uint32_t)options->sample_bytes ?: SAMPLE_BYTES_DEFAULT;
	open.sample_seed = (uint32_t)options->sample_seed;
	client->socket = options->socket && options->transport == TRANSPORT_SHM ?
				 connect_to_daemon(options->socket, problem) :
				 launch_collector(request, &client->collector_pid, problem);
	if (client->socket < 0)
		return false;
	if (open.flags & OPEN_HAS_OUTPUT) {
		int pid = client_command_pid(request);
		int fd = options->output ?
				 output_open(options->output, pid, &path, problem) :
				 output_create("", request->argv[0], pid, "", &path, problem);

		if (fd < 0) {
			sys(close, client->socket);
			return false;
		}
		fds.fds[fds.count++] = fd;
		client->output_path = open.output_path;
	}
	if (open.flags & OPEN_HAS_SUMMARY)
		fds.fds[fds.count++] = STDERR_FILENO;
	if (!fds.count)
		fds.fds[fds.count++] = sys_open("/", O_PATH);
	/* A failure to send shows in client_finish(), with the collector's reason if it gave one.
	 */
	packet_send(client->socket, PACKET_OPEN, &open,
		    offsetof(struct packet_open, command) +
			    wire_command_pack(request->argv, open.command),
		    &fds);
	if (open.flags & OPEN_HAS_OUTPUT || !(open.flags & OPEN_HAS_SUMMARY))
		sys(close, fds.fds[0]);
	return true;
}

bool client_join(struct client *client, const struct tree_address *address, struct line *problem)
{
	client->socket = connect_to(address->abstract_name, true, address->owner_uid, true);
	if (client->socket < 0 && client->socket != -EAGAIN)
		client->socket = connect_to(address->path, false, address->owner_uid, true);
	if (client->socket < 0) {
		line_add(problem, "cannot reach the collector: ", strerror(-client->socket));
		return false;
	}
	packet_send(client->socket, PACKET_JOIN, address, sizeof(*address), NULL);
	return true;
}

void client_admit_collector(const struct packet_welcome *welcome)
{
	if (!(welcome->flags & OPEN_WAITS_OFF) || welcome->flags & OPEN_LEAKS_ON)
		sys(prctl, PR_SET_PTRACER, welcome->collector_pid);
}

static bool map_header(struct client *client, int fd, struct line *problem)
{
	long address =
		sys(mmap, 0, sizeof(struct tree_header), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

	client->header = sys_address(address);
	if (client->header)
		sys(madvise, address, sizeof(struct tree_header), MADV_DONTDUMP);
	else
		line_add(problem, "cannot map the collector's memory: ", strerror((int)-address));
	return client->header != NULL;
}

bool client_finish(struct client *client, struct line *problem)
{
	struct packet_header header;
	struct packet_fds fds;
	union {
		struct packet_welcome welcome;
		char refusal[1024];
	} body;
	bool welcomed = false;

	packet_send(client->socket, PACKET_READY, NULL, 0, NULL);

	int result = packet_receive(client->socket, &header, &body, sizeof(body), &fds);

	if (result < 0) {
		handshake_describe_silence(problem, result, &header);
	} else if (header.type == PACKET_REFUSED) {
		line_add_bytes(problem, body.refusal, header.size);
	} else if (header.size != sizeof(body.welcome) || fds.count != 1) {
		line_add(problem, "the collector's memory did not arrive: too many open files");
	} else {
		client->welcome = body.welcome;
		welcomed = map_header(client, fds.fds[0], problem);
	}
	packet_fds_close(&fds);
	sys(close, client->socket);
	if (!welcomed && client->output_path)
		output_abandon(client->output_path);
	return welcomed;
}
