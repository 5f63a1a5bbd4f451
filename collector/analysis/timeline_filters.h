/* The filters that go by a program's own names: --zone, and a marker for a time. */
#pragma once

#include "collector/analysis/selection.h"

/* Fills in `selection->scopes`. Fails if a name matches no zone. */
bool timeline_select_scopes(struct selection *selection, GError **error);

/*
 * If `time` names a marker, sets it to the time of the first such marker at or after `earliest_ns`.
 * `TEXT#N` is the Nth of the whole run.
 */
bool timeline_find_marker(const struct capture *capture, const char *option,
			  struct optional_time *time, uint64_t earliest_ns, GError **error);
