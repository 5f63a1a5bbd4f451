#include "collector/daemon/leaks/host_memory.h"

#include <unistd.h>

#include "collector/base/bisect.h"
#include "collector/daemon/memory/ranges.h"
#include "collector/sampling/task.h"

#define PAGE ((uint64_t)MACHINE_PAGE_SIZE)
#define ENTRY_PRESENT (UINT64_C(1) << 63)
#define ENTRY_SWAPPED (UINT64_C(1) << 62)
#define ENTRY_OF_FILE (UINT64_C(1) << 61)
/* For a process with more, the slower list that says which areas are empty pays for itself. */
#define QUICK_LIST_BYTES (UINT64_C(16) << 30)

static int open_file(uint32_t tid, const char *name)
{
	g_autofree char *path = g_strdup_printf("/proc/%u/%s", tid, name);

	return open(path, O_RDONLY | O_CLOEXEC);
}

static bool read_areas(struct host_memory *memory)
{
	int fd = open_file(memory->tid, "maps");
	FILE *maps = fd < 0 ? NULL : fdopen(fd, "r");
	GArray *areas = memory->areas;
	uint64_t bytes = 0;
	guint count = 0;

	if (!maps)
		return false;

	enum page_map_outcome outcome = page_map_parse_areas(maps, UINT64_MAX, areas);

	fclose(maps);
	for (guint i = 0; i < areas->len; i++)
		bytes += g_array_index(areas, struct area, i).end -
			 g_array_index(areas, struct area, i).start;
	if (bytes > QUICK_LIST_BYTES)
		outcome = page_map_read_areas(memory->tid, UINT64_MAX, g_array_set_size(areas, 0));
	for (guint i = 0; i < areas->len; i++) {
		struct area area = g_array_index(areas, struct area, i);
		bool is_empty = bytes > QUICK_LIST_BYTES && area.access[1] != 'w' &&
				!area.resident_bytes && !area.swapped_bytes;

		if (area.kind != AREA_RINGS && !is_empty &&
		    (area.access[1] == 'w' || (area.kind != AREA_FILE && (int64_t)area.start > 0)))
			g_array_index(areas, struct area, count++) = area;
	}
	g_array_set_size(areas, count);
	return outcome == PAGE_MAP_READ;
}

struct host_memory *host_memory_open(uint32_t tid, const struct shared *shared)
{
	g_autoptr(host_memory) memory = g_new(struct host_memory, 1);

	memset(memory, 0, offsetof(struct host_memory, entries));
	memory->tid = tid;
	memory->shared = shared;
	memory->areas = g_array_new(FALSE, FALSE, sizeof(struct area));
	memory->page_map = open_file(tid, "pagemap");
	memory->memory_file = -1;
	return memory->page_map >= 0 && read_areas(memory) ? g_steal_pointer(&memory) : NULL;
}

void host_memory_close(struct host_memory *memory)
{
	if (memory->page_map >= 0)
		close(memory->page_map);
	if (memory->memory_file >= 0)
		close(memory->memory_file);
	g_array_unref(memory->areas);
	g_free(memory);
}

static const struct area *first_area_above(const struct host_memory *memory, uint64_t address)
{
	const struct area *areas = (const void *)memory->areas->data;
	guint below = BISECT(memory->areas->len, i, areas[i].end <= address);

	return below < memory->areas->len ? &areas[below] : NULL;
}

const struct area *host_memory_area(const struct host_memory *memory, uint64_t address)
{
	const struct area *area = first_area_above(memory, address);

	return area && area->start <= address ? area : NULL;
}

uint64_t host_memory_word(const struct host_memory *memory, uint64_t address)
{
	uint64_t word = 0;

	task_read_memory(memory->tid, address, &word, sizeof(word));
	return word;
}

static bool look_at_pages(struct host_memory *memory, uint64_t page, uint64_t end)
{
	size_t size = MIN((end - page) / PAGE, HOST_PAGES_PER_LOOK) * sizeof(*memory->entries);
	ssize_t got = pread(memory->page_map, memory->entries, size,
			    (off_t)(page / PAGE * sizeof(*memory->entries)));

	shared_beat(memory->shared);
	memory->has_failed |= got < (ssize_t)sizeof(*memory->entries);
	memory->looked =
		(struct address_range){ page, page + (uint64_t)MAX(got, 0) /
							      sizeof(*memory->entries) * PAGE };
	return !memory->has_failed;
}

/* A private page that is still the file's own has not been written. */
static bool is_written(const struct host_memory *memory, const struct area *area, uint64_t page)
{
	uint64_t entry = memory->entries[(page - memory->looked.start) / PAGE];

	return entry & (ENTRY_PRESENT | ENTRY_SWAPPED) &&
	       (!(entry & ENTRY_OF_FILE) || area->access[3] == 's');
}

/* The second way passes over protections, and must never reach a device. */
static size_t read_pages(struct host_memory *memory, const struct area *area, uint64_t page,
			 size_t size)
{
	if (area->access[0] == 'r' || area->kind == AREA_FILE)
		return task_read_memory(memory->tid, page, memory->words, size);
	if (memory->memory_file < 0)
		memory->memory_file = open_file(memory->tid, "mem");

	ssize_t got = pread(memory->memory_file, memory->words, size, (off_t)page);

	memory->has_failed |= got <= 0;
	return (size_t)MAX(got, 0);
}

bool host_memory_load(struct host_memory *memory, struct address_range *range)
{
	for (const struct area *area;
	     !memory->has_failed && (area = first_area_above(memory, range->start));) {
		uint64_t page = MAX(range->start & -PAGE, area->start);

		if (MAX(page, range->start) >= range->end ||
		    (!range_holds(memory->looked, page) && !look_at_pages(memory, page, area->end)))
			break;
		while (page < MIN(memory->looked.end, range->end) &&
		       !is_written(memory, area, page))
			page += PAGE;

		uint64_t end = page, limit = MIN(memory->looked.end, page + HOST_BYTES_PER_READ);

		range->start = MAX(range->start, page);
		while (page < range->end && end < limit && is_written(memory, area, end))
			end += PAGE;
		if (end == page)
			continue;
		memory->loaded = (struct address_range){
			page, page + (read_pages(memory, area, page, end - page) & -PAGE)
		};
		if (memory->loaded.end > page)
			return true;
		/* A guard page, or the memory of a device. */
		range->start = page + PAGE;
	}
	range->start = range->end;
	return false;
}
