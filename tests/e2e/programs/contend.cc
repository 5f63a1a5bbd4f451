// Contends for locks in the ways that its arguments name, and prints what it measures itself:
// lines of METRIC FUNCTION NANOSECONDS.
// build: c++ -O2 -g -std=c++17 {src} -o {out} -pthread
// build: strip {out} -o {dir}/stripped
// build: c++ -O2 -g -std=c++17 -DOWN_MALLOC {src} -o {dir}/own-malloc -pthread
#include "tests/e2e/host.h"

#include <algorithm>
#include <atomic>
#include <map>
#include <mutex>
#include <setjmp.h>
#include <shared_mutex>
#include <string>
#include <thread>
#include <threads.h>
#include <vector>

#ifdef OWN_MALLOC
extern "C" void *__libc_malloc(size_t size);
extern "C" void *malloc(size_t size)
{
	return __libc_malloc(size);
}
#endif

using namespace std::chrono_literals;
using std::this_thread::sleep_for;

static auto hold_time = 150ms;

static long now(clockid_t clock = CLOCK_MONOTONIC)
{
	timespec time;
	clock_gettime(clock, &time);
	return time.tv_sec * 1000000000 + time.tv_nsec;
}

static const timespec *after(std::chrono::nanoseconds delay, clockid_t clock = CLOCK_REALTIME)
{
	static thread_local timespec time;
	long ns = now(clock) + delay.count();
	time = { ns / 1000000000, ns % 1000000000 };
	return &time;
}

static void tell(const char *waiter, const char *holder, long ns)
{
	say("lock-wait %s %ld", waiter, ns);
	say("lock-hold %s %ld", holder, ns);
}

static pthread_mutex_t *init(pthread_mutex_t *mutex, int (*set)(pthread_mutexattr_t *, int),
			     int value)
{
	pthread_mutexattr_t attributes;
	pthread_mutexattr_init(&attributes);
	CHECK(set(&attributes, value) == 0 && pthread_mutex_init(mutex, &attributes) == 0);
	return mutex;
}

/* Shared, so that it serves two processes as well. */
static std::atomic<int> &stage = *(std::atomic<int> *)mmap(NULL, 1, PROT_READ | PROT_WRITE,
							   MAP_SHARED | MAP_ANONYMOUS, -1, 0);

static void await(int wanted)
{
	while (stage < wanted)
		sleep_for(1ms);
}

static void keep_waiter_out(void)
{
	stage = 1;
	await(2);
	sleep_for(hold_time);
}

/* hold_NAME() does `take`, keeps wait_NAME() out of `call` for a while, and does `give`. */
#define SIDES(name, take, give, call, leave)            \
	static NOINLINE void hold_##name()              \
	{                                               \
		take;                                   \
		keep_waiter_out();                      \
		give;                                   \
	}                                               \
	static NOINLINE void wait_##name()              \
	{                                               \
		await(1);                               \
		stage = 2;                              \
		long start = now();                     \
		CHECK(call);                            \
		long ns = now() - start;                \
		stage = 3;                              \
		leave;                                  \
		tell("wait_" #name, "hold_" #name, ns); \
	}

static std::map<std::string, void (*)()> ways;

#define WAY(name)                                                        \
	static NOINLINE void name##_way();                               \
	static bool name##_is_listed = (ways[#name] = name##_way, true); \
	static void name##_way()

#define DUEL(name, ...)                          \
	SIDES(name, __VA_ARGS__)                 \
	WAY(name)                                \
	{                                        \
		std::thread waiter(wait_##name); \
		hold_##name();                   \
		waiter.join();                   \
	}

static pthread_mutex_t plain, special;
static pthread_rwlock_t table_lock;
static pthread_cond_t condition;
static mtx_t c11;
static cnd_t c11_condition;

#define LOCK(mutex) CHECK(pthread_mutex_lock(mutex) == 0)
#define UNLOCK(mutex) CHECK(pthread_mutex_unlock(mutex) == 0)
#define PLAIN(name, call) DUEL(name, LOCK(&plain), UNLOCK(&plain), call == 0, UNLOCK(&plain))
#define SPECIAL(name, set, value)                                                          \
	DUEL(name, LOCK(init(&special, pthread_mutexattr_##set, value)), UNLOCK(&special), \
	     pthread_mutex_lock(&special) == 0, UNLOCK(&special))
#define RWLOCK(name, take, call)                                                           \
	DUEL(name, pthread_rwlock_##take(&table_lock), pthread_rwlock_unlock(&table_lock), \
	     call == 0, pthread_rwlock_unlock(&table_lock))
#define C11(name, give, call)                                                               \
	DUEL(name, (mtx_init(&c11, mtx_timed), mtx_lock(&c11)), give, call == thrd_success, \
	     (cnd_signal(&c11_condition), mtx_unlock(&c11)))
#define CONDITION(name, call)                                                                  \
	DUEL(name, LOCK(&plain), while (stage < 3) call;                                       \
	     UNLOCK(&plain), pthread_mutex_lock(&plain) == 0, pthread_cond_signal(&condition); \
	     UNLOCK(&plain))

PLAIN(mutex, pthread_mutex_lock(&plain))
PLAIN(timed, pthread_mutex_timedlock(&plain, after(1h)))
PLAIN(clocked, pthread_mutex_clocklock(&plain, CLOCK_MONOTONIC, after(1h, CLOCK_MONOTONIC)))
SPECIAL(checking, settype, PTHREAD_MUTEX_ERRORCHECK)
SPECIAL(adaptive, settype, PTHREAD_MUTEX_ADAPTIVE_NP)
SPECIAL(robust, setrobust, PTHREAD_MUTEX_ROBUST)
SPECIAL(inheriting, setprotocol, PTHREAD_PRIO_INHERIT)
RWLOCK(read, wrlock, pthread_rwlock_rdlock(&table_lock))
RWLOCK(timed_read, wrlock, pthread_rwlock_timedrdlock(&table_lock, after(1h)))
RWLOCK(clocked_read, wrlock, pthread_rwlock_clockrdlock(&table_lock, CLOCK_REALTIME, after(1h)))
RWLOCK(write, wrlock, pthread_rwlock_wrlock(&table_lock))
RWLOCK(timed_write, rdlock, pthread_rwlock_timedwrlock(&table_lock, after(1h)))
RWLOCK(clocked_write, rdlock, pthread_rwlock_clockwrlock(&table_lock, CLOCK_REALTIME, after(1h)))
C11(c11, mtx_unlock(&c11), mtx_lock(&c11))
C11(timed_c11, mtx_unlock(&c11), mtx_timedlock(&c11, after(1h)))
C11(c11_condition, while (stage < 3) cnd_wait(&c11_condition, &c11);
    mtx_unlock(&c11), mtx_lock(&c11))
CONDITION(condition, pthread_cond_wait(&condition, &plain))
CONDITION(timed_condition, pthread_cond_timedwait(&condition, &plain, after(1h)))
CONDITION(clocked_condition, pthread_cond_clockwait(&condition, &plain, CLOCK_REALTIME, after(1h)))

namespace shop
{
struct {
	long count;
	std::mutex mutex;
} cache;
std::timed_mutex timed;
std::shared_mutex shared;
} // namespace shop

DUEL(std_mutex, shop::cache.mutex.lock(), shop::cache.mutex.unlock(),
     (shop::cache.mutex.lock(), true), shop::cache.mutex.unlock())
DUEL(std_timed, shop::timed.lock(), shop::timed.unlock(), shop::timed.try_lock_for(1h),
     shop::timed.unlock())
DUEL(std_shared, shop::shared.lock_shared(), shop::shared.unlock_shared(),
     (shop::shared.lock(), true), shop::shared.unlock())

DUEL(timeout, LOCK(&plain), await(3);
     UNLOCK(&plain), pthread_mutex_timedlock(&plain, after(hold_time / 2)) == ETIMEDOUT, )

static NOINLINE void leave_inner()
{
	UNLOCK(&special);
}

DUEL(recursive, LOCK(init(&special, pthread_mutexattr_settype, PTHREAD_MUTEX_RECURSIVE));
     LOCK(&special), leave_inner();
     UNLOCK(&special), pthread_mutex_lock(&special) == 0, UNLOCK(&special))

static NOINLINE void glance()
{
	while (stage < 3) {
		pthread_rwlock_rdlock(&table_lock);
		pthread_rwlock_unlock(&table_lock);
		sleep_for(1ms);
	}
}

SIDES(readers, pthread_rwlock_rdlock(&table_lock), pthread_rwlock_unlock(&table_lock),
      pthread_rwlock_wrlock(&table_lock) == 0, pthread_rwlock_unlock(&table_lock))

WAY(readers)
{
	std::thread waiter(wait_readers), other(glance);

	hold_readers();
	waiter.join();
	other.join();
}

static pthread_mutex_t *chosen;

SIDES(chosen, LOCK(chosen), UNLOCK(chosen), pthread_mutex_lock(chosen) == 0, UNLOCK(chosen))

static void contend_for(void *mutex)
{
	stage = 0;
	chosen = (pthread_mutex_t *)mutex;

	std::thread waiter(wait_chosen);

	hold_chosen();
	waiter.join();
}

WAY(processes)
{
	int fd = memfd_create("lock", 0);
	auto map = [&] {
		return (pthread_mutex_t *)mmap(NULL, KIB, PROT_READ | PROT_WRITE, MAP_SHARED, fd,
					       0);
	};

	CHECK(ftruncate(fd, KIB) == 0);
	chosen = init(map(), pthread_mutexattr_setpshared, PTHREAD_PROCESS_SHARED);

	pid_t child = fork();

	if (!child) {
		chosen = map();
		wait_chosen();
		_exit(0);
	}
	hold_chosen();
	reap(child);
}

static NOINLINE char *new_account()
{
	return (char *)memset(ALLOC(200), 0, 200);
}

static NOINLINE char *new_order()
{
	return (char *)memset(ALLOC(200), 0, 200);
}

static NOINLINE char *new_table()
{
	return (char *)memset(ALLOC(MIB), 0, MIB);
}

WAY(blocks)
{
	char *account = NULL;

	for (int i = 0; i < 3; i++)
		contend_for((account = new_account()) + 64);
	free(account);
	/* At the same address. */
	contend_for(new_order() + 64);
	contend_for(new_table() + 512 * KIB);
}

WAY(array)
{
	char *table = new_table();

	hold_time = 5ms;
	for (int i = 1; i <= 100; i++)
		contend_for(table + i * sizeof(pthread_mutex_t));
}

WAY(local)
{
	pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

	contend_for(&mutex);
}

/* Each wait spans several holders. The mutex itself guards the log. */
struct turn {
	long asked, taken, given;
	bool is_long;
};
static std::vector<turn> turns;

#define TAKE_TURN(name, length, is_long)                           \
	static NOINLINE void name()                                \
	{                                                          \
		long asked = now();                                \
		LOCK(&plain);                                      \
		long taken = now();                                \
		sleep_for(length);                                 \
		turns.push_back({ asked, taken, now(), is_long }); \
		UNLOCK(&plain);                                    \
		sleep_for(1ms);                                    \
	}
TAKE_TURN(long_turn, 15ms, true)
TAKE_TURN(short_turn, 5ms, false)

WAY(crowd)
{
	std::vector<std::thread> threads;
	long waited[2] = {}, held[2] = {};

	for (int i = 0; i < 4; i++)
		threads.emplace_back([i] {
			for (int round = 0; round < 20; round++)
				i % 2 ? long_turn() : short_turn();
		});
	for (auto &thread : threads)
		thread.join();
	for (const turn &wait : turns) {
		waited[wait.is_long] += wait.taken - wait.asked;
		for (const turn *hold = turns.data(); hold != &wait; hold++)
			held[hold->is_long] +=
				std::max(0L, hold[1].taken - std::max(hold->taken, wait.asked));
	}
	for (int is_long = 0; is_long < 2; is_long++) {
		say("lock-wait %s_turn %ld", is_long ? "long" : "short", waited[is_long]);
		say("lock-hold %s_turn %ld", is_long ? "long" : "short", held[is_long]);
	}
}

WAY(storm)
{
	std::vector<std::thread> threads;
	long end = now() + 500000000;

	for (int i = 0; i < 4; i++)
		threads.emplace_back([end] {
			for (long time = 0; time < end;) {
				LOCK(&plain);
				time = now();
				UNLOCK(&plain);
			}
		});
	for (auto &thread : threads)
		thread.join();
}

/* None of these is a wait. */
WAY(errors)
{
	timespec invalid = { 0, -1 };

	std::thread([] {}).join();
	LOCK(init(&special, pthread_mutexattr_settype, PTHREAD_MUTEX_ERRORCHECK));
	LOCK(&plain);
	pthread_rwlock_wrlock(&table_lock);
	CHECK(pthread_mutex_lock(&special) == EDEADLK);
	CHECK(pthread_mutex_trylock(&plain) == EBUSY);
	CHECK(pthread_mutex_timedlock(&plain, &invalid) == EINVAL);
	CHECK(pthread_rwlock_rdlock(&table_lock) == EDEADLK);
	sleep_for(hold_time);
}

static sigjmp_buf way_out;

static NOINLINE void wait_until_signal()
{
	static long start;

	signal(SIGUSR1, [](int) { siglongjmp(way_out, 1); });
	if (!sigsetjmp(way_out, 1)) {
		stage = 2;
		start = now();
		LOCK(&plain);
	}
	say("lock-wait wait_until_signal %ld", now() - start);
}

static NOINLINE void *wait_until_cancelled(void *start)
{
	pthread_setcanceltype(PTHREAD_CANCEL_ASYNCHRONOUS, NULL);
	stage = 2;
	*(long *)start = now();
	/* Through a pointer, since the declaration says that nothing unwinds from it. */
	int (*volatile lock)(pthread_mutex_t *) = pthread_mutex_lock;
	lock(&plain);
	return NULL;
}

WAY(escapes)
{
	long start_ns;

	LOCK(&plain);

	std::thread jumper(wait_until_signal);

	await(2);
	sleep_for(hold_time);
	pthread_kill(jumper.native_handle(), SIGUSR1);
	jumper.join();
	stage = 0;

	pthread_t cancelled = start(wait_until_cancelled, &start_ns, 0);

	await(2);
	sleep_for(hold_time);
	pthread_cancel(cancelled);
	CHECK(join(cancelled) == PTHREAD_CANCELED);
	say("lock-wait wait_until_cancelled %ld", now() - start_ns);
	sleep_for(hold_time);
	UNLOCK(&plain);
}

static NOINLINE void cross(const char *name, pthread_mutex_t *first, pthread_mutex_t *second)
{
	pthread_setname_np(pthread_self(), name);
	LOCK(first);
	stage++;
	await(2);
	LOCK(second);
}

WAY(deadlock)
{
	std::thread(cross, "left", &plain, &special).detach();
	std::thread(cross, "right", &special, &plain).detach();
	await(2);
	pause_for_line();
	_exit(0);
}

/* The holder takes the lock while it is free and the waiter is kept from waking, so says nothing.
 */
WAY(usurped)
{
	signal(SIGUSR1, [](int) {
		stage = 3;
		await(4);
	});
	LOCK(&plain);

	std::thread waiter([] {
		stage = 2;
		LOCK(&plain);
	});

	await(2);
	while (__atomic_load_n(&plain.__data.__lock, __ATOMIC_RELAXED) != 2)
		sleep_for(1ms);
	pthread_kill(waiter.native_handle(), SIGUSR1);
	await(3);
	UNLOCK(&plain);
	std::thread([] {
		pthread_setname_np(pthread_self(), "usurper");
		LOCK(&plain);
		stage = 4;
		pause();
	}).detach();
	await(4);
	pause_for_line();
	_exit(0);
}

int main(int argc, char **argv)
{
	for (int i = 1; i < argc; i++) {
		stage = 0;
		ways.at(argv[i])();
	}
}
