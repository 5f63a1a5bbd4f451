// glibc has two kinds of condition variable under the same names. A library that was linked without
// glibc asks for no version, and gets the older. A cancelled wait comes back with its mutex.
// build: cc -O2 -g -DLIBRARY -shared -fPIC -nostdlib {src} -o {dir}/libunversioned.so
// build: cc -O2 -g -DOLD -c {src} -o {dir}/old.o
// build: cc -O2 -g {src} {dir}/old.o {dir}/libunversioned.so -o {out} -pthread
#include "tests/e2e/host.h"

#if defined(OLD)
#ifdef __x86_64__
__asm__(".symver pthread_cond_wait, pthread_cond_wait@GLIBC_2.2.5");
__asm__(".symver pthread_cond_timedwait, pthread_cond_timedwait@GLIBC_2.2.5");
__asm__(".symver pthread_cond_signal, pthread_cond_signal@GLIBC_2.2.5");
#endif
#define EXERCISE exercise_old
#elif defined(LIBRARY)
#define EXERCISE exercise_unversioned
#else
#define EXERCISE exercise_new
#endif

static pthread_mutex_t mutex = PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP;
static pthread_cond_t condition;
static int turn;

static void unlock(void *unused)
{
	(void)unused;
	CHECK(pthread_mutex_unlock(&mutex) == 0);
}

static void *answer(void *unused)
{
	pthread_mutex_lock(&mutex);
	pthread_cleanup_push(unlock, NULL);
	for (;; pthread_cond_wait(&condition, &mutex))
		if (turn % 2) {
			turn++;
			pthread_cond_signal(&condition);
		}
	pthread_cleanup_pop(0);
	return unused;
}

void EXERCISE(void)
{
	const struct timespec never = { time(NULL) + 3600, 0 };
	pthread_t other = start(answer, NULL, 0);

	pthread_mutex_lock(&mutex);
	while (turn < 1000) {
		turn++;
		pthread_cond_signal(&condition);
		while (turn % 2)
			CHECK(pthread_cond_timedwait(&condition, &mutex, &never) == 0);
	}
	pthread_mutex_unlock(&mutex);
	pthread_cancel(other);
	CHECK(join(other) == PTHREAD_CANCELED);
	CHECK(pthread_mutex_trylock(&mutex) == 0);

	/* The older kind is only a pointer to the newer. */
	const uintptr_t *words = (const uintptr_t *)&condition;

	say("%s", words[1] | words[2] | words[3] | words[4] | words[5] ? "new" : "old");
}

#if !defined(OLD) && !defined(LIBRARY)
void exercise_old(void);
void exercise_unversioned(void);

int main(void)
{
	exercise_old();
	exercise_unversioned();
	exercise_new();
	return ok();
}
#endif
