/* What `prof` can ask of a recording. */
#include "collector/daemon/control.h"
#include "collector/daemon/recording.h"

static bool tell_path(struct control_call *call, GError **error)
{
	(void)error;
	g_string_append(call->answer, recording_path(call->subject.recording));
	return true;
}

static const struct control_request requests[] = {
	{ "path", tell_path, NULL },
};

const struct control_request *control_request_find(const char *name)
{
	for (size_t i = 0; i < LENGTH(requests); i++)
		if (g_str_equal(name, requests[i].name))
			return &requests[i];
	return NULL;
}
