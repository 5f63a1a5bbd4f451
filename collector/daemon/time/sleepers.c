#include "collector/daemon/time/sleepers.h"

/* Most stacks are shallow, and each page costs. */
#define COPY_FIRST (8u << 10)
#define COPY_MAX (512u << 10)
#define COPY_GROWTH 8
/* How old the mappings may be, and how old if a stack leads out of them. */
#define SPACE_AGE_MAX_NS 1000000000u
#define SPACE_AGE_DOUBTED_NS 10000000u

void sleepers_deinit(struct sleepers *sleepers)
{
	g_clear_pointer(&sleepers->space, address_space_free);
}

/* Returns whether it read them again: through `tid`, since the first thread may have ended. */
static bool refresh(struct sleepers *sleepers, struct ledger *ledger, const struct process *process,
		    uint32_t tid, uint64_t time_ns, uint64_t age_max_ns)
{
	guint module_count = process->image ? process->image->modules->len : 0;

	if (sleepers->roster == process->roster && sleepers->module_count == module_count &&
	    time_ns - sleepers->read_ns < age_max_ns)
		return false;
	sleepers_deinit(sleepers);
	*sleepers =
		(struct sleepers){ address_space_new(tid, NULL, modules_finder(ledger->modules)),
				   time_ns, process->roster, module_count, false };
	address_space_read_maps(sleepers->space);
	return true;
}

/* Returns false if the thread has run meanwhile, so that the stack may be that of another call. */
static bool unwind(struct address_space *space, struct sleeper sleeper, GArray *frames,
		   enum stack_outcome *outcome)
{
	const struct task_call *call = sleeper.call;
	struct stack_copy copy = { .is_in_system_call = call->number >= 0,
				   .has_only_sp = true,
				   .tid = sleeper.tid };
	g_autofree uint8_t *bytes = NULL;
	struct task_times times;

	copy.registers[ARCH_SP] = call->sp;
	copy.registers[ARCH_PC] = call->pc;
	/* vfork() keeps its return address there, since the child overwrites the stack. */
	copy.registers[MACHINE_SYSCALL_ARGUMENT] = call->arguments[0];
	for (size_t size = COPY_FIRST;; size *= COPY_GROWTH) {
		copy.bytes = bytes = g_realloc(bytes, size);
		copy.size = task_read_memory(sleeper.tid, call->sp, bytes, size);
		if (!task_read_times(sleeper.tid, sleeper.tid, &times) ||
		    times.turns != sleeper.turns)
			return false;
		*outcome = unwinder_walk(space, &copy, g_array_set_size(frames, 0));
		if (*outcome != STACK_CUT || copy.size < size || size == COPY_MAX)
			return true;
	}
}

uint32_t sleepers_node(struct sleepers *sleepers, struct ledger *ledger,
		       const struct process *process, struct sleeper sleeper, uint64_t time_ns)
{
	g_autoptr(GArray) frames = g_array_new(FALSE, FALSE, sizeof(struct sampled_frame));
	enum stack_outcome outcome;

	refresh(sleepers, ledger, process, sleeper.tid, time_ns, SPACE_AGE_MAX_NS);
	if (!unwind(sleepers->space, sleeper, frames, &outcome))
		return 0;
	if (outcome == STACK_CUT &&
	    refresh(sleepers, ledger, process, sleeper.tid, time_ns,
		    frames->len ? SPACE_AGE_DOUBTED_NS : 1) &&
	    !unwind(sleepers->space, sleeper, frames, &outcome))
		return 0;
	sleepers->was_whole = outcome != STACK_CUT;
	if (outcome == STACK_CUT && !frames->len)
		return 0;
	return roster_node(process->roster, ledger,
			   (struct sampled_stack){ (const struct sampled_frame *)frames->data,
						   frames->len, 0, outcome },
			   time_ns);
}
