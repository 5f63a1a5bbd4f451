/*
 * A library opened with RTLD_DEEPBIND looks in libc before it looks here. Before the first such
 * library loads, libc's own symbol table is pointed at the hooks, so that it finds them there.
 */
#include "agent/modules.h"
#include "preload/next.h"

/* Called by the hooks, which then jump to the function that these return. */
void *dlopen_prepare(const char *path, int flags);
void *dlmopen_prepare(Lmid_t space);

static bool overwrite(Elf64_Addr *word, Elf64_Addr value)
{
	uintptr_t page = (uintptr_t)word & -(uintptr_t)MACHINE_PAGE_SIZE;
	struct module module;
	const Elf64_Phdr *segment = module_find((uintptr_t)word, &module) ?
					    module_segment(&module, (uintptr_t)word) :
					    NULL;

	if (!segment)
		return false;

	int protection = PROT_READ | (segment->p_flags & PF_X ? PROT_EXEC : 0) |
			 (segment->p_flags & PF_W ? PROT_WRITE : 0);

	if (sys(mprotect, page, MACHINE_PAGE_SIZE, protection | PROT_WRITE) < 0)
		return false;
	*word = value;
	sys(mprotect, page, MACHINE_PAGE_SIZE, protection);
	return true;
}

/* Only where the hook forwards to libc, so that the library still ends up in the same function. */
static bool redirect(const char *name)
{
	struct definition in_libc = dynamic_find_in(next.libc, name);
	uintptr_t hook = (uintptr_t)dynamic_find_in(dynamic_own_module(), name).address;

	if (!in_libc.address)
		return true;
	return in_libc.address == next_find(name).address &&
	       ELF64_ST_TYPE(in_libc.symbol->st_info) == STT_FUNC &&
	       overwrite(&in_libc.symbol->st_value, hook - next.libc->l_addr);
}

static void *fail_to_open(void)
{
	return NULL;
}

void *dlopen_prepare(const char *path, int flags)
{
	static _Atomic bool is_done;

	__typeof__(dlopen) *real = NEXT_OR(dlopen, fail_to_open);

	if (!path || !(flags & RTLD_DEEPBIND) || atomic_exchange(&is_done, true))
		return real;
	/* That is how prof.h finds the profiler. */
	redirect("confstr");
	if (agent.heap_muted)
		return real;

	/* With another allocator, the library uses libc's beside it, and the hooks know only one.
	 */
	bool is_covered = next.allocator == next.libc;

#define REDIRECT(name) is_covered = is_covered && redirect(#name);
	NEXT_HEAP_FUNCTIONS(REDIRECT)
	if (!is_covered)
		message_post_gap(OBSTACLE_DEEPBIND);
	return real;
}

/* Another namespace gets another libc, and no preloaded library. */
void *dlmopen_prepare(Lmid_t space)
{
	if (space != LM_ID_BASE && !agent.heap_muted)
		message_post_gap(OBSTACLE_DLMOPEN);
	return NEXT_OR(dlmopen, fail_to_open);
}
