#include "collector/daemon/processes/image.h"

#include "collector/daemon/heap/pools.h"
#include "collector/daemon/leaks/leak_books.h"
#include "collector/daemon/time/locks.h"

/* Threads take ids in order but may define them out of it, each by one at most. */
#define ID_SLACK TREE_MAX_RINGS

struct image *image_new(void)
{
	return g_new0(struct image, 1);
}

void image_free(struct image *image)
{
	image_stacks_deinit(&image->stacks);
	mappings_deinit(&image->mappings);
	g_clear_pointer(&image->leaks, leak_books_free);
	g_clear_pointer(&image->modules, g_ptr_array_unref);
	g_clear_pointer(&image->command, g_bytes_unref);
	g_free(image);
}

void image_begin(struct image *image, struct ledger *ledger, struct roster *roster,
		 const struct image *parent)
{
	image->phase = IMAGE_RUNNING;
	image->roster = roster;
	image->is_sampled = ledger->sample_bytes;
	image->has_unknown_blocks = pause_is_on(&ledger->pause) ||
				    (parent ? parent->has_unknown_blocks :
					      ledger->pause.began_late && roster->index == 1);
	heap_image_begin(&ledger->heap, &image->heap, roster->index);
	image_stacks_init(&image->stacks, parent ? &parent->stacks : NULL);
	mappings_init(&image->mappings, ledger, roster);
	if (ledger->leak_requests)
		image->leaks = leak_books_new(ledger->pause.turns);
	image->modules = parent ? g_ptr_array_copy(parent->modules, NULL, NULL) : g_ptr_array_new();
}

void image_inherit_memory(struct image *image, const struct image *parent, uint64_t last_map_call,
			  uint64_t time_ns)
{
	mappings_inherit(&image->mappings, &parent->mappings, last_map_call, time_ns);
	if (image->leaks)
		leak_books_inherit(image->leaks, parent->leaks, last_map_call);
	image->inherited_heap_bytes = parent->inherited_heap_bytes + parent->heap.height.bytes;
}

void image_end(struct image *image, struct ledger *ledger)
{
	image->phase = IMAGE_OVER;
	if (ledger->locks)
		locks_end_image(ledger->locks, image);
	heap_image_end(&ledger->heap, &image->heap);
	if (image->leaks)
		leak_books_retire(image->leaks);
	pools_end_image(image);
	mappings_set_counted(&image->mappings, false, 0);
	image_stacks_retire(&image->stacks);
}

bool image_add_module(struct image *image, struct ledger *ledger, uint32_t pid,
		      const struct wire_module *wire, const char *path)
{
	if (!wire->id || wire->id > image->modules->len + ID_SLACK)
		return false;
	if (wire->id >= image->modules->len)
		g_ptr_array_set_size(image->modules, (int)wire->id + 1);
	image->modules->pdata[wire->id] =
		modules_find(ledger->modules, pid, image->offered_by, wire, path);
	return true;
}

bool image_add_frame(struct image *image, struct ledger *ledger, const struct wire_frame *wire,
		     uint64_t time_ns)
{
	struct module *module =
		wire->module < image->modules->len ? image->modules->pdata[wire->module] : NULL;

	return (module || !wire->module) &&
	       image_stacks_define(&image->stacks, wire->id,
				   module ? modules_frame(ledger->modules, module, wire->address) :
					    generated_lasting_frame(image->roster->generated,
								    wire->address, time_ns));
}
