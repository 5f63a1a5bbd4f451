/* The definitions that the hooks stand in front of. */
#pragma once

#include <dlfcn.h>
#include <malloc.h>
#include <pthread.h>
#include <sched.h>
#include <setjmp.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <threads.h>
#include <ucontext.h>
#include <unistd.h>
#include <wordexp.h>

#include "agent/dynamic.h"
#include "protocol/sys.h"

#define HOOK __attribute__((visibility("default"))) FORWARDS

void free_sized(void *block, size_t size);
void free_aligned_sized(void *block, size_t alignment, size_t size);
void __longjmp_chk(jmp_buf target, int value) __attribute__((noreturn));

/* clang-format off */
#define NEXT_HEAP_FUNCTIONS(X)                                                                     \
	X(malloc) X(free) X(calloc) X(realloc) X(reallocarray) X(free_sized) X(free_aligned_sized) \
	X(posix_memalign) X(aligned_alloc) X(memalign) X(valloc) X(pvalloc)
#define NEXT_LOCK_FUNCTIONS(X)                                                                     \
	X(pthread_mutex_lock) X(pthread_mutex_trylock) X(pthread_mutex_unlock)                     \
	X(pthread_mutex_timedlock) X(pthread_mutex_clocklock) X(pthread_rwlock_unlock)             \
	X(pthread_rwlock_rdlock) X(pthread_rwlock_tryrdlock) X(pthread_rwlock_timedrdlock)         \
	X(pthread_rwlock_wrlock) X(pthread_rwlock_trywrlock) X(pthread_rwlock_timedwrlock)         \
	X(pthread_rwlock_clockrdlock) X(pthread_rwlock_clockwrlock) X(pthread_cond_clockwait)      \
	X(mtx_lock) X(mtx_timedlock) X(mtx_unlock) X(cnd_wait) X(cnd_timedwait)
#define NEXT_FUNCTIONS(X)                                                                          \
	NEXT_HEAP_FUNCTIONS(X) NEXT_LOCK_FUNCTIONS(X) X(strdup) X(strndup)                         \
	X(mmap) X(mmap64) X(munmap) X(mremap) X(brk) X(sbrk) X(mlockall) X(dlmopen) X(wordexp)     \
	X(pthread_create) X(pthread_setname_np) X(thrd_create) X(prctl) X(clone) X(_Fork)          \
	X(execve) X(execvpe) X(execveat) X(fexecve) X(posix_spawn) X(posix_spawnp)                 \
	X(system) X(popen) X(_exit) X(wait4) X(waitpid) X(waitid) X(dlopen) X(dlclose)             \
	X(sigaction) X(signal) X(sysv_signal) X(sigignore) X(sigaltstack) X(confstr) X(syscall)    \
	X(sigprocmask) X(pthread_sigmask) X(sigblock) X(sigsetmask) X(sighold) X(sigrelse)         \
	X(longjmp) X(_longjmp) X(siglongjmp) X(__longjmp_chk) X(setcontext) X(swapcontext)
/* clang-format on */

struct next {
/* Hosts still call what libc has deprecated. */
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
#define AS_POINTER(name) __typeof__(name) *(name);
	NEXT_FUNCTIONS(AS_POINTER)
#undef AS_POINTER
#pragma GCC diagnostic pop
	const struct link_map *allocator; /* the module of the next malloc() */
	const struct link_map *libc;
	bool strings_use_malloc; /* strdup() is libc's, so the malloc hook sees its blocks */
	bool waitpid_is_libcs;
	_Atomic bool is_resolved;
};

extern __attribute__((visibility("hidden"))) struct next next;

COLD void next_resolve(void);
/* Its part for the functions that have two versions. */
void conditions_resolve(void);

static ALWAYS_INLINE bool next_is_resolved(void)
{
	/* Pairs with the store that ends next_resolve(). */
	return atomic_load_explicit(&next.is_resolved, memory_order_acquire);
}

static ALWAYS_INLINE const struct next *next_table(void)
{
	if (unlikely(!next_is_resolved()))
		next_resolve();
	return &next;
}

/* Fills in `*entry` and returns it. Returns `otherwise` if there is still none. */
COLD void *next_find_late(void **entry, const char *name, void *otherwise);
/* Fails with ENOSYS, for a host that has probed for a function and found only its hook. */
int next_fail(void);

/* Before glibc 2.34, libpthread and libdl may come with a plugin, long after the start. */
#define NEXT_OR(name, otherwise)                                            \
	(likely(next.name != NULL) ? next.name :                            \
				     (__typeof__(next.name))next_find_late( \
					     (void **)&next.name, #name, (void *)(otherwise)))
#define NEXT(name) NEXT_OR(name, next_fail)

/* The next definition among the modules loaded so far. */
struct definition next_find(const char *name);

/* For a function that none of the first modules defines: what `caller` would have been bound to. */
struct definition next_find_for(const void *caller, const char *name);
