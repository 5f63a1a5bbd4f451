#include "agent/lifetime.h"

#include <sys/resource.h>

#include "agent/lifecycle.h"
#include "agent/writer.h"

static bool has_tree(void)
{
	return lifecycle_ensure_image() && tree_is_recording(agent.header);
}

static void set_paused(bool is_paused)
{
	struct wire_pause_turn wire = { .turn = tree_set_paused(agent.header, is_paused) };
	struct rusage usage;

	if (!wire.turn)
		return;
	if (!agent.confined && sys(getrusage, RUSAGE_SELF, &usage) == 0)
		wire.own = cpu_time_of(&usage);
	message_post(MESSAGE_PAUSE_TURN, &wire, sizeof(wire));
	/* The collector has to read the other processes' CPU time itself. */
	if (atomic_load(&agent.header->live_images) > 1)
		tree_ring_doorbell(agent.header);
}

void lifetime_pause(void)
{
	if (has_tree())
		set_paused(true);
}

void lifetime_resume(void)
{
	if (has_tree())
		set_paused(false);
}

int lifetime_start(void)
{
	if (!lifecycle_ensure_image())
		lifecycle_start_late();
	if (!has_tree())
		return -1;
	if (!atomic_exchange(&image.has_started, true))
		atomic_fetch_add(&agent.header->starters, 1);
	set_paused(false);
	return 0;
}

/* A child that merely runs its parent's clean-up must not end the parent's recording. */
static bool may_stop(void)
{
	bool is_last = atomic_exchange(&image.has_started, false) ?
			       atomic_fetch_sub(&agent.header->starters, 1) == 1 :
			       !image.is_fork && !atomic_load(&agent.header->starters);

	return is_last || image.is_command;
}

void lifetime_stop(void)
{
	if (!has_tree() || !may_stop())
		return;
	set_paused(true);

	struct tree_header *header = agent.header;
	uint32_t wish = atomic_fetch_add(&header->saves_wished, 1) + 1;

	tree_ring_doorbell(header);
	for (uint32_t done; (int32_t)((done = atomic_load(&header->saves_done)) - wish) < 0;)
		if (!tree_is_recording(header) || !tree_wait(header, &header->saves_done, done))
			break;
}
