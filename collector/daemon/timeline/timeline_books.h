/* What programs say through prof.h, on its way to the capture's timeline. zones.h has the zones. */
#pragma once

#include "collector/daemon/history/needs.h"
#include "collector/daemon/source.h"
#include "collector/daemon/timeline/tags.h"

struct timeline_books {
	struct ledger *ledger;
	struct processes *processes;
	struct tags tags;
	struct stack_table accounts; /* see zones_account() */
	struct capture_item zone;    /* kept, so that its unused fields are zeroed only once */
	uint64_t until_ticks;	     /* later zones must wait */
	GHashTable *flows;
	uint32_t fiber_count;
	uint64_t lost_events;
};

struct timeline_books *timeline_books_new(struct ledger *ledger, struct processes *processes);
void timeline_books_free(struct timeline_books *books);

/* Returns false for what no agent would send. */
bool timeline_books_apply(struct timeline_books *books, struct source *source,
			  const struct wire_timeline *wire, const char *text);

/* Adds a marker from outside the tree. `ticks` is the time of the latest drain. */
void timeline_books_mark(struct timeline_books *books, const char *text, uint64_t ticks);

/* Once a pause has its end: adds the counters that the image has changed in it. */
void timeline_books_resume(struct timeline_books *books, const struct image *image);

/* Ends what the image has left open. */
void timeline_books_end_image(struct timeline_books *books, struct image *image, uint64_t time_ns);

/* Writes that for a capture's ending, while it stays open. */
void timeline_books_write_open(struct timeline_books *books, const struct image *image,
			       uint64_t time_ns, bool ends_period);

/* An event has met a limit. */
void timeline_books_lose(struct timeline_books *books, const struct image *image);
/* An event ends what has not begun. */
void timeline_books_note_stray(struct timeline_books *books, const struct image *image);

void timeline_books_note_needs(const struct timeline_books *books, struct needs *needs);
