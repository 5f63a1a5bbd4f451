#include "agent/locks.h"

#include "agent/dynamic.h"
#include "agent/heap.h"
#include "agent/libc.h"
#include "agent/modules.h"

/*
 * A slot counts waiters. A release is recorded if the lock itself says that one sleeps, when glibc
 * is about to make a system call anyway; and once after each new wait, which may only be spinning
 * or have timed out. So a thread that keeps retaking a lock while another wakes up is not slowed.
 */
enum { SLOT_HAS_NEWS = 1, SLOT_WAITER = 2 };

/* In an rwlock's `__readers` and `__writers_futex`. */
enum { RWLOCK_HAS_WRITER = 2, RWLOCK_READERS_SHIFT = 3, RWLOCK_FUTEX_USED = 2 };
/* The last two readers may leave together, each taking the other for the last. */
enum { LAST_READERS = 2 };
/* In the `__lock` of a mutex that has no thread id there. */
enum { MUTEX_HAS_SLEEPERS = 2 };

/* Other threads change it meanwhile. */
#define PEEK(lock, field) ((uint32_t)__atomic_load_n(&(lock)->__data.field, __ATOMIC_RELAXED))

static bool is_glibcs(const struct link_map *module)
{
	return module && (dynamic_find_in(module, "gnu_get_libc_version").address ||
			  dynamic_name_starts_with(module, "libpthread.so"));
}

bool locks_can_be_watched(void)
{
	static const char *const names[] = { "pthread_mutex_lock", "pthread_mutex_trylock",
					     "pthread_rwlock_rdlock", "pthread_rwlock_wrlock" };
	const struct link_map *next = dynamic_own_module()->l_next;

	for (size_t i = 0; i < LENGTH(names); i++)
		if (!is_glibcs(dynamic_find_from(next, names[i]).module))
			return false;
	return !(agent.tree.flags & OPEN_WAITS_OFF) && agent.obstacle != OBSTACLE_SANITIZER &&
	       agent.obstacle != OBSTACLE_LOADED_LATE && !libc.obstacle &&
	       libc._pthread_cleanup_push;
}

static struct wire_lock describe_mutex(const pthread_mutex_t *mutex)
{
	return (struct wire_lock){ (uintptr_t)mutex, false,
				   !!(PEEK(mutex, __kind) & MUTEX_SHARED) };
}

static struct wire_lock describe_rwlock(const pthread_rwlock_t *rwlock)
{
	return (struct wire_lock){ (uintptr_t)rwlock, true, !!PEEK(rwlock, __shared) };
}

static bool is_worth_recording(struct wire_lock lock, bool has_sleepers)
{
	_Atomic uint32_t *slot = lock_slot((const void *)lock.address);
	uint32_t state = atomic_load(slot);

	if (state & SLOT_HAS_NEWS) {
		atomic_fetch_and(slot, ~(uint32_t)SLOT_HAS_NEWS);
		return true;
	}
	return has_sleepers && (state || lock.is_shared);
}

/* `owner` is the only thread whose call will succeed, or 0 for any. */
static void send_release(struct wire_lock_release wire, uint32_t owner, struct caller caller)
{
	struct writer *writer = writer_take();

	if (!writer)
		return;
	if ((!owner || (int)owner == atomic_load(&writer->tid)) && writer_is_current(writer) &&
	    heap_send_stack(writer, caller))
		message_send(writer, MESSAGE_LOCK_RELEASE, &wire, sizeof(wire));
	writer_put(writer);
}

void mutex_releasing(const pthread_mutex_t *mutex, struct caller caller)
{
	uint32_t kind = PEEK(mutex, __kind), type = kind & MUTEX_TYPE_MASK;
	uint32_t word = PEEK(mutex, __lock);
	bool word_has_owner = kind & (MUTEX_ROBUST | MUTEX_INHERITS_PRIORITY);
	bool checks_owner = type == PTHREAD_MUTEX_RECURSIVE || type == PTHREAD_MUTEX_ERRORCHECK;
	uint32_t owner = word_has_owner ? word & FUTEX_TID_MASK :
			 checks_owner	? PEEK(mutex, __owner) :
					  0;
	struct wire_lock lock = describe_mutex(mutex);

	if (agent.watches_locks && !(type == PTHREAD_MUTEX_RECURSIVE && PEEK(mutex, __count) > 1) &&
	    is_worth_recording(lock, word & (word_has_owner ? FUTEX_WAITERS : MUTEX_HAS_SLEEPERS)))
		send_release((struct wire_lock_release){ lock, 0 }, owner, caller);
}

void rwlock_releasing(const pthread_rwlock_t *rwlock, struct caller caller)
{
	uint32_t word = PEEK(rwlock, __readers), readers = word >> RWLOCK_READERS_SHIFT;
	/* While a writer has the lock, the readers that are counted are waiting. */
	bool is_writer = PEEK(rwlock, __cur_writer);
	bool has_sleepers = is_writer ? readers || PEEK(rwlock, __writers) ||
						PEEK(rwlock, __writers_futex) & RWLOCK_FUTEX_USED :
					word & RWLOCK_HAS_WRITER;
	struct wire_lock_release wire = { describe_rwlock(rwlock), is_writer ? 0 : readers - 1 };

	/* Any news is left for the last reader. */
	if (agent.watches_locks && wire.others < LAST_READERS &&
	    (wire.others ? has_sleepers : is_worth_recording(wire.lock, has_sleepers)))
		send_release(wire, 0, caller);
}

/* Also runs if the thread is cancelled in the wait, or jumps out of it from a signal handler. */
static void finish_wait(void *data)
{
	struct lock_wait *wait = data;
	_Atomic uint32_t *slot = lock_slot((const void *)wait->done.address);

	/* A signal handler may have forked, and the child's slots start empty. */
	if (wait->image != image.id)
		return;
	wait->image = 0;

	uint32_t state = atomic_fetch_sub(slot, SLOT_WAITER) - SLOT_WAITER;

	/* After a timeout the news stays, so that the holder still says who it was. */
	if (state == SLOT_HAS_NEWS && wait->done.outcome != LOCK_GIVEN_UP)
		atomic_compare_exchange_strong(slot, &state, 0);
	message_post(MESSAGE_LOCK_DONE, &wait->done, sizeof(wait->done));
}

static bool send_wait(struct writer *writer, struct wire_lock lock, uint32_t holder,
		      struct caller caller)
{
	struct wire_lock_wait wire = { .lock = lock, .holder = holder };
	struct module module;

	if (module_find(lock.address, &module)) {
		wire.module = module_id(writer, &module);
		wire.module_address = lock.address - module.map->l_addr;
	}
	return heap_send_stack(writer, caller) &&
	       message_send(writer, MESSAGE_LOCK_WAIT, &wire, sizeof(wire));
}

static void begin_wait(struct lock_wait *wait, struct wire_lock lock, uint32_t holder,
		       struct caller caller)
{
	_Atomic uint32_t *slot = lock_slot((const void *)lock.address);
	struct writer *writer = writer_take();

	wait->image = 0;
	if (!writer)
		return;
	if (writer_is_current(writer) && send_wait(writer, lock, holder, caller)) {
		wait->done = (struct wire_lock_done){ lock.address, LOCK_GIVEN_UP };
		wait->image = image.id;
		for (uint32_t state = atomic_load(slot); !atomic_compare_exchange_weak(
			     slot, &state, (state + SLOT_WAITER) | SLOT_HAS_NEWS);)
			;
		libc._pthread_cleanup_push(&wait->cleanup, finish_wait, wait);
	}
	writer_put(writer);
}

void mutex_wait_begin(struct lock_wait *wait, const pthread_mutex_t *mutex, struct caller caller)
{
	begin_wait(wait, describe_mutex(mutex), PEEK(mutex, __owner), caller);
}

void rwlock_wait_begin(struct lock_wait *wait, const pthread_rwlock_t *rwlock, struct caller caller)
{
	begin_wait(wait, describe_rwlock(rwlock), PEEK(rwlock, __cur_writer), caller);
}

void lock_wait_end(struct lock_wait *wait, enum wire_lock_outcome outcome)
{
	wait->done.outcome = outcome;
	if (wait->image)
		libc._pthread_cleanup_pop(&wait->cleanup, true);
}
