#include "agent/module_search.h"

#include "agent/dynamic.h"
#include "agent/modules.h"

#pragma weak _r_debug

/*
 * Another thread may unload a module meanwhile. The free hook counts each entry before it is freed,
 * so what was read from one is good if the count still stands. Returns false if it does not.
 */
static bool try_search(uintptr_t address, const struct link_map *found[MODULE_NEIGHBOURS])
{
	uint32_t frees = atomic_load(&modules_loader_frees);
	uintptr_t above = UINTPTR_MAX, below = 0;
	bool is_surely_inside = false;

	found[MODULE_ABOVE] = found[MODULE_BELOW] = NULL;
	for (const struct link_map *map = dynamic_first_module(); map;) {
		struct link_map entry = *(const volatile struct link_map *)map;
		uintptr_t dynamic = (uintptr_t)entry.l_ld;

		atomic_thread_fence(memory_order_acquire);
		if (atomic_load(&modules_loader_frees) != frees)
			return false;
		if (dynamic >= address && dynamic < above) {
			above = dynamic;
			found[MODULE_ABOVE] = map;
			is_surely_inside =
				!entry.l_prev || (entry.l_addr && entry.l_addr <= address);
		} else if (dynamic < address && dynamic > below) {
			below = dynamic;
			found[MODULE_BELOW] = map;
		}
		map = entry.l_next;
	}
	/* A mere neighbour may be the one that is being unmapped. */
	if (_r_debug.r_state == RT_DELETE) {
		found[MODULE_ABOVE] = is_surely_inside ? found[MODULE_ABOVE] : NULL;
		found[MODULE_BELOW] = NULL;
	}
	return true;
}

void module_search(uintptr_t address, const struct link_map *found[MODULE_NEIGHBOURS])
{
	while (!try_search(address, found))
		;
}
