#include "collector/daemon/time/locks.h"

#include <pthread.h>

#include "collector/daemon/time/lock_books.h"
#include "collector/daemon/time/lock_keys.h"
#include "collector/daemon/time/lock_names.h"
#include "collector/sampling/task.h"

/* The holder of a lock is looked up if a wait lasts this long, and less often among many locks. */
#define LOOK_INTERVAL_NS 2000000u
#define LOOK_NS_PER_LOCK 100000u

struct lock {
	struct lock_key key;
	struct lock_name name;
	GQueue waits;
	const struct image *image; /* of the latest wait that ended */
	uint32_t holder;	   /* a thread's index, or 0 */
	/* Who released it last. The node is 0 once a message has named a later holder.
	 */
	struct capture_account releaser;
	/* The waiting up to `counted_ns` that no holder has been charged for. */
	struct capture_stretch debt;
	uint64_t counted_ns, settled_ns;
};

struct wait {
	GList link;
	struct lock *lock;
	struct thread *thread;
	const struct image *image;
	struct wire_lock wire;
	uint32_t node;
	uint64_t start_ns, charged_ns;
	bool is_counted;
};

struct locks {
	struct ledger *ledger;
	const struct processes *processes;
	struct lock_books waiting, holding;
	struct lock_keys keys;
	struct lock_names names;
	GHashTable *by_key; /* those with waiters or debts, and idle ones until the stretch ends */
	GHashTable *waits;  /* by thread */
	uint64_t drained_ns, next_look_ns, next_write_ns;
};

static guint hash_key(const void *data)
{
	const struct lock_key *key = data;

	return (guint)stack_mix(stack_mix(key->space) + key->address);
}

static gboolean equal_keys(const void *left, const void *right)
{
	return !memcmp(left, right, sizeof(struct lock_key));
}

struct locks *locks_new(struct ledger *ledger, const struct processes *processes)
{
	struct locks *locks = g_new0(struct locks, 1);

	locks->ledger = ledger;
	locks->processes = processes;
	lock_books_init(&locks->waiting, &ledger->samples, "lock-wait");
	lock_books_init(&locks->holding, &ledger->samples, "lock-hold");
	lock_keys_init(&locks->keys, processes);
	lock_names_init(&locks->names, ledger);
	locks->by_key = g_hash_table_new_full(hash_key, equal_keys, NULL, g_free);
	locks->waits = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	return locks;
}

void locks_free(struct locks *locks)
{
	g_hash_table_unref(locks->waits);
	g_hash_table_unref(locks->by_key);
	lock_names_deinit(&locks->names);
	lock_keys_deinit(&locks->keys);
	lock_books_deinit(&locks->holding);
	lock_books_deinit(&locks->waiting);
	g_free(locks);
}

/* Waits are followed in a pause too, since they may outlast it, but nobody is charged. */
static bool is_paused(const struct locks *locks)
{
	return pause_is_on(&locks->ledger->pause);
}

/* Adds the waiting up to `time_ns` to the debt. Returns that time, but never turns it back. */
static uint64_t advance(const struct locks *locks, struct lock *lock, uint64_t time_ns)
{
	struct capture_stretch *debt = &lock->debt;

	if (time_ns <= lock->counted_ns)
		return lock->counted_ns;
	if (lock->waits.length && !is_paused(locks)) {
		const struct wait *oldest = lock->waits.head->data;

		debt->start_ns = debt->weight ? debt->start_ns : lock->counted_ns;
		debt->length_ns = time_ns - debt->start_ns;
		debt->weight += (time_ns - lock->counted_ns) * lock->waits.length;
		debt->worst_ns =
			MAX(debt->worst_ns, time_ns - MAX(oldest->start_ns, lock->settled_ns));
	}
	return lock->counted_ns = time_ns;
}

static void settle(struct locks *locks, struct lock *lock, struct capture_account debtor)
{
	debtor.cause = lock->name.cause;
	lock_books_add(&locks->holding, debtor, lock->debt);
	lock->debt = (struct capture_stretch){ 0 };
	lock->settled_ns = lock->counted_ns;
}

/* For a debt that no release will explain. */
static void write_off(struct locks *locks, struct lock *lock)
{
	if (!lock->debt.weight)
		return;

	const struct image *image = lock->image;
	struct capture_account debtor = {
		lock->holder, samples_node_of_kind(&locks->ledger->samples, CAPTURE_FRAME_UNKNOWN),
		0, 0
	};

	/* Unless the lock is shared, at least the process is known. */
	if (!debtor.thread && lock->key.space == (uintptr_t)image &&
	    image->roster->threads->len > 1)
		debtor.thread =
			roster_rest_thread(image->roster, locks->ledger, image->process->name.pid);
	settle(locks, lock, debtor);
}

static void set_holder(struct lock *lock, uint32_t holder)
{
	if (holder == lock->holder)
		return;
	lock->holder = holder;
	for (const GList *link = lock->waits.head; link; link = link->next)
		((struct wait *)link->data)->thread->lock_holder = holder;
}

/* From a message, which unlike a look is in order with the releases. */
static void learn_holder(struct lock *lock, uint32_t holder)
{
	if (holder)
		lock->releaser.node = 0;
	set_holder(lock, holder);
}

static void charge_wait(struct locks *locks, struct wait *wait, uint64_t until_ns)
{
	uint64_t length_ns = until_ns - wait->charged_ns;

	if (is_paused(locks))
		return;
	lock_books_add(
		&locks->waiting, thread_account(wait->thread, wait->node, wait->lock->name.cause),
		(struct capture_stretch){ wait->charged_ns, length_ns, length_ns, !wait->is_counted,
					  .worst_ns = until_ns - wait->start_ns });
	wait->charged_ns = until_ns;
	wait->is_counted = true;
}

static void end_wait(struct locks *locks, struct wait *wait, enum wire_lock_outcome outcome,
		     uint64_t time_ns)
{
	struct lock *lock = wait->lock;
	struct thread *thread = wait->thread;

	time_ns = advance(locks, lock, time_ns);
	if (outcome == LOCK_REFUSED && !is_paused(locks)) {
		/* What either side has been charged stays, so that their totals agree. */
		uint64_t void_ns = time_ns - MAX(wait->charged_ns, lock->settled_ns);

		if (!(lock->debt.weight -= void_ns))
			lock->debt.worst_ns = 0;
		time_ns -= void_ns;
		wait->is_counted = true;
	}
	charge_wait(locks, wait, time_ns);
	lock->image = wait->image;
	g_queue_unlink(&lock->waits, &wait->link);
	g_hash_table_remove(locks->waits, thread);
	thread->awaited_lock = thread->lock_holder = 0;
	if (outcome != LOCK_TAKEN && outcome != LOCK_TAKEN_TO_READ)
		return;
	/* The time that a waiter takes to wake up is part of what the releaser cost it. */
	if (lock->releaser.node)
		settle(locks, lock, lock->releaser);
	write_off(locks, lock);
	learn_holder(lock, outcome == LOCK_TAKEN ? thread->heap.index : 0);
}

static uint32_t thread_in(const struct roster *roster, uint32_t tid)
{
	const struct thread *thread =
		roster && roster->by_tid ?
			g_hash_table_lookup(roster->by_tid, GUINT_TO_POINTER(tid)) :
			NULL;

	return thread ? thread->heap.index : 0;
}

/* The index of the thread that a lock in `image` gives as its holder, or 0. */
static uint32_t find_holder(struct locks *locks, const struct image *image,
			    const struct wire_lock *wire, uint32_t tid)
{
	uint32_t holder = tid ? thread_in(image->roster, tid) : 0;

	for (const GList *link = locks->processes->unsettled.head;
	     link && tid && !holder && wire->is_shared; link = link->next) {
		const struct process *process = link->data;

		if (process->name.space == image->process->name.space)
			holder = thread_in(process->roster, tid);
		if (holder)
			lock_keys_expect(&locks->keys, process->image, locks->drained_ns);
	}
	return holder;
}

static uint32_t node_of(struct locks *locks, struct source *source, uint64_t time_ns)
{
	struct image *image = source->image;

	return path_node_at(&source->path, &locks->ledger->call_tree, &image->stacks, image->roster->generated, time_ns) ?:
		       samples_node_of_kind(&locks->ledger->samples, CAPTURE_FRAME_UNKNOWN);
}

bool locks_on_wait(struct locks *locks, struct source *source, const struct wire_lock_wait *wire,
		   uint64_t time_ns)
{
	if (!locks || !source->thread)
		return false;

	struct lock_key key = lock_keys_find(&locks->keys, source->image, &wire->lock, time_ns);
	struct lock *lock = g_hash_table_lookup(locks->by_key, &key);
	struct wait *wait = g_hash_table_lookup(locks->waits, source->thread);
	uint32_t holder = find_holder(locks, source->image, &wire->lock, wire->holder);

	/* A signal handler waits, and the thread's time cannot count twice. */
	if (wait)
		end_wait(locks, wait, LOCK_GIVEN_UP, time_ns);
	if (!lock) {
		lock = g_new0(struct lock, 1);
		lock->key = key;
		g_hash_table_insert(locks->by_key, &lock->key, lock);
	}
	time_ns = advance(locks, lock, time_ns);
	if (!lock->waits.length) {
		struct lock_name name = lock->name;

		if (!lock_names_update(&locks->names, source->image, wire, &name))
			return false;
		if (name.cause != lock->name.cause || holder != lock->holder)
			write_off(locks, lock);
		lock->name = name;
		lock->releaser.node = 0;
	}
	wait = g_new(struct wait, 1);
	*wait = (struct wait){ .link.data = wait,
			       .lock = lock,
			       .thread = source->thread,
			       .image = source->image,
			       .wire = wire->lock,
			       .node = node_of(locks, source, time_ns),
			       .start_ns = time_ns,
			       .charged_ns = time_ns };
	learn_holder(lock, holder);
	g_queue_push_tail_link(&lock->waits, &wait->link);
	g_hash_table_insert(locks->waits, wait->thread, wait);
	wait->thread->awaited_lock = lock->name.cause;
	wait->thread->lock_holder = holder;
	return true;
}

bool locks_on_done(struct locks *locks, struct source *source, const struct wire_lock_done *wire,
		   uint64_t time_ns)
{
	if (!locks || !source->thread || wire->outcome > LOCK_REFUSED)
		return false;

	struct wait *wait = g_hash_table_lookup(locks->waits, source->thread);

	if (wait && wait->wire.address == wire->address)
		end_wait(locks, wait, (enum wire_lock_outcome)wire->outcome, time_ns);
	return true;
}

bool locks_on_release(struct locks *locks, struct source *source,
		      const struct wire_lock_release *wire, uint64_t time_ns)
{
	if (!locks || !source->thread)
		return false;

	struct lock_key key = lock_keys_find(&locks->keys, source->image, &wire->lock, time_ns);
	struct lock *lock = g_hash_table_lookup(locks->by_key, &key);

	if (!lock || !(lock->waits.length || lock->debt.weight))
		return true;
	time_ns = advance(locks, lock, time_ns);
	set_holder(lock, 0);
	lock->releaser = thread_account(source->thread, node_of(locks, source, time_ns), 0);
	/* Of several readers, the one that kept the writer out is the last to leave. */
	if (wire->others || (is_paused(locks) && !lock->debt.weight))
		return true;
	if (!lock->debt.weight)
		lock->debt = (struct capture_stretch){ .start_ns = time_ns };
	lock->debt.count = 1;
	settle(locks, lock, lock->releaser);
	return true;
}

/* When the image's threads were last known to be alive. */
static uint64_t alive_until(const struct locks *locks, const struct image *image)
{
	const struct process *process = image->process;

	if (process->image != image)
		return process_table_ns(locks->processes, process->program_ticks);
	return process->entry.ended ? process->entry.end_ns : locks->drained_ns;
}

static void write_books(struct locks *locks)
{
	lock_books_write(&locks->waiting);
	lock_books_write(&locks->holding);
}

static gboolean is_idle(G_GNUC_UNUSED void *key, void *value, G_GNUC_UNUSED void *unused)
{
	const struct lock *lock = value;

	return !lock->waits.length && !lock->debt.weight;
}

/* A thread that takes a free lock says nothing, though others may still be waiting for it. */
static void look_at_holder(struct locks *locks, const struct wait *wait)
{
	const struct process *process = wait->image->process;
	size_t offset = wait->wire.is_rwlock ? offsetof(pthread_rwlock_t, __data.__cur_writer) :
					       offsetof(pthread_mutex_t, __data.__owner);
	/* The main thread may have ended, and then leads to no memory. */
	uint32_t id = process->name.space ? process->outer_pid : wait->thread->entry.tid, tid;

	if (process->image != wait->image || process->is_dead || process->entry.ended ||
	    task_read_memory(id, wait->wire.address + offset, &tid, sizeof(tid)) != sizeof(tid))
		return;

	uint32_t holder = find_holder(locks, wait->image, &wait->wire, tid);

	/* A waiter that has only just got the lock must not seem to wait for itself. */
	for (const GList *link = wait->lock->waits.head; link; link = link->next)
		if (((const struct wait *)link->data)->thread->heap.index == holder)
			return;
	if (holder)
		set_holder(wait->lock, holder);
}

static void look_at_holders(struct locks *locks, uint64_t now_ns)
{
	GHashTableIter iterator;

	locks->next_look_ns = now_ns + LOOK_INTERVAL_NS;
	g_hash_table_iter_init(&iterator, locks->waits);
	for (struct wait *wait; g_hash_table_iter_next(&iterator, NULL, (void **)&wait);)
		if (!wait->link.prev && wait->start_ns + LOOK_INTERVAL_NS <= now_ns) {
			look_at_holder(locks, wait);
			locks->next_look_ns += LOOK_NS_PER_LOCK;
		}
}

static void end_stretch(struct locks *locks, uint64_t now_ns)
{
	GHashTableIter iterator;

	g_hash_table_iter_init(&iterator, locks->waits);
	for (struct wait *wait; g_hash_table_iter_next(&iterator, NULL, (void **)&wait);)
		charge_wait(locks, wait,
			    advance(locks, wait->lock, alive_until(locks, wait->image)));
	write_books(locks);
	g_hash_table_foreach_remove(locks->by_key, is_idle, NULL);
	locks->next_write_ns = now_ns + samples_stretch_ns(now_ns);
}

void locks_poll(struct locks *locks, uint64_t ticks)
{
	locks->drained_ns = clock_to_ns(&locks->ledger->clock, ticks);
	if (locks->drained_ns >= locks->next_look_ns)
		look_at_holders(locks, locks->drained_ns);
	if (locks->drained_ns >= locks->next_write_ns)
		end_stretch(locks, locks->drained_ns);
}

void locks_turn(struct locks *locks, uint64_t time_ns)
{
	GHashTableIter iterator;

	g_hash_table_iter_init(&iterator, locks->waits);
	for (struct wait *wait; g_hash_table_iter_next(&iterator, NULL, (void **)&wait);) {
		uint64_t turn_ns = advance(locks, wait->lock, time_ns);

		charge_wait(locks, wait, turn_ns);
		wait->start_ns = wait->charged_ns = turn_ns;
	}
	write_books(locks);
}

void locks_end_image(struct locks *locks, const struct image *image)
{
	g_autoptr(GList) waits = g_hash_table_get_values(locks->waits);
	GHashTableIter iterator;

	for (const GList *link = waits; link; link = link->next)
		if (((struct wait *)link->data)->image == image)
			end_wait(locks, link->data, LOCK_GIVEN_UP, alive_until(locks, image));
	g_hash_table_iter_init(&iterator, locks->by_key);
	for (struct lock *lock; g_hash_table_iter_next(&iterator, NULL, (void **)&lock);)
		if (lock->image == image && !lock->waits.length) {
			write_off(locks, lock);
			g_hash_table_iter_remove(&iterator);
		}
	write_books(locks);
	lock_keys_forget(&locks->keys, image);
}

void locks_catch_up(struct locks *locks)
{
	end_stretch(locks, locks->drained_ns);
}

void locks_note_needs(struct locks *locks, struct needs *needs)
{
	GHashTableIter iterator;

	write_books(locks);
	g_hash_table_iter_init(&iterator, locks->by_key);
	for (struct lock *lock; g_hash_table_iter_next(&iterator, NULL, (void **)&lock);) {
		indexes_add(needs->threads, lock->holder);
		indexes_add(needs->threads, lock->releaser.thread);
		indexes_add(needs->accounts, lock->name.block.account);
		if (lock->image)
			indexes_add(needs->images, lock->image->roster->index);
	}
}
