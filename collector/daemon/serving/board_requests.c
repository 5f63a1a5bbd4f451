#include "collector/daemon/serving/board_requests.h"

#include <unistd.h>

#include "collector/base/error.h"
#include "collector/daemon/serving/session.h"

bool board_request_identify(struct control_call *call, G_GNUC_UNUSED GError **error)
{
	g_string_append(call->answer, recording_address(call->subject.recording)->id);
	return true;
}

bool board_request_status(struct control_call *call, G_GNUC_UNUSED GError **error)
{
	const struct sessions *sessions = call->sessions;
	g_autoptr(GVariant) status = g_variant_ref_sink(g_variant_new(
		"(ux^ayt@*)", (uint32_t)getpid(), (int64_t)(monotonic_ns() - sessions->start_ns),
		sessions->folder ?: "", (uint64_t)sessions->saved, boards_describe(call->text)));

	g_string_append_len(call->answer, g_variant_get_data(status),
			    (gssize)g_variant_get_size(status));
	return true;
}

bool board_request_follow(struct control_call *call, GError **error)
{
	g_auto(GStrv) words = g_strsplit(call->text, " ", -1);

	if (g_strv_length(words) != 3)
		return error_set(error, "the request is malformed");
	return boards_read(words[0], g_ascii_strtoull(words[1], NULL, 10),
			   g_ascii_strtoull(words[2], NULL, 10), call->answer, error);
}
