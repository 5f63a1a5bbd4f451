#include "collector/daemon/image.h"

struct birth {
	uint32_t creator, node;
};

struct image *image_new(void)
{
	return g_new0(struct image, 1);
}

void image_free(struct image *image)
{
	image_stacks_deinit(&image->stacks);
	g_clear_pointer(&image->modules, g_ptr_array_unref);
	g_clear_pointer(&image->threads, g_ptr_array_unref);
	g_clear_pointer(&image->command, g_bytes_unref);
	g_free(image);
}

void image_begin(struct image *image, struct ledger *ledger, uint32_t index,
		 const struct image *parent)
{
	image->phase = IMAGE_RUNNING;
	heap_image_begin(&ledger->heap, &image->heap, index);
	image_stacks_init(&image->stacks, parent ? &parent->stacks : NULL);
	image->threads = g_ptr_array_new_with_free_func(g_free);
	image->threads_by_tid = g_hash_table_new(NULL, NULL);
	image->modules = parent ? g_ptr_array_copy(parent->modules, NULL, NULL) : g_ptr_array_new();
	image->births = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	image->early_names = g_hash_table_new_full(NULL, NULL, NULL, g_free);
}

void image_end(struct image *image, struct ledger *ledger)
{
	image->phase = IMAGE_OVER;
	heap_image_end(&ledger->heap, &image->heap);
	image_stacks_retire(&image->stacks);
	g_hash_table_unref(image->threads_by_tid);
	g_hash_table_unref(image->births);
	g_hash_table_unref(image->early_names);
}

/* `name` need not be terminated. */
static void set_name(struct thread *thread, const char name[WIRE_THREAD_NAME_SIZE])
{
	memcpy(thread->name, name, sizeof(thread->name) - 1);
}

struct thread *image_add_thread(struct image *image, struct ledger *ledger,
				const struct wire_thread *wire, uint64_t ticks)
{
	void *tid = GUINT_TO_POINTER(wire->tid);
	struct thread *thread = g_hash_table_lookup(image->threads_by_tid, tid);
	const struct birth *birth =
		g_hash_table_lookup(image->births, GUINT_TO_POINTER(wire->birth));

	if (thread && wire->nested)
		return thread;
	thread = g_new0(struct thread, 1);
	set_name(thread, g_hash_table_lookup(image->early_names, tid) ?: wire->name);
	thread->entry = (struct capture_thread){
		.image = image->heap.index,
		.tid = wire->tid,
		.name = thread->name,
		.start_ns = clock_to_ns(&ledger->clock, ticks),
		.creator = birth ? birth->creator : 0,
		.creation_node = birth ? birth->node : 0,
	};
	thread->heap.image = &image->heap;
	thread->heap.index = capture_add_thread(ledger->writer, &thread->entry);
	g_hash_table_remove(image->births, GUINT_TO_POINTER(wire->birth));
	g_hash_table_remove(image->early_names, tid);
	g_hash_table_insert(image->threads_by_tid, tid, thread);
	g_ptr_array_add(image->threads, thread);
	return thread;
}

void image_expect_thread(struct image *image, uint32_t birth, const struct thread *creator,
			 uint32_t node)
{
	struct birth expected = { creator->heap.index, node };

	g_hash_table_insert(image->births, GUINT_TO_POINTER(birth),
			    g_memdup2(&expected, sizeof(expected)));
}

void image_name_thread(struct image *image, struct ledger *ledger,
		       const struct wire_thread_name *wire)
{
	void *tid = GUINT_TO_POINTER(wire->tid);
	struct thread *thread = g_hash_table_lookup(image->threads_by_tid, tid);

	if (!thread) {
		g_hash_table_insert(image->early_names, tid,
				    g_memdup2(wire->name, sizeof(wire->name)));
		return;
	}
	set_name(thread, wire->name);
	capture_update_thread(ledger->writer, thread->heap.index, &thread->entry);
}

bool image_add_module(struct image *image, struct ledger *ledger, uint32_t pid,
		      const struct wire_module *wire, const char *path)
{
	if (!wire->id || wire->id > image->modules->len + STACKS_ID_SLACK)
		return false;
	if (wire->id >= image->modules->len)
		g_ptr_array_set_size(image->modules, (int)wire->id + 1);
	image->modules->pdata[wire->id] =
		modules_find(ledger->modules, pid, image->offered_by, wire, path);
	return true;
}

bool image_add_frame(struct image *image, struct ledger *ledger, const struct wire_frame *wire)
{
	struct module *module =
		wire->module < image->modules->len ? image->modules->pdata[wire->module] : NULL;

	return (module || !wire->module) &&
	       image_stacks_define(&image->stacks, wire->id,
				   modules_frame(ledger->modules, module, wire->address));
}
