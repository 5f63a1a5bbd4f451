#include "agent/threads.h"

#include <string.h>

#include "agent/heap.h"
#include "agent/leaks.h"
#include "agent/libc.h"
#include "agent/lifecycle.h"

#define KEYS_WITHOUT_HEAP 32

/* How much of the thread's stack is certain to lie below its control block. */
static size_t stack_size_of(const pthread_attr_t *attributes)
{
	pthread_attr_t defaults;
	size_t size = 0, above = MACHINE_PAGE_SIZE + libc_tls_above();

	pthread_attr_init(&defaults);
	if (libc.pthread_attr_getstacksize)
		libc.pthread_attr_getstacksize(attributes ?: &defaults, &size);
	pthread_attr_destroy(&defaults);
	return size > above ? size - above : 0;
}

static pthread_key_t ending_key;
static bool has_ending_key;

static void note_ending(void *unused)
{
	(void)unused;
	if (!agent.confined)
		message_post(MESSAGE_THREAD_END, &(struct wire_thread_end){ thread_cpu_ns() },
			     sizeof(struct wire_thread_end));
}

/* Early, since libc allocates for the values of all but its first keys. */
void threads_init(void)
{
	has_ending_key = !(agent.tree.flags & OPEN_WAITS_OFF) && libc.pthread_key_create &&
			 !libc.pthread_key_create(&ending_key, note_ending) &&
			 ending_key < KEYS_WITHOUT_HEAP;
}

static FORWARDS void *begin_thread(void *claimed)
{
	struct writer *writer = claimed;

	writer_adopt(writer);
	writer_introduce(writer);
	if (agent.seeks_leaks)
		leaks_begin_thread(writer);
	timer_start();
	if (has_ending_key)
		libc.pthread_setspecific(ending_key, writer);
	return writer->start(writer->argument);
}

FORWARDS int threads_create(thread_creator *create, pthread_t *thread,
			    const pthread_attr_t *attributes, void *(*start)(void *),
			    void *argument, struct caller caller)
{
	struct writer *own = writer_take(), *claimed = NULL;

	if (own) {
		struct wire_thread_create wire = { atomic_fetch_add(&image.last_birth, 1) + 1 };

		if (heap_send_stack(own, caller) &&
		    message_send(own, MESSAGE_THREAD_CREATE, &wire, sizeof(wire)) &&
		    (claimed = writer_claim())) {
			claimed->birth = wire.birth;
			claimed->start = start;
			claimed->argument = argument;
			claimed->stack_size = stack_size_of(attributes);
		}
		writer_put(own);
	}
	if (!claimed)
		return create(thread, attributes, start, argument);

	if (agent.seeks_leaks)
		leaks_expect_thread(claimed->birth, argument);

	int error = create(thread, attributes, begin_thread, claimed);

	if (error && agent.seeks_leaks)
		leaks_expect_thread(claimed->birth, NULL);
	if (error)
		atomic_store(&claimed->tid, 0);
	return error;
}

void threads_named(pthread_t thread, const char *name)
{
	struct wire_thread_name wire = { 0 };
	clockid_t clock;

	if (lifecycle_is_sharing_child())
		return;
	/* The kernel's id of a thread's clock is the one public trace of the thread's own id. */
	if (!libc.pthread_getcpuclockid || libc.pthread_getcpuclockid(thread, &clock) != 0)
		return;
	wire.tid = (uint32_t) ~(clock >> 3);
	memcpy(wire.name, name, strnlen(name, sizeof(wire.name) - 1));
	message_post(MESSAGE_THREAD_NAME, &wire, sizeof(wire));
}
