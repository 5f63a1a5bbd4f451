/* What a collector says of itself and of its trees. */
#pragma once

#include "collector/cli/control_client.h"
#include "collector/daemon/serving/board.h"

struct collector_status {
	uint32_t pid;
	int64_t age_ns;
	const char *folder; /* empty for a private collector */
	uint64_t saved;
	GArray *trees; /* of struct board_entry */
	GVariant *storage;
};

/* The id of the target's tree, or an empty one if it is a whole profd. NULL on failure. */
char *collector_status_identify(struct control_target *target, GError **error);

bool collector_status_fetch(struct collector_status *status, struct control_target *target,
			    const char *tree, GError **error);
void collector_status_clear(struct collector_status *status);

typedef struct collector_status collector_status;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(collector_status, collector_status_clear)
