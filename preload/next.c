#include "preload/next.h"

#include "agent/heap.h"
#include "agent/modules.h"
#include "preload/optional.h"

struct next next;
/* If this library was loaded after it, as by dlopen(). Hardly any call then comes to the hooks. */
static const struct link_map *earlier_libc;

struct definition next_find(const char *name)
{
	struct definition found = dynamic_find_from(dynamic_own_module()->l_next, name);

	return found.address || !earlier_libc ? found : dynamic_find_in(earlier_libc, name);
}

struct definition next_find_for(const void *caller, const char *name)
{
	struct module module;

	return dynamic_find_for(module_find((uintptr_t)caller - 1, &module) ? module.map : NULL,
				name);
}

/* Runs at the first hook or in the constructor: before any thread, and before any dlopen(). */
void next_resolve(void)
{
	if (!next_find("__libc_start_main").address)
		earlier_libc =
			dynamic_find_from(dynamic_first_module(), "__libc_start_main").module;
#define RESOLVE(name) next.name = next_find(#name).address;
	NEXT_FUNCTIONS(RESOLVE)
	next.allocator = next_find("malloc").module;
	next.libc = next_find("__libc_start_main").module;
	next.strings_use_malloc =
		next_find("strdup").module != next.allocator || next.allocator == next.libc;
	next.waitpid_is_libcs = next_find("waitpid").module == next.libc;
	heap_block_size = dynamic_find_in(next.allocator, "malloc_usable_size").address;
	operators_resolve();
	jemalloc_resolve();
	conditions_resolve();
	atomic_store(&next.is_resolved, true);
}

int next_fail(void)
{
	return errno = ENOSYS;
}

void *next_find_late(void **entry, const char *name, void *otherwise)
{
	next_table();
	if (!*entry)
		*entry = next_find(name).address;
	return *entry ?: otherwise;
}

__attribute__((constructor)) static void construct(void)
{
	next_table();
}
