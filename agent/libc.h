/*
 * What the agent uses of the parts of glibc that have moved or are recent. Linking to them would
 * ask for versions that an older glibc lacks, and its loader would then end the host.
 */
#pragma once

#include <pthread.h>

#include "protocol/records.h"

/* Unlike the macros in pthread.h, these also run their handler for a longjmp() past it. */
void _pthread_cleanup_push(struct _pthread_cleanup_buffer *buffer, void (*handler)(void *),
			   void *argument);
void _pthread_cleanup_pop(struct _pthread_cleanup_buffer *buffer, int runs_handler);

#define LIBC_FUNCTIONS(X)            \
	X(pthread_attr_getstacksize) \
	X(pthread_getcpuclockid)     \
	X(pthread_key_create)        \
	X(pthread_setspecific)       \
	X(_pthread_cleanup_push)     \
	X(_pthread_cleanup_pop)

/* Before glibc 2.34 the functions are in libpthread. They are NULL unless the host began with it.
 */
struct libc {
#define AS_POINTER(name) __typeof__(name) *(name);
	LIBC_FUNCTIONS(AS_POINTER)
#undef AS_POINTER
	const char *is_single_threaded; /* before 2.32, it never says so */
	enum wire_obstacle obstacle;	/* if it is not glibc 2.28 or later */
};

extern __attribute__((visibility("hidden"))) struct libc libc;

void libc_resolve(void);

/* How much of a thread's stack holds variables above its thread pointer. */
size_t libc_tls_above(void);
