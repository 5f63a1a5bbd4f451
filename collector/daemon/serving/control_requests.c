/* What `prof` can ask of a recording. */
#include "collector/daemon/history/snapshots.h"
#include "collector/daemon/pauses.h"
#include "collector/daemon/recording.h"
#include "collector/daemon/serving/board_requests.h"
#include "collector/daemon/serving/control.h"
#include "collector/daemon/timeline/timeline_books.h"

static bool add_marker(struct control_call *call, G_GNUC_UNUSED GError **error)
{
	timeline_books_mark(call->subject.ledger->timeline, call->text, call->subject.ticks);
	return true;
}

static bool order_snapshot(struct control_call *call, GError **error)
{
	return archive_order_snapshot(recording_archive(call->subject.recording), call, error);
}

static const struct control_request requests[] = {
	{ "identify", board_request_identify, NULL },
	{ "status", NULL, board_request_status },
	{ "follow", NULL, board_request_follow },
	{ "mark", add_marker, NULL },
	{ "pause", pauses_request_pause, NULL },
	{ "resume", pauses_request_resume, NULL },
	{ "snapshot", order_snapshot, snapshots_deliver },
};

const struct control_request *control_request_find(const char *name)
{
	for (size_t i = 0; i < LENGTH(requests); i++)
		if (g_str_equal(name, requests[i].name))
			return &requests[i];
	return NULL;
}
