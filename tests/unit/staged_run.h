/*
 * Writes small captures from a script of events, so that tests know the answers. It keeps the
 * books in the plainest way: a copy of every account's balance at each new peak.
 */
#pragma once

#include <sys/mman.h>
#include <unistd.h>

#include "collector/capture/reader.h"
#include "collector/capture/writer.h"

enum { MS = 1000 * 1000, STAGE_MAX = 1024 };

struct staged_image {
	uint32_t process;
	int64_t bytes, peak_bytes;
	bool counted, counted_at_peak, changed;
};

struct stage {
	int fd;
	struct capture_writer *writer;
	struct capture_run run;
	GHashTable *known; /* from a description to the index of its entry */
	uint32_t thread_images[STAGE_MAX], account_images[STAGE_MAX], pids[STAGE_MAX];
	struct staged_image images[STAGE_MAX];
	struct capture_heap_row rows[STAGE_MAX];
	int64_t bytes, peak_bytes;
};

static inline struct stage *stage_new(void)
{
	struct stage *stage = g_new0(struct stage, 1);

	stage->fd = memfd_create("capture", 0);
	stage->writer = capture_writer_new(stage->fd);
	stage->known = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
	stage->run = (struct capture_run){ .command = { "app", 4 },
					   .ending = CAPTURE_ENDING_EXIT,
					   .closed = true };
	capture_add_run(stage->writer, &stage->run);
	capture_add_frame(stage->writer, &(struct capture_frame){ 0 });
	return stage;
}

G_GNUC_PRINTF(2, 3) static inline uint32_t *stage_slot(struct stage *stage, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	g_autofree char *key = g_strdup_vprintf(format, arguments);
	va_end(arguments);

	if (!g_hash_table_contains(stage->known, key))
		g_hash_table_insert(stage->known, g_strdup(key), g_new0(uint32_t, 1));
	return g_hash_table_lookup(stage->known, key);
}

#define STAGE_ONCE(slot, name, ...)                                                            \
	({                                                                                     \
		uint32_t *index_ = (slot);                                                     \
		*index_ = *index_ ?:                                                           \
				    capture_add_##name(stage->writer,                          \
						       &(struct capture_##name){ __VA_ARGS__ }); \
	})

/* `name`, with `@module` unless it is in app, with `#line` if it has one. `?1f` has no name. */
static inline uint32_t stage_place(struct stage *stage, const char *text, uint32_t caller)
{
	g_auto(GStrv) with_line = g_strsplit(text, "#", 2);
	g_auto(GStrv) parts = g_strsplit(with_line[0], "@", 2);
	const char *path = parts[1] ?: "app";
	bool named = *text != '?', in_kernel = g_str_equal(path, "[kernel]");
	g_autofree char *name =
		named ? g_strdup(parts[0]) : g_strconcat(path, "+0x", parts[0] + 1, NULL);
	uint32_t line = with_line[1] ? (uint32_t)atoi(with_line[1]) : 0;
	uint32_t module =
		STAGE_ONCE(stage_slot(stage, "module %s", path), module, .path = path,
			   .symbols = in_kernel && !named ? CAPTURE_SYMBOLS_UNREADABLE :
							    CAPTURE_SYMBOLS_EXPORTED,
			   .kind = in_kernel ? CAPTURE_MODULE_KERNEL : CAPTURE_MODULE_FILE);
	uint32_t function = STAGE_ONCE(stage_slot(stage, "function %s %u", name, module), function,
				       .name = name, .module = module, .named = named);
	uint32_t source =
		line ? STAGE_ONCE(stage_slot(stage, "source"), source, .path = "/src/app.c") : 0;

	return STAGE_ONCE(stage_slot(stage, "place %s %u", text, caller), place, function, source,
			  line, caller);
}

static inline enum capture_frame_kind stage_frame_kind(const char *text)
{
	return g_str_equal(text, "[runnable]")	? CAPTURE_FRAME_RUNNABLE :
	       g_str_equal(text, "[unsampled]") ? CAPTURE_FRAME_UNSAMPLED :
	       g_str_equal(text, "[kernel]")	? CAPTURE_FRAME_KERNEL :
	       g_str_equal(text, "[profiler]")	? CAPTURE_FRAME_PROFILER :
						  CAPTURE_FRAME_CODE;
}

/*
 * Frames are separated by `|`, outermost first, and calls inlined into one by `^`. One in brackets
 * has no place, and is what the reader names so.
 */
static inline uint32_t stage_stack(struct stage *stage, const char *text)
{
	g_auto(GStrv) frames = g_strsplit(text, "|", 0);
	uint32_t node = 0;

	for (char **next = frames; *next; next++) {
		g_auto(GStrv) calls = g_strsplit(*next, "^", 0);
		uint32_t place = 0, frame = CAPTURE_FRAME_TRUNCATED;

		if (**next == '[' && !g_str_equal(*next, "[truncated]")) {
			frame = STAGE_ONCE(stage_slot(stage, "frame %s", *next), frame,
					   .kind = stage_frame_kind(*next));
		} else if (**next != '[') {
			for (char **call = calls; *call; call++)
				place = stage_place(stage, *call, place);
			frame = STAGE_ONCE(stage_slot(stage, "frame %u", place), frame,
					   .place = place);
		}

		uint32_t *slot = stage_slot(stage, "node %u %u", node, frame);

		node = *slot = *slot ?:
				       capture_add_node(stage->writer,
							(struct capture_node){ node, frame });
	}
	return node;
}

static inline uint32_t stage_thread(struct stage *stage, struct capture_thread thread)
{
	uint32_t index = capture_add_thread(stage->writer, &thread);

	stage->thread_images[index] = thread.image;
	return index;
}

/* Starts a program, whose arguments are separated by spaces. Returns its main thread. */
static inline uint32_t stage_image(struct stage *stage, uint32_t process, const char *command,
				   bool measured)
{
	g_autofree char *bytes = g_strdelimit(g_strdup(command), " ", '\0');
	struct capture_image entry = {
		process, { bytes, strlen(command) + 1 }, 0, measured, measured
	};
	uint32_t image = capture_add_image(stage->writer, &entry);

	stage->images[image] = (struct staged_image){ .process = process,
						      .counted = measured,
						      .changed = measured };
	return stage_thread(stage, (struct capture_thread){ .image = image,
							    .tid = stage->pids[process],
							    .is_main = true });
}

/* The first process is the parent of the others. */
static inline uint32_t stage_process(struct stage *stage, uint32_t pid, uint64_t rss_bytes)
{
	struct capture_process entry = {
		.pid = pid,
		.ppid = stage->pids[1],
		.parent = stage->pids[1] ? 1 : 0,
		.ended = true,
		.peak_rss_bytes = rss_bytes,
		.rss = rss_bytes ? CAPTURE_RSS_FINAL : CAPTURE_RSS_UNKNOWN,
	};
	uint32_t process = capture_add_process(stage->writer, &entry);

	stage->pids[process] = pid;
	return process;
}

static inline uint32_t stage_start(struct stage *stage, uint32_t pid, const char *command)
{
	return stage_image(stage, stage_process(stage, pid, 0), command, true);
}

static inline void stage_note_peaks(struct stage *stage, uint32_t image)
{
	bool tree_peaks = stage->bytes > stage->peak_bytes;
	bool image_peaks = stage->images[image].bytes > stage->images[image].peak_bytes;

	stage->peak_bytes = MAX(stage->peak_bytes, stage->bytes);
	stage->images[image].peak_bytes =
		MAX(stage->images[image].peak_bytes, stage->images[image].bytes);
	for (uint32_t i = 1; i < STAGE_MAX; i++) {
		int64_t net = (int64_t)stage->rows[i].alloc_bytes - stage->rows[i].freed_bytes;

		if (tree_peaks) {
			stage->rows[i].net_at_tree_peak = net;
			stage->images[i].counted_at_peak = stage->images[i].counted;
		}
		if (image_peaks && stage->account_images[i] == image)
			stage->rows[i].net_at_image_peak = net;
	}
}

static inline uint32_t stage_account(struct stage *stage, uint32_t thread, const char *stack)
{
	uint32_t node = stage_stack(stage, stack);
	uint32_t *slot = stage_slot(stage, "account %u %u", thread, node);

	return *slot = *slot ?:
			       capture_add_account(stage->writer,
						   (struct capture_account){ thread, node, 0, 0 });
}

static inline uint32_t stage_event(struct stage *stage, struct capture_event event)
{
	return capture_add_event(stage->writer, &event);
}

static inline uint32_t stage_cpu(struct stage *stage, enum capture_sampler sampler,
				 bool sees_kernel, const char *problem)
{
	return stage_event(stage, (struct capture_event){ .name = "cpu",
							  .sampler = sampler,
							  .frequency = 1000,
							  .sees_kernel = sees_kernel,
							  .problem = problem });
}

/* `count` samples, a millisecond apart. */
static inline void stage_samples(struct stage *stage, uint32_t event, uint32_t thread,
				 const char *stack, uint64_t start_ms, uint64_t count,
				 uint64_t weight)
{
	uint32_t account = stage_account(stage, thread, stack);

	for (uint64_t ms = start_ms; ms < start_ms + count; ms++)
		capture_add_sample(stage->writer,
				   (struct capture_sample){ ms * MS, weight, account, event });
	stage->run.duration_ns = MAX(stage->run.duration_ns, (start_ms + count) * MS);
}

static inline uint32_t stage_cause(struct stage *stage, enum capture_cause_kind kind,
				   const char *call, const char *object)
{
	return STAGE_ONCE(stage_slot(stage, "cause %u %s %s", kind, call, object), cause, kind,
			  call, .object = object);
}

/* The cause of waits for that mutex. */
static inline uint32_t stage_lock(struct stage *stage, const char *name)
{
	uint32_t lock = STAGE_ONCE(stage_slot(stage, "lock %s", name), lock, .name = name);

	return STAGE_ONCE(stage_slot(stage, "cause %u", lock), cause, CAPTURE_CAUSE_LOCK,
			  .lock = lock);
}

/* Waits of the event of that name, between which it was awake for `awake_ns`. */
static inline void stage_waits(struct stage *stage, const char *name, uint32_t thread,
			       const char *stack, uint32_t cause, uint64_t from_ms, uint64_t to_ms,
			       uint64_t awake_ns)
{
	uint32_t event = STAGE_ONCE(stage_slot(stage, "event %s", name), event, name,
				    .sampler = CAPTURE_SAMPLER_PROC);
	uint32_t node = stage_stack(stage, stack);
	uint32_t *account = stage_slot(stage, "account %u %u %u", thread, node, cause);
	uint64_t ns = (to_ms - from_ms) * MS;

	*account = *account ?:
			      capture_add_account(stage->writer,
						  (struct capture_account){ thread, node, cause, 0 });
	capture_add_stretch(stage->writer,
			    &(struct capture_stretch){ from_ms * MS, ns, ns - awake_ns, 1, ns,
						       *account, event });
	stage->run.duration_ns = MAX(stage->run.duration_ns, to_ms * MS);
}

/* One unbroken wait. */
static inline void stage_wait(struct stage *stage, const char *name, uint32_t thread,
			      const char *stack, uint32_t cause, uint64_t from_ms, uint64_t to_ms)
{
	stage_waits(stage, name, thread, stack, cause, from_ms, to_ms, 0);
}

/* Allocates `count` blocks, or frees them if `count` is negative. */
static inline struct capture_heap_row *stage_alloc(struct stage *stage, uint32_t thread,
						   const char *stack, int64_t count, int64_t size)
{
	uint32_t account = stage_account(stage, thread, stack),
		 image = stage->thread_images[thread];
	struct capture_heap_row *row = &stage->rows[account];
	unsigned size_class = 0;

	while (size_class < CAPTURE_SIZE_CLASSES - 1 &&
	       (uint64_t)size > capture_size_limits[size_class])
		size_class++;
	row->account = account;
	stage->account_images[account] = image;
	if (count > 0) {
		row->allocs += count;
		row->alloc_bytes += count * size;
		row->allocs_by_size[size_class] += count;
	} else {
		row->frees -= count;
		row->freed_bytes -= count * size;
	}
	stage->bytes += count * size;
	stage->images[image].bytes += count * size;
	stage->images[image].changed = true;
	stage_note_peaks(stage, image);
	return row;
}

/* The thread's program exits or calls exec. */
/* The holdings, in MiB, end with one of no bytes. `image` is 0 for the tree. */
static inline void stage_resident(struct stage *stage, uint32_t image, uint64_t ms, uint32_t flags,
				  const struct capture_holding *holdings)
{
	g_autoptr(GArray) list = g_array_new(FALSE, FALSE, sizeof(*holdings));

	for (; holdings->bytes; holdings++) {
		g_array_append_vals(list, holdings, 1);
		g_array_index(list, struct capture_holding, list->len - 1).bytes <<= 20;
	}
	capture_add_holdings(stage->writer,
			     (struct capture_snapshot){ CAPTURE_SUBJECT_RESIDENT, image, ms * MS,
							.flags = flags },
			     list);
}

static inline void stage_leave(struct stage *stage, uint32_t thread)
{
	struct staged_image *image = &stage->images[stage->thread_images[thread]];

	stage->bytes -= image->bytes;
	image->counted = false;
	image->changed = true;
}

/* All that happened since the last call did so in this slice. */
static inline void stage_slice(struct stage *stage, uint64_t start_ms, uint64_t end_ms)
{
	struct capture_heap_image images[STAGE_MAX];
	struct capture_slice slice = { .start_ns = start_ms * MS,
				       .end_ns = end_ms * MS,
				       .peak_bytes = stage->peak_bytes,
				       .end_bytes = stage->bytes,
				       .images = images };

	for (uint32_t i = 1; i < STAGE_MAX; i++) {
		struct staged_image *image = &stage->images[i];

		if (stage->rows[i].account)
			capture_add_row(stage->writer, &stage->rows[i]);
		if (image->changed)
			images[slice.image_count++] = (struct capture_heap_image){
				i, image->peak_bytes, image->counted_at_peak, image->counted
			};
		stage->rows[i] = (struct capture_heap_row){ 0 };
		image->peak_bytes = image->bytes;
		image->counted_at_peak = image->counted;
		image->changed = false;
	}
	capture_add_slice(stage->writer, &slice);
	stage->peak_bytes = stage->bytes;
	stage->run.duration_ns = MAX(stage->run.duration_ns, slice.end_ns);
}

static inline void stage_free(struct stage *stage)
{
	capture_writer_free(stage->writer);
	g_hash_table_unref(stage->known);
	close(stage->fd);
	g_free(stage);
}

/* Frees the stage, and returns what it wrote. */
static inline struct capture *stage_finish(struct stage *stage)
{
	g_autoptr(GError) error = NULL;

	capture_update_run(stage->writer, 1, &stage->run);
	capture_writer_flush(stage->writer, &error);
	g_assert_no_error(error);

	struct capture *capture = capture_open_fd(stage->fd, "staged", &error);

	g_assert_no_error(error);
	stage_free(stage);
	return capture;
}
