/* What `prof` can ask of a recording. */
#include "collector/daemon/board_requests.h"
#include "collector/daemon/control.h"
#include "collector/daemon/recording.h"

static const struct control_request requests[] = {
	{ "identify", board_request_identify, NULL },
	{ "status", NULL, board_request_status },
	{ "follow", NULL, board_request_follow },
};

const struct control_request *control_request_find(const char *name)
{
	for (size_t i = 0; i < LENGTH(requests); i++)
		if (g_str_equal(name, requests[i].name))
			return &requests[i];
	return NULL;
}
