/*
 * Snapshots that have been asked for. The recording's thread only fixes what each one holds; the
 * thread of the request copies it.
 */
#pragma once

#include "collector/daemon/books.h"
#include "collector/daemon/serving/control.h"

/* Starts from zeroes. */
struct snapshots {
	GQueue orders;
	_Atomic unsigned copying; /* those that still read the capture's file */
};

void snapshots_order(struct snapshots *snapshots, struct control_call *call);

/* Each fills all orders from the capture in `fd`: the first as of `ticks`, the second once it is
 * closed, or else with `failure`. */
void snapshots_take(struct snapshots *snapshots, struct books *books, int fd, uint64_t ticks);
void snapshots_give_all(struct snapshots *snapshots, const struct capture_writer *writer, int fd,
			const GError *failure);

/* Waits until the call's order is filled, and writes it to the descriptor that came with it. */
bool snapshots_deliver(struct control_call *call, GError **error);
