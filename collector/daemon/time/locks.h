/*
 * Follows the locks that threads wait for. Each wait's time goes to the waiter's stack as
 * `lock-wait`, and to the stacks that released the lock meanwhile as `lock-hold`.
 */
#pragma once

#include "collector/daemon/history/needs.h"
#include "collector/daemon/source.h"

/* Lists the two events in the capture. */
struct locks *locks_new(struct ledger *ledger, const struct processes *processes);
void locks_free(struct locks *locks);

/* `locks` may be NULL. Each returns false for a message that no agent would send. */
bool locks_on_wait(struct locks *locks, struct source *source, const struct wire_lock_wait *wire,
		   uint64_t time_ns);
bool locks_on_done(struct locks *locks, struct source *source, const struct wire_lock_done *wire,
		   uint64_t time_ns);
bool locks_on_release(struct locks *locks, struct source *source,
		      const struct wire_lock_release *wire, uint64_t time_ns);

/* After a drain that reached `ticks`. Looks who holds each lock, and writes what is due. */
void locks_poll(struct locks *locks, uint64_t ticks);

/* Ends the image's waits, and writes all that they add up to. */
void locks_end_image(struct locks *locks, const struct image *image);

/* Before a pause begins or ends. Waits that are under way are charged only outside it. */
void locks_turn(struct locks *locks, uint64_t time_ns);
/* Writes all that the waits have come to. */
void locks_catch_up(struct locks *locks);
/* Writes the sums in hand, whose accounts are then not needed. */
void locks_note_needs(struct locks *locks, struct needs *needs);
