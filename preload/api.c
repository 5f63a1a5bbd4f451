/* The functions of prof.h: as a table for the header, and as symbols for other languages. */
#define PROF_LIBRARY_
#include "agent/lifetime.h"
#include "agent/pools.h"
#include "agent/prof.h"
#include "agent/timeline.h"
#include "agent/writer.h"
#include "preload/next.h"

/* The table leads to the static name, which no symbol of the host's can take the place of. */
#define EXPORT(name) \
	extern __typeof__(name) prof_##name __attribute__((alias(#name), visibility("default")));

static void zone_begin(const char *name)
{
	timeline_zone_begin(name, name ? strlen(name) : 0);
}

static void zone_end(void)
{
	timeline_zone_end();
}

static void zone_text(const char *text)
{
	timeline_post(TIMELINE_ZONE_TEXT, text, 0, 0);
}

static void zone_value(int64_t value)
{
	timeline_post(TIMELINE_ZONE_VALUE, NULL, (uint64_t)value, 0);
}

static void mark(const char *text)
{
	timeline_post(TIMELINE_MARK, text, 0, 0);
}

static void markf(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	timeline_mark_formatted(format, arguments);
	va_end(arguments);
}

static void counter(const char *name, double value)
{
	uint64_t bits;

	__builtin_memcpy(&bits, &value, sizeof(bits));
	timeline_post(TIMELINE_COUNTER, name, bits, 0);
}

static void frame(const char *name)
{
	timeline_post(TIMELINE_FRAME, name ?: "frame", 0, 0);
}

#define BY_NAME_AND_ID(function, EVENT)                       \
	static void function(const char *name, uint64_t id)   \
	{                                                     \
		timeline_post(TIMELINE_##EVENT, name, id, 0); \
	}
BY_NAME_AND_ID(flow_begin, FLOW_BEGIN)
BY_NAME_AND_ID(flow_step, FLOW_STEP)
BY_NAME_AND_ID(flow_end, FLOW_END)
BY_NAME_AND_ID(span_begin, SPAN_BEGIN)
BY_NAME_AND_ID(span_end, SPAN_END)
BY_NAME_AND_ID(fiber_enter, FIBER_ENTER)

static void fiber_leave(void)
{
	timeline_post(TIMELINE_FIBER_LEAVE, NULL, 0, 0);
}

static void fiber_end(uint64_t id)
{
	timeline_post(TIMELINE_FIBER_END, NULL, id, 0);
}

static void track_align(const char *track, uint64_t now, uint64_t ticks_per_second)
{
	timeline_post(TIMELINE_TRACK_ALIGN, track, now, ticks_per_second);
}

static void track_span(const char *track, const char *name, uint64_t start, uint64_t end)
{
	timeline_post_on(track ?: "", TIMELINE_TRACK_SPAN, name, start, end);
}

static int is_recording(void)
{
	return timeline_is_recording();
}

static void pool_alloc(const char *name, const void *arena, const void *block, size_t size)
{
	pools_allocated(name, arena, block, size, ARCH_CALLER());
}

static void pool_free(const char *name, const void *arena, const void *block)
{
	pools_freeing(name, arena, block);
}

static void pool_discard(const char *name, const void *arena)
{
	pools_discarding(name, arena);
}

/* Not under their bare names, one of which is libc's. */
#define LIFETIME_FUNCTION(type, name)                                  \
	__attribute__((visibility("default"))) type prof_##name(void); \
	type prof_##name(void)                                         \
	{                                                              \
		return lifetime_##name();                              \
	}
LIFETIME_FUNCTION(int, start)
LIFETIME_FUNCTION(void, stop)
LIFETIME_FUNCTION(void, pause)
LIFETIME_FUNCTION(void, resume)

/* Those that the header calls just as they are exported. */
/* clang-format off */
#define PLAIN_FUNCTIONS(X)                                                                         \
	X(zone_text) X(zone_value) X(mark) X(markf) X(counter) X(frame)                            \
	X(flow_begin) X(flow_step) X(flow_end) X(span_begin) X(span_end)                           \
	X(fiber_enter) X(fiber_leave) X(fiber_end) X(track_align) X(track_span) X(is_recording) \
	X(pool_alloc) X(pool_free) X(pool_discard)

EXPORT(zone_begin)
EXPORT(zone_end)
PLAIN_FUNCTIONS(EXPORT)

#define AS_MEMBER(name) .name = (name),
static const struct prof_hooks_ hooks = {
	.zone_begin = timeline_zone_begin,
	.zone_end = timeline_zone_end,
	.start = lifetime_start,
	.stop = lifetime_stop,
	.pause = lifetime_pause,
	.resume = lifetime_resume,
	PLAIN_FUNCTIONS(AS_MEMBER)
};
/* clang-format on */

static size_t answer(int name, char *buffer, size_t size)
{
	struct prof_request_ request;

	if (name != PROF_CONFSTR_ || size < sizeof(request))
		return NEXT(confstr)(name, buffer, size);
	memcpy(&request, buffer, sizeof(request));
	/* An older header knows only the first hooks, which are as they were. */
	if (request.abi == PROF_ABI_ && request.hooks_size <= sizeof(hooks))
		request.hooks = &hooks;
	else
		message_post_gap(OBSTACLE_HEADER_VERSION);
	memcpy(buffer, &request, sizeof(request));
	return 0;
}

/* Under another name, since libc declares that the buffer is never read. */
HOOK size_t answer_as_confstr(int name, char *buffer, size_t size) __asm__("confstr");

size_t answer_as_confstr(int name, char *buffer, size_t size)
{
	return answer(name, buffer, size);
}

/* Data, since some linkers give a missing weak function an address. */
__attribute__((visibility("default"))) size_t (*const prof_answer_)(int, char *, size_t) = answer;
