#include "protocol/tree.h"

#include <string.h>

#define NAP_US 50000
#define HEARTBEAT_LATE_MS 1000
#define STRINGIFY(number) #number
#define AS_TEXT(number) STRINGIFY(number)

static bool collector_died(struct tree_header *header)
{
	return atomic_load(&header->collector) & FUTEX_OWNER_DIED;
}

uint32_t tree_set_paused(struct tree_header *header, bool is_paused)
{
	uint32_t turns = atomic_load(&header->pause_turns);

	do {
		if (turns % 2 == is_paused)
			return 0;
	} while (!atomic_compare_exchange_weak(&header->pause_turns, &turns, turns + 1));
	tree_pulse(header);
	return turns + 1;
}

bool tree_is_recording(struct tree_header *header)
{
	return atomic_load(&header->state) == TREE_RECORDING && !collector_died(header);
}

static void abandon(struct tree_header *header)
{
	uint32_t recording = TREE_RECORDING;

	atomic_compare_exchange_strong(&header->state, &recording, TREE_ABANDONED);
	tree_pulse(header);
}

bool tree_wait(struct tree_header *header, _Atomic uint32_t *word, uint32_t value)
{
	uint32_t heartbeat = atomic_load(&header->heartbeat_ms);
	uint64_t silent_us = 0;

	while (atomic_load(word) == value) {
		if (collector_died(header) || silent_us >= TREE_STALL_SECONDS * 1000000ull) {
			abandon(header);
			return false;
		}

		uint64_t start_ns = monotonic_ns();

		futex_wait(word, value, NAP_US);

		/* A nap counts for its length at most: host and collector may be frozen together.
		 */
		uint64_t slept_us = (monotonic_ns() - start_ns) / 1000;
		uint32_t latest = atomic_load(&header->heartbeat_ms);

		silent_us += slept_us < NAP_US ? slept_us : NAP_US;
		if (latest != heartbeat)
			silent_us = 0;
		heartbeat = latest;
	}
	return true;
}

bool tree_is_responsive(struct tree_header *header)
{
	uint32_t heartbeat = atomic_load(&header->heartbeat_ms);

	if (tree_is_recording(header) && tree_heartbeat_now() - heartbeat > HEARTBEAT_LATE_MS)
		tree_wait(header, &header->heartbeat_ms, heartbeat);
	return tree_is_recording(header);
}

void tree_report_end(struct tree_header *header, int wait_status)
{
	atomic_store(&header->command_status, TREE_STATUS_KNOWN | (uint32_t)wait_status);
	tree_ring_doorbell(header);
}

void tree_wait_saved(struct tree_header *header)
{
	/* A collector that was given up once, and has not moved since, gets no second wait. */
	bool stalled =
		atomic_load(&header->state) == TREE_ABANDONED &&
		tree_heartbeat_now() - atomic_load(&header->heartbeat_ms) > HEARTBEAT_LATE_MS;

	if (!stalled)
		tree_wait(header, &header->progress, TREE_OPEN);
}

bool tree_wait_finished(struct tree_header *header, struct line *problem)
{
	tree_wait_saved(header);
	if (atomic_load(&header->progress) == TREE_OPEN) {
		line_add(problem, "the collector ",
			 collector_died(header) ?
				 "was killed" :
				 "did not respond for " AS_TEXT(TREE_STALL_SECONDS) " seconds",
			 ", so the capture is incomplete; the program was not affected");
		return false;
	}
	tree_wait(header, &header->progress, TREE_SAVED);
	line_add_bytes(problem, header->failure, strnlen(header->failure, sizeof(header->failure)));
	return !header->failure[0];
}
