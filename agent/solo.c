#include "agent/solo.h"

/* Enough that threads which take turns seldom begin a solo, only to end it. */
#define QUIET_PULSES 4

/*
 * Whether each other writer will come to solo_refresh() before its next record. One that is taken
 * may have been held up just past that check. Its flag is a plain store, but one that it made
 * before all those pulses; a later one is published by the exchange in solo_refresh().
 */
static bool others_are_quiet(const struct writer *writer, uint32_t pulse)
{
	for (const struct writer *other = atomic_load(&image.writers); other; other = other->next)
		if (other != writer &&
		    (__atomic_load_n(&other->is_taken, __ATOMIC_ACQUIRE) ||
		     (int32_t)(pulse - __atomic_load_n(&other->pulse, __ATOMIC_RELAXED)) <
			     QUIET_PULSES))
			return false;
	return true;
}

/* The turn is taken first, so a writer that the look has passed finds it. */
static bool try_to_begin(struct writer *writer, uint32_t turn, uint32_t pulse)
{
	if (!atomic_compare_exchange_strong(&image.solo_turn, &turn, turn + 1))
		return false;
	writer->solo_turn = ++turn;
	if (others_are_quiet(writer, pulse))
		return true;
	writer->solo_turn++;
	atomic_compare_exchange_strong(&image.solo_turn, &turn, turn + 1);
	return false;
}

bool solo_refresh(struct writer *writer, uint32_t pulse)
{
	bool was_last = atomic_exchange(&image.last_refreshed, writer) == writer;
	uint32_t turn = atomic_load(&image.solo_turn);

	if (turn != writer->solo_turn) {
		writer->solo_turn = turn + turn % 2;
		writer->lone_refreshes = 0;
		if (turn % 2)
			atomic_compare_exchange_strong(&image.solo_turn, &turn, turn + 1);
		/* Even if another has ended the solo: that one may not have come this far. */
		tree_pulse(agent.header);
		return false;
	}
	if (turn % 2)
		return true;
	writer->lone_refreshes = was_last ? writer->lone_refreshes + 1 : 0;
	return was_last && writer->lone_refreshes % QUIET_PULSES == 0 &&
	       try_to_begin(writer, turn, pulse);
}
