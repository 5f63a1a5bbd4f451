/*
 * prof.h: puts a program's own zones, markers and counters on the timeline of the prof profiler.
 *
 * For C99 and C++98 or later, with gcc or clang. There is nothing to link. Without the profiler
 * each call is one predictable branch, and with PROF_DISABLE defined it is nothing at all.
 *
 * Any thread may call any function at any time. Strings are copied, and errno is kept. All but
 * prof_markf() and prof_start() are safe in a signal handler. libprof.so exports the same
 * functions, for other languages.
 */
#ifndef PROF_H
#define PROF_H

#include <errno.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Private, like every name that ends in an underscore. The functions to call are further down. */

/* Changes when a hook does. A new hook goes at the end of the table, and keeps the version. */
#ifndef PROF_ABI_
#define PROF_ABI_ 1
#endif

struct prof_hooks_ {
	void (*zone_begin)(const char *name, size_t length);
	void (*zone_end)(void);
	void (*zone_text)(const char *text);
	void (*zone_value)(int64_t value);
	void (*mark)(const char *text);
	void (*markf)(const char *format, ...) __attribute__((format(printf, 1, 2)));
	void (*counter)(const char *name, double value);
	void (*frame)(const char *name);
	void (*flow_begin)(const char *name, uint64_t id);
	void (*flow_step)(const char *name, uint64_t id);
	void (*flow_end)(const char *name, uint64_t id);
	void (*span_begin)(const char *name, uint64_t id);
	void (*span_end)(const char *name, uint64_t id);
	void (*fiber_enter)(const char *name, uint64_t id);
	void (*fiber_leave)(void);
	void (*fiber_end)(uint64_t id);
	void (*track_align)(const char *track, uint64_t now, uint64_t ticks_per_second);
	void (*track_span)(const char *track, const char *name, uint64_t start, uint64_t end);
	int (*is_recording)(void);
	int (*start)(void);
	void (*stop)(void);
	void (*pause)(void);
	void (*resume)(void);
	void (*pool_alloc)(const char *name, const void *arena, const void *block, size_t size);
	void (*pool_free)(const char *name, const void *arena, const void *block);
	void (*pool_discard)(const char *name, const void *arena);
};

/*
 * A source file's first call asks confstr() for this name. The C library knows no such name, and
 * says so without a system call; libprof.so fills in the request. Unlike a weak symbol, that works
 * whatever the linker and the kind of executable.
 */
#define PROF_CONFSTR_ 0x50524f46

struct prof_request_ {
	uint32_t abi, hooks_size;
	const struct prof_hooks_ *hooks;
};

#ifndef PROF_LIBRARY_

#define PROF_INLINE_ static __inline__ __attribute__((always_inline))

extern size_t prof_confstr_(int name, char *buffer, size_t size) __asm__("confstr");
/* Where only a library is linked with -lprof, the loader finds the C library's confstr() first. */
extern size_t (*const prof_answer_)(int name, char *buffer, size_t size)
	__attribute__((weak, visibility("default")));

static struct prof_hooks_ prof_unasked_;
static const struct prof_hooks_ *prof_state_ = &prof_unasked_;

static __attribute__((noinline, cold, unused)) const struct prof_hooks_ *prof_ask_(void)
{
	union {
		struct prof_request_ request;
		char bytes[sizeof(struct prof_request_)];
	} buffer;
	int saved_errno = errno;

	__builtin_memset(&buffer, 0, sizeof(buffer));
	buffer.request.abi = PROF_ABI_;
	buffer.request.hooks_size = sizeof(struct prof_hooks_);
	prof_confstr_(PROF_CONFSTR_, buffer.bytes, sizeof(buffer));
	if (!buffer.request.hooks && &prof_answer_)
		prof_answer_(PROF_CONFSTR_, buffer.bytes, sizeof(buffer));
	errno = saved_errno;
	/* Relaxed: the table is constant, and threads that race here get the same answer. */
	__atomic_store_n(&prof_state_, buffer.request.hooks, __ATOMIC_RELAXED);
	return buffer.request.hooks;
}

/* After this has returned 1, prof_table_() is the profiler's for good. */
PROF_INLINE_ int prof_is_attached_(void)
{
#ifdef PROF_DISABLE
	return 0;
#else
	const struct prof_hooks_ *hooks = __atomic_load_n(&prof_state_, __ATOMIC_RELAXED);

	if (__builtin_expect(!hooks, 1))
		return 0;
	return __builtin_expect(hooks != &prof_unasked_, 1) || prof_ask_();
#endif
}

PROF_INLINE_ const struct prof_hooks_ *prof_table_(void)
{
	return __atomic_load_n(&prof_state_, __ATOMIC_RELAXED);
}

#define PROF_CALL_(call)                     \
	do {                                 \
		if (prof_is_attached_())     \
			prof_table_()->call; \
	} while (0)

PROF_INLINE_ int prof_scope_begin_(const char *name)
{
	if (!prof_is_attached_())
		return 0;
	prof_table_()->zone_begin(name, name ? __builtin_strlen(name) : 0);
	return 1;
}

PROF_INLINE_ void prof_scope_end_(const int *has_begun)
{
	if (__builtin_expect(*has_begun, 0))
		prof_table_()->zone_end();
}

static __inline__ void prof_ignore_(const char *format, ...)
{
	(void)format;
}

#define PROF_JOIN_(a, b) a##b
#define PROF_LOCAL_(number) PROF_JOIN_(prof_zone_at_, number)

/* Whether events are being recorded, for a program that would spare the work of making a text. */
PROF_INLINE_ int prof_is_recording(void)
{
	return prof_is_attached_() && prof_table_()->is_recording();
}

/* Zones time a thread's work, and nest. Zones of one name are added up. */
PROF_INLINE_ void prof_zone_begin(const char *name)
{
	prof_scope_begin_(name);
}

PROF_INLINE_ void prof_zone_end(void)
{
	PROF_CALL_(zone_end());
}

/* A zone from here to the end of the block. */
#define PROF_ZONE(name)                                                                        \
	const int PROF_LOCAL_(__COUNTER__) __attribute__((cleanup(prof_scope_end_), unused)) = \
		prof_scope_begin_(name)

/* These describe the innermost open zone. A second call replaces the first. */
PROF_INLINE_ void prof_zone_text(const char *text)
{
	PROF_CALL_(zone_text(text));
}

PROF_INLINE_ void prof_zone_value(int64_t value)
{
	PROF_CALL_(zone_value(value));
}

/* A marker names an instant, which `prof report --from` and `--to` can refer to. */
PROF_INLINE_ void prof_mark(const char *text)
{
	PROF_CALL_(mark(text));
}

/* The same with the arguments of printf(). They are evaluated once, with or without a profiler. */
#if !defined(__cplusplus) || __cplusplus >= 201103L
#define prof_markf(...) \
	(prof_is_attached_() ? prof_table_()->markf(__VA_ARGS__) : prof_ignore_(__VA_ARGS__))
#else
#define prof_markf (prof_is_attached_() ? prof_table_()->markf : prof_ignore_)
#endif

/* A counter holds its value until the process gives it another. */
PROF_INLINE_ void prof_counter(const char *name, double value)
{
	PROF_CALL_(counter(name, value));
}

/* Ends a frame of this name, and begins the next. */
PROF_INLINE_ void prof_frame(const char *name)
{
	PROF_CALL_(frame(name));
}

/* A flow follows one piece of work. Its name and id are the same in every thread and process. */
PROF_INLINE_ void prof_flow_begin(const char *name, uint64_t id)
{
	PROF_CALL_(flow_begin(name, id));
}

PROF_INLINE_ void prof_flow_step(const char *name, uint64_t id)
{
	PROF_CALL_(flow_step(name, id));
}

PROF_INLINE_ void prof_flow_end(const char *name, uint64_t id)
{
	PROF_CALL_(flow_end(name, id));
}

/* Spans need not nest, and any thread of the process may end one, by its name and id. */
PROF_INLINE_ void prof_span_begin(const char *name, uint64_t id)
{
	PROF_CALL_(span_begin(name, id));
}

PROF_INLINE_ void prof_span_end(const char *name, uint64_t id)
{
	PROF_CALL_(span_end(name, id));
}

/* The thread now works for fiber `id`, until it leaves that or enters another. */
PROF_INLINE_ void prof_fiber_enter(const char *name, uint64_t id)
{
	PROF_CALL_(fiber_enter(name, id));
}

PROF_INLINE_ void prof_fiber_leave(void)
{
	PROF_CALL_(fiber_leave());
}

/* The fiber is finished, and its id may serve another. */
PROF_INLINE_ void prof_fiber_end(uint64_t id)
{
	PROF_CALL_(fiber_end(id));
}

/* Says what a track's clock reads now. Until then, it is CLOCK_MONOTONIC in nanoseconds. */
PROF_INLINE_ void prof_track_align(const char *track, uint64_t now, uint64_t ticks_per_second)
{
	PROF_CALL_(track_align(track, now, ticks_per_second));
}

/* Work that was timed elsewhere, such as on a GPU, by the track's clock. */
PROF_INLINE_ void prof_track_span(const char *track, const char *name, uint64_t start, uint64_t end)
{
	PROF_CALL_(track_span(track, name, start, end));
}

/*
 * Begins to record, or resumes. Returns 0, or -1 if there is no profiler or it has failed. A
 * program that is linked with -lprof records nothing before this.
 */
PROF_INLINE_ int prof_start(void)
{
	return prof_is_attached_() ? prof_table_()->start() : -1;
}

/* Pauses, and waits until the capture is whole on disk. Another prof_start() adds to it. */
PROF_INLINE_ void prof_stop(void)
{
	PROF_CALL_(stop());
}

/* These are for the whole process tree, never wait, and do not nest. */
PROF_INLINE_ void prof_pause(void)
{
	PROF_CALL_(pause());
}

PROF_INLINE_ void prof_resume(void)
{
	PROF_CALL_(resume());
}

/*
 * Tells of a block from the program's own allocator. Pools of one name are added up, and `arena`,
 * any pointer or NULL, tells them apart. A macro, so that the stack ends in the caller.
 */
#define prof_pool_alloc(name, arena, block, size)                                       \
	do {                                                                            \
		const char *const prof_name_ = (name);                                  \
		const void *const prof_arena_ = (arena), *const prof_block_ = (block);  \
		const size_t prof_size_ = (size);                                       \
		if (prof_is_attached_()) {                                              \
			prof_table_()->pool_alloc(prof_name_, prof_arena_, prof_block_, \
						  prof_size_);                          \
			__asm__ __volatile__(""); /* no tail call */                    \
		}                                                                       \
	} while (0)

/* Call these before the memory can be handed out again. The second frees all of one arena. */
PROF_INLINE_ void prof_pool_free(const char *name, const void *arena, const void *block)
{
	PROF_CALL_(pool_free(name, arena, block));
}

PROF_INLINE_ void prof_pool_discard(const char *name, const void *arena)
{
	PROF_CALL_(pool_discard(name, arena));
}

#endif

#ifdef __cplusplus
}
#endif

#endif
