/* Shared by every test program; include it first. Nothing here touches the heap unless
 * it says so, and whatever allocates is a macro, so the cost lands
 * in the calling function and adds no frame, inlined or not. */
#pragma once

#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

/* Keeps a function's name and frame: it is not inlined, cloned, merged or split,
 * and it makes no tail calls. */
#ifdef __clang__
#define NOINLINE __attribute__((noinline, disable_tail_calls))
#else
#define NOINLINE              \
	__attribute__((noipa, \
		       optimize("no-optimize-sibling-calls", "no-reorder-blocks-and-partition")))
#endif

#define SKIP_STATUS 77

#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)

/* escape() makes a block look used; opaque() hides a value from the optimizer. */
#define escape(p) __asm__ volatile("" : : "r"(p) : "memory")
#define opaque(x)                                \
	({                                       \
		__typeof__((x) + 0) v_ = (x);    \
		__asm__ volatile("" : "+r"(v_)); \
		v_;                              \
	})

#define CHECK(cond)                                                        \
	do {                                                               \
		if (!(cond)) {                                             \
			say("check failed, line %d: %s", __LINE__, #cond); \
			_exit(99);                                         \
		}                                                          \
	} while (0)

/* One malloc that must succeed; n blocks freed at once; n blocks never freed. */
#define ALLOC(size)                                        \
	({                                                 \
		void *p_ = malloc(opaque((size_t)(size))); \
		escape(p_);                                \
		CHECK(p_);                                 \
		p_;                                        \
	})
#define CHURN(n, size)                            \
	do {                                      \
		for (long i_ = (n); i_ > 0; i_--) \
			free(ALLOC(size));        \
	} while (0)
#define LEAK(n, size)                             \
	do {                                      \
		for (long i_ = (n); i_ > 0; i_--) \
			(void)ALLOC(size);        \
	} while (0)

/* Prints one line, unbuffered, so it survives fork, exec and a crash. */
__attribute__((format(printf, 1, 2))) static inline void say(const char *format, ...)
{
	char line[256];
	va_list args;
	va_start(args, format);
	vsnprintf(line, sizeof line - 1, format, args);
	va_end(args);
	strcat(line, "\n");
	if (write(STDOUT_FILENO, line, strlen(line)) < 0)
		_exit(98);
}

/* The last line of every program that met its own checks. */
static inline int ok(void)
{
	say("ok");
	return 0;
}

/* For a machine or user that cannot run the program at all. */
static inline void skip(const char *why)
{
	say("%s", why);
	_exit(SKIP_STATUS);
}

/* Waits until a line arrives, or the input ends. */
static inline void pause_for_line(void)
{
	say("paused");
	for (char byte = 0; byte != '\n' && read(STDIN_FILENO, &byte, 1) == 1;)
		;
}

/* Waits for a child, which must exit with 0. */
static inline void reap(pid_t pid)
{
	int status;
	CHECK(pid > 0 && waitpid(pid, &status, 0) == pid);
	CHECK(status == 0);
}

/* Forks and executes a program with at most one argument. */
static inline pid_t launch(const char *path, const char *arg)
{
	pid_t pid = fork();
	if (pid == 0) {
		execl(path, path, arg, (char *)NULL);
		_exit(127);
	}
	return pid;
}

/* Starts a thread, with the default stack if stack_size is 0. libc allocates here. */
static inline pthread_t start(void *(*body)(void *), void *arg, size_t stack_size)
{
	pthread_t thread;
	pthread_attr_t attr;
	pthread_attr_init(&attr);
	if (stack_size && stack_size < (size_t)PTHREAD_STACK_MIN)
		stack_size = (size_t)PTHREAD_STACK_MIN;
	if (stack_size)
		CHECK(pthread_attr_setstacksize(&attr, stack_size) == 0);
	CHECK(pthread_create(&thread, &attr, body, arg) == 0);
	pthread_attr_destroy(&attr);
	return thread;
}

static inline void *join(pthread_t thread)
{
	void *result;
	CHECK(pthread_join(thread, &result) == 0);
	return result;
}

/* Maps size bytes between two inaccessible pages and returns the lowest usable byte. */
static inline char *guarded_stack(size_t size)
{
	size_t page = (size_t)getpagesize();
	size = (size + page - 1) / page * page;
	char *base =
		(char *)mmap(NULL, size + 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	CHECK(base != MAP_FAILED && mprotect(base + page, size, PROT_READ | PROT_WRITE) == 0);
	return base + page;
}

/* Copies a file to a new executable file. */
static inline void copy_file(const char *from, const char *to)
{
	char buffer[4096];
	int in = open(from, O_RDONLY), out = open(to, O_WRONLY | O_CREAT | O_EXCL, 0755);
	CHECK(in >= 0 && out >= 0);
	for (ssize_t n; (n = read(in, buffer, sizeof buffer)) > 0;)
		CHECK(write(out, buffer, (size_t)n) == n);
	CHECK(close(in) == 0 && close(out) == 0);
}

/* Looks up a void(void) function in a library from dlopen. */
typedef void (*action)(void);
static inline action find(void *library, const char *name)
{
	CHECK(library != NULL);
	action found = (action)dlsym(library, name);
	CHECK(found != NULL);
	return found;
}
