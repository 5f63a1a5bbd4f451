/*
 * Captures in which very many entries share one thing, or differ in only one.
 *
 *	shapes			lists them
 *	shapes NAME COUNT FILE	writes one
 *	shapes --run LINE...	runs commands of `prof` in this process, for a count of their work
 */
#include <fcntl.h>
#include <stdio.h>

#include "collector/capture/writer.h"
#include "tests/fuzz/commands.h"

enum { CPU = 1, WAIT, LOCK_WAIT, LOCK_HOLD };
enum { US = 1000, SECOND = 1000000000, BLOCK_BYTES = 100, TOP = 1 };

static struct capture_writer *writer;
static uint32_t count;
static char *long_text;

#define ADD(name, ...) capture_add_##name(writer, &(struct capture_##name){ __VA_ARGS__ })

static const char *numbered(uint32_t i)
{
	static char name[16];

	snprintf(name, sizeof(name), "f%u", i);
	return name;
}

static uint32_t frame_in(uint32_t function, uint32_t source, uint32_t line)
{
	return ADD(frame, 1, 0, ADD(place, function, source, line));
}

static uint32_t frame_named(const char *name)
{
	return frame_in(ADD(function, name, "", 0, true), 0, 0);
}

static uint32_t call(uint32_t caller, uint32_t frame)
{
	return capture_add_node(writer, (struct capture_node){ caller, frame });
}

static uint32_t charge(uint32_t thread, uint32_t node)
{
	uint32_t account = capture_add_account(writer, (struct capture_account){ thread, node });

	capture_add_row(writer, &(struct capture_heap_row){ account, 1, BLOCK_BYTES,
							    .net_at_image_peak = BLOCK_BYTES,
							    BLOCK_BYTES });
	capture_add_sample(writer,
			   (struct capture_sample){ (uint64_t)account * US, US, account, CPU });
	return account;
}

/* With a lock as the cause, for all three events. */
static void wait_at(uint32_t thread, uint32_t node, uint32_t cause, bool is_for_lock)
{
	uint32_t account =
		capture_add_account(writer, (struct capture_account){ thread, node, cause });

	for (uint32_t event = WAIT; event <= (is_for_lock ? LOCK_HOLD : WAIT); event++)
		capture_add_stretch(writer, &(struct capture_stretch){ 0, SECOND, SECOND, 1, US,
								       account, event });
}

static void end_slice(uint64_t i, uint32_t image, uint32_t pool)
{
	uint64_t bytes = (uint64_t)count * BLOCK_BYTES + i;

	capture_add_slice(writer, &(struct capture_slice){
					  i * US, i * US + US, bytes, bytes,
					  &(struct capture_heap_image){ image, bytes, true, true },
					  1, .pool = pool });
}

static uint32_t start_program(uint32_t pid, const char *name)
{
	uint32_t process = ADD(process, pid, 1, pid > 1, .ended = true, .end_ns = SECOND,
			       .ending = CAPTURE_ENDING_EXIT);

	return ADD(thread, ADD(image, process, { name, strlen(name) + 1 }, 0, true, true), pid,
		   .is_main = true);
}

static void recursion(void)
{
	for (uint32_t node = TOP, frame = frame_named("descend"); node <= count;)
		charge(1, node = call(node, frame));
}

static void deep_wrappers(void)
{
	for (uint32_t node = TOP, frame = frame_named("xmalloc"); node <= count;)
		charge(1, node = call(node, frame));
}

static void deep_waits(void)
{
	for (uint32_t node = TOP, cause = ADD(cause, CAPTURE_CAUSE_READ, "read"); node <= count;)
		wait_at(1, node = call(node, frame_named(numbered(node))), cause, false);
}

static void deep_threads(void)
{
	uint32_t node = TOP;

	while (node <= count)
		node = call(node, frame_named(numbered(node)));
	for (uint32_t i = 1; i <= count; i++)
		charge(ADD(thread, 1, i + 1, .creator = 1, node), node);
}

static void inlined_calls(void)
{
	uint32_t place = 1;

	while (place <= count)
		place = ADD(place, ADD(function, numbered(place), "", 0, true), 0, 1, place);
	for (uint32_t i = 1, node = call(TOP, ADD(frame, 1, 0, place)); i <= count; i++)
		charge(ADD(thread, 1, i + 1), node);
}

static void callees(void)
{
	for (uint32_t i = 1; i <= count; i++)
		charge(1, call(TOP, frame_named(numbered(i))));
}

/* No site has the name or the figures of one in `callees`. */
static void renamed(void)
{
	for (uint32_t i = 1; i <= count; i++) {
		uint32_t node = call(TOP, frame_named(numbered(count + i)));

		charge(1, node);
		charge(1, node);
	}
}

static void long_name(void)
{
	for (uint32_t i = 1, frame = frame_named(long_text); i <= count; i++)
		charge(1, call(call(TOP, frame_named(numbered(i))), frame));
}

static void long_zone(void)
{
	uint32_t tag = ADD(tag, long_text), scope = ADD(scope, tag);

	for (uint64_t i = 1; i <= count; i++)
		capture_add_item(writer, &(struct capture_item){ ITEM_ZONE, 0, 1, .name = tag,
								 .scope = scope, .start_ns = i * US,
								 i * US + 1 });
}

static void long_zone_threads(void)
{
	uint32_t tag = ADD(tag, long_text), scope = ADD(scope, tag);

	for (uint32_t i = 1; i <= count; i++)
		capture_add_item(writer,
				 &(struct capture_item){ ITEM_ZONE, 0, ADD(thread, 1, i + 1),
							 .name = tag, .scope = scope });
}

static void long_command(void)
{
	uint32_t thread = start_program(2, long_text);

	for (uint32_t i = 1; i <= count; i++)
		charge(ADD(thread, thread, i + 2), TOP);
}

static void gaps(void)
{
	start_program(2, long_text);
	for (uint32_t i = 1; i <= count; i++)
		ADD(gap, 2, "static", numbered(i));
}

static void modules(void)
{
	for (uint32_t i = 1; i <= count; i++)
		charge(1, call(TOP, ADD(frame, i, ADD(module, numbered(i), numbered(i)))));
}

static void sources(void)
{
	for (uint32_t i = 1; i <= count; i++)
		charge(1, call(TOP, frame_in(1, ADD(source, numbered(i)), 1)));
}

static void lock_lines(void)
{
	uint32_t lock = ADD(cause, CAPTURE_CAUSE_LOCK, .lock = ADD(lock, .name = "mutex"));
	uint32_t sleep = ADD(cause, CAPTURE_CAUSE_SLEEP, "nanosleep");

	for (uint32_t i = 1; i <= count; i++) {
		uint32_t node = call(TOP, frame_in(1, 0, i));

		wait_at(1, node, lock, true);
		wait_at(1, node, sleep, false);
	}
}

static void pools(void)
{
	end_slice(0, 1, 0);
	for (uint32_t i = 1; i <= count; i++) {
		charge(1, call(TOP, frame_named(numbered(i))));
		end_slice(0, 1, ADD(pool, numbered(i)));
	}
}

static void pools_of_programs(void)
{
	end_slice(0, 1, 0);
	for (uint32_t i = 1; i <= count; i++) {
		uint32_t thread = start_program(i + 1, "app");

		charge(thread, TOP);
		end_slice(0, thread, ADD(pool, numbered(i)));
	}
}

static void programs(void)
{
	end_slice(0, 1, 0);
	for (uint32_t i = 1; i <= count; i++) {
		uint32_t thread = start_program(i + 1, numbered(i));

		charge(thread, TOP);
		end_slice(i, thread, 0);
	}
}

static void snapshots(void)
{
	for (uint32_t i = 1; i <= count; i++)
		ADD(holding, 1, CAPTURE_HOLDING_LIVE, 1, BLOCK_BYTES, 1, BLOCK_BYTES);
	for (uint32_t i = 1; i <= count; i++)
		ADD(snapshot, .image = 1, .first_holding = 1, .last_holding = count);
}

static void events(void)
{
	for (uint32_t i = 1; i <= count; i++)
		ADD(event, numbered(i), CAPTURE_SAMPLER_PERF);
}

#define SHAPE(name)         \
	{                   \
#name, name \
	}
static const struct {
	const char *name;
	void (*add)(void);
} shapes[] = {
	SHAPE(recursion),	  SHAPE(deep_wrappers),
	SHAPE(deep_waits),	  SHAPE(deep_threads),
	SHAPE(inlined_calls),	  SHAPE(callees),
	SHAPE(renamed),		  SHAPE(long_name),
	SHAPE(long_zone),	  SHAPE(long_zone_threads),
	SHAPE(long_command),	  SHAPE(gaps),
	SHAPE(modules),		  SHAPE(sources),
	SHAPE(lock_lines),	  SHAPE(pools),
	SHAPE(pools_of_programs), SHAPE(programs),
	SHAPE(snapshots),	  SHAPE(events),
};

static bool write_shape(void (*add)(void), const char *path)
{
	writer = capture_writer_new(open(path, O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC, 0600));
	long_text = g_strnfill((size_t)count * 20, 'x');
	ADD(run, { "app", 4 }, .start_unix_ns = g_str_hash(path), SECOND,
	    .ending = CAPTURE_ENDING_EXIT, .closed = true);
	ADD(frame, 0);
	ADD(event, "cpu", CAPTURE_SAMPLER_PERF, 1000);
	ADD(event, "wait", CAPTURE_SAMPLER_PROC);
	ADD(event, "lock-wait", CAPTURE_SAMPLER_HOOKS);
	ADD(event, "lock-hold", CAPTURE_SAMPLER_HOOKS);
	charge(start_program(1, "app"), call(0, frame_named("main")));
	add();
	end_slice(count + 1, 1, 0);
	return capture_writer_flush(writer, NULL);
}

int main(int argc, char **argv)
{
	if (argc > 1 && g_str_equal(argv[1], "--run")) {
		for (int i = 2; i < argc; i++)
			if (!commands_run(argv[i]))
				return fprintf(stderr, "prof %s: failed\n", argv[i]) > 0;
		return 0;
	}
	for (size_t i = 0; i < G_N_ELEMENTS(shapes); i++) {
		if (argc == 1) {
			puts(shapes[i].name);
		} else if (argc == 4 && g_str_equal(argv[1], shapes[i].name)) {
			count = (uint32_t)g_ascii_strtoull(argv[2], NULL, 10);
			return !write_shape(shapes[i].add, argv[3]);
		}
	}
	return argc != 1;
}
