#include "agent/timeline.h"

#include <stdio.h>
#include <string.h>

#include "agent/memory.h"
#include "agent/writer.h"

/* A longer text goes in pieces, so that no ring must grow for it. */
#define PIECE_SIZE 4096
#define FORMAT_BUFFER_SIZE 256

/* Zones are applied ahead of other rings, so each ring has to say where its pauses lie. */
static void note_pauses(struct writer *writer)
{
	for (uint32_t turns;
	     (turns = atomic_load(&agent.header->pause_turns)) != writer->pause_turns;) {
		struct wire_pause_seen wire = { writer->pause_turns = turns };

		message_send(writer, MESSAGE_PAUSE_SEEN, &wire, sizeof(wire));
	}
}

/* Returns NULL if nothing is being recorded. */
static struct writer *take_writer(void)
{
	struct writer *writer = writer_take();

	if (!writer)
		return NULL;
	if (writer_is_current(writer)) {
		note_pauses(writer);
		return writer;
	}
	writer_put(writer);
	return NULL;
}

static bool send_piece(struct writer *writer, struct wire_timeline wire, const char *text,
		       size_t size)
{
	struct wire_timeline *room = message_begin(writer, sizeof(wire) + size);

	if (room) {
		*room = wire;
		memcpy(room + 1, text + wire.text_offset, size);
		message_end(writer, MESSAGE_TIMELINE, sizeof(wire) + size);
	}
	return room != NULL;
}

static void send_event(struct writer *writer, struct wire_timeline wire, const char *text)
{
	/* One byte more tells the collector that it was cut. */
	size_t length = strnlen(text, WIRE_TEXT_MAX + 1);
	struct wire_timeline piece = { .event = TIMELINE_PIECE };

	for (; length - piece.text_offset > PIECE_SIZE; piece.text_offset += PIECE_SIZE)
		if (!send_piece(writer, piece, text, PIECE_SIZE))
			return;
	wire.text_offset = piece.text_offset;
	send_piece(writer, wire, text, length - wire.text_offset);
}

void timeline_post_on(const char *track, enum wire_timeline_event event, const char *text,
		      uint64_t first, uint64_t second)
{
	struct writer *writer = take_writer();

	if (!writer)
		return;
	if (track)
		send_event(writer, (struct wire_timeline){ .event = TIMELINE_TRACK }, track);
	send_event(writer, (struct wire_timeline){ first, second, event, 0 }, text ?: "");
	/* Other processes must note the time before they allocate on the marker's far side. */
	if (event == TIMELINE_MARK && atomic_load(&agent.header->live_images) > 1)
		tree_pulse(agent.header);
	writer_put(writer);
}

void timeline_post(enum wire_timeline_event event, const char *text, uint64_t first,
		   uint64_t second)
{
	timeline_post_on(NULL, event, text, first, second);
}

int timeline_is_recording(void)
{
	struct writer *writer = take_writer();

	if (writer)
		writer_put(writer);
	return writer && !tree_is_paused(agent.header);
}

void timeline_mark_formatted(const char *format, va_list arguments)
{
	char buffer[FORMAT_BUFFER_SIZE], *large = NULL;
	int saved_errno = errno;
	va_list again;

	if (!format || !timeline_is_recording())
		return;
	va_copy(again, arguments);

	int length = vsnprintf(buffer, sizeof(buffer), format, arguments);
	size_t size = (length > WIRE_TEXT_MAX ? WIRE_TEXT_MAX + 1 : (size_t)length) + 1;

	errno = saved_errno;
	if (length >= (int)sizeof(buffer) && (large = memory_allocate(size)))
		(void)vsnprintf(large, size, format, again);
	else if (length >= (int)sizeof(buffer))
		memcpy(buffer + sizeof(buffer) - sizeof(WIRE_CUT_MARK), WIRE_CUT_MARK,
		       sizeof(WIRE_CUT_MARK));
	va_end(again);
	timeline_post(TIMELINE_MARK, length < 0 ? format : large ?: buffer, 0, 0);
	if (large)
		sys(munmap, large, size);
	errno = saved_errno;
}

/* In words that may overlap, since a call to memcpy() would cost as much as all the rest. */
static ALWAYS_INLINE void put_name(char *room, const char *name, size_t length)
{
	*room++ = (char)length;
	if (length >= 8) {
		for (size_t done = 0; done < length - 8; done += 8) {
			__builtin_memcpy(room + done, name + done, 8);
			__asm__(""); /* or the compiler makes a call of the loop */
		}
		__builtin_memcpy(room + length - 8, name + length - 8, 8);
	} else if (length >= 4) {
		__builtin_memcpy(room, name, 4);
		__builtin_memcpy(room + length - 4, name + length - 4, 4);
	} else if (length) {
		room[0] = name[0];
		room[length / 2] = name[length / 2];
		room[length - 1] = name[length - 1];
	}
}

/* Takes `writer` and returns room in its ring, where that needs no call. Otherwise NULL. */
static ALWAYS_INLINE uint64_t *try_reserve(struct writer *writer, size_t size)
{
	if (unlikely(!writer_try_take(writer)))
		return NULL;
	/* Pairs with tree_pulse(), as in writer_has_pulse(). */
	if (likely(writer->zone_pulse ==
			   atomic_load_explicit(&agent.header->pulse, memory_order_acquire) &&
		   writer->ring.cursor + size <= writer->ring.limit && writer->sibling == writer))
		return (uint64_t *)writer->ring.cursor;
	writer_put(writer);
	return NULL;
}

static ALWAYS_INLINE uint64_t quick_ticks(void)
{
	return machine_ticks_unordered() - agent.tree.layout.first_tick;
}

static uint64_t *reserve(struct writer *writer, size_t size)
{
	int64_t budget = writer->budget;

	if (agent.tree.layout.counts_cycles)
		writer->zone_pulse = writer->pulse;
	/* The collector orders rings by noted times alone, which matters if a thread has several.
	 */
	writer->budget = writer->sibling != writer ? -1 : 0;

	uint64_t *room = writer_reserve(writer, size, 0);

	writer->budget = budget;
	return room;
}

static COLD void begin_slowly(const char *name, size_t length)
{
	if (length > WIRE_ZONE_NAME_MAX)
		return timeline_post(TIMELINE_ZONE_BEGIN, name, 0, 0);

	struct writer *writer = take_writer();
	uint64_t *room = writer ? reserve(writer, WIRE_ZONE_BEGIN_SIZE(length)) : NULL;

	if (room) {
		put_name((char *)(room + 1), name, length);
		*room = WIRE_WORD(WIRE_ZONE_BEGIN, tree_ticks(&agent.tree.layout));
		ring_commit(&writer->ring, (char *)room + WIRE_ZONE_BEGIN_SIZE(length));
	}
	if (writer)
		writer_put(writer);
}

void timeline_zone_begin(const char *name, size_t length)
{
	struct writer *writer = thread_writer;
	size_t size = WIRE_ZONE_BEGIN_SIZE(length);
	uint64_t *room;

	if (unlikely(length > WIRE_ZONE_NAME_MAX || !(room = try_reserve(writer, size))))
		return begin_slowly(name, length);
	put_name((char *)(room + 1), name, length);
	*room = WIRE_WORD(WIRE_ZONE_BEGIN, quick_ticks());
	ring_commit(&writer->ring, (char *)room + size);
	writer_put(writer);
}

static COLD void end_slowly(void)
{
	struct writer *writer = take_writer();

	if (!writer)
		return;

	/* Before any wait for room, which is no part of the zone. */
	uint64_t word = WIRE_WORD(WIRE_ZONE_END, tree_ticks(&agent.tree.layout));
	uint64_t *room = reserve(writer, sizeof(word));

	if (room) {
		*room = word;
		ring_commit(&writer->ring, room + 1);
	}
	writer_put(writer);
}

void timeline_zone_end(void)
{
	struct writer *writer = thread_writer;
	uint64_t *room = try_reserve(writer, sizeof(*room));

	if (unlikely(!room))
		return end_slowly();
	*room = WIRE_WORD(WIRE_ZONE_END, quick_ticks());
	ring_commit(&writer->ring, room + 1);
	writer_put(writer);
}
