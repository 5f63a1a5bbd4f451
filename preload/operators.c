/*
 * Every form of C++'s operator new and delete.
 *
 * The standard libraries' own are malloc() and free() with a retry loop, so where those are next
 * the hooks call the allocator directly and leave only failure to them. That saves two frames on
 * every stack. Any other definition is called as it is.
 */
#include "agent/heap.h"
#include "agent/leaks.h"
#include "agent/stubs.h"
#include "preload/next.h"
#include "preload/optional.h"

/* Each takes the size or the block, and up to two more words, which pass through untouched. */
/* clang-format off */
#define NEW_FORMS(X)                                                                          \
	X(_Znwm, false) X(_ZnwmRKSt9nothrow_t, false)                                         \
	X(_Znam, false) X(_ZnamRKSt9nothrow_t, false)                                         \
	X(_ZnwmSt11align_val_t, true) X(_ZnwmSt11align_val_tRKSt9nothrow_t, true)             \
	X(_ZnamSt11align_val_t, true) X(_ZnamSt11align_val_tRKSt9nothrow_t, true)
#define DELETE_FORMS(X)                                                                       \
	X(_ZdlPv, ) X(_ZdlPvm, ) X(_ZdlPvRKSt9nothrow_t, )                                    \
	X(_ZdaPv, ) X(_ZdaPvm, ) X(_ZdaPvRKSt9nothrow_t, )                                    \
	X(_ZdlPvSt11align_val_t, ) X(_ZdlPvmSt11align_val_t, )                                \
	X(_ZdlPvSt11align_val_tRKSt9nothrow_t, )                                              \
	X(_ZdaPvSt11align_val_t, ) X(_ZdaPvmSt11align_val_t, )                                \
	X(_ZdaPvSt11align_val_tRKSt9nothrow_t, )
/* clang-format on */

#define AS_FORM(symbol, is_aligned) FORM##symbol,
enum form { NEW_FORMS(AS_FORM) DELETE_FORMS(AS_FORM) FORM_COUNT };

#define AS_NAME(symbol, is_aligned) #symbol,
static const char *const form_names[] = { NEW_FORMS(AS_NAME) DELETE_FORMS(AS_NAME) };

typedef void *new_function(size_t size, size_t second, size_t third);
typedef void delete_function(void *block, size_t second, size_t third);

static struct definition definitions[FORM_COUNT];
static bool all_are_standard, none_at_start;

/*
 * A replacement is counted at one level only: by the blocks it gets from malloc() if it has been
 * seen to, or else by those it hands out. Both at once would count a pool twice.
 */
static bool replacement_uses_malloc, replacement_is_counted;

/* Call sites in libraries loaded later that are known to lead to a standard library. */
static struct caller_set standard_callers;

static bool is_standard(const struct link_map *module)
{
	return dynamic_name_starts_with(module, "libstdc++.so") ||
	       dynamic_name_starts_with(module, "libc++.so") ||
	       dynamic_name_starts_with(module, "libc++abi.so");
}

void operators_resolve(void)
{
	const struct link_map *first = dynamic_first_module(), *own = dynamic_own_module();

	all_are_standard = none_at_start = dynamic_find_from(first, "malloc").module == own &&
					   !next_find("__asan_init").address;
	for (enum form form = 0; form < FORM_COUNT; form++) {
		bool comes_here = dynamic_find_from(first, form_names[form]).module == own;

		definitions[form] = next_find(form_names[form]);
		all_are_standard &= comes_here && is_standard(definitions[form].module);
		none_at_start &= comes_here && !definitions[form].address;
	}
}

static struct definition find_definition(enum form form, const void *caller)
{
	return definitions[form].address ? definitions[form] :
					   next_find_for(caller, form_names[form]);
}

/* For a host that loads its C++ later, as a plugin. Each plugin may bring its own operators. */
static __attribute__((noinline)) bool is_standard_for(const void *caller)
{
	next_table();
	if (!none_at_start)
		return all_are_standard;
	if (caller_set_has(&standard_callers, caller))
		return true;
	for (enum form form = 0; form < FORM_COUNT; form++) {
		const struct link_map *module = next_find_for(caller, form_names[form]).module;

		if (module && !is_standard(module))
			return false;
	}
	caller_set_add(&standard_callers, caller);
	return true;
}

static ALWAYS_INLINE const void *return_address(struct caller caller)
{
	return (const void *)caller_address(caller);
}

static COLD FORWARDS void *forward_new(enum form form, size_t size, size_t second, size_t third,
				       struct caller caller)
{
	struct definition definition = find_definition(form, return_address(caller));

	if (!definition.address)
		abort();
	heap_outer_begin();

	void *block = ((new_function *)definition.address)(size, second, third);

	if (unlikely(agent.seeks_leaks) && definition.module == next.allocator)
		leaks_clear_block(block, 0, size);
	if (definition.module == next.allocator)
		return heap_outer_end(block, size, caller);
	if (!block || is_standard(definition.module))
		return block;
	replacement_uses_malloc |= heap_inner_saw(block);
	if (replacement_uses_malloc)
		return block;
	replacement_is_counted = true;
	return heap_allocated(block, size, caller);
}

static COLD FORWARDS void forward_delete(enum form form, void *block, size_t second, size_t third,
					 const void *caller)
{
	struct definition definition = find_definition(form, caller);
	bool is_allocator = definition.module == next.allocator;

	if (!definition.address)
		return free(block);
	if (is_allocator || replacement_is_counted)
		heap_releasing(block, is_allocator);
	if (unlikely(agent.seeks_leaks))
		arch_wipe_stack(NULL);
	((delete_function *)definition.address)(block, second, third);
}

static ALWAYS_INLINE void *allocate_directly(size_t size, bool is_aligned, size_t alignment)
{
	void *block = NULL;

	if (!is_aligned)
		return next.malloc(size ?: 1);
	next.posix_memalign(&block, alignment > sizeof(void *) ? alignment : sizeof(void *),
			    size ?: 1);
	return block;
}

#define DEFINE_NEW(symbol, is_aligned)                                                            \
	HOOK new_function symbol;                                                                 \
	void *symbol(size_t size, size_t second, size_t third)                                    \
	{                                                                                         \
		void *block;                                                                      \
                                                                                                  \
		if ((likely(all_are_standard) || is_standard_for(__builtin_return_address(0))) && \
		    likely(block = allocate_directly(size, is_aligned, second)))                  \
			return heap_allocated(block, size, ARCH_CALLER());                        \
		return forward_new(FORM##symbol, size, second, third, ARCH_CALLER());             \
	}
NEW_FORMS(DEFINE_NEW)

#define DEFINE_DELETE(symbol, unused)                                                             \
	HOOK delete_function symbol;                                                              \
	void symbol(void *block, size_t second, size_t third)                                     \
	{                                                                                         \
		if (unlikely(!all_are_standard) && !is_standard_for(__builtin_return_address(0))) \
			return forward_delete(FORM##symbol, block, second, third,                 \
					      __builtin_return_address(0));                       \
		if (unlikely(!heap_try_release(WIRE_FREE, block)))                                \
			heap_send_release(WIRE_FREE, block, true);                                \
		next.free(block);                                                                 \
	}
DELETE_FORMS(DEFINE_DELETE)
