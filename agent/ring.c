#include "agent/ring.h"

#include "agent/filters.h"
#include "agent/memory.h"
#include "agent/resident.h"
#include "agent/writer.h"

/* How far the writer goes between two looks at the reader. */
#define STRIDE (32u << 10)
/* Always free for a WIRE_WRAP, and keeps a full ring from looking empty. */
#define SLACK ((uint32_t)sizeof(uint64_t))

static int claim_slot(struct tree_header *header)
{
	for (uint32_t index = 0; index < agent.tree.layout.ring_count; index++) {
		uint32_t owner = atomic_load(&header->ring_owners[index]);

		if (owner ||
		    !atomic_compare_exchange_strong(&header->ring_owners[index], &owner, image.id))
			continue;
		for (uint32_t used = atomic_load(&header->rings_used); used <= index;)
			atomic_compare_exchange_weak(&header->rings_used, &used, index + 1);
		return (int)index;
	}
	return -1;
}

/*
 * The host keeps no descriptor of ours, and may have no way to get one. But mremap() with an old
 * size of zero copies the header's mapping, and the copy can be pointed elsewhere in the file.
 */
static void *map_slot(uint64_t offset, size_t size)
{
	char *copy = sys_address(sys(mremap, agent.header, 0, size, MREMAP_MAYMOVE));

	if (!copy ||
	    (!(agent.forbidden & FORBIDS_REMAPPING) &&
	     !sys(remap_file_pages, copy, size, 0, offset / MACHINE_PAGE_SIZE, MAP_NONBLOCK)))
		return copy;
	sys(munmap, copy, size);
	copy = sys_address(sys(mremap, agent.header, 0, offset + size, MREMAP_MAYMOVE));
	if (!copy)
		return NULL;
	sys(munmap, copy, offset);
	return copy + offset;
}

/* The kernel keeps one high-water mark, in which the rings would hide the host's own. */
static void note_peak_rss(struct ring *ring)
{
	uint64_t peak_bytes = resident_growth() ? resident_mark() : 0;
	/* Afterwards, since other rings may have grown before the mark was read. */
	uint64_t ring_bytes = atomic_fetch_add(&image.ring_bytes, ring->size);

	if (peak_bytes > ring_bytes)
		atomic_store(&ring->control->early_peak_rss, peak_bytes - ring_bytes);
}

bool ring_open(struct ring *ring)
{
	int index = claim_slot(agent.header);

	if (index < 0)
		return false;

	char *start =
		map_slot(tree_ring_offset(&agent.tree.layout, (uint32_t)index), RING_FIRST_SIZE);

	/* A slot that could not be mapped goes back with the image's others. */
	if (!start)
		return false;
	memory_unlock(start, RING_FIRST_SIZE);
	*ring = (struct ring){
		.cursor = start + RING_START,
		.limit = start + RING_START,
		.control = (struct ring_control *)start,
		.size = RING_FIRST_SIZE,
		.max_size = agent.tree.layout.slot_size,
		.image = image.id,
	};
	/* Ever more rarely, since the kernel goes through all threads for it. */
	if (__builtin_popcount(atomic_load(&image.writer_count)) == 1)
		note_peak_rss(ring);
	else
		atomic_fetch_add(&image.ring_bytes, ring->size);
	resident_declare_own((struct writer *)((char *)ring - offsetof(struct writer, ring)));
	atomic_store(&ring->control->tail, RING_START);
	atomic_store(&ring->control->size, ring->size);
	return true;
}

void ring_disown(struct ring *ring)
{
	if (!ring->is_moving)
		memory_map(ring->control, ring->size, MAP_FIXED);
}

/* `wanted` is the size of the record in hand, for which there must be room in the end. */
static bool grow(struct ring *ring, size_t wanted)
{
	_Atomic uint32_t *grown_bytes = &agent.header->grown_bytes;
	size_t used = (size_t)(ring->cursor - (char *)ring->control);
	char *start = NULL;
	bool is_within_budget = atomic_fetch_add(grown_bytes, ring->size) < TREE_GROWTH_MAX;

	if ((is_within_budget && !agent.confined) || wanted >= ring->size / 4) {
		ring->is_moving = true;
		start = sys_address(
			sys(mremap, ring->control, ring->size, ring->size * 2, MREMAP_MAYMOVE));
		ring->max_size = start ? ring->max_size : ring->size;
	}
	if (!start) {
		ring->is_moving = false;
		atomic_fetch_sub(grown_bytes, ring->size);
		return false;
	}
	ring->control = (struct ring_control *)start;
	ring->cursor = ring->limit = start + used;
	note_peak_rss(ring);
	ring->size *= 2;
	atomic_signal_fence(memory_order_seq_cst);
	ring->has_waited = ring->is_moving = false;
	atomic_store(&ring->control->size, ring->size);
	return true;
}

bool ring_await(struct ring *ring, _Atomic uint32_t *word, uint32_t value)
{
	atomic_store(&ring->control->held_since, tree_ticks(&agent.tree.layout));
	tree_ring_doorbell(agent.header);

	bool has_changed = tree_wait(agent.header, word, value);

	atomic_store(&ring->control->held_since, 0);
	return has_changed;
}

static bool wait_for_reader(struct ring *ring, uint32_t tail)
{
	ring->has_waited = true;
	/* Pairs with the collector's store to tail and load of this flag: one sees the other. */
	atomic_store(&ring->control->writer_waits, 1);
	return ring_await(ring, &ring->control->tail, tail);
}

bool ring_make_room(struct ring *ring, size_t size)
{
	while (ring->image == image.id && tree_is_recording(agent.header)) {
		char *start = (char *)ring->control;
		uint32_t head = (uint32_t)(ring->cursor - start);
		uint32_t tail = atomic_load(&ring->control->tail);
		bool has_wrapped = tail > head;
		uint32_t end = (has_wrapped && tail < ring->size ? tail : ring->size) - SLACK;
		uint32_t unread = has_wrapped ? ring->size - tail + head : head - tail;

		if (head + size <= end) {
			uint32_t limit = head + (uint32_t)size + STRIDE;

			ring->limit = start + (limit < end ? limit : end);
			/* Once, on passing half: a collector that naps is woken in good time. */
			if (ring->size == ring->max_size && unread - ring->size / 2 < STRIDE)
				tree_ring_doorbell(agent.header);
			return true;
		}
		if (!has_wrapped && ring->size < ring->max_size &&
		    (ring->has_waited || unread + size > ring->size / 4) && grow(ring, size))
			continue;
		if (!has_wrapped && tail > RING_START) {
			*(uint64_t *)ring->cursor = WIRE_WRAP;
			ring->cursor = ring->limit = start + RING_START;
			ring_commit(ring, ring->cursor);
		} else if ((head == tail && !has_wrapped) || !wait_for_reader(ring, tail)) {
			/* An empty ring that cannot grow will never have more room. */
			return false;
		}
	}
	return false;
}
