#include "agent/sample.h"

#include "agent/altstack.h"
#include "agent/heap.h"
#include "agent/modules.h"
#include "agent/relay.h"
#include "agent/stubs.h"

/* The linker's names for the bounds of FORWARDING_SECTION. */
extern const char __start_prof_forwarding[] __attribute__((visibility("hidden")));
extern const char __stop_prof_forwarding[] __attribute__((visibility("hidden")));

static bool is_forwarding(uintptr_t address)
{
	return address >= (uintptr_t)__start_prof_forwarding &&
	       address < (uintptr_t)__stop_prof_forwarding;
}

static bool is_hosts_work(const struct stack_frame *frames, uint32_t count)
{
	for (uint32_t i = 0; i < count && frames[i].rule.frame != WIRE_FRAME_TRUNCATED; i++) {
		/* A handler's work is its own, whatever it has interrupted. */
		if (frames[i].rule.kind == RULE_SIGNAL)
			break;
		if (module_is_own(frames[i].address - 1))
			return is_forwarding(frames[i].address - 1);
	}
	return true;
}

static void send_sample(struct timer *timer, struct writer *writer, const ucontext_t *context,
			uint64_t ns)
{
	struct wire_sample wire = { .profiler_ns = atomic_exchange(&timer->profiler_ns, 0) };
	bool is_ours = module_is_own(arch_interrupted_address(context));
	uint32_t count = is_ours ? 0 : stack_walk_interrupted(writer, context);

	if (is_ours || !is_hosts_work(writer->stack.frames, count))
		wire.profiler_ns += ns;
	else if (heap_send_frames(writer, count))
		wire.host_ns = ns;
	message_send(writer, MESSAGE_SAMPLE, &wire, sizeof(wire));
}

/* Out of line, so that its frame lies on the tick stack. */
static COLD void record(const siginfo_t *info, const ucontext_t *context)
{
	struct timer *timer = thread_timer;
	struct writer *writer = thread_writer;

	if (!tree_is_recording(agent.header))
		return timers_use(0);
	/* A signal of the host's came at the same moment, and its handler has yet to start. */
	while (relay_starts_at(arch_interrupted_address(context)))
		context = arch_handler_context(context);
	/* The tick was blocked behind the hooks' back, so it is for work done elsewhere. */
	if (arch_may_have_unblocked(context)) {
		timer->is_fresh = false;
		return;
	}

	uint64_t ns = timer_weigh(timer, info, arch_ends_system_call(context));

	if (tree_is_paused(agent.header))
		return;
	/* A second writer would make the process take a time stamp for each event from now on. */
	if (writer->is_taken) {
		if (writer != timer->interrupted)
			atomic_fetch_add(&timer->profiler_ns, ns);
	} else if ((writer = writer_take())) {
		send_sample(timer, writer, context, ns);
		writer_put(writer);
	}
}

void sample_take(const siginfo_t *info, const ucontext_t *context)
{
	const struct timer *timer = timer_own();

	if (!timer || atomic_load(&image.exiting))
		return;

	int saved_errno = errno;

	if (altstack_holds(timer, __builtin_frame_address(0)))
		record(info, context);
	else
		arch_call_on_stack(info, context, record,
				   timer->tick_stack + timer->tick_stack_size);
	errno = saved_errno;
}

void sample_flush(void)
{
	struct wire_sample wire = { 0 };

	if (!agent.tree.timer_period_ns)
		return;
	for (struct writer *writer = atomic_load(&image.writers); writer; writer = writer->next)
		wire.profiler_ns += atomic_exchange(&writer->timer.profiler_ns, 0);
	if (wire.profiler_ns)
		message_post(MESSAGE_SAMPLE, &wire, sizeof(wire));
}
