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

static void *hook_named(const char *name)
{
	return dynamic_find_in(dynamic_own_module(), name).address;
}

/* Only where the hook forwards to libc, so that the library still ends up in the same function. */
static void redirect(const char *name)
{
	struct definition found = next_find(name);
	void *function = found.address, *hook = hook_named(name);

	if (found.module != next.libc || function == hook ||
	    ELF64_ST_TYPE(found.symbol->st_info) != STT_FUNC)
		return;
	/* A library that was built for an older libc asks for another version of the same. */
	while (found.symbol &&
	       overwrite(&found.symbol->st_value, (uintptr_t)hook - next.libc->l_addr))
		found = dynamic_find_at(next.libc, name, function);
}

static bool is_redirected(const char *name)
{
	void *in_libc = dynamic_find_in(next.libc, name).address;

	return !in_libc || in_libc == hook_named(name);
}

static void redirect_all(void)
{
	dynamic_each_own_name(redirect);

	/* With another allocator, the library uses libc's beside it, and the hooks know only one.
	 */
#define AND_IS_REDIRECTED(name) &&is_redirected(#name)
	if (!agent.heap_muted &&
	    !(next.allocator == next.libc NEXT_HEAP_FUNCTIONS(AND_IS_REDIRECTED)))
		message_post_gap(OBSTACLE_DEEPBIND);
}

/* Other threads wait for the first. A fork child lacks that one, and begins again. */
static void redirect_once(void)
{
	static _Atomic int process_at_work;
	static _Atomic bool is_done;

	while (!atomic_load(&is_done)) {
		int pid = (int)sys(getpid);

		if (atomic_exchange(&process_at_work, pid) == pid) {
			sys(nanosleep, &(struct timespec){ .tv_nsec = 100000 }, NULL);
		} else {
			redirect_all();
			atomic_store(&is_done, true);
		}
	}
}

static void *fail_to_open(void)
{
	return NULL;
}

void *dlopen_prepare(const char *path, int flags)
{
	__typeof__(dlopen) *real = NEXT_OR(dlopen, fail_to_open);

	if (path && flags & RTLD_DEEPBIND)
		redirect_once();
	return real;
}

/* Another namespace gets another libc, and no preloaded library. */
void *dlmopen_prepare(Lmid_t space)
{
	if (space != LM_ID_BASE && !agent.heap_muted)
		message_post_gap(OBSTACLE_DLMOPEN);
	return NEXT_OR(dlmopen, fail_to_open);
}
