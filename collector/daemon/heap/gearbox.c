#include "collector/daemon/heap/gearbox.h"

/* A smaller drain takes too little time to measure, or to gain from. */
#define SMALL_BYTES (16u << 10)
/* An event has 12 bytes on average, and takes half as long as this when nothing misses the cache.
 */
#define SLOW_NS_PER_BYTE 1
/* Then one is applied directly again, to see whether that has changed. */
#define SLOW_DRAINS 32
/* With this much beside the busiest image, other cores are worth waking. */
#define SHARED_BYTES (512u << 10)

void gearbox_deinit(struct gearbox *gearbox)
{
	g_clear_pointer(&gearbox->backlog, backlog_free);
}

void gearbox_engage(struct gearbox *gearbox, uint64_t size, uint64_t beside_size)
{
	if (size < SMALL_BYTES)
		return;
	if (!gearbox->slow_drains) {
		gearbox->timed_size = size;
		gearbox->start_ns = thread_cpu_ns();
		return;
	}
	gearbox->slow_drains--;
	if (!gearbox->backlog)
		gearbox->backlog = backlog_new(gearbox->heap, gearbox->core_count);
	backlog_open(gearbox->backlog, gearbox->core_count > 1 && beside_size >= SHARED_BYTES);
}

void gearbox_release(struct gearbox *gearbox)
{
	if (gearbox->heap->backlog)
		backlog_close(gearbox->backlog);
	if (gearbox->timed_size &&
	    thread_cpu_ns() - gearbox->start_ns > gearbox->timed_size * SLOW_NS_PER_BYTE)
		gearbox->slow_drains = SLOW_DRAINS;
	gearbox->timed_size = 0;
}
