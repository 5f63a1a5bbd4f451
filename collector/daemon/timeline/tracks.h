/* Spans that were timed by another clock, such as a GPU's. */
#pragma once

#include "collector/daemon/timeline/timeline_event.h"

void tracks_align(const struct timeline_event *event);
void tracks_add_span(struct timeline_event *event);
