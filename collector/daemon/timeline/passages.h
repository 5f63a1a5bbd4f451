/* Flows and spans, which may end in another thread than they began in. */
#pragma once

#include "collector/daemon/timeline/timeline_event.h"

/* A table of those that are under way. */
GHashTable *passages_new(void);

void passages_add_flow_point(struct timeline_event *event);
void passages_add_span_point(struct timeline_event *event);
/* For the spans that a program has left open. */
void passages_end_spans(struct timeline_books *books, GHashTable *spans, uint64_t time_ns);

void passages_note_needs(GHashTable *passages, struct needs *needs);
