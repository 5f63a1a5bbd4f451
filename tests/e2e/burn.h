/* For programs that spend a known amount of CPU time, whatever the load. Include it after host.h.
 */
#pragma once

static inline int64_t thread_cpu_ns(void)
{
	struct timespec now;
	CHECK(clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now) == 0);
	return now.tv_sec * (int64_t)1000000000 + now.tv_nsec;
}

/* Repeats the statement that follows until the thread has used this much more. */
#define FOR_CPU_US(us) \
	for (int64_t end_ = thread_cpu_ns() + (us) * (int64_t)1000; thread_cpu_ns() < end_;)

#define SPIN(rounds)                                       \
	for (long round_ = (rounds); round_ > 0; round_--) \
	__asm__ volatile("")

/* Nearly all of it in the calling function. */
#define BURN(ms) FOR_CPU_US((ms) * (int64_t)1000) SPIN(200000)
