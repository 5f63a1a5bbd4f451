/* Mutexes and rwlocks. Each hook tries the lock first, and tells the agent only of contention. */
#include "agent/locks.h"

#include "agent/libc.h"
#include "preload/next.h"

static ALWAYS_INLINE bool is_watching(void)
{
	return likely(next_is_resolved() && agent.watches_locks);
}

static bool has_taken(int error)
{
	return !error || error == EOWNERDEAD;
}

static enum wire_lock_outcome outcome_of(int error, enum wire_lock_outcome success)
{
	return has_taken(error)				      ? success :
	       error == ETIMEDOUT || error == ENOTRECOVERABLE ? LOCK_GIVEN_UP :
								LOCK_REFUSED;
}

static enum wire_lock_outcome c11_outcome_of(int result)
{
	return outcome_of(result == thrd_success  ? 0 :
			  result == thrd_timedout ? ETIMEDOUT :
						    EINVAL,
			  LOCK_TAKEN);
}

/* Makes `call`, which blocks, as a recorded wait. `outcome` is an expression of its `result`. */
#define WAIT(begin, lock, caller, call, outcome) \
	({                                       \
		struct lock_wait wait;           \
		begin(&wait, lock, caller);      \
		int result = call;               \
		lock_wait_end(&wait, outcome);   \
		result;                          \
	})

/* Other clocks are refused even for a free lock, so the real function must see them. */
static bool is_valid_clock(clockid_t clock)
{
	return clock == CLOCK_REALTIME || clock == CLOCK_MONOTONIC;
}

/* The same goes for an rwlock's timeout. glibc takes NULL for none, whatever its header says. */
static bool is_valid_timeout(const struct timespec *volatile timeout)
{
	const struct timespec *time = timeout;

	return !time || (time->tv_nsec >= 0 && time->tv_nsec < 1000000000);
}

/* With one thread, glibc takes a free mutex without an atomic instruction, but not in trylock. */
static ALWAYS_INLINE bool can_wait_for(const pthread_mutex_t *mutex)
{
	return is_watching() && (!*libc.is_single_threaded || mutex->__data.__lock ||
				 mutex->__data.__kind & MUTEX_SHARED);
}

/*
 * glibc's trylock leaves a robust mutex locked if it cannot be recovered, unless it inherits
 * priority. A timeout before 1970 makes no system call.
 */
static COLD FORWARDS int try_robust_mutex(pthread_mutex_t *mutex)
{
	if (mutex->__data.__kind & MUTEX_INHERITS_PRIORITY)
		return next.pthread_mutex_trylock(mutex);

	int error = next.pthread_mutex_timedlock(mutex, &(struct timespec){ .tv_sec = -1 });

	return error == ETIMEDOUT ? EBUSY : error;
}

static ALWAYS_INLINE int try_mutex(pthread_mutex_t *mutex)
{
	return unlikely(mutex->__data.__kind & MUTEX_ROBUST) ? try_robust_mutex(mutex) :
							       next.pthread_mutex_trylock(mutex);
}

/* Any error but EBUSY is one that the blocking call would give too. */
#define LOCK_MUTEX(mutex, is_valid, call)                                          \
	({                                                                         \
		int error;                                                         \
		if (!can_wait_for(mutex) || !(is_valid))                           \
			error = call;                                              \
		else if (unlikely((error = try_mutex(mutex)) == EBUSY))            \
			error = WAIT(mutex_wait_begin, mutex, ARCH_CALLER(), call, \
				     outcome_of(result, LOCK_TAKEN));              \
		error;                                                             \
	})

/* The two busiest hooks jump to their slow halves, and so need no frame of their own. */
static COLD FORWARDS int lock_slowly(pthread_mutex_t *mutex)
{
	return LOCK_MUTEX(mutex, true, NEXT(pthread_mutex_lock)(mutex));
}

HOOK int pthread_mutex_lock(pthread_mutex_t *mutex)
{
	if (can_wait_for(mutex) || unlikely(!next.pthread_mutex_lock))
		return lock_slowly(mutex);
	return next.pthread_mutex_lock(mutex);
}

HOOK int pthread_mutex_timedlock(pthread_mutex_t *mutex, const struct timespec *timeout)
{
	return LOCK_MUTEX(mutex, true, NEXT(pthread_mutex_timedlock)(mutex, timeout));
}

HOOK int pthread_mutex_clocklock(pthread_mutex_t *mutex, clockid_t clock,
				 const struct timespec *timeout)
{
	return LOCK_MUTEX(mutex, is_valid_clock(clock),
			  NEXT(pthread_mutex_clocklock)(mutex, clock, timeout));
}

static COLD FORWARDS int unlock_slowly(pthread_mutex_t *mutex)
{
	if (unlikely(mutex_may_be_awaited(mutex)))
		mutex_releasing(mutex, ARCH_CALLER());
	return NEXT(pthread_mutex_unlock)(mutex);
}

HOOK int pthread_mutex_unlock(pthread_mutex_t *mutex)
{
	if (unlikely(mutex_may_be_awaited(mutex)) || unlikely(!next.pthread_mutex_unlock))
		return unlock_slowly(mutex);
	return next.pthread_mutex_unlock(mutex);
}

/* In glibc, this is a plain or a recursive pthread mutex. */
#define LOCK_C11_MUTEX(mutex, call)                                                \
	(!can_wait_for(mutex) ? (call) :                                           \
	 !try_mutex(mutex)    ? thrd_success :                                     \
				WAIT(mutex_wait_begin, mutex, ARCH_CALLER(), call, \
				     c11_outcome_of(result)))

HOOK int mtx_lock(mtx_t *mutex)
{
	return LOCK_C11_MUTEX((pthread_mutex_t *)mutex, NEXT(mtx_lock)(mutex));
}

HOOK int mtx_timedlock(mtx_t *mutex, const struct timespec *timeout)
{
	return LOCK_C11_MUTEX((pthread_mutex_t *)mutex, NEXT(mtx_timedlock)(mutex, timeout));
}

HOOK int mtx_unlock(mtx_t *mutex)
{
	if (unlikely(mutex_may_be_awaited((pthread_mutex_t *)mutex)))
		mutex_releasing((pthread_mutex_t *)mutex, ARCH_CALLER());
	return NEXT(mtx_unlock)(mutex);
}

#define LOCK_RWLOCK(rwlock, try, success, is_valid, call)                                     \
	(!is_watching() || !(is_valid) ? (call) :                                             \
	 likely(!next.try(rwlock))     ? 0 :                                                  \
					 WAIT(rwlock_wait_begin, rwlock, ARCH_CALLER(), call, \
					      outcome_of(result, success)))
#define LOCK_TO_READ(rwlock, is_valid, call) \
	LOCK_RWLOCK(rwlock, pthread_rwlock_tryrdlock, LOCK_TAKEN_TO_READ, is_valid, call)
#define LOCK_TO_WRITE(rwlock, is_valid, call) \
	LOCK_RWLOCK(rwlock, pthread_rwlock_trywrlock, LOCK_TAKEN, is_valid, call)

HOOK int pthread_rwlock_rdlock(pthread_rwlock_t *rwlock)
{
	return LOCK_TO_READ(rwlock, true, NEXT(pthread_rwlock_rdlock)(rwlock));
}

HOOK int pthread_rwlock_timedrdlock(pthread_rwlock_t *rwlock, const struct timespec *timeout)
{
	return LOCK_TO_READ(rwlock, is_valid_timeout(timeout),
			    NEXT(pthread_rwlock_timedrdlock)(rwlock, timeout));
}

HOOK int pthread_rwlock_clockrdlock(pthread_rwlock_t *rwlock, clockid_t clock,
				    const struct timespec *timeout)
{
	return LOCK_TO_READ(rwlock, is_valid_clock(clock) && is_valid_timeout(timeout),
			    NEXT(pthread_rwlock_clockrdlock)(rwlock, clock, timeout));
}

HOOK int pthread_rwlock_wrlock(pthread_rwlock_t *rwlock)
{
	return LOCK_TO_WRITE(rwlock, true, NEXT(pthread_rwlock_wrlock)(rwlock));
}

HOOK int pthread_rwlock_timedwrlock(pthread_rwlock_t *rwlock, const struct timespec *timeout)
{
	return LOCK_TO_WRITE(rwlock, is_valid_timeout(timeout),
			     NEXT(pthread_rwlock_timedwrlock)(rwlock, timeout));
}

HOOK int pthread_rwlock_clockwrlock(pthread_rwlock_t *rwlock, clockid_t clock,
				    const struct timespec *timeout)
{
	return LOCK_TO_WRITE(rwlock, is_valid_clock(clock) && is_valid_timeout(timeout),
			     NEXT(pthread_rwlock_clockwrlock)(rwlock, clock, timeout));
}

HOOK int pthread_rwlock_unlock(pthread_rwlock_t *rwlock)
{
	if (unlikely(rwlock_may_be_awaited(rwlock)))
		rwlock_releasing(rwlock, ARCH_CALLER());
	return NEXT(pthread_rwlock_unlock)(rwlock);
}
