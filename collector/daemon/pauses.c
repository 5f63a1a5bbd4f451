#include "collector/daemon/pauses.h"

#include "collector/daemon/processes/process_books.h"
#include "collector/daemon/processes/processes.h"
#include "collector/daemon/processes/procfs.h"
#include "collector/daemon/processes/programs.h"
#include "collector/daemon/time/locks.h"
#include "collector/daemon/time/waits.h"
#include "collector/daemon/timeline/timeline_books.h"
#include "protocol/handshake.h"

/* Who has turned the flag, and when. */
struct turn {
	uint32_t number;
	uint64_t time_ns;
	const struct process *sender; /* NULL for the user */
	struct cpu_time sender_time;
};

/* Zero if it is unknown. */
static struct cpu_time cpu_time_at(const struct turn *turn, const struct process *process)
{
	if (process == turn->sender && (turn->sender_time.user_ns || turn->sender_time.system_ns))
		return turn->sender_time;
	if (!process->outer_pid || process->pidfd == -ESRCH)
		return (struct cpu_time){ 0 };
	return procfs_read_cpu_time(process->outer_pid, process->pidfd);
}

static void pause_books(struct processes *processes, const struct turn *turn)
{
	struct ledger *ledger = processes->ledger;
	struct pause_state *state = &ledger->pause;
	uint64_t time_ns = MAX(turn->time_ns, state->latest.end_ns);

	state->latest =
		(struct capture_pause){ time_ns, time_ns, turn->sender ? turn->sender->index : 0 };
	state->index = capture_add_pause(ledger->writer, &state->latest);
	if (ledger->locks)
		locks_turn(ledger->locks, time_ns);
	for (const GList *link = processes->unsettled.head; link; link = link->next) {
		struct process *process = link->data;

		if (process->entry.ended)
			continue;
		cpu_books_pause(&process->cpu, cpu_time_at(turn, process), time_ns);
		if (process->waits)
			waits_pause_process(process, time_ns);
		if (process->image)
			process->image->has_unknown_blocks = true;
	}
}

static void resume_books(struct processes *processes, const struct turn *turn)
{
	pauses_save(processes->ledger, turn->time_ns);
	if (processes->ledger->locks)
		locks_turn(processes->ledger->locks, turn->time_ns);
	for (const GList *link = processes->unsettled.head; link; link = link->next) {
		struct process *process = link->data;

		if (process->entry.ended)
			continue;
		cpu_books_resume(&process->cpu, cpu_time_at(turn, process), turn->time_ns);
		timeline_books_resume(processes->ledger->timeline, process->image);
	}
}

/* Threads that turn the flag at once may tell of it out of order. */
static void apply(struct processes *processes, const struct turn *turn)
{
	struct pause_state *state = &processes->ledger->pause;

	if ((int32_t)(turn->number - state->turns) <= 0)
		return;
	if (turn->number % 2 && !pause_is_on(state))
		pause_books(processes, turn);
	else if (!(turn->number % 2) && pause_is_on(state))
		resume_books(processes, turn);
	state->turns = turn->number;
}

void pauses_begin(struct processes *processes, uint32_t flags)
{
	processes->ledger->pause.began_late = flags & OPEN_LATE;
	if (!(flags & OPEN_PAUSED))
		return;
	processes->header->starts_paused = true;
	apply(processes, &(struct turn){ .number = tree_set_paused(processes->header, true) });
}

void pauses_on_turn(struct processes *processes, struct process *sender,
		    const struct wire_pause_turn *wire, uint64_t time_ns)
{
	apply(processes, &(struct turn){ (uint32_t)wire->turn, time_ns, sender, wire->own });
}

void pauses_poll(struct processes *processes, uint64_t time_ns)
{
	struct pause_state *state = &processes->ledger->pause;

	/* A process may be killed before it has told of its turn. */
	apply(processes, &(struct turn){ .number = state->polled_turns, .time_ns = time_ns });
	state->polled_turns = atomic_load(&processes->header->pause_turns);
}

void pauses_save(struct ledger *ledger, uint64_t time_ns)
{
	struct pause_state *state = &ledger->pause;

	if (!pause_is_on(state))
		return;
	state->latest.end_ns = MAX(state->latest.end_ns, time_ns);
	capture_update_pause(ledger->writer, state->index, &state->latest);
}

void pauses_write_books(struct processes *processes)
{
	struct ledger *ledger = processes->ledger;

	process_books_close_cpu(processes, UINT64_MAX);
	for (const GList *link = processes->unsettled.head; link; link = link->next) {
		struct process *process = link->data;

		if (process->image && process->image->phase == IMAGE_RUNNING)
			mappings_save(&process->image->mappings);
		if (!process->cpu.is_paused || !ledger->samples.events[EVENT_CPU].index)
			continue;

		struct cpu_time time =
			cpu_books_write_all(&process->cpu, ledger,
					    programs_roster(processes, process), process->name.pid);

		process->entry.user_ns = time.user_ns;
		process->entry.system_ns = time.system_ns;
		process_save(processes, process);
	}
}

static bool turn_for_user(struct control_call *call, bool is_paused)
{
	struct processes *processes = call->subject.processes;
	struct turn turn = { .number = tree_set_paused(processes->header, is_paused),
			     .time_ns = clock_now_ns(&processes->ledger->clock) };

	if (turn.number) {
		apply(processes, &turn);
		g_string_append(call->answer, "changed");
	}
	return true;
}

bool pauses_request_pause(struct control_call *call, G_GNUC_UNUSED GError **error)
{
	return turn_for_user(call, true);
}

bool pauses_request_resume(struct control_call *call, G_GNUC_UNUSED GError **error)
{
	return turn_for_user(call, false);
}
