#include "collector/daemon/drain.h"

#include "collector/base/crew.h"
#include "collector/daemon/ring.h"
#include "collector/daemon/timeline/timeline_books.h"

#define RUNS_PER_HEARTBEAT 1024

struct drain {
	struct ring_setting setting;
	struct sampling_run *sampling;
	GPtrArray *rings;
	GPtrArray *queue; /* a binary heap of the rings that have records, the earliest first */
	struct gearbox gearbox;
	bool has_held_rings;
	bool is_closed; /* `setting` then has all losses */
};

struct drain *drain_new(const struct shared *shared, struct ledger *ledger,
			struct processes *processes, struct sampling_run *sampling)
{
	struct drain *drain = g_new(struct drain, 1);

	*drain = (struct drain){
		.setting = { shared, ledger, processes, 0 },
		.sampling = sampling,
		.rings = g_ptr_array_new_with_free_func((GDestroyNotify)ring_free),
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

static void merge_rings(struct drain *drain, uint64_t until_ticks)
{
	struct ring **queue = (struct ring **)drain->queue->pdata;
	struct heap *heap = &drain->setting.ledger->heap;
	guint count = drain->queue->len;

	drain->setting.ledger->timeline->until_ticks = until_ticks;
	for (unsigned runs = 1; count && queue[0]->source.ticks <= until_ticks; runs++) {
		heap_advance(heap, queue[0]->source.ticks);

		uint64_t limit = MIN(until_ticks, heap->end_ticks - 1);

		for (guint i = 1; i < MIN(count, 3); i++)
			limit = MIN(limit, queue[i]->source.ticks);
		if (!ring_apply(queue[0], limit))
			queue[0] = queue[--count];
		sift_down(queue, count, 0);
		if (runs % RUNS_PER_HEARTBEAT == 0)
			shared_beat(drain->setting.shared);
	}
	drain->queue->len = count;
}

static void engage_gear(struct drain *drain)
{
	struct ring **queue = (struct ring **)drain->queue->pdata;
	guint fullest = 0;
	uint64_t size = 0, beside_size = 0;

	for (guint i = 0; i < drain->queue->len; i++)
		if (queue[i]->unread_size > queue[fullest]->unread_size)
			fullest = i;
	for (guint i = 0; i < drain->queue->len; i++) {
		size += queue[i]->unread_size;
		if (queue[i]->source.image != queue[fullest]->source.image)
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
		sampling_apply_next(drain->sampling, drain->setting.processes);
	}
	merge_rings(drain, until_ticks);
	gearbox_release(&drain->gearbox);
}

bool drain_load_rings(struct drain *drain)
{
	uint32_t used = atomic_load(&drain->setting.shared->header->rings_used);
	uint32_t count = MIN(used, drain->setting.shared->layout.ring_count);

	while (drain->rings->len < count)
		g_ptr_array_add(drain->rings, ring_new(&drain->setting, drain->rings->len));
	for (uint32_t i = 0; i < drain->rings->len; i++)
		if (!ring_load(drain->rings->pdata[i]))
			return false;
	return true;
}

struct drain_result drain_rings(struct drain *drain)
{
	/* Writers that take no stamps note the time once more. */
	tree_pulse(drain->setting.shared->header);

	struct drain_result result = { .ticks = clock_read(&drain->setting.ledger->clock) };

	if (!drain_load_rings(drain))
		return (struct drain_result){ result.ticks, .is_out_of_memory = true };
	g_ptr_array_set_size(drain->queue, 0);
	for (uint32_t i = 0; i < drain->rings->len; i++) {
		struct ring *ring = drain->rings->pdata[i];

		if (ring->unread_size)
			g_ptr_array_add(drain->queue, ring);
		result.fullest = MAX(result.fullest, ring->unread_size);
	}

	uint64_t latest_ticks = tree_ticks(&drain->setting.shared->layout);

	sampling_collect(drain->sampling);
	merge(drain, result.ticks);
	heap_advance(&drain->setting.ledger->heap, result.ticks);
	for (uint32_t i = 0; i < drain->rings->len; i++) {
		struct ring *ring = drain->rings->pdata[i];

		/* A time that has not come would hold the ring up until it has. */
		ring->source.ticks = MIN(ring->source.ticks, latest_ticks);
		ring_publish_tail(ring);
	}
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
			ring_wake_writer(ring, &ring->control->scan_wish);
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
			ring_wake_writer(ring, &ring->control->scan_wish);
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
	if (drain->is_closed)
		return drain->setting.lost_events;

	uint64_t count =
		drain->setting.lost_events +
		ring_read_losses(&drain->setting, &drain->setting.shared->header->lost_events);

	for (uint32_t i = 0; i < drain->rings->len; i++) {
		const struct ring *ring = drain->rings->pdata[i];

		if (ring->control)
			count += ring_read_losses(&drain->setting, &ring->control->lost_events);
	}
	return count;
}

void drain_close(struct drain *drain)
{
	drain->setting.lost_events = drain_lost_events(drain);
	drain->is_closed = true;
	atomic_store(&drain->setting.shared->header->state, TREE_CLOSED);
	tree_pulse(drain->setting.shared->header);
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
