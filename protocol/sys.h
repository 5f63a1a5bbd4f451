/*
 * System calls for code that runs in the host. Unlike libc's wrappers they leave errno alone, are
 * no cancellation points, and cannot be interposed. Failure is -errno.
 */
#pragma once

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/futex.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>

#include "machine.h"

#define likely(condition) __builtin_expect(!!(condition), 1)
#define unlikely(condition) __builtin_expect(!!(condition), 0)
#define ALWAYS_INLINE inline __attribute__((always_inline))
/* Not `cold`: gcc then also takes the code after such a call for cold, and optimises it for size.
 */
#define COLD __attribute__((noinline))
/*
 * For each function that calls the definition behind a hook. Time in a library is the host's if
 * the innermost frame of ours above it is one of these, and otherwise the profiler's.
 */
#define FORWARDING_SECTION "prof_forwarding"
#define FORWARDS __attribute__((section(FORWARDING_SECTION)))
#define LENGTH(array) (sizeof(array) / sizeof((array)[0]))

#define sys(...) SYS_CALL(__VA_ARGS__, 0, 0, 0, 0, 0, 0, 0)
#define SYS_CALL(name, a, b, c, d, e, f, ...)                                              \
	machine_syscall(SYS_##name, (long)(a), (long)(b), (long)(c), (long)(d), (long)(e), \
			(long)(f))

/* The same, again after each signal. */
#define sys_retry(...)                              \
	({                                          \
		long result_;                       \
		do                                  \
			result_ = sys(__VA_ARGS__); \
		while (result_ == -EINTR);          \
		result_;                            \
	})

static inline void *sys_address(long result)
{
	return (unsigned long)result > -4096UL ? NULL : (void *)result;
}

static inline int sys_open(const char *path, int flags)
{
	return (int)sys_retry(openat, AT_FDCWD, path, flags | O_CLOEXEC | O_NOCTTY, 0600);
}

/* Sleeps while *word is `expected`. Both futex calls work across processes. */
static inline long futex_wait(_Atomic uint32_t *word, uint32_t expected, long timeout_us)
{
	struct timespec timeout = { timeout_us / 1000000, timeout_us % 1000000 * 1000 };

	return sys(futex, word, FUTEX_WAIT, expected, &timeout);
}

static inline void futex_wake(_Atomic uint32_t *word)
{
	sys(futex, word, FUTEX_WAKE, INT_MAX);
}

static inline uint64_t monotonic_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

static inline uint64_t thread_cpu_ns(void)
{
	struct timespec used = { 0 };

	sys(clock_gettime, CLOCK_THREAD_CPUTIME_ID, &used);
	return (uint64_t)used.tv_sec * 1000000000 + (uint64_t)used.tv_nsec;
}
