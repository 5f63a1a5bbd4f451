/* The sums of one lock event that are not yet in the capture: one for each account. */
#pragma once

#include "collector/daemon/time/samples.h"

struct lock_books {
	struct samples *samples;
	uint32_t event;
	GHashTable *sums;
};

/* Lists the event in the capture. */
void lock_books_init(struct lock_books *books, struct samples *samples, const char *event);
void lock_books_deinit(struct lock_books *books);

/* The stretch's own account and event are ignored. */
void lock_books_add(struct lock_books *books, struct capture_account account,
		    struct capture_stretch part);
void lock_books_write(struct lock_books *books);
