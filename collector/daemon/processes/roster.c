#include "collector/daemon/processes/roster.h"

/* Above the highest id that the kernel gives. */
#define FIBER_IDS 5000000

struct birth {
	uint32_t creator, node;
};

struct roster *roster_new(struct generated *generated, uint64_t start_ns)
{
	struct roster *roster = g_new(struct roster, 1);

	*roster = (struct roster){
		.start_ns = start_ns,
		.generated = generated,
		.threads = g_ptr_array_new_with_free_func(g_free),
		.fibers = g_ptr_array_new_with_free_func(g_free),
		.by_tid = g_hash_table_new(NULL, NULL),
		.births = g_hash_table_new_full(NULL, NULL, NULL, g_free),
		.early_names = g_hash_table_new_full(NULL, NULL, NULL, g_free),
	};
	return roster;
}

void roster_retire(struct roster *roster)
{
	g_clear_pointer(&roster->by_tid, g_hash_table_unref);
	g_clear_pointer(&roster->inner_tids, g_hash_table_unref);
	g_clear_pointer(&roster->births, g_hash_table_unref);
	g_clear_pointer(&roster->early_names, g_hash_table_unref);
}

void roster_free(struct roster *roster)
{
	roster_retire(roster);
	generated_free(roster->generated);
	g_ptr_array_unref(roster->threads);
	g_ptr_array_unref(roster->fibers);
	g_free(roster);
}

/* `name` need not be terminated. */
static void set_name(struct thread *thread, const char name[WIRE_THREAD_NAME_SIZE])
{
	g_snprintf(thread->name, sizeof(thread->name), "%.*s", WIRE_THREAD_NAME_SIZE - 1, name);
}

static void save(struct ledger *ledger, struct thread *thread)
{
	thread->heap.index =
		capture_put(ledger->writer, CAPTURE_THREAD, thread->heap.index, &thread->entry);
}

static struct thread *thread_new(struct roster *roster, bool is_main, uint64_t time_ns)
{
	struct thread *thread = g_new0(struct thread, 1);

	thread->entry = (struct capture_thread){ .image = roster->index,
						 .name = thread->name,
						 .start_ns = time_ns,
						 .is_main = is_main };
	g_ptr_array_add(roster->threads, thread);
	if (is_main)
		roster->main_thread = thread;
	return thread;
}

/* In a new PID namespace, the main thread runs before its own id is known. */
static struct thread *find(const struct roster *roster, uint32_t pid, uint32_t tid)
{
	return tid == pid ? roster->main_thread :
			    g_hash_table_lookup(roster->by_tid, GUINT_TO_POINTER(tid));
}

static void set_tid(struct roster *roster, struct thread *thread, uint32_t tid)
{
	thread->entry.tid = tid;
	g_hash_table_insert(roster->by_tid, GUINT_TO_POINTER(tid), thread);
}

struct thread *roster_add_thread(struct roster *roster, struct ledger *ledger, uint32_t pid,
				 const struct wire_thread *wire, uint64_t time_ns)
{
	void *tid = GUINT_TO_POINTER(wire->tid);
	struct thread *thread = find(roster, pid, wire->tid);
	const struct birth *birth =
		g_hash_table_lookup(roster->births, GUINT_TO_POINTER(wire->birth));

	if (thread && thread->is_reported && wire->nested)
		return thread;
	if (!thread || thread->is_reported)
		thread = thread_new(roster, wire->tid == pid, time_ns);
	thread->is_reported = true;
	set_tid(roster, thread, wire->tid);
	set_name(thread, g_hash_table_lookup(roster->early_names, tid) ?: wire->name);
	/* A creator that was listed later is no lower index, which the capture requires. */
	if (birth && (!thread->heap.index || birth->creator < thread->heap.index)) {
		thread->entry.creator = birth->creator;
		thread->entry.creation_node = birth->node;
	}
	save(ledger, thread);
	g_hash_table_remove(roster->births, GUINT_TO_POINTER(wire->birth));
	g_hash_table_remove(roster->early_names, tid);
	return thread;
}

void roster_expect_thread(struct roster *roster, uint32_t birth, const struct thread *creator,
			  uint32_t node)
{
	struct birth expected = { creator->heap.index, node };

	g_hash_table_insert(roster->births, GUINT_TO_POINTER(birth),
			    g_memdup2(&expected, sizeof(expected)));
}

void roster_name_thread(struct roster *roster, struct ledger *ledger,
			const struct wire_thread_name *wire)
{
	void *tid = GUINT_TO_POINTER(wire->tid);
	struct thread *thread = g_hash_table_lookup(roster->by_tid, tid);

	if (!thread || !thread->is_reported)
		g_hash_table_insert(roster->early_names, tid,
				    g_memdup2(wire->name, sizeof(wire->name)));
	if (thread) {
		set_name(thread, wire->name);
		save(ledger, thread);
	}
}

struct thread *roster_add_fiber(struct roster *roster, struct ledger *ledger,
				const struct thread *creator, uint32_t number, const char *name,
				uint64_t time_ns)
{
	size_t name_size = strlen(name) + 1;
	struct thread *fiber = g_malloc0(sizeof(*fiber) + name_size);

	fiber->heap.image = creator->heap.image;
	fiber->entry = (struct capture_thread){ .image = roster->index,
						.tid = FIBER_IDS + number % (INT32_MAX - FIBER_IDS),
						.name = memcpy(fiber + 1, name, name_size),
						.start_ns = time_ns,
						.is_fiber = true };
	save(ledger, fiber);
	g_ptr_array_add(roster->fibers, fiber);
	return fiber;
}

struct thread *roster_seen_thread(struct roster *roster, struct ledger *ledger, uint32_t pid,
				  uint32_t tid, const char *name, uint64_t time_ns)
{
	struct thread *thread = find(roster, pid, tid);

	if (!thread)
		set_tid(roster, thread = thread_new(roster, tid == pid, time_ns), tid);
	else if (!*name || g_str_equal(name, thread->name))
		return thread;
	set_name(thread, name);
	save(ledger, thread);
	return thread;
}

void roster_end_thread(struct roster *roster, struct ledger *ledger, struct thread *thread)
{
	void *tid = GUINT_TO_POINTER(thread->entry.tid);

	if (g_hash_table_lookup(roster->by_tid, tid) == thread) {
		g_hash_table_remove(roster->by_tid, tid);
		g_hash_table_remove(roster->early_names, tid);
	}
	thread->entry.ended = true;
	thread->entry.end_ns = thread->end_ns ?: thread->missed_ns;
	save(ledger, thread);
}

uint32_t roster_rest_thread(struct roster *roster, struct ledger *ledger, uint32_t pid)
{
	if (!roster->threads->len) {
		thread_new(roster, true, roster->start_ns)->entry.tid = pid;
		save(ledger, roster->main_thread);
	}
	if (roster->threads->len == 1 && roster->main_thread && !roster->forgotten_threads)
		return roster->main_thread->heap.index;
	if (!roster->rest_thread)
		roster->rest_thread = capture_add_thread(
			ledger->writer, &(struct capture_thread){ .image = roster->index,
								  .start_ns = roster->start_ns });
	return roster->rest_thread;
}

uint32_t roster_node(struct roster *roster, struct ledger *ledger, struct sampled_stack stack,
		     uint64_t time_ns)
{
	uint32_t node = 0;

	if (stack.outcome == STACK_OF_PROFILER)
		return samples_node_of_kind(&ledger->samples, CAPTURE_FRAME_PROFILER);
	if (stack.outcome == STACK_CUT)
		node = call_tree_child(&ledger->call_tree, 0, CAPTURE_FRAME_TRUNCATED);
	for (uint32_t i = stack.depth; i--;) {
		struct sampled_frame frame = stack.frames[i];

		if (i < stack.kernel_depth)
			frame.module = modules_kernel(ledger->modules);
		node = call_tree_child(
			&ledger->call_tree, node,
			frame.module ? modules_frame(ledger->modules, frame.module, frame.address) :
				       generated_frame(roster->generated, frame.address, time_ns));
	}
	return node;
}
