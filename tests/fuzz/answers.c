/*
 * What a collector says to `prof status`, `prof top` and their kin. The input is a byte for the
 * command, and then a piece for each connection: a type, an enum manner, and the body.
 */
#include <fcntl.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "collector/cli/top_feed.h"
#include "collector/daemon/serving/board_requests.h"
#include "collector/report/top_page.h"
#include "protocol/control.h"
#include "tests/fuzz/captures.h"
#include "tests/fuzz/commands.h"
#include "tests/unit/chunks.h"

enum manner {
	AFTER_READY = 1 << 0,
	WITH_OWN_HEADER = 1 << 1, /* which leads the body */
};

enum choice { STATUS, STATUS_JSON, STATUS_OF_TREE, PAUSE, SNAPSHOT, TOP, TOP_OF_TREE, CHOICES };

/* The process that they ask about is this one. */
static const char *const lines[CHOICES] = {
	[STATUS] = "status",
	[STATUS_JSON] = "status --json",
	[STATUS_OF_TREE] = "status --pid=%",
	[PAUSE] = "pause --pid=%",
	[SNAPSHOT] = "snapshot --pid=% -o @snapshot",
};

enum { REFRESHES = 3, NS_PER_S = 1000000000 };

struct mock {
	int listener;
	struct cursor input;
};

static void answer(int socket, struct cursor piece)
{
	uint8_t type = fuzz_byte(&piece), manner = fuzz_byte(&piece);
	struct packet_control request;
	struct packet_header header;
	struct packet_fds fds;

	packet_receive(socket, &header, &request, sizeof(request), &fds);
	packet_fds_close(&fds);
	if (manner & AFTER_READY)
		packet_send(socket, PACKET_READY, NULL, 0, NULL);
	if (manner & WITH_OWN_HEADER)
		send(socket, piece.next, cursor_left(&piece), MSG_NOSIGNAL);
	else
		packet_send(socket, type, piece.next, cursor_left(&piece), NULL);
}

/* Past the input's end, each request is refused. */
static void *serve(void *data)
{
	struct mock *mock = data;

	for (int socket; (socket = accept4(mock->listener, NULL, NULL, SOCK_CLOEXEC)) >= 0;
	     close(socket))
		answer(socket, fuzz_next_piece(&mock->input));
	return NULL;
}

/* `prof top` itself would sleep between these. */
static bool refresh(char *socket, bool is_of_tree)
{
	struct control_target target = { .socket = socket, .pid = is_of_tree ? getpid() : 0 };
	g_auto(top_feed) feed = { .target = &target, .interval_ns = NS_PER_S };
	g_autoptr(GPtrArray) callees = g_ptr_array_new();
	struct live_query query = { .filter = "", .callees = callees };
	g_autoptr(GError) error = NULL;

	for (int i = 0; i < REFRESHES && top_feed_refresh(&feed, &error) && !feed.has_ended; i++) {
		g_auto(page) page = page_new((struct terminal){ .width = 80 });
		struct live_table *table = live_table_new(feed.trees, &query);

		top_put_frame(&page, &(struct top_frame){ feed.subject, feed.facts, feed.problem,
							  &query, table, 0, 20, -1 });
		commands_require_plain_text("top", page.text);
		live_table_free(table);
	}
	return !error && !feed.problem;
}

static bool ask(enum choice choice, char *socket)
{
	if (!lines[choice])
		return refresh(socket, choice == TOP_OF_TREE);

	g_autoptr(GString) line = g_string_new(lines[choice]);
	g_autofree char *pid = g_strdup_printf("%d", getpid());

	g_string_replace(line, "%", pid, 1);
	g_string_append_printf(line, " --socket=%s", socket);
	return commands_run(line->str);
}

static bool run(struct cursor input)
{
	enum choice choice = fuzz_byte(&input) % CHOICES;
	struct mock mock = { socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0), input };
	int folder = open(fuzz_folder(), O_PATH | O_CLOEXEC);
	/* The folder's own path may be too long for an address. */
	g_autofree char *path = g_strdup_printf("/proc/self/fd/%d/mock", folder);
	struct sockaddr_un address;

	g_assert_no_errno(bind(mock.listener, (struct sockaddr *)&address,
			       socket_address(&address, path, false)));
	g_assert_no_errno(listen(mock.listener, 1));

	GThread *thread = g_thread_new("mock", serve, &mock);
	bool is_done = ask(choice, path);

	shutdown(mock.listener, SHUT_RDWR);
	g_thread_join(thread);
	close(mock.listener);
	unlink(path);
	close(folder);
	return is_done;
}

static GByteArray *put_answer(GByteArray *seed, const void *body, size_t size)
{
	if (seed->len > 1)
		put_text(seed, FUZZ_CUT);
	return g_byte_array_append(
		PUT(seed, uint8_t, PACKET_ANSWER, seed->len % 2 ? AFTER_READY : 0), body,
		(guint)size);
}

static void put_status(GByteArray *seed)
{
	g_autoptr(GVariant) status = g_variant_ref_sink(g_variant_new_parsed(
		"@" BOARD_STATUS_TYPE
		" (7, 9000000000, b'/var/prof', 2, [('tree', b'label', b'app.prof', b'app', 100, 0, true, 5000000000, 4096, 3, 65536, 1, 1, 1)])"));

	put_answer(seed, g_variant_get_data(status), g_variant_get_size(status));
}

/* The file comes in two pieces, is replaced, and ends. */
static void put_refreshes(GByteArray *seed)
{
	g_autoptr(GByteArray) file = captures_load(captures_write_sample("seed"));
	guint half = file->len / 2;
	const struct board_piece pieces[] = {
		{ 1, 0, file->len }, { 1, half, file->len }, { 2, 0, half }, { 0 }
	};
	const guint sizes[] = { half, file->len - half, half, 0 };

	for (size_t i = 0; i < G_N_ELEMENTS(pieces); i++) {
		if (!pieces[i].offset)
			put_status(seed);
		g_byte_array_append(put_answer(seed, &pieces[i], sizeof(*pieces)),
				    file->data + pieces[i].offset, sizes[i]);
	}
}

static void add_seeds(GPtrArray *seeds)
{
	for (enum choice choice = 0; choice < CHOICES; choice++) {
		GByteArray *seed = PUT(fuzz_new_seed(seeds), uint8_t, choice);

		if (choice != STATUS && choice != STATUS_JSON && choice != TOP)
			put_answer(seed, "tree", strlen("tree"));
		if (choice >= TOP)
			put_refreshes(seed);
		else
			put_status(seed);
	}
}

const struct fuzz_target fuzz_answers = { "answers", run, add_seeds, NULL };
