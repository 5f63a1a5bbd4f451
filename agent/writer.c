#include "agent/writer.h"

#include <string.h>
#include <sys/prctl.h>

#include "agent/filters.h"
#include "agent/lifecycle.h"
#include "agent/memory.h"
#include "agent/solo.h"

/* How far one process's heap may drift from its last noted time while others run beside it. */
#define SHARED_BUDGET (64 << 10)
/* So a size that needs a record of its own is over any budget. */
#define LONE_BUDGET ((int64_t)UINT32_MAX)
/* Asking after every thread would make starting N of them take N squared. */
#define PROBES_PER_CLAIM 8
/* A hook that a handler has jumped out of keeps its writer for as long as the thread lives. */
#define NESTING_MAX 1024
#define TID_AWAITED (-1)

__thread struct writer *thread_writer __attribute__((tls_model("initial-exec")));
static __thread bool has_twin __attribute__((tls_model("initial-exec")));

void writer_count_loss(struct writer *writer)
{
	if (writer->ring.image == image.id)
		atomic_fetch_add_explicit(&writer->ring.control->lost_events, 1,
					  memory_order_relaxed);
}

bool writer_refresh(struct writer *writer)
{
	struct tree_header *header = agent.header;
	uint32_t pulse = atomic_load(&header->pulse);

	/* Destructors have run, so this thread should not get far while the capture is saved. */
	if (atomic_load(&image.exiting))
		for (uint32_t progress;
		     (progress = atomic_load(&header->progress)) != TREE_FINISHED;)
			if (!tree_wait(header, &header->progress, progress))
				break;
	if (!tree_is_recording(header)) {
		/* A collector that was only stopped may yet report the count of what it missed. */
		if (atomic_load(&header->state) == TREE_ABANDONED &&
		    !(atomic_load(&header->collector) & FUTEX_OWNER_DIED))
			writer_count_loss(writer);
		else
			agent.heap_muted = true;
		return false;
	}

	/* Threads need an exact order. Processes need one only for the peak, and one alone none. */
	bool has_threads = atomic_load(&image.writer_count) > 1 && !solo_refresh(writer, pulse);
	bool has_company = atomic_load(&header->live_images) > 1;

	writer->full_budget = has_threads ? -1 : has_company ? SHARED_BUDGET : LONE_BUDGET;
	writer->weighs_frees = has_company && !has_threads;
	writer->budget = -1;
	writer->pulse = pulse;
	if (tree_is_paused(header))
		agent.heap_paused = true;
	return true;
}

void *message_begin_weighed(struct writer *writer, size_t size, size_t weight)
{
	struct wire_message *message =
		writer_is_current(writer) ?
			writer_reserve(writer, sizeof(*message) + WIRE_PADDED(size), weight) :
			NULL;

	return message ? message + 1 : NULL;
}

void *message_begin(struct writer *writer, size_t size)
{
	writer->budget = -1;
	return message_begin_weighed(writer, size, 0);
}

void message_end(struct writer *writer, enum wire_message_type type, size_t size)
{
	*(struct wire_message *)writer->ring.cursor =
		(struct wire_message){ WIRE_MESSAGE, type, (uint32_t)size };
	ring_commit(&writer->ring,
		    writer->ring.cursor + sizeof(struct wire_message) + WIRE_PADDED(size));
}

bool message_send(struct writer *writer, enum wire_message_type type, const void *body, size_t size)
{
	void *room = message_begin(writer, size);

	if (room) {
		memcpy(room, body, size);
		message_end(writer, type, size);
	}
	return room != NULL;
}

void writer_expect_twin(void)
{
	has_twin = true;
}

bool writer_is_borrowed(void)
{
	return has_twin && thread_writer && sys(gettid) != atomic_load(&thread_writer->tid) &&
	       thread_writer->ring.image == image.id;
}

void message_post(enum wire_message_type type, const void *body, size_t size)
{
	struct writer *writer = writer_is_borrowed() ? NULL : writer_take();

	if (writer) {
		message_send(writer, type, body, size);
		writer_put(writer);
	}
}

/* A thread may still allocate after its last destructor, so only the kernel knows it is gone. */
static struct writer *claim_abandoned(void)
{
	struct writer *writer = atomic_load(&image.next_to_probe);
	uint32_t count = atomic_load(&image.writer_count);

	for (uint32_t i = 0; i < PROBES_PER_CLAIM && i < count; i++, writer = writer->next) {
		if (!writer && !(writer = atomic_load(&image.writers)))
			break;

		int tid = atomic_load(&writer->tid);

		atomic_store(&image.next_to_probe, writer->next);
		/* A thread that was cancelled in a hook has left its writer half changed. */
		if ((!tid || (tid > 0 && sys(tgkill, image.pid, tid, 0) == -ESRCH)) &&
		    !__atomic_load_n(&writer->is_taken, __ATOMIC_ACQUIRE) &&
		    atomic_compare_exchange_strong(&writer->tid, &tid, TID_AWAITED))
			return writer;
	}
	return NULL;
}

static struct writer *create(void)
{
	struct writer *writer = memory_allocate(sizeof(*writer));

	if (!writer)
		return NULL;
	if (!ring_open(&writer->ring)) {
		sys(munmap, writer, sizeof(*writer));
		return NULL;
	}
	atomic_store(&writer->tid, TID_AWAITED);
	writer->next = atomic_load(&image.writers);
	while (!atomic_compare_exchange_weak(&image.writers, &writer->next, writer))
		;
	/* The first thread must note its times before the second can depend on it. */
	if (atomic_fetch_add(&image.writer_count, 1) == 1)
		tree_pulse(agent.header);
	return writer;
}

void writers_unlock_memory(void)
{
	agent.locks_memory = true;
	memory_unlock(agent.header, sizeof(*agent.header));
	for (struct writer *writer = atomic_load(&image.writers); writer; writer = writer->next) {
		memory_unlock(writer->ring.control, writer->ring.size);
		memory_unlock(writer->timer.tick_stack, writer->timer.tick_stack_size);
		memory_unlock(writer, sizeof(*writer));
	}
}

/* Not only those that are taken: the signal may have come just after a hook's check. */
void writers_disown(void)
{
	struct writer *first = thread_writer, *writer = first;

	while (writer && writer->ring.image != image.id) {
		ring_disown(&writer->ring);
		writer = writer->sibling != first ? writer->sibling : NULL;
	}
}

struct writer *writer_claim(void)
{
	if (agent.forbidden & FORBIDS_WRITERS)
		return NULL;

	struct writer *writer = claim_abandoned() ?: create();

	if (writer)
		writer->birth = writer->stack_size = 0;
	return writer;
}

static struct writer *own_writer(void)
{
	return thread_writer && thread_writer->ring.image == image.id ? thread_writer : NULL;
}

void writer_adopt(struct writer *writer)
{
	struct writer *other = own_writer();
	int tid = (int)sys(gettid);

	if (other)
		stack_bind(&writer->stack, other->stack.top, other->stack.size);
	else if ((uintptr_t)&thread_writer == agent.main_thread)
		stack_bind(&writer->stack, agent.main_stack_top, agent.main_stack_size);
	else
		stack_bind(&writer->stack, arch_thread_stack_top(), writer->stack_size);
	memo_reset(&writer->memo);
	writer->pause_turns = 0;
	writer->is_taken = true;
	writer->epoch = atomic_load(&image.epoch);
	writer->zone_pulse = writer->pulse = atomic_load(&agent.header->pulse) - 1;
	writer->sibling = other ? other->sibling : writer;
	atomic_store(&writer->tid, tid);
	if (other)
		other->sibling = writer;
	thread_writer = writer;
}

void writer_introduce(struct writer *writer)
{
	struct wire_thread thread = {
		.tid = (uint32_t)atomic_load(&writer->tid),
		.birth = writer->birth,
		.nested = writer->sibling != writer,
	};

	if (!agent.confined)
		sys(prctl, PR_GET_NAME, thread.name);
	message_send(writer, MESSAGE_THREAD, &thread, sizeof(thread));
	writer_put(writer);
}

struct writer *writer_find(void)
{
	if (!lifecycle_ensure_image())
		return NULL;

	struct writer *first = own_writer(), *writer = first;

	for (unsigned count = 1; writer && !arch_try_set(&writer->is_taken); count++) {
		if (count == NESTING_MAX) {
			atomic_fetch_add(&agent.header->lost_events, 1);
			return NULL;
		}
		writer = writer->sibling != first ? writer->sibling : NULL;
	}
	if (!writer) {
		/* A vfork child runs on its parent's thread, whose writer it must not choose. */
		if (!tree_is_recording(agent.header) ||
		    (!(agent.forbidden & FORBIDS_WRITERS) && sys(getpid) != image.pid))
			return NULL;
		if (!(writer = writer_claim())) {
			atomic_fetch_add(&agent.header->lost_events, 1);
			return NULL;
		}
		writer_adopt(writer);
		writer_introduce(writer);
		if (!first)
			timer_start();
		/* It was free meanwhile, so a handler may have taken it. */
		return writer_find();
	}

	uint32_t epoch = atomic_load(&image.epoch);

	if (writer->epoch != epoch) {
		memo_reset(&writer->memo);
		stack_forget(&writer->stack);
		writer->epoch = epoch;
	}
	return thread_writer = writer;
}
