#include "collector/daemon/heap/backlog.h"

#include "collector/base/crew.h"

enum { EVENTS_MAX = 1 << 17 };
/* Fewer take less time than waking a thread does. */
enum { EVENTS_PER_THREAD = 4096 };
/* More would only wait for the thread that reads the rings. */
enum { THREADS_MAX = 16 };
/* Far enough ahead for a fetch from main memory. */
enum { PREFETCH_EVENTS = 48 };
/* An allocation may first free the block that it replaces. */
enum { SEQUENCES_PER_EVENT = 2 };
#define ROW_WANTED UINT32_MAX

/* Events of one image, with no other's between them. */
struct backlog_run {
	uint32_t first, end;
	uint32_t next; /* the image's next run, or 0 */
	uint32_t lane;
	uint32_t wanted_rows;
	uint32_t highest;     /* the first event at which it has risen by `rise` */
	int64_t change, rise; /* in bytes, since its start */
};

/* One image's part of the backlog. */
struct lane {
	struct heap_image *image;
	uint32_t first_run, last_run;
	GArray *replaced;    /* struct block */
	GArray *wanted_rows; /* uint32_t: accounts, in the order of their first events */
	uint32_t added_rows;
};

struct backlog *backlog_new(struct heap *heap, unsigned core_count)
{
	struct backlog *backlog = g_new(struct backlog, 1);

	*backlog = (struct backlog){
		.lanes = g_array_new(FALSE, FALSE, sizeof(struct lane)),
		.heap = heap,
		.crew = crew_new(MIN(core_count, THREADS_MAX)),
	};
	return backlog;
}

void backlog_free(struct backlog *backlog)
{
	crew_free(backlog->crew);
	g_array_unref(backlog->lanes);
	g_free(backlog->runs);
	g_free(backlog->events);
	g_free(backlog);
}

void backlog_open(struct backlog *backlog, bool is_shared)
{
	/* One thread's share also fits in its core's cache. */
	uint32_t count = is_shared ? EVENTS_MAX : EVENTS_PER_THREAD;

	if (count > backlog->capacity) {
		backlog->capacity = count;
		g_free(backlog->events);
		backlog->events = g_new0(struct backlog_event, count + PREFETCH_EVENTS);
		backlog->runs = g_renew(struct backlog_run, backlog->runs, count + 1);
	}
	backlog->next = backlog->run_start = backlog->events;
	backlog->end = backlog->events + count;
	backlog->heap->backlog = backlog;
}

void backlog_close(struct backlog *backlog)
{
	backlog_settle(backlog);
	backlog->heap->backlog = NULL;
}

bool backlog_may_pass(enum wire_message_type type)
{
	switch (type) {
	case MESSAGE_MODULE:
	case MESSAGE_FRAME:
	case MESSAGE_SAMPLE:
	case MESSAGE_MAP:
	case MESSAGE_UNMAP:
	case MESSAGE_LOCK_DONE:
	case MESSAGE_LOCK_RELEASE:
	case MESSAGE_TIMELINE:
	case MESSAGE_POOL_ALLOC:
	case MESSAGE_POOL_FREE:
	case MESSAGE_POOL_DISCARD:
		return true;
	default:
		return false;
	}
}

static struct lane *lane_at(const struct backlog *backlog, unsigned index)
{
	return &g_array_index(backlog->lanes, struct lane, index);
}

static void close_run(struct backlog *backlog)
{
	struct heap_image *image = backlog->image;

	if (backlog->next == backlog->run_start)
		return;

	uint32_t index = ++backlog->run_count;

	if (image->lane) {
		backlog->runs[lane_at(backlog, image->lane - 1)->last_run].next = index;
	} else {
		struct lane lane = { .image = image,
				     .first_run = index,
				     .replaced = g_array_new(FALSE, FALSE, sizeof(struct block)),
				     .wanted_rows = g_array_new(FALSE, FALSE, sizeof(uint32_t)) };

		image->lane = g_array_append_val(backlog->lanes, lane)->len;
	}
	lane_at(backlog, image->lane - 1)->last_run = index;
	backlog->runs[index] =
		(struct backlog_run){ .first = (uint32_t)(backlog->run_start - backlog->events),
				      .end = (uint32_t)(backlog->next - backlog->events),
				      .lane = image->lane - 1 };
	backlog->run_start = backlog->next;
}

void backlog_turn_to(struct backlog *backlog, struct heap_image *image)
{
	if (image != backlog->image)
		close_run(backlog);
	backlog->image = image;
}

/* An account is one image's alone, so no other thread looks at its place in the table. */
static ALWAYS_INLINE void want_row(uint32_t *row_of_account, struct lane *lane,
				   struct backlog_run *run, uint32_t account)
{
	if (likely(row_of_account[account]))
		return;
	row_of_account[account] = ROW_WANTED;
	g_array_append_vals(lane->wanted_rows, &(uint32_t){ account }, 1);
	run->wanted_rows++;
}

static void look_up_run(const struct backlog *backlog, struct lane *lane, struct backlog_run *run)
{
	uint32_t *row_of_account = (uint32_t *)backlog->heap->row_of_account->data;
	struct backlog_event *event = backlog->events + run->first, *highest = event;
	struct blocks *blocks = &lane->image->blocks;
	uint64_t change = 0;
	int64_t rise = 0;

	for (const struct backlog_event *end = backlog->events + run->end; event < end; event++) {
		blocks_prefetch(blocks, event[PREFETCH_EVENTS].address);
		if (event->kind != WIRE_ALLOC) {
			struct block freed = blocks_take(blocks, event->address);

			event->size = freed.size;
			event->account = freed.account;
			change -= freed.size;
			if (likely(freed.account))
				want_row(row_of_account, lane, run, freed.account);
			continue;
		}

		struct block replaced = blocks_put(blocks, event->address,
						   (struct block){ event->size, event->account });

		if (unlikely(replaced.account)) {
			event->has_replaced = true;
			change -= replaced.size;
			g_array_append_vals(lane->replaced,
					    &(struct block){ replaced.size, replaced.account }, 1);
			want_row(row_of_account, lane, run, replaced.account);
		}
		want_row(row_of_account, lane, run, event->account);
		change += event->size;
		highest = (int64_t)change > rise ? event : highest;
		rise = MAX(rise, (int64_t)change);
	}
	run->change = (int64_t)change;
	run->rise = rise;
	run->highest = (uint32_t)(highest - backlog->events);
}

static void look_up_lane(void *data, unsigned index)
{
	const struct backlog *backlog = data;
	struct lane *lane = lane_at(backlog, index);

	for (uint32_t i = lane->first_run; i; i = backlog->runs[i].next)
		look_up_run(backlog, lane, &backlog->runs[i]);
}

/* The heap's sequence number after so many events of the backlog. */
static uint64_t sequence_after(const struct backlog *backlog, uint32_t count)
{
	return backlog->heap->sequence + (uint64_t)count * SEQUENCES_PER_EVENT;
}

/* What the images share: the tree's height, and the array of rows. */
static void join_runs(struct backlog *backlog)
{
	struct heap *heap = backlog->heap;

	for (uint32_t i = 1; i <= backlog->run_count; i++) {
		const struct backlog_run *run = &backlog->runs[i];
		struct lane *lane = lane_at(backlog, run->lane);

		for (uint32_t j = 0; j < run->wanted_rows; j++)
			heap_add_row(heap, g_array_index(lane->wanted_rows, uint32_t,
							 lane->added_rows++));
		if (!lane->image->is_counted)
			continue;
		heap_height_add(&heap->tree, (uint64_t)run->rise,
				sequence_after(backlog, run->highest + 1));
		heap->tree.bytes += (uint64_t)run->change - (uint64_t)run->rise;
	}
}

/*
 * The tree's peak may still lie ahead. A row then copies its balance at each change, and for the
 * last time at its first change after the peak, which is the copy that counts.
 */
static void book_lane(void *data, unsigned index)
{
	const struct backlog *backlog = data;
	const struct lane *lane = lane_at(backlog, index);
	const struct block *replaced = (const struct block *)lane->replaced->data;
	struct heap_image *image = lane->image;
	struct heap heap = *backlog->heap;

	/* Nothing can pass this, so the peak stays where join_runs() has found it. */
	heap.tree.peak_bytes = UINT64_MAX;
	for (uint32_t i = lane->first_run; i; i = backlog->runs[i].next) {
		for (uint32_t j = backlog->runs[i].first, end = backlog->runs[i].end; j < end;
		     j++) {
			const struct backlog_event *event = &backlog->events[j];
			struct block block = { event->size, event->account };

			heap_prefetch_row(&heap, event[PREFETCH_EVENTS].account);
			heap.sequence = sequence_after(backlog, j);
			if (event->kind != WIRE_ALLOC) {
				source_note_free(
					event->source, event->kind, event->address,
					heap_book_free(&heap, image, event->address, block));
				continue;
			}
			if (unlikely(event->has_replaced))
				heap_note_unseen_free(&heap, image, *replaced++);
			heap_book_allocation(&heap, image, block)->thread->last_block =
				event->address;
		}
	}
}

void backlog_settle(struct backlog *backlog)
{
	uint32_t count = (uint32_t)(backlog->next - backlog->events);
	unsigned threads = count / EVENTS_PER_THREAD;

	if (!count)
		return;
	close_run(backlog);
	crew_run(backlog->crew, threads, look_up_lane, backlog, backlog->lanes->len);
	join_runs(backlog);
	crew_run(backlog->crew, threads, book_lane, backlog, backlog->lanes->len);
	backlog->heap->sequence = sequence_after(backlog, count);
	for (guint i = 0; i < backlog->lanes->len; i++) {
		struct lane *lane = lane_at(backlog, i);

		lane->image->lane = 0;
		g_array_unref(lane->replaced);
		g_array_unref(lane->wanted_rows);
	}
	g_array_set_size(backlog->lanes, 0);
	backlog->run_count = 0;
	backlog->next = backlog->run_start = backlog->events;
}
