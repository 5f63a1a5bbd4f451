#include "collector/daemon/drain.h"

#include "collector/base/crew.h"
#include "collector/daemon/resident.h"
#include "collector/daemon/timeline_books.h"

#define RUNS_PER_HEARTBEAT 1024

struct ring {
	struct source source;	      /* without an image while the slot is free */
	struct ring_control *control; /* NULL until the slot is first used */
	uint32_t mapped_size;
	uint32_t head, tail;		     /* as last read, and as last published */
	uint32_t unread_size;		     /* at the start of this drain */
	uint32_t touched_size, scratch_size; /* the most that each has been */
	bool is_damaged;
	bool is_held; /* its writer waits for a scan */
};

struct drain {
	const struct shared *shared;
	struct ledger *ledger;
	struct processes *processes;
	struct sampling_run *sampling;
	GPtrArray *rings;
	GPtrArray *queue; /* a binary heap of the rings that have records, the earliest first */
	struct gearbox gearbox;
	uint64_t lost_events;
	bool has_held_rings;
};

static void ring_free(void *data)
{
	struct ring *ring = data;

	if (ring->control)
		munmap(ring->control, ring->mapped_size);
	source_deinit(&ring->source);
	g_free(ring);
}

struct drain *drain_new(const struct shared *shared, struct ledger *ledger,
			struct processes *processes, struct sampling_run *sampling)
{
	struct drain *drain = g_new(struct drain, 1);

	*drain = (struct drain){
		.shared = shared,
		.ledger = ledger,
		.processes = processes,
		.sampling = sampling,
		.rings = g_ptr_array_new_with_free_func(ring_free),
		.queue = g_ptr_array_new(),
		.gearbox = { .heap = &ledger->heap, .core_count = crew_count_cores() },
	};
	return drain;
}

void drain_free(struct drain *drain)
{
	g_ptr_array_unref(drain->rings);
	g_ptr_array_unref(drain->queue);
	gearbox_deinit(&drain->gearbox);
	g_free(drain);
}

struct gearbox *drain_gearbox(struct drain *drain)
{
	return &drain->gearbox;
}

static const char *at(const struct ring *ring, uint32_t position)
{
	return (const char *)ring->control + position;
}

static uint32_t position_of(const struct ring *ring)
{
	return (uint32_t)(ring->source.next - at(ring, 0));
}

/* More than one a nanosecond is no count: the host has written over it. That loses one at least. */
static uint64_t read_losses(const struct drain *drain, _Atomic uint64_t *counter)
{
	uint64_t count = atomic_load(counter);

	return !count || count < monotonic_ns() - drain->ledger->clock.start_ns ? count : 1;
}

/* Makes the slot ready for another image. Its first pages stay, which spares that one their cost.
 */
static void release_slot(struct drain *drain, struct ring *ring, uint32_t index)
{
	if (ring->control) {
		uint32_t size = atomic_load(&ring->control->size);

		drain->lost_events += read_losses(drain, &ring->control->lost_events);
		atomic_fetch_sub(&drain->shared->header->grown_bytes,
				 MAX(size, RING_FIRST_SIZE) - RING_FIRST_SIZE);
		if (ring->mapped_size > RING_FIRST_SIZE)
			madvise((char *)ring->control + RING_FIRST_SIZE,
				ring->mapped_size - RING_FIRST_SIZE, MADV_REMOVE);
		memset(ring->control, 0, sizeof(*ring->control));
	}
	source_deinit(&ring->source);
	*ring = (struct ring){ .control = ring->control, .mapped_size = ring->mapped_size };
	atomic_store(&drain->shared->header->ring_owners[index], 0);
}

static bool map_ring(const struct drain *drain, struct ring *ring, uint32_t index, uint32_t size)
{
	size = CLAMP(size, RING_FIRST_SIZE, drain->shared->layout.slot_size) & -RING_FIRST_SIZE;
	if (size <= ring->mapped_size)
		return true;

	void *start = ring->control ? sys_address(sys(mremap, ring->control, ring->mapped_size,
						      size, MREMAP_MAYMOVE)) :
				      shared_map_ring(drain->shared, index, size);

	if (start) {
		ring->control = start;
		ring->mapped_size = size;
	}
	return start != NULL;
}

static void mark_damaged(struct drain *drain, struct ring *ring)
{
	if (!ring->is_damaged && ring->source.image->process)
		process_add_gap(drain->processes, ring->source.image->process,
				OBSTACLE_RING_DAMAGED);
	drain->lost_events += !ring->is_damaged;
	ring->is_damaged = true;
	/* From here on the records are dropped, so that the writer never waits for good. */
	ring->source.next = ring->source.end = at(ring, ring->head);
}

static void note_touched(struct ring *ring, uint32_t position)
{
	uint32_t size = (position + MACHINE_PAGE_SIZE - 1) & -MACHINE_PAGE_SIZE;
	uint32_t scratch_size = atomic_load(&ring->control->scratch_size);

	ring->source.image->ring_bytes += MAX(size, ring->touched_size) - ring->touched_size;
	ring->source.image->scratch_bytes +=
		MAX(scratch_size, ring->scratch_size) - ring->scratch_size;
	ring->touched_size = MAX(ring->touched_size, size);
	ring->scratch_size = MAX(ring->scratch_size, scratch_size);
}

/* Takes in hand what the ring holds. Returns how many bytes that is, or -1 without memory. */
static int64_t load_ring(struct drain *drain, struct ring *ring, uint32_t index)
{
	struct source *source = &ring->source;

	if (source->image && source->image->phase == IMAGE_OVER)
		release_slot(drain, ring, index);
	if (!source->image) {
		uint32_t owner = atomic_load(&drain->shared->header->ring_owners[index]);

		if (!owner)
			return 0;
		if (!map_ring(drain, ring, index, 0))
			return -1;
		source_init(source, processes_image(drain->processes, owner));
		ring->tail = RING_START;
	}
	/* Pairs with the release store in ring_commit(), which follows any store to the size. */
	ring->head = atomic_load_explicit(&ring->control->head, memory_order_acquire) ?: RING_START;
	if (!map_ring(drain, ring, index, atomic_load(&ring->control->size)))
		return -1;

	uint32_t end = ring->head < ring->tail ? ring->mapped_size : ring->head;

	source->next = at(ring, ring->tail);
	source->end = at(ring, end);
	if (ring->is_damaged || ring->head < RING_START || ring->head > ring->mapped_size ||
	    ring->head % sizeof(uint64_t) || source->image->phase == IMAGE_OVER) {
		mark_damaged(drain, ring);
		return 0;
	}
	note_touched(ring, MAX(ring->head, ring->tail));
	if (source->image->process && source->image->process->image == source->image)
		resident_note_early(source->image->process,
				    atomic_load(&ring->control->early_peak_rss));
	return end - ring->tail + (ring->head < ring->tail ? ring->head : 0);
}

static void sift_down(struct ring **queue, guint count, guint index)
{
	struct ring *moving = queue[index];

	for (guint child; (child = 2 * index + 1) < count; index = child) {
		child += child + 1 < count &&
			 queue[child + 1]->source.ticks < queue[child]->source.ticks;
		if (moving->source.ticks <= queue[child]->source.ticks)
			break;
		queue[index] = queue[child];
	}
	queue[index] = moving;
}

/* Returns whether the ring has more. */
static bool apply_run(struct drain *drain, struct ring *ring, uint64_t limit_ticks)
{
	struct source *source = &ring->source;
	enum source_stop stop = source_apply(source, drain->ledger, drain->processes, limit_ticks);

	if (likely(stop == SOURCE_LATER))
		return true;

	bool expects_wrap = source->end != at(ring, ring->head);

	if (stop == SOURCE_WRAPS && expects_wrap) {
		uint32_t size = atomic_load(&ring->control->size);

		note_touched(ring, MIN(size, ring->mapped_size));
		source->next = at(ring, RING_START);
		source->end = at(ring, ring->head);
		return true;
	}
	if (stop != SOURCE_EMPTY || expects_wrap)
		mark_damaged(drain, ring);
	return false;
}

static void merge_rings(struct drain *drain, uint64_t until_ticks)
{
	struct ring **queue = (struct ring **)drain->queue->pdata;
	struct heap *heap = &drain->ledger->heap;
	guint count = drain->queue->len;

	drain->ledger->timeline->until_ticks = until_ticks;
	for (unsigned runs = 1; count && queue[0]->source.ticks <= until_ticks; runs++) {
		heap_advance(heap, queue[0]->source.ticks);

		uint64_t limit = MIN(until_ticks, heap->end_ticks - 1);

		for (guint i = 1; i < MIN(count, 3); i++)
			limit = MIN(limit, queue[i]->source.ticks);
		if (!apply_run(drain, queue[0], limit))
			queue[0] = queue[--count];
		sift_down(queue, count, 0);
		if (runs % RUNS_PER_HEARTBEAT == 0)
			shared_beat(drain->shared);
	}
	drain->queue->len = count;
}

static void engage_gear(struct drain *drain)
{
	struct ring **queue = (struct ring **)drain->queue->pdata;
	const struct ring *fullest = NULL;
	uint64_t size = 0, beside_size = 0;

	for (guint i = 0; i < drain->queue->len; i++)
		if (!fullest || queue[i]->unread_size > fullest->unread_size)
			fullest = queue[i];
	for (guint i = 0; i < drain->queue->len; i++) {
		size += queue[i]->unread_size;
		if (queue[i]->source.image != fullest->source.image)
			beside_size += queue[i]->unread_size;
	}
	gearbox_engage(&drain->gearbox, size, beside_size);
}

static void merge(struct drain *drain, uint64_t until_ticks)
{
	engage_gear(drain);
	for (guint i = drain->queue->len / 2; i--;)
		sift_down((struct ring **)drain->queue->pdata, drain->queue->len, i);
	for (uint64_t ticks; (ticks = sampling_next_ticks(drain->sampling)) <= until_ticks;) {
		merge_rings(drain, ticks);
		sampling_apply_next(drain->sampling, drain->processes);
	}
	merge_rings(drain, until_ticks);
	gearbox_release(&drain->gearbox);
}

/* No look finds a thread in such a wait, since the collector is busy for as long as it lasts. */
static void wake_writer(const struct drain *drain, struct ring *ring, _Atomic uint32_t *word)
{
	uint64_t since = atomic_exchange(&ring->control->held_since, 0);
	uint64_t now = tree_ticks(&drain->shared->layout);

	if (since && since < now && ring->source.thread)
		ring->source.thread->held_ns += clock_to_ns(&drain->ledger->clock, now - since);
	futex_wake(word);
}

static void publish_tail(const struct drain *drain, struct ring *ring, uint64_t latest_ticks)
{
	/* A time that has not come would hold the ring up until it has. */
	ring->source.ticks = MIN(ring->source.ticks, latest_ticks);
	if (!ring->source.image || position_of(ring) == ring->tail)
		return;
	ring->tail = position_of(ring);
	/* Pairs with wait_for_reader()'s store to the flag and load of tail: one sees the other. */
	atomic_store(&ring->control->tail, ring->tail);
	if (atomic_load(&ring->control->writer_waits)) {
		atomic_store(&ring->control->writer_waits, 0);
		wake_writer(drain, ring, &ring->control->tail);
	}
}

struct drain_result drain_rings(struct drain *drain)
{
	struct tree_header *header = drain->shared->header;

	/* Writers that take no stamps note the time once more. */
	tree_pulse(header);

	struct drain_result result = { .ticks = clock_read(&drain->ledger->clock) };
	uint32_t used = atomic_load(&header->rings_used);
	uint32_t count = MIN(used, drain->shared->layout.ring_count);

	while (drain->rings->len < count)
		g_ptr_array_add(drain->rings, g_new0(struct ring, 1));
	g_ptr_array_set_size(drain->queue, 0);
	for (uint32_t i = 0; i < drain->rings->len; i++) {
		struct ring *ring = drain->rings->pdata[i];
		int64_t size = load_ring(drain, ring, i);

		if (size < 0)
			return (struct drain_result){ result.ticks, .is_out_of_memory = true };
		if (size)
			g_ptr_array_add(drain->queue, ring);
		ring->unread_size = (uint32_t)size;
		result.fullest = MAX(result.fullest, ring->unread_size);
	}

	uint64_t latest_ticks = tree_ticks(&drain->shared->layout);

	sampling_collect(drain->sampling);
	merge(drain, result.ticks);
	heap_advance(&drain->ledger->heap, result.ticks);
	for (uint32_t i = 0; i < drain->rings->len; i++)
		publish_tail(drain, drain->rings->pdata[i], latest_ticks);
	return result;
}

bool drain_take_wishes(struct drain *drain)
{
	for (uint32_t i = 0; i < drain->rings->len; i++) {
		struct ring *ring = drain->rings->pdata[i];
		struct image *image = ring->source.image;
		uint32_t wish = image ? atomic_load(&ring->control->scan_wish) : SCAN_NOT_WISHED;

		ring->is_held =
			wish && (wish != SCAN_FOR_LEAKS || ring->is_damaged) &&
			(ring->is_damaged || atomic_load(&ring->control->head) == ring->tail);
		if (ring->is_held)
			image->scan_wish = MAX(image->scan_wish, MIN(wish, SCAN_BEFORE_END));
		drain->has_held_rings |= ring->is_held;
	}
	return drain->has_held_rings;
}

void drain_grant_wishes(struct drain *drain)
{
	for (uint32_t i = 0; drain->has_held_rings && i < drain->rings->len; i++) {
		struct ring *ring = drain->rings->pdata[i];

		if (ring->is_held) {
			ring->is_held = false;
			ring->source.image->scan_wish = SCAN_NOT_WISHED;
			atomic_store(&ring->control->scan_wish, SCAN_NOT_WISHED);
			wake_writer(drain, ring, &ring->control->scan_wish);
		}
	}
	drain->has_held_rings = false;
}

void drain_end_leak_scan(struct drain *drain, const struct image *image)
{
	for (uint32_t i = 0; i < drain->rings->len; i++) {
		struct ring *ring = drain->rings->pdata[i];
		uint32_t wish = SCAN_FOR_LEAKS;

		if (ring->control && (!image || ring->source.image == image) &&
		    atomic_compare_exchange_strong(&ring->control->scan_wish, &wish,
						   SCAN_NOT_WISHED))
			wake_writer(drain, ring, &ring->control->scan_wish);
	}
}

uint64_t drain_largest_release(const struct drain *drain, const struct image *image)
{
	uint64_t largest = 0;

	for (uint32_t i = 0; i < drain->rings->len; i++) {
		const struct ring *ring = drain->rings->pdata[i];

		if (ring->source.image == image)
			largest = MAX(largest, ring->source.released.block.size);
	}
	return largest;
}

GArray *drain_own_ranges(const struct drain *drain, const struct image *image)
{
	GArray *ranges = g_array_new(FALSE, FALSE, sizeof(struct address_range));

	for (uint32_t i = 0; image && i < drain->rings->len; i++) {
		const struct ring *ring = drain->rings->pdata[i];

		if (ring->source.image == image)
			g_array_append_vals(ranges, ring->control->own, OWN_RANGES);
	}
	return ranges;
}

uint64_t drain_lost_events(const struct drain *drain)
{
	uint64_t count =
		drain->lost_events + read_losses(drain, &drain->shared->header->lost_events);

	for (uint32_t i = 0; i < drain->rings->len; i++) {
		const struct ring *ring = drain->rings->pdata[i];

		if (ring->control)
			count += read_losses(drain, &ring->control->lost_events);
	}
	return count;
}

void drain_note_needs(const struct drain *drain, struct needs *needs)
{
	for (uint32_t i = 0; i < drain->rings->len; i++) {
		const struct source *source = &((struct ring *)drain->rings->pdata[i])->source;

		if (source->image && source->image->roster)
			indexes_add(needs->images, source->image->roster->index);
		if (source->thread)
			indexes_add(needs->threads, source->thread->heap.index);
		/* A realloc or a munmap may yet fail. */
		indexes_add(needs->accounts, source->released.block.account);
		for (guint j = 0; source->unmapped && j < source->unmapped->len; j++)
			mapped_range_note_needs(
				&g_array_index(source->unmapped, struct mapped_range, j), needs);
	}
}
