// Every kind of lock gives the results that it gives without the hooks, and errno stays as it is.
// expect-json: len(processes) == 1
#include "tests/e2e/host.h"

#include <threads.h>

#define SHOW(call)                             \
	do {                                   \
		errno = EILSEQ;                \
		int result_ = (call);          \
		CHECK(errno == EILSEQ);        \
		say("%s: %d", #call, result_); \
	} while (0)

static const struct timespec past = { 1, 0 }, negative = { -1, 0 }, invalid = { 0, 1000000000 };
static pthread_mutex_t mutex;
static pthread_rwlock_t rwlock;
static mtx_t c11;

static void init_mutex(int type, int robustness, int protocol, int sharing)
{
	pthread_mutexattr_t attributes;

	say("type %d, robust %d, protocol %d, shared %d", type, robustness, protocol, sharing);
	pthread_mutexattr_init(&attributes);
	pthread_mutexattr_settype(&attributes, type);
	pthread_mutexattr_setrobust(&attributes, robustness);
	pthread_mutexattr_setprotocol(&attributes, protocol);
	pthread_mutexattr_setpshared(&attributes, sharing);
	CHECK(pthread_mutex_init(&mutex, &attributes) == 0);
}

static void *ask_for_held_mutex(void *unused)
{
	SHOW(pthread_mutex_trylock(&mutex));
	SHOW(pthread_mutex_timedlock(&mutex, &past));
	SHOW(pthread_mutex_timedlock(&mutex, &negative));
	SHOW(pthread_mutex_clocklock(&mutex, CLOCK_REALTIME, &past));
	SHOW(pthread_mutex_clocklock(&mutex, CLOCK_THREAD_CPUTIME_ID, &past));
	return unused;
}

static void *die_holding(void *unused)
{
	SHOW(pthread_mutex_lock(&mutex));
	return unused;
}

static void try_mutex(int type, int robustness)
{
	SHOW(pthread_mutex_clocklock(&mutex, CLOCK_THREAD_CPUTIME_ID, &past));
	SHOW(pthread_mutex_timedlock(&mutex, &invalid));
	join(start(ask_for_held_mutex, NULL, 0));
	if (type == PTHREAD_MUTEX_RECURSIVE || type == PTHREAD_MUTEX_ERRORCHECK) {
		SHOW(pthread_mutex_lock(&mutex));
		SHOW(pthread_mutex_unlock(&mutex));
	}
	SHOW(pthread_mutex_unlock(&mutex));
	if (robustness == PTHREAD_MUTEX_ROBUST) {
		join(start(die_holding, NULL, 0));
		SHOW(pthread_mutex_lock(&mutex));
		SHOW(pthread_mutex_consistent(&mutex));
		SHOW(pthread_mutex_unlock(&mutex));
		join(start(die_holding, NULL, 0));
		SHOW(pthread_mutex_timedlock(&mutex, &past));
		SHOW(pthread_mutex_unlock(&mutex));
		/* From now on it refuses everyone, and must keep nobody waiting. */
		SHOW(pthread_mutex_lock(&mutex));
		SHOW(pthread_mutex_lock(&mutex));
		join(start(die_holding, NULL, 0));
	}
	SHOW(pthread_mutex_destroy(&mutex));
}

/* Leaves it as it was. */
#define SHOW_RWLOCK(call)                               \
	do {                                            \
		int error_;                             \
		SHOW(error_ = pthread_rwlock_##call);   \
		if (!error_)                            \
			pthread_rwlock_unlock(&rwlock); \
	} while (0)

static void *ask_for_rwlock(void *unused)
{
	for (int i = 0; i < 3; i++) {
		const struct timespec *timeout = i == 0 ? &past : i == 1 ? &negative : &invalid;

		SHOW_RWLOCK(timedrdlock(&rwlock, timeout));
		SHOW_RWLOCK(timedwrlock(&rwlock, timeout));
		SHOW_RWLOCK(clockrdlock(&rwlock, CLOCK_MONOTONIC, timeout));
		SHOW_RWLOCK(clockwrlock(&rwlock, CLOCK_MONOTONIC, timeout));
		SHOW_RWLOCK(clockrdlock(&rwlock, CLOCK_BOOTTIME, timeout));
		SHOW_RWLOCK(clockwrlock(&rwlock, CLOCK_BOOTTIME, timeout));
	}
	return unused;
}

static void *write_once(void *unused)
{
	CHECK(pthread_rwlock_wrlock(&rwlock) == 0 && pthread_rwlock_unlock(&rwlock) == 0);
	return unused;
}

static void try_rwlock(int preference)
{
	pthread_rwlockattr_t attributes;

	pthread_rwlockattr_init(&attributes);
	pthread_rwlockattr_setkind_np(&attributes, preference);
	pthread_rwlock_init(&rwlock, &attributes);
	ask_for_rwlock(NULL);
	SHOW_RWLOCK(timedrdlock(&rwlock, opaque((struct timespec *)NULL)));
	SHOW(pthread_rwlock_wrlock(&rwlock));
	SHOW(pthread_rwlock_wrlock(&rwlock));
	SHOW(pthread_rwlock_rdlock(&rwlock));
	join(start(ask_for_rwlock, NULL, 0));
	SHOW(pthread_rwlock_unlock(&rwlock));
	SHOW(pthread_rwlock_rdlock(&rwlock));

	pthread_t writer = start(write_once, NULL, 0);

	/* Whether a new reader may pass a waiting writer is what the preference decides. */
	while (!(__atomic_load_n(&rwlock.__data.__readers, __ATOMIC_RELAXED) & 2))
		usleep(1000);
	join(start(ask_for_rwlock, NULL, 0));
	SHOW(pthread_rwlock_unlock(&rwlock));
	join(writer);
}

int main(void)
{
	pthread_mutex_t destroyed = PTHREAD_MUTEX_INITIALIZER;

	for (int type = PTHREAD_MUTEX_NORMAL; type <= PTHREAD_MUTEX_ADAPTIVE_NP; type++)
		for (int choice = 0; choice < 8; choice++) {
			init_mutex(type, choice & 1, choice >> 1 & 1, choice >> 2);
			try_mutex(type, choice & 1);
		}
	pthread_mutex_destroy(&destroyed);
	SHOW(pthread_mutex_lock(&destroyed));
	SHOW(pthread_mutex_unlock(&destroyed));
	try_rwlock(PTHREAD_RWLOCK_PREFER_READER_NP);
	try_rwlock(PTHREAD_RWLOCK_PREFER_WRITER_NONRECURSIVE_NP);
	mtx_init(&c11, mtx_timed);
	SHOW(mtx_timedlock(&c11, &invalid));
	SHOW(mtx_timedlock(&c11, &invalid));
	SHOW(mtx_timedlock(&c11, &past));
	SHOW(mtx_unlock(&c11));
	return ok();
}
