#include "collector/base/crew.h"

#include <sched.h>
#include <stdatomic.h>

struct crew {
	void (*task)(void *data, unsigned index);
	void *data;
	unsigned count;
	/* The store to the first hands the fields above over, and the second hands the results
	 * back. */
	_Atomic unsigned unclaimed, unfinished;

	GThreadPool *helpers;
	GMutex lock;
	GCond finished;
};

unsigned crew_count_cores(void)
{
	cpu_set_t cores;

	/* It fails only where there are more than the set can hold. */
	return sched_getaffinity(0, sizeof(cores), &cores) ? CPU_SETSIZE :
							     (unsigned)CPU_COUNT(&cores);
}

/* A helper that comes late finds nothing, or the tasks of a later run. */
static void take_tasks(void *data, G_GNUC_UNUSED void *unused)
{
	struct crew *crew = data;

	for (unsigned left; (left = atomic_load(&crew->unclaimed));) {
		if (!atomic_compare_exchange_weak(&crew->unclaimed, &left, left - 1))
			continue;
		crew->task(crew->data, crew->count - left);
		if (atomic_fetch_sub(&crew->unfinished, 1) == 1) {
			g_mutex_lock(&crew->lock);
			g_cond_signal(&crew->finished);
			g_mutex_unlock(&crew->lock);
		}
	}
}

struct crew *crew_new(unsigned size)
{
	struct crew *crew = g_new0(struct crew, 1);

	crew->helpers = g_thread_pool_new(take_tasks, NULL, (int)size - 1, FALSE, NULL);
	g_mutex_init(&crew->lock);
	g_cond_init(&crew->finished);
	return crew;
}

void crew_free(struct crew *crew)
{
	g_thread_pool_free(crew->helpers, TRUE, TRUE);
	g_mutex_clear(&crew->lock);
	g_cond_clear(&crew->finished);
	g_free(crew);
}

void crew_run(struct crew *crew, unsigned size, void (*task)(void *data, unsigned index),
	      void *data, unsigned count)
{
	size = MIN(MIN(size, count), (unsigned)g_thread_pool_get_max_threads(crew->helpers) + 1);
	crew->task = task;
	crew->data = data;
	crew->count = count;
	atomic_store(&crew->unfinished, count);
	atomic_store(&crew->unclaimed, count);
	/* If no thread can be started, the call just stays in the queue. */
	for (unsigned i = 1 + g_thread_pool_unprocessed(crew->helpers); i < size; i++)
		g_thread_pool_push(crew->helpers, crew, NULL);
	take_tasks(crew, NULL);
	g_mutex_lock(&crew->lock);
	while (atomic_load(&crew->unfinished))
		g_cond_wait(&crew->finished, &crew->lock);
	g_mutex_unlock(&crew->lock);
}
