/* What an agent might write, with every kind of record and message. */
#include "tests/fuzz/rings.h"

enum { WORKER_TID = 2, CHILD_PID = 3, SPAWNED_PID = 4, BLOCK = 0x10000, LOCK = 0x4000 };

static void put_message(GByteArray *seed, enum wire_message_type type, const void *body,
			size_t size, const char *text)
{
	size_t whole = size + strlen(text);

	PUT(seed, struct wire_message, { WIRE_MESSAGE, type, (uint32_t)whole });
	put_text(g_byte_array_append(seed, body, (guint)size), text);
	g_byte_array_append(seed, (const uint8_t[8]){ 0 }, (guint)(WIRE_PADDED(whole) - whole));
}

#define SAY(TYPE, name, text, ...)                                              \
	put_message(seed, MESSAGE_##TYPE, &(struct wire_##name){ __VA_ARGS__ }, \
		    sizeof(struct wire_##name), text)
#define RECORD(KIND, value) PUT(seed, uint64_t, WIRE_WORD(WIRE_##KIND, value))
#define TIMELINE(EVENT, text, first, second) \
	SAY(TIMELINE, timeline, text, first, second, TIMELINE_##EVENT, 0)

static void begin_step(GByteArray *seed, enum ring_action action, uint8_t ring, uint8_t image)
{
	if (seed->len > 1)
		put_text(seed, FUZZ_CUT);
	PUT(seed, struct ring_step, { action, ring, image, 0 });
}

static void put_stack(GByteArray *seed, enum wire_kind kind, uint64_t address, uint16_t kept)
{
	PUT(seed, struct wire_alloc, { WIRE_WORD(kind, address), 100, kept, 2 });
	PUT(seed, uint32_t, WIRE_FRAME_FIRST, WIRE_FRAME_FIRST + 1);
}

static void start_program(GByteArray *seed)
{
	begin_step(seed, RING_APPEND, 0, 1);
	RECORD(TIME, 1000);
	SAY(IMAGE, image, "app ", .pid = HOST_PID, .outer_pid = HOST_PID, .watches_locks = true);
	SAY(LABEL, label, "test", true);
	SAY(THREAD, thread, "", HOST_PID, .name = "main");
	SAY(MODULE, module, "no such file", 1, 2, { 1, 2 });
	SAY(FRAME, frame, "", 0x1000, WIRE_FRAME_FIRST, 1);
	SAY(FRAME, frame, "", 0x2000, WIRE_FRAME_FIRST + 1, 0);
	put_stack(seed, WIRE_STACK, 0, 0);
	SAY(THREAD_CREATE, thread_create, "", 1);
	begin_step(seed, RING_APPEND, 1, 1);
	RECORD(TIME, 2000);
	SAY(THREAD, thread, "", WORKER_TID, 1, .name = "worker");
	SAY(THREAD_NAME, thread_name, "", WORKER_TID, "renamed");
	begin_step(seed, RING_APPEND_AND_AWAIT, 0, 1);
	RECORD(TIME, 3000);
}

static void allocate(GByteArray *seed)
{
	put_stack(seed, WIRE_ALLOC, BLOCK, 1);
	RECORD(REMEMBER, 1);
	RECORD(SIZE_HIGH, 1);
	PUT(seed, struct wire_known_alloc, { WIRE_WORD(WIRE_KNOWN_ALLOC, BLOCK + 128), 16, 1 });
	PUT(seed, struct wire_known_alloc, { WIRE_WORD(WIRE_KNOWN_ALLOC, 2 * BLOCK), 24, 1 });
	RECORD(RELEASE, BLOCK);
	RECORD(RELEASE_FAILED, BLOCK);
	RECORD(FREE, BLOCK + 128);
}

static void use_memory(GByteArray *seed)
{
	allocate(seed);
	SAY(MAP, map, "", 0x100000, 0x8000, 1, false);
	SAY(MAP, map, "", 0x200000, 0x8000, 2, true);
	SAY(UNMAP, unmap, "", 0x102000, 0x1000, 3, false);
	SAY(UNMAP, unmap, "", 0x102000, 0x1000, 4, true);
	SAY(POOL_ALLOC, pool_alloc, "pool", 1, 0x100000, 64, 1);
	SAY(POOL_ALLOC, pool_alloc, "pool", 1, 0x100040, 64, 0);
	SAY(POOL_FREE, pool_free, "pool", 1, 0x100000);
	SAY(POOL_DISCARD, pool_discard, "pool", 1);
}

static void sample_heap(GByteArray *seed)
{
	SAY(SAMPLED_ALLOC, sampled_alloc, "", BLOCK, 100);
	SAY(SAMPLED_ALLOC, sampled_alloc, "", 2 * BLOCK, 1 << 20);
	SAY(SAMPLED_FREE, sampled_free, "", BLOCK, false);
	SAY(SAMPLED_FREE, sampled_free, "", BLOCK, true);
	SAY(PAUSE_TURN, pause_turn, "", 2, { 1000, 1000 });
	SAY(PAUSE_SEEN, pause_seen, "", 2);
}

static void contend(GByteArray *seed)
{
	allocate(seed);
	SAY(SAMPLE, sample, "", 1000000, 1000);
	SAY(LOCK_WAIT, lock_wait, "", { BLOCK, true, false }, 0, 0, 0);
	SAY(LOCK_DONE, lock_done, "", BLOCK, LOCK_TAKEN_TO_READ);
	SAY(LOCK_WAIT, lock_wait, "", { LOCK, false, false }, LOCK, 1, WORKER_TID);
	begin_step(seed, RING_APPEND_AND_AWAIT, 1, 1);
	RECORD(TIME, 4000);
	put_stack(seed, WIRE_STACK, 0, 0);
	SAY(LOCK_RELEASE, lock_release, "", { LOCK, false, false }, 0);
	SAY(LOCK_WAIT, lock_wait, "", { 2 * LOCK, false, true }, 0, 0, HOST_PID);
	begin_step(seed, RING_APPEND_AND_AWAIT, 0, 1);
	RECORD(TIME, 5000);
	SAY(LOCK_DONE, lock_done, "", LOCK, LOCK_TAKEN);
}

static void instrument(GByteArray *seed)
{
	RECORD(ZONE_BEGIN, 3100);
	PUT(seed, char, 4, 's', 't', 'e', 'p', 0, 0, 0);
	TIMELINE(PIECE, "long", 0, 0);
	SAY(TIMELINE, timeline, "er", 0, 0, TIMELINE_ZONE_BEGIN, 4);
	TIMELINE(ZONE_TEXT, "text", 0, 0);
	TIMELINE(ZONE_VALUE, "", 7, 0);
	allocate(seed);
	SAY(SAMPLE, sample, "", 1000000, 0);
	RECORD(ZONE_END, 3200);
	TIMELINE(MARK, "half", 0, 0);
	TIMELINE(COUNTER, "level", 0x3ff8000000000000, 0);
	TIMELINE(FRAME, "frame", 0, 0);
	TIMELINE(FLOW_BEGIN, "flow", 1, 0);
	TIMELINE(SPAN_BEGIN, "span", 1, 0);
	TIMELINE(FIBER_ENTER, "fiber", 1, 0);
	RECORD(TIME, 3500);
	TIMELINE(FLOW_STEP, "flow", 1, 0);
	TIMELINE(FIBER_LEAVE, "", 0, 0);
	TIMELINE(FIBER_END, "", 1, 0);
	TIMELINE(FRAME, "frame", 0, 0);
	TIMELINE(FLOW_END, "flow", 1, 0);
	TIMELINE(SPAN_END, "span", 1, 0);
	TIMELINE(TRACK_ALIGN, "gpu", 500, 0);
	TIMELINE(TRACK, "gpu", 0, 0);
	TIMELINE(TRACK_SPAN, "draw", 100, 200);
}

static void have_children(GByteArray *seed)
{
	use_memory(seed);
	SAY(LEAK_THREAD, leak_thread, "", 1, BLOCK, 0, 0);
	SAY(LEAK_THREAD, leak_thread, "", 1, 0, 0x7000, 0x1000);
	SAY(LEAK_EXEMPTION, leak_exemption, "", BLOCK, false);
	SAY(LEAK_FORK, leak_fork, "", 5);
	SAY(EXEC, exec, "spawned ", SPAWNED_PID, OBSTACLE_STATIC, 0, 2500);
	SAY(EXEC, exec, "missing ", HOST_PID, 0, 1 << 20, 3000);
	SAY(EXEC_FAILED, exec_failed, "", HOST_PID);
	SAY(GAP, gap, "", OBSTACLE_DLMOPEN);
	begin_step(seed, RING_APPEND_AND_AWAIT, 2, 2);
	RECORD(TIME, 4000);
	SAY(IMAGE, image, "", 1, true, CHILD_PID, HOST_PID, .last_map_call = 5);
	SAY(THREAD, thread, "", CHILD_PID, .name = "child");
	put_stack(seed, WIRE_ALLOC, 3 * BLOCK, 0);
	SAY(EXIT, exit, "", CHILD_PID, 3, 1 << 20, { 1000, 1000 });
	begin_step(seed, RING_APPEND_AND_AWAIT, 0, 1);
	RECORD(TIME, 5000);
	SAY(REAPED, reaped, "", CHILD_PID, 3 << 8, { 2000, 2000 }, 0);
	SAY(LEAK_SCAN, leak_scan, "", BLOCK, 1);
}

static void end_program(GByteArray *seed)
{
	begin_step(seed, RING_SCRIBBLE, 0, 1);
	PUT(seed, uint16_t, offsetof(struct ring_control, scan_wish), SCAN_NOT_WISHED, 0, 0);
	begin_step(seed, RING_SCRIBBLE_ON_HEADER, 0, 1);
	PUT(seed, uint16_t, offsetof(struct tree_header, saves_wished), 1, 0, 0);
	begin_step(seed, RING_SNAPSHOT, 0, 1);
	begin_step(seed, RING_APPEND, 1, 1);
	RECORD(TIME, 6000);
	SAY(THREAD_END, thread_end, "", 1000);
	begin_step(seed, RING_APPEND, 0, 1);
	RECORD(TIME, 7000);
	SAY(EXIT, exit, "", HOST_PID, 0, 2 << 20, { 5000000, 1000 });
}

void rings_add_seeds(GPtrArray *seeds)
{
	static const struct {
		uint8_t options;
		void (*work)(GByteArray *seed);
	} programs[] = {
		{ WITH_KEEP, use_memory },
		{ WITH_SAMPLED_HEAP | WITH_PAUSE, sample_heap },
		{ WITH_TIMER | WITH_WAITS, contend },
		{ WITH_TIMER, instrument },
		{ WITH_LEAKS, have_children },
	};

	for (size_t i = 0; i < LENGTH(programs); i++) {
		GByteArray *seed = PUT(fuzz_new_seed(seeds), uint8_t, programs[i].options);

		start_program(seed);
		programs[i].work(seed);
		end_program(seed);
	}
}
