#include "collector/daemon/leaks/leak_roots.h"

#include "collector/daemon/memory/ranges.h"
#include "collector/sampling/task.h"
#include "machine_tracing.h"

#define WORD sizeof(uint64_t)
#define PAGE ((uint64_t)MACHINE_PAGE_SIZE)

/* glibc's heaps for threads are this large and so aligned. */
#define ARENA_HEAP_SIZE (UINT64_C(64) << 20)
/* Its record of an arena has the fast bins, the top and a remainder, and then two for each bin. */
#define ARENA_POINTERS (10 + 2 + 2 * 127)

#define LISTED_THREADS_MAX (1u << 20)
/* The allocator's frames and the hook's take less. */
#define RESIZER_STACK_SIZE 4096

struct roots {
	const struct root_search *search;
	const struct leak_request *request;
	struct host_memory *memory;
	struct leak_graph *graph;
	GArray *dead, *live;	 /* the second wins */
	GHashTable *descriptors; /* of the threads that run, or may yet be joined */
};

static bool is_profilers(const struct area *area)
{
	return area->kind != AREA_FILE && !strncmp(area->access, "-w-p", sizeof(area->access));
}

static struct address_range whole_pages(struct address_range range)
{
	return (struct address_range){ range.start & -PAGE, (range.end + PAGE - 1) & -PAGE };
}

static void add_range(GArray *ranges, struct address_range range)
{
	ranges_add(ranges, range.start, range.end);
}

/* Its header has its arena, which follows such a header; the heap before it; and two sizes. */
static bool is_arena_heap(const struct roots *roots, uint64_t address)
{
	struct address_range range = { address, address + 4 * WORD };
	const uint64_t *header;

	return host_memory_take(roots->memory, &range, &header) == 4 &&
	       header[0] > ARENA_HEAP_SIZE && header[0] % ARENA_HEAP_SIZE - 1 < PAGE &&
	       header[1] % ARENA_HEAP_SIZE == 0 && header[2] && header[2] <= header[3] &&
	       header[3] <= ARENA_HEAP_SIZE && (header[2] | header[3]) % PAGE == 0;
}

static void remove_heaps(struct roots *roots, GArray *ranges)
{
	g_autoptr(GArray) heaps = ranges_new(), modules = ranges_new();

	for (guint i = 0; i < roots->memory->areas->len; i++) {
		const struct area *area = &g_array_index(roots->memory->areas, struct area, i);

		if (area->is_break)
			ranges_add(heaps, area->start, area->end);
		if (area->kind == AREA_FILE || area->access[1] != 'w')
			continue;
		for (uint64_t start = (area->start + ARENA_HEAP_SIZE - 1) & -ARENA_HEAP_SIZE;
		     start < area->end; start += ARENA_HEAP_SIZE)
			if (is_arena_heap(roots, start))
				ranges_add(heaps, start, start + ARENA_HEAP_SIZE);
	}
	/* Without address randomization, the break's area takes in the data before it. */
	add_range(modules, roots->request->program);
	add_range(modules, roots->request->loader);
	ranges_subtract(heaps, modules);
	ranges_subtract(ranges, heaps);
}

/*
 * The main arena points at chunks' headers, and a header overlaps the block before it. The last of
 * its bins is never used, and an empty bin points just below itself.
 */
static struct address_range find_main_arena(const struct roots *roots)
{
	struct address_range rest = roots->request->libc, arena = { 0 };
	const uint64_t *words;
	uint64_t previous = 0;

	for (size_t count; (count = host_memory_take(roots->memory, &rest, &words));) {
		for (size_t i = 0; i < count; previous = words[i++]) {
			uint64_t end = rest.start - (count - i - 1) * WORD;

			if (words[i] == previous && words[i] == end - 4 * WORD)
				arena = (struct address_range){ end - ARENA_POINTERS * WORD, end };
		}
	}
	return arena;
}

static void add_mappings(struct roots *roots, bool knows_blocks)
{
	g_autoptr(GArray) mappings = mappings_list(&roots->search->image->mappings);

	for (guint i = 0; i < mappings->len; i++) {
		const struct mapped_range *mapping =
			&g_array_index(mappings, struct mapped_range, i);

		if (mapping->site || knows_blocks)
			ranges_add(mapping->site ? roots->live : roots->dead, mapping->start,
				   mapping->end);
	}
}

/* How much of a thread's descriptor lies there: all or none. */
static uint64_t below_thread_pointer(const struct leak_request *request)
{
	return MACHINE_TLS_IS_ABOVE ? request->descriptor_size : 0;
}

static struct address_range descriptor_of(const struct roots *roots, uint64_t thread_pointer)
{
	uint64_t start = thread_pointer - below_thread_pointer(roots->request);

	return (struct address_range){ start, start + roots->request->descriptor_size };
}

/* One that starts at the thread pointer starts with it. The other kind points into itself. */
static bool has_descriptor(const struct roots *roots, uint64_t thread_pointer)
{
	struct address_range rest = descriptor_of(roots, thread_pointer);
	const uint64_t *words;

	if (!MACHINE_TLS_IS_ABOVE)
		return host_memory_word(roots->memory, thread_pointer) == thread_pointer;
	for (size_t count; (count = host_memory_take(roots->memory, &rest, &words));)
		for (size_t i = 0; i < count; i++)
			if (range_holds(descriptor_of(roots, thread_pointer), words[i]))
				return true;
	return false;
}

static void list_descriptors(struct roots *roots)
{
	const struct leak_request *request = roots->request;

	for (size_t i = 0; i < G_N_ELEMENTS(request->thread_lists); i++) {
		uint64_t head = request->thread_lists[i], link = head;

		while (head && (link = host_memory_word(roots->memory, link)) && link != head &&
		       g_hash_table_size(roots->descriptors) < LISTED_THREADS_MAX &&
		       g_hash_table_add(roots->descriptors,
					GSIZE_TO_POINTER(link - request->link_offset +
							 below_thread_pointer(request))))
			;
	}
}

static struct address_range main_stack(const struct roots *roots)
{
	uint64_t top = roots->request->main_stack_top;
	const struct area *area = host_memory_area(roots->memory, top);

	return (struct address_range){ area ? area->start : top, top };
}

/* With its thread-local variables and its descriptor. Empty if the memory has another use now. */
static struct address_range thread_stack(const struct roots *roots, uint64_t thread_pointer)
{
	const struct wire_leak_thread *thread = g_hash_table_lookup(
		roots->search->image->leaks->threads, GSIZE_TO_POINTER(thread_pointer));
	const struct area *area = host_memory_area(roots->memory, thread_pointer);

	if (!thread || !area || area->kind == AREA_FILE || area->kind == AREA_STATIC_DATA ||
	    range_holds(main_stack(roots), thread_pointer) ||
	    !has_descriptor(roots, thread_pointer))
		return (struct address_range){ 0 };
	return (struct address_range){
		MAX(area->start, thread_pointer - MIN(thread->stack_size, thread_pointer)),
		descriptor_of(roots, thread_pointer).end + roots->request->tls_above
	};
}

/* Away from its own stack, as in a signal handler or a fiber, nobody knows how much of it is live.
 */
static void add_stack(struct roots *roots, uint64_t thread_pointer, uint64_t sp, uint64_t lowest)
{
	struct address_range own = thread_stack(roots, thread_pointer), first = main_stack(roots);
	const struct area *area = host_memory_area(roots->memory, sp);

	g_hash_table_add(roots->descriptors, GSIZE_TO_POINTER(thread_pointer));
	if (!own.end &&
	    (thread_pointer == roots->request->main_thread_pointer || range_holds(first, sp)))
		own = first;
	if (sp >= own.start && sp <= own.end) {
		add_range(roots->dead, own);
		ranges_add(roots->live, lowest, own.end);
		return;
	}
	add_range(roots->live, own);
	if (area && !leak_graph_has(roots->graph, sp) &&
	    (is_profilers(area) || area->kind == AREA_STACK))
		ranges_add(roots->live, lowest, area->end);
	leak_graph_add_root(roots->graph, sp);
}

static bool is_resizer(const struct leak_request *request, uint64_t address)
{
	for (size_t i = 0; i < G_N_ELEMENTS(request->resizers); i++)
		if (range_holds(request->resizers[i], address))
			return true;
	return false;
}

/*
 * In realloc(), the old block has been reported free and the new one not yet at all. Their contents
 * are wherever the registers or the innermost frames point, outside every known block.
 */
static void add_resized(struct roots *roots, uint64_t pc, uint64_t sp, const GArray *registers)
{
	g_autoptr(GArray) words = g_array_copy((GArray *)registers);
	struct address_range rest = { sp, sp + RESIZER_STACK_SIZE };
	bool is_resizing = is_resizer(roots->request, pc);
	guint inner_count = words->len;
	const uint64_t *taken;

	for (size_t count; (count = host_memory_take(roots->memory, &rest, &taken));)
		g_array_append_vals(words, taken, (guint)count);
	for (; !is_resizing && inner_count < words->len; inner_count++)
		is_resizing = is_resizer(roots->request, machine_code_address(g_array_index(
								 words, uint64_t, inner_count)));
	for (guint i = 0; is_resizing && i < words->len; i++) {
		uint64_t word = g_array_index(words, uint64_t, i);
		const struct area *area = host_memory_area(roots->memory, word);

		if (area && area->kind < AREA_FILE && area->access[0] == 'r' &&
		    area != host_memory_area(roots->memory, sp) &&
		    !leak_graph_has(roots->graph, word))
			ranges_add(roots->live, word,
				   word + MIN(roots->search->resized_bytes + 2 * WORD,
					      area->end - word));
	}
}

static void add_running_threads(struct roots *roots)
{
	const struct leak_request *request = roots->request;
	const GArray *threads = roots->search->threads;
	uint64_t sp = request->registers[ARCH_SP];

	for (unsigned i = 0; i < ARCH_REGISTERS; i++)
		leak_graph_add_root(roots->graph, request->registers[i]);
	add_stack(roots, request->thread_pointer, sp, sp);
	for (guint i = 0; threads && i < threads->len; i++) {
		const struct frozen_thread *thread =
			&g_array_index(threads, struct frozen_thread, i);

		/* The kernel's own workers have no registers. */
		if (thread->thread_pointer == request->thread_pointer || !thread->sp)
			continue;
		for (guint j = 0; j < thread->words->len; j++)
			leak_graph_add_root(roots->graph,
					    g_array_index(thread->words, uint64_t, j));
		add_stack(roots, thread->thread_pointer, thread->sp, thread->sp - MACHINE_RED_ZONE);
		if (roots->search->resized_bytes)
			add_resized(roots, thread->pc, thread->sp, thread->words);
	}
}

/* Without the hook, a descriptor would hold its thread's argument as it does its result. */
static void add_threads(struct roots *roots)
{
	const struct leak_books *books = roots->search->image->leaks;
	GHashTableIter iterator;
	void *key, *value;

	list_descriptors(roots);
	add_running_threads(roots);
	/* A fork child may still use the frames of the threads that did not come with it. */
	if (!roots->search->image->is_fork)
		add_range(roots->dead, main_stack(roots));
	g_hash_table_iter_init(&iterator, books->unborn);
	while (g_hash_table_iter_next(&iterator, NULL, &value))
		leak_graph_add_root(roots->graph, GPOINTER_TO_SIZE(value));
	g_hash_table_iter_init(&iterator, books->threads);
	while (g_hash_table_iter_next(&iterator, &key, &value)) {
		const struct wire_leak_thread *thread = value;
		struct address_range stack = thread_stack(roots, thread->thread_pointer);
		bool is_listed = g_hash_table_contains(roots->descriptors, key);

		if (thread->birth != LEAK_BORN_IN_PARENT)
			add_range(roots->dead, stack);
		if (is_listed)
			leak_graph_add_root(roots->graph, thread->argument);
		/* Before glibc 2.34 there is no telling whose result is yet to be fetched. */
		if (stack.end && (is_listed || !roots->request->thread_lists[0]))
			add_range(roots->live, descriptor_of(roots, thread->thread_pointer));
	}
}

void leak_roots_add(struct leak_graph *graph, const struct root_search *search)
{
	const struct leak_request *request = search->request;
	const GArray *areas = search->memory->areas, *inherited = search->image->leaks->inherited;
	g_autoptr(GArray) ranges = ranges_new(), dead = ranges_new(), live = ranges_new();
	g_autoptr(GHashTable) descriptors = g_hash_table_new(NULL, NULL);
	struct roots roots = { search, request, search->memory, graph, dead, live, descriptors };
	bool knows_blocks = !leak_books_lack_blocks(search->image);

	for (guint i = 0; i < areas->len; i++) {
		const struct area *area = &g_array_index(areas, struct area, i);

		if (area->access[0] == 'r')
			ranges_add(ranges, area->start, area->end);
	}
	if (knows_blocks)
		remove_heaps(&roots, ranges);
	add_mappings(&roots, knows_blocks);
	add_threads(&roots);
	add_range(dead, find_main_arena(&roots));
	add_range(dead, whole_pages(request->profiler));
	add_range(dead, whole_pages(request->allocator));
	ranges_subtract(ranges, dead);
	g_array_append_vals(ranges, live->data, live->len);
	if (inherited)
		g_array_append_vals(ranges, inherited->data, inherited->len);
	ranges_tidy(ranges);
	leak_graph_add_roots(graph, ranges, EXEMPTION_NONE);

	add_range(g_array_set_size(ranges, 0), request->allocator);
	leak_graph_add_roots(graph, ranges, EXEMPTION_ALLOCATOR);
}
