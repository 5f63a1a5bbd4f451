/* The rounds of a recording: drain, keep the books, and nap, until the tree is over. */
#include "collector/base/error.h"
#include "collector/daemon/leaks/leak_scan.h"
#include "collector/daemon/pauses.h"
#include "collector/daemon/recording_state.h"
#include "collector/daemon/time/locks.h"
#include "collector/daemon/time/waits.h"

/* The nap doubles while nothing happens. It is also how exact the time of an event is. */
#define NAP_MIN_US 500
#define NAP_MAX_US 50000
#define NAP_SHARE 64
/* Each other tree lengthens every nap, so that many together wake no more often than one alone. */
#define CROWDED_NAP_MAX_US 100000
/* With this much in a ring, the next drain is due already. */
#define BEHIND_BYTES (256u << 10)
/* For a fork child to report after its parent has ended, and for prof-run to say how that ended. */
#define FORK_GRACE_NS (20 * MS)
#define LONG_GRACE_NS (1000 * MS)

/* For prof_stop(). The capture counts as closed for as long as this pause lasts. */
static void save_so_far(struct recording *recording, uint32_t wished)
{
	struct ledger *ledger = &recording->ledger;

	archive_settle(recording->archive, &recording->failure);
	pauses_write_books(recording->processes);
	recording_write_out(recording, MAX(recording->ticks, ledger->heap.start_ticks));
	recording->saved_turns = ledger->pause.turns;
	recording->run.closed = pause_is_on(&ledger->pause);
	recording_flush(recording, recording->failure ? NULL : &recording->failure);
	recording_grant_saves(recording, wished);
}

/* Returns the most bytes that one ring held. */
static uint32_t run_round(struct recording *recording)
{
	uint32_t saves_wished = atomic_load(&recording->shared.header->saves_wished);

	shared_beat(&recording->shared);
	control_queue_take(&recording->control);
	processes_watch(recording->processes);

	struct drain_result result = drain_rings(recording->drain);

	if (!result.is_out_of_memory && memory_watch_poll(recording->memory)) {
		result = drain_rings(recording->drain);
		memory_watch_resume(recording->memory);
	}
	if (recording->ledger.leak_requests)
		leak_scans_serve(&recording->ledger, recording->drain, &recording->shared, &result);
	recording->ticks = result.ticks;
	if (result.is_out_of_memory && !recording->failure)
		error_set(&recording->failure, "the collector ran out of address space");
	if (recording->failure)
		return 0;
	pauses_poll(recording->processes, clock_to_ns(&recording->ledger.clock, result.ticks));
	if (recording->ledger.locks)
		locks_poll(recording->ledger.locks, result.ticks);
	processes_settle(recording->processes, result.ticks);
	if (recording->waits)
		waits_poll(recording->waits, recording->processes);
	modules_collect_names(recording->ledger.modules, 0);
	control_queue_run(&recording->control,
			  &(struct control_subject){ recording, &recording->ledger,
						     recording->processes, result.ticks });
	recording->run.closed &= recording->saved_turns == recording->ledger.pause.turns;
	if (saves_wished != atomic_load(&recording->shared.header->saves_done))
		save_so_far(recording, saves_wished);
	else if (monotonic_ns() >= recording->next_flush_ns)
		recording_flush(recording, &recording->failure);
	if (!recording->failure)
		archive_poll(recording->archive, result.ticks, &recording->failure);
	return result.fullest;
}

static bool is_over(struct recording *recording)
{
	struct tree_header *header = recording->shared.header;
	bool has_status = atomic_load(&header->command_status) & TREE_STATUS_KNOWN;
	bool waits_for_all = recording->flags & OPEN_UNTIL_ALL;
	uint64_t now_ns = monotonic_ns(), grace_ns = 0;

	if (waits_for_all ? !processes_all_settled(recording->processes) :
			    !has_status && !recording->command->is_settled) {
		recording->idle_since_ns = 0;
		return false;
	}
	if (atomic_load(&header->forks_begun) > atomic_load(&header->forks_reported))
		grace_ns = waits_for_all ? LONG_GRACE_NS : FORK_GRACE_NS;
	if (!has_status && recording->flags & OPEN_SUPERVISED)
		grace_ns = LONG_GRACE_NS;
	if (!recording->idle_since_ns)
		recording->idle_since_ns = now_ns;
	return now_ns - recording->idle_since_ns >= grace_ns;
}

static _Atomic unsigned running_count;

static long choose_sleep_us(const struct recording *recording, uint64_t nap_us)
{
	uint64_t crowded_us = (running_count - 1) * NAP_MIN_US;
	uint64_t due_us = recording->waits ? waits_due_in_us(recording->waits) : nap_us;

	return (long)MAX(MIN(nap_us, due_us), MIN(crowded_us, CROWDED_NAP_MAX_US));
}

static enum wire_obstacle follow_tree(struct recording *recording)
{
	struct tree_header *header = recording->shared.header;

	for (uint64_t nap_us = NAP_MIN_US; !recording->failure;) {
		uint32_t doorbell = atomic_load(&header->doorbell);
		enum wire_obstacle obstacle =
			atomic_load(&header->state) != TREE_RECORDING ? OBSTACLE_COLLECTOR_STALLED :
			atomic_load(&recording->is_interrupted)	      ? OBSTACLE_COLLECTOR_STOPPED :
									OBSTACLE_NONE;
		bool was_over = is_over(recording);
		uint32_t fullest = run_round(recording);

		/* The last round may have brought news of another process. */
		if (obstacle || (was_over && is_over(recording))) {
			run_round(recording);
			return was_over && obstacle == OBSTACLE_COLLECTOR_STOPPED ? OBSTACLE_NONE :
										    obstacle;
		}

		uint64_t longest_us = CLAMP(
			clock_to_ns(&recording->ledger.clock, recording->ticks) / 1000 / NAP_SHARE,
			NAP_MIN_US, NAP_MAX_US);

		nap_us = fullest || recording->idle_since_ns ? NAP_MIN_US :
							       MIN(nap_us * 2, longest_us);
		if (fullest < BEHIND_BYTES && !is_over(recording))
			futex_wait(&header->doorbell, doorbell, choose_sleep_us(recording, nap_us));
	}
	return OBSTACLE_NONE;
}

enum wire_obstacle recording_follow(struct recording *recording)
{
	running_count++;

	enum wire_obstacle obstacle = follow_tree(recording);

	running_count--;
	return obstacle;
}
