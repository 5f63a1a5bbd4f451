/* A wait for a condition variable releases its mutex inside libc, past the hook for that. */
#include "agent/locks.h"
#include "preload/next.h"

/* Where libc has two versions, each call must reach the one that it asked for. */
static struct version {
	__typeof__(pthread_cond_wait) *wait;
	__typeof__(pthread_cond_timedwait) *timedwait;
} new;
#ifdef ARCH_OLD_CONDITION_VERSION
static struct version old;
#endif

static struct version find_version(const char *name)
{
	const struct link_map *first = dynamic_own_module()->l_next;

	return (struct version){
		dynamic_find_version_from(first, "pthread_cond_wait", name).address,
		dynamic_find_version_from(first, "pthread_cond_timedwait", name).address,
	};
}

void conditions_resolve(void)
{
#ifdef ARCH_OLD_CONDITION_VERSION
	old = find_version(ARCH_OLD_CONDITION_VERSION);
#endif
	new = find_version(ARCH_CONDITION_VERSION);
}

static ALWAYS_INLINE void prepare(const void *mutex, struct caller caller)
{
	next_table();
	if (unlikely(mutex_may_be_awaited(mutex)))
		mutex_releasing(mutex, caller);
}

#ifdef ARCH_OLD_CONDITION_VERSION
__asm__(".symver old_wait_hook, pthread_cond_wait@" ARCH_OLD_CONDITION_VERSION);
HOOK int old_wait_hook(pthread_cond_t *condition, pthread_mutex_t *mutex)
{
	prepare(mutex, ARCH_CALLER());
	return old.wait(condition, mutex);
}

__asm__(".symver old_timedwait_hook, pthread_cond_timedwait@" ARCH_OLD_CONDITION_VERSION);
HOOK int old_timedwait_hook(pthread_cond_t *condition, pthread_mutex_t *mutex,
			    const struct timespec *timeout)
{
	prepare(mutex, ARCH_CALLER());
	return old.timedwait(condition, mutex, timeout);
}
#endif

__asm__(".symver new_wait_hook, pthread_cond_wait@@" ARCH_CONDITION_VERSION);
HOOK int new_wait_hook(pthread_cond_t *condition, pthread_mutex_t *mutex)
{
	prepare(mutex, ARCH_CALLER());
	return new.wait(condition, mutex);
}

__asm__(".symver new_timedwait_hook, pthread_cond_timedwait@@" ARCH_CONDITION_VERSION);
HOOK int new_timedwait_hook(pthread_cond_t *condition, pthread_mutex_t *mutex,
			    const struct timespec *timeout)
{
	prepare(mutex, ARCH_CALLER());
	return new.timedwait(condition, mutex, timeout);
}

HOOK int pthread_cond_clockwait(pthread_cond_t *condition, pthread_mutex_t *mutex, clockid_t clock,
				const struct timespec *timeout)
{
	prepare(mutex, ARCH_CALLER());
	return next.pthread_cond_clockwait(condition, mutex, clock, timeout);
}

HOOK int cnd_wait(cnd_t *condition, mtx_t *mutex)
{
	prepare(mutex, ARCH_CALLER());
	return next.cnd_wait(condition, mutex);
}

HOOK int cnd_timedwait(cnd_t *condition, mtx_t *mutex, const struct timespec *timeout)
{
	prepare(mutex, ARCH_CALLER());
	return next.cnd_timedwait(condition, mutex, timeout);
}
