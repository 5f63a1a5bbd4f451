#include "collector/daemon/memory/page_map.h"

#include <unistd.h>

#include "collector/sampling/maps.h"
#include "protocol/control.h"

#define PAGE ((uint64_t)MACHINE_PAGE_SIZE)
#define ENTRY_PRESENT (UINT64_C(1) << 63)
#define ENTRY_EXCLUSIVE (UINT64_C(1) << 56)
#define ENTRIES_PER_READ 4096
#define AREAS_PER_CLOCK_READING 64

/* glibc reserves this much for a thread's arena, so aligned, and opens it from the start. */
#define ARENA_SIZE (UINT64_C(64) << 20)
#define STACK_GUARD_MAX (64u << 10)

static struct area parse_heading(char *text)
{
	struct maps_line line;

	if (!maps_parse(text, &line))
		return (struct area){ 0 };

	struct area area = { line.start, line.end, .file = line.device << 40 ^ line.inode };

	memcpy(area.access, line.access, sizeof(area.access));
	area.is_break = g_str_equal(line.name, "[heap]");
	if (area.is_break)
		area.kind = AREA_LIBC_HEAP;
	else if (g_str_equal(line.name, "[stack]"))
		area.kind = AREA_STACK;
	else if (g_str_has_prefix(line.name, "/memfd:" CONTROL_MEMORY_PREFIX))
		area.kind = AREA_RINGS;
	else if (area.file || g_str_equal(line.name, "[vdso]"))
		area.kind = AREA_FILE;
	return area;
}

static void parse_figure(struct area *area, const char *line)
{
	const char *colon = strchr(line, ':');
	uint64_t *figure = NULL;

	if (g_str_has_prefix(line, "Rss:"))
		figure = &area->resident_bytes;
	else if (g_str_has_prefix(line, "Pss:"))
		figure = &area->proportional_bytes;
	else if (g_str_has_prefix(line, "Swap:"))
		figure = &area->swapped_bytes;
	else if (g_str_has_prefix(line, "Anonymous:"))
		figure = &area->anonymous_bytes;
	else if (g_str_has_prefix(line, "Private_Clean:") ||
		 g_str_has_prefix(line, "Private_Dirty:"))
		figure = &area->private_bytes;
	if (figure)
		*figure += g_ascii_strtoull(colon + 1, NULL, 10) << 10;
}

static bool is_closed(const struct area *area)
{
	return area && area->kind == AREA_ANONYMOUS && !strncmp(area->access, "---", 3);
}

/* The kernel names only the first thread's heap and stack. Either neighbour may be NULL. */
static enum area_kind guess_kind(const struct area *below, const struct area *area,
				 const struct area *above)
{
	uint64_t reserved_end = area->end % ARENA_SIZE && is_closed(above) ? above->end : area->end;

	if (area->start % ARENA_SIZE == 0 && reserved_end >= area->start + ARENA_SIZE &&
	    (reserved_end > area->end || area->end % ARENA_SIZE == 0))
		return AREA_LIBC_HEAP;
	if (is_closed(below) && below->end - below->start <= STACK_GUARD_MAX)
		return AREA_STACK;
	if (below && below->kind == AREA_FILE && !strncmp(below->access, "rw-p", 4))
		return AREA_STATIC_DATA;
	return AREA_ANONYMOUS;
}

static void guess_kinds(GArray *areas)
{
	for (guint i = 0; i < areas->len; i++) {
		struct area *area = &g_array_index(areas, struct area, i);

		if (area->kind == AREA_ANONYMOUS && !is_closed(area))
			area->kind = guess_kind(
				i && area[-1].end == area->start ? area - 1 : NULL, area,
				i + 1 < areas->len && area[1].start == area->end ? area + 1 : NULL);
	}
}

enum page_map_outcome page_map_parse_areas(FILE *smaps, uint64_t deadline_ns, GArray *areas)
{
	g_autofree char *line = NULL;
	size_t capacity = 0;

	while (getline(&line, &capacity, smaps) > 0) {
		if (g_ascii_isupper(*line)) {
			if (areas->len && strchr("APRS", *line))
				parse_figure(&g_array_index(areas, struct area, areas->len - 1),
					     line);
			continue;
		}

		struct area area = parse_heading(line);

		/* One that grew or merged between two reads is listed again. */
		while (areas->len &&
		       g_array_index(areas, struct area, areas->len - 1).end > area.start)
			g_array_set_size(areas, areas->len - 1);
		g_array_append_val(areas, area);
		if (areas->len % AREAS_PER_CLOCK_READING == 0 && thread_cpu_ns() > deadline_ns)
			return PAGE_MAP_LATE;
	}
	guess_kinds(areas);
	return areas->len ? PAGE_MAP_READ : PAGE_MAP_GONE;
}

enum page_map_outcome page_map_read_areas(uint32_t pid, uint64_t deadline_ns, GArray *areas)
{
	g_autofree char *path = g_strdup_printf("/proc/%u/smaps", pid);
	FILE *smaps = fopen(path, "re");
	char buffer[16 << 10];

	if (!smaps)
		return PAGE_MAP_REFUSED;
	setvbuf(smaps, buffer, _IOFBF, sizeof(buffer));

	enum page_map_outcome outcome = page_map_parse_areas(smaps, deadline_ns, areas);

	fclose(smaps);
	return outcome;
}

struct run_reader {
	const struct page_request *request;
	int fd;
	GArray *runs;
	enum page_map_outcome outcome;
	/*
	 * What the area has that is not yet found. The zero page is present but not resident, and
	 * looks like a shared one, so no more of those are believed than the area has.
	 */
	uint64_t missing_bytes, missing_shared_bytes;
};

static void add_page(struct run_reader *reader, uint64_t address, uint64_t entry)
{
	GArray *runs = reader->runs;
	struct page_run *last =
		runs->len ? &g_array_index(runs, struct page_run, runs->len - 1) : NULL;

	if (!(entry & ENTRY_EXCLUSIVE)) {
		if (reader->missing_shared_bytes < PAGE)
			return;
		reader->missing_shared_bytes -= PAGE;
	}
	reader->missing_bytes -= PAGE;
	if (last && last->end == address && last->bytes == last->end - last->start) {
		last->end += PAGE;
		last->bytes += PAGE;
	} else {
		g_array_append_vals(runs, &(struct page_run){ address, address + PAGE, PAGE }, 1);
	}
}

static void read_range(struct run_reader *reader, uint64_t address, uint64_t end)
{
	uint64_t entries[ENTRIES_PER_READ];

	while (address < end && reader->missing_bytes >= PAGE && !reader->outcome) {
		size_t wanted = MIN((end - address) / PAGE, ENTRIES_PER_READ);
		ssize_t size = pread(reader->fd, entries, wanted * sizeof(*entries),
				     (off_t)(address / PAGE * sizeof(*entries)));

		if (size <= 0)
			reader->outcome = PAGE_MAP_GONE;
		else if (thread_cpu_ns() > reader->request->deadline_ns)
			reader->outcome = PAGE_MAP_LATE;
		for (ssize_t i = 0; i < size / (ssize_t)sizeof(*entries); i++, address += PAGE)
			if (entries[i] & ENTRY_PRESENT && reader->missing_bytes >= PAGE)
				add_page(reader, address, entries[i]);
	}
}

/* In whole pages; empty and at the area's end if there is none. */
static struct address_range largest_solid(const GArray *solids, const struct area *area)
{
	struct address_range largest = { area->end, area->end };

	for (guint i = 0; i < solids->len; i++) {
		struct address_range solid = g_array_index(solids, struct address_range, i);
		uint64_t start = MAX((solid.start + PAGE - 1) & -PAGE, area->start);
		uint64_t end = MIN(solid.end & -PAGE, area->end);

		if (start < end && end - start > largest.end - largest.start)
			largest = (struct address_range){ start, end };
	}
	return largest;
}

/* The map has an entry for each page, resident or not, so a solid gets what the rest leaves. */
static void read_area(struct run_reader *reader, const struct area *area)
{
	struct address_range solid = largest_solid(reader->request->solids, area);

	reader->missing_bytes = area_counted_bytes(area, reader->request->only_private);
	reader->missing_shared_bytes =
		reader->missing_bytes - MIN(reader->missing_bytes, area->private_bytes);
	read_range(reader, area->start, solid.start);
	if (solid.start == solid.end)
		return;

	guint index = reader->runs->len;

	g_array_append_vals(reader->runs, &(struct page_run){ solid.start, solid.end, 0 }, 1);
	read_range(reader, solid.end, area->end);
	if (!reader->outcome)
		g_array_index(reader->runs, struct page_run, index).bytes =
			MIN(reader->missing_bytes, solid.end - solid.start);
}

enum page_map_outcome page_map_read_runs(const struct page_request *request, GArray *runs)
{
	g_autofree char *path = g_strdup_printf("/proc/%u/pagemap", request->pid);
	struct run_reader reader = { request, open(path, O_RDONLY | O_CLOEXEC), .runs = runs };

	if (reader.fd < 0)
		return PAGE_MAP_REFUSED;
	for (guint i = 0; i < request->areas->len && !reader.outcome; i++) {
		const struct area *area = &g_array_index(request->areas, struct area, i);

		if (area->kind < AREA_FILE && area->resident_bytes)
			read_area(&reader, area);
	}
	close(reader.fd);
	return reader.outcome;
}
