#include "agent/resident.h"

#include <string.h>

#include "agent/modules.h"

/* A look at the mark goes through all threads, and must cost little beside the release. */
#define RELEASE_MIN (1u << 20)
#define RELEASE_MIN_PER_LOOK (32u << 10)

extern const char _end[] __attribute__((visibility("hidden")));

uint64_t resident_peak(void)
{
	char text[2048];
	int fd = agent.confined ? -1 : sys_open("/proc/thread-self/status", O_RDONLY);
	uint64_t kib = 0;

	if (fd < 0)
		return 0;

	long size = sys(read, fd, text, sizeof(text) - 1);

	sys(close, fd);
	text[size > 0 ? size : 0] = 0;
	for (const char *next = strstr(text, "\nVmHWM:"); next && *next && *next != 'k'; next++)
		if (*next >= '0' && *next <= '9')
			kib = kib * 10 + (uint64_t)(*next - '0');
	return kib << 10;
}

static struct rusage read_usage(void)
{
	struct rusage usage = { 0 };

	if (!agent.confined)
		sys(getrusage, RUSAGE_SELF, &usage);
	return usage;
}

uint64_t resident_mark(void)
{
	return (uint64_t)read_usage().ru_maxrss << 10;
}

uint64_t resident_growth(void)
{
	uint64_t mark = resident_mark();

	return mark > image.first_resident_mark ? mark - image.first_resident_mark : 0;
}

static void await_scan(enum scan_wish wish)
{
	struct writer *writer = writer_take();

	if (!writer)
		return;
	if (writer->ring.image == image.id && tree_is_recording(agent.header)) {
		resident_declare_own(writer);
		atomic_store(&writer->ring.control->scan_wish, wish);
		ring_await(&writer->ring, &writer->ring.control->scan_wish, wish);
	}
	writer_put(writer);
}

void resident_before_release(size_t size)
{
	if (size < RELEASE_MIN || agent.heap_muted || agent.heap_sampled || agent.heap_paused ||
	    !image.id ||
	    size / RELEASE_MIN_PER_LOOK <
		    atomic_load(&image.writer_count) + atomic_load(&image.vain_looks))
		return;
	atomic_fetch_add(&image.vain_looks, 1);

	uint64_t mark = resident_mark(), scanned = atomic_load(&image.scanned_mark);
	uint64_t least = atomic_load(&agent.header->scan_min_bytes);

	/* Below a mark that came with the process, the size at hand is all that is known. */
	if (mark <= image.first_resident_mark)
		mark = agent.confined ? 0 : size;
	else if (image.is_fork)
		scanned = scanned ?: image.first_resident_mark;
	/* More may follow, unlike at the end, so each must be a good step above the last. */
	if (mark > scanned + scanned / 16 && mark > least + least / 4) {
		atomic_store(&image.scanned_mark, mark);
		atomic_store(&image.vain_looks, 0);
		await_scan(SCAN_BEFORE_RELEASE);
	}
}

/* A page that is copied on write adds nothing to the mark, but takes a fault. */
static bool has_outgrown_fork(void)
{
	return resident_growth() > SCAN_MIN_BYTES ||
	       (uint64_t)read_usage().ru_minflt * MACHINE_PAGE_SIZE > SCAN_MIN_BYTES;
}

void resident_before_end(uint64_t peak_bytes)
{
	if (!agent.heap_muted && peak_bytes &&
	    peak_bytes > atomic_load(&agent.header->scan_min_bytes) &&
	    (!image.is_fork || has_outgrown_fork()))
		await_scan(SCAN_BEFORE_END);
}

static struct address_range range_of(const void *start, size_t size)
{
	size_t whole_pages = (size + MACHINE_PAGE_SIZE - 1) & -(size_t)MACHINE_PAGE_SIZE;

	return (struct address_range){ (uintptr_t)start,
				       start ? (uintptr_t)start + whole_pages : 0 };
}

void resident_declare_own(struct writer *writer)
{
	const struct rule_table *rules = atomic_load(&agent.rules);
	const struct memo *memo = &writer->memo;
	const struct stack *stack = &writer->stack;
	struct address_range *own = writer->ring.control->own;

	if (writer->ring.image != image.id)
		return;
	own[OWN_LIBRARY] = range_of(__ehdr_start, (uintptr_t)_end - (uintptr_t)__ehdr_start);
	own[OWN_WRITER] = range_of(writer, sizeof(*writer));
	own[OWN_RULES] =
		range_of(rules, (uintptr_t)&rules->entries[rules->mask + 1] - (uintptr_t)rules);
	own[OWN_MEMO_ENTRIES] = range_of(memo->entries, memo_entries_size(memo));
	own[OWN_MEMO_NODES] = range_of(memo->nodes, memo->nodes_capacity * sizeof(*memo->nodes));
	own[OWN_TICK_STACK] = range_of(writer->timer.tick_stack, writer->timer.tick_stack_size);
	if (stack->capacity > STACK_FIRST_CAPACITY)
		own[OWN_FRAMES] = range_of(
			stack->frames, (uintptr_t)&stack->words[STACK_WORDS_FOR(stack->capacity)] -
					       (uintptr_t)stack->frames);
}
