/* A wait for a condition variable releases its mutex inside libc, past the hook for that. */
#include "agent/locks.h"
#include "preload/next.h"

/* The two have different layouts, so each call must reach the version that it asked for. */
#define OLD_VERSION "GLIBC_2.2.5"
#define NEW_VERSION "GLIBC_2.3.2"

static struct version {
	__typeof__(pthread_cond_wait) *wait;
	__typeof__(pthread_cond_timedwait) *timedwait;
} old, new;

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
	old = find_version(OLD_VERSION);
	new = find_version(NEW_VERSION);
}

static ALWAYS_INLINE void prepare(const void *mutex, struct caller caller)
{
	next_table();
	if (unlikely(mutex_may_be_awaited(mutex)))
		mutex_releasing(mutex, caller);
}

__asm__(".symver old_wait_hook, pthread_cond_wait@" OLD_VERSION);
HOOK int old_wait_hook(pthread_cond_t *condition, pthread_mutex_t *mutex)
{
	prepare(mutex, ARCH_CALLER());
	return old.wait(condition, mutex);
}

__asm__(".symver new_wait_hook, pthread_cond_wait@@" NEW_VERSION);
HOOK int new_wait_hook(pthread_cond_t *condition, pthread_mutex_t *mutex)
{
	prepare(mutex, ARCH_CALLER());
	return new.wait(condition, mutex);
}

__asm__(".symver old_timedwait_hook, pthread_cond_timedwait@" OLD_VERSION);
HOOK int old_timedwait_hook(pthread_cond_t *condition, pthread_mutex_t *mutex,
			    const struct timespec *timeout)
{
	prepare(mutex, ARCH_CALLER());
	return old.timedwait(condition, mutex, timeout);
}

__asm__(".symver new_timedwait_hook, pthread_cond_timedwait@@" NEW_VERSION);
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
