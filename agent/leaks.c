#include "agent/leaks.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <sys/prctl.h>

#include "agent/dynamic.h"
#include "agent/heap.h"
#include "agent/libc.h"
#include "agent/lifecycle.h"
#include "agent/modules.h"
#include "agent/stubs.h"
#include "agent/timer.h"
#include "protocol/client.h"
#include "protocol/leak_scan.h"

#define PC ARCH_PC
#define LOWEST_POINTER 0x10000
/* Between exit() and a handler. */
#define EXIT_FRAMES_MAX 4
/* A thread that finds none left in exit() ends the process. Each that has to wait adds another. */
#define SPARE_EXIT_HANDLERS 3

enum scan_stage { SCAN_TO_COME, SCAN_UNDER_WAY, SCAN_OVER };

extern int __register_atfork(void (*prepare)(void), void (*parent)(void), void (*child)(void),
			     void *module) __attribute__((weak));
extern int __cxa_at_quick_exit(void (*handler)(void *), void *module) __attribute__((weak));
#pragma weak on_exit

static struct leak_request request;
static const struct link_map *allocator_module;
static unsigned first_module_count;
static const char *is_single_threaded; /* NULL before glibc 2.32 */
static bool clears_blocks;

static bool range_has(struct address_range range, uint64_t address)
{
	return address - range.start < range.end - range.start;
}

static struct address_range module_around(const void *address)
{
	struct module module;

	return address && module_find((uintptr_t)address, &module) ?
		       (struct address_range){ module.start, module.end } :
		       (struct address_range){ 0 };
}

/* With the address after it, which a last call returns to. */
static struct address_range function_in(const struct link_map *module, const char *name)
{
	struct definition found = dynamic_find_in(module, name);
	uint64_t start = (uintptr_t)found.address;

	return (struct address_range){ start, start ? start + found.symbol->st_size + 1 : 0 };
}

static struct definition find_libc(void)
{
	return dynamic_find_from(dynamic_first_module(), "gnu_get_libc_version");
}

void leaks_check_module(const struct link_map *module)
{
	static const char *const unhooked[] = {
		"__libc_malloc", "__libc_calloc", "__libc_realloc", "__libc_memalign",
		"__libc_free",	 "mi_malloc",	  "mi_calloc",	    "mi_zalloc",
		"mi_realloc",	 "mi_new",	  "mi_free",	    "mi_heap_",
		"tc_malloc",	 "tc_calloc",	  "tc_realloc",	    "tc_memalign",
		"tc_new",	 "tc_free",	  "tc_delete",
	};

	if (module != allocator_module && dynamic_imports(module, unhooked, LENGTH(unhooked)))
		request.bypasses_hooks = true;
}

/* Returns how many there are in all. */
static unsigned check_modules_after(unsigned skipped)
{
	unsigned count = 0;

	for (const struct link_map *module = dynamic_first_module(); module;
	     module = module->l_next)
		if (count++ >= skipped)
			leaks_check_module(module);
	return count;
}

void leaks_check_plugins(void)
{
	/* Another thread could unload one meanwhile, or keep the loader's lock for ever. */
	if (is_single_threaded && *is_single_threaded)
		check_modules_after(first_module_count);
}

static void describe_allocator(void)
{
	struct definition malloc = dynamic_find_from(dynamic_own_module()->l_next, "malloc");

	if (malloc.module == find_libc().module)
		request.family = ALLOCATOR_LIBC;
	else if (dynamic_name_starts_with(malloc.module, "libjemalloc") ||
		 dynamic_name_starts_with(malloc.module, "libmimalloc"))
		request.family = ALLOCATOR_FOUR_CLASSES;
	else if (dynamic_name_starts_with(malloc.module, "libtcmalloc"))
		request.family = ALLOCATOR_EIGHT_CLASSES;
	if (request.family > ALLOCATOR_LIBC)
		request.allocator = module_around(malloc.address);
	allocator_module = malloc.module;
	first_module_count = check_modules_after(0);
}

void leaks_init(void)
{
	is_single_threaded =
		dynamic_find_from(dynamic_first_module(), "__libc_single_threaded").address;
	agent.seeks_leaks = true;
	describe_allocator();
}

void leaks_begin_clearing(void)
{
	/* tcmalloc allocates the first time that it is asked. */
	if (heap_block_size)
		heap_block_size(NULL);
	clears_blocks = true;
}

void *leaks_clear_block(void *block, size_t offset, size_t size)
{
	uintptr_t *words = block;

	if (!block || !clears_blocks ||
	    (request.family == ALLOCATOR_LIBC && !offset && size > LEAK_CLEARED_MAX &&
	     heap_may_unmap(block)))
		return block;
	if (heap_block_size)
		size = heap_block_size(block);
	if (size > offset + LEAK_CLEARED_MAX)
		size = offset + LEAK_CLEARED_MAX;
	/* Not memset(): an untouched page stays so, and the pattern of MALLOC_PERTURB_ too. */
	for (size_t i = offset / sizeof(*words); i < size / sizeof(*words); i++)
		if (words[i] - LOWEST_POINTER < (uintptr_t)1 << MACHINE_ADDRESS_BITS)
			words[i] = 0;
	return block;
}

void leaks_note_caller(const void *block, struct caller caller)
{
	uintptr_t address = caller_address(caller);
	bool is_allocators = range_has(request.allocator, address);
	/* What an allocator loses while it sets itself up, as tcmalloc does, nobody can mend. */
	struct wire_leak_exemption wire = { (uintptr_t)block, is_allocators && clears_blocks };

	if (is_allocators || address - agent.loader_start < agent.loader_size)
		message_post(MESSAGE_LEAK_EXEMPTION, &wire, sizeof(wire));
}

void leaks_expect_thread(uint32_t birth, const void *argument)
{
	struct wire_leak_thread wire = { .birth = birth, .argument = (uintptr_t)argument };

	message_post(MESSAGE_LEAK_THREAD, &wire, sizeof(wire));
}

void leaks_begin_thread(const struct writer *writer)
{
	struct wire_leak_thread wire = { writer->birth, (uintptr_t)writer->argument,
					 arch_thread_stack_top(), writer->stack_size };

	message_post(MESSAGE_LEAK_THREAD, &wire, sizeof(wire));
}

/* The child reports this number, unless it was made some other way, or another call came first. */
static void before_fork(void)
{
	struct wire_leak_fork wire = { atomic_fetch_add(&agent.last_map_call, 1) + 1 };

	message_post(MESSAGE_LEAK_FORK, &wire, sizeof(wire));
}

static void after_fork(void)
{
	atomic_fetch_add(&agent.last_map_call, 1);
}

__attribute__((constructor)) static void construct(void)
{
	if (lifecycle_ensure_image() && agent.seeks_leaks)
		__register_atfork(before_fork, after_fork, NULL, NULL);
}

/* Only for the frames of this library and of libc, whose tables can be trusted. */
static bool leave_frame(uint64_t registers[ARCH_REGISTERS])
{
	struct module module;
	struct cfi_row row;

	if (!module_find(registers[PC] - 1, &module) ||
	    !cfi_find_row(&module.tables, registers[PC] - 1, &row) ||
	    row.cfa.how != CFI_IS_REGISTER || row.registers[ARCH_RETURN_ADDRESS].how != CFI_AT_CFA)
		return false;
	registers[ARCH_SP] = registers[row.cfa.base] + (uint64_t)row.cfa.offset;
	for (unsigned i = 0; i < ARCH_REGISTERS; i++)
		if (i != ARCH_SP && row.registers[i].how == CFI_AT_CFA)
			registers[i] = *(const uint64_t *)(registers[ARCH_SP] +
							   (uint64_t)row.registers[i].offset);
	registers[PC] = machine_code_address(registers[ARCH_RETURN_ADDRESS]);
	return true;
}

static bool leave_libc_frame(uint64_t registers[ARCH_REGISTERS])
{
	return range_has(request.libc, registers[PC]) && leave_frame(registers);
}

/* The frames of exit() lie over dead ones, such as main()'s, and leave old words showing. */
static void leave_exit(const struct link_map *libc)
{
	struct address_range exit = function_in(libc, "exit");
	uint64_t outer[ARCH_REGISTERS];

	for (int i = 0; i < EXIT_FRAMES_MAX && !range_has(exit, request.registers[PC]); i++)
		if (!leave_libc_frame(request.registers))
			return;
	if (!leave_libc_frame(request.registers))
		return;
	__builtin_memcpy(outer, request.registers, sizeof(outer));
	if (leave_libc_frame(outer) &&
	    range_has(function_in(libc, "__libc_start_main"), outer[PC])) {
		/* main() has returned. */
		__builtin_memset(request.registers, 0, sizeof(request.registers));
		request.registers[ARCH_SP] = agent.main_stack_top;
	}
}

/* glibc describes its threads for debuggers. A field is its size in bits, a count and an offset. */
static void describe_threads(const struct link_map *libc)
{
	enum { OFFSET = 2 };
	const uintptr_t *globals = dynamic_find_in(libc, "__nptl_rtld_global").address;
	const uint32_t *used =
		dynamic_find_in(libc, "_thread_db_rtld_global__dl_stack_used").address;
	const uint32_t *user =
		dynamic_find_in(libc, "_thread_db_rtld_global__dl_stack_user").address;
	const uint32_t *link = dynamic_find_in(libc, "_thread_db_pthread_list").address;
	const uint32_t *size = dynamic_find_in(libc, "_thread_db_sizeof_pthread").address;

	request.descriptor_size = size ? *size : MACHINE_PAGE_MIN;
	request.tls_above = libc_tls_above();
	if (!globals || !used || !user || !link)
		return;
	request.thread_lists[0] = *globals + used[OFFSET];
	request.thread_lists[1] = *globals + user[OFFSET];
	request.link_offset = link[OFFSET];
}

static void describe_process(struct definition libc)
{
	static const char *const resizers[] = { "realloc", "reallocarray", "rallocx" };

	request.token = tree_ticks(&agent.tree.layout) << 32 | image.id;
	request.thread_pointer = arch_thread_stack_top();
	request.main_stack_top = agent.main_stack_top;
	request.main_thread_pointer =
		request.thread_pointer + (agent.main_thread - (uintptr_t)&thread_writer);
	request.profiler = module_around(__ehdr_start);
	request.program = module_around(dynamic_first_module()->l_ld);
	request.loader = module_around((const void *)agent.loader_start);
	request.libc = module_around(libc.address);
	for (size_t i = 0; i < LENGTH(resizers); i++)
		request.resizers[i] = function_in(dynamic_own_module(), resizers[i]);
	describe_threads(libc.module);
}

/* Returns whether the process was closed to its own user, and must be closed again. */
static bool admit_collector(void)
{
	if (agent.confined)
		return false;
	/* The host may have named another tracer since its start. */
	if (agent.sees_collector)
		client_admit_collector(&agent.tree);
	return sys(prctl, PR_GET_DUMPABLE) != 1 && sys(geteuid) == agent.tree.address.owner_uid &&
	       sys(prctl, PR_SET_DUMPABLE, 1) == 0;
}

static void await_collector(struct writer *writer)
{
	struct wire_leak_scan wire = { (uintptr_t)&request, request.token };
	_Atomic uint32_t *wish = &writer->ring.control->scan_wish;
	bool was_closed = admit_collector();

	/* Before the look at the tree's state: a collector that closes it grants every wish. */
	atomic_store(wish, SCAN_FOR_LEAKS);
	if (message_send(writer, MESSAGE_LEAK_SCAN, &wire, sizeof(wire)) &&
	    tree_is_recording(agent.header))
		ring_await(&writer->ring, wish, SCAN_FOR_LEAKS);
	if (was_closed)
		sys(prctl, PR_SET_DUMPABLE, 0);
}

static void request_scan(struct writer *writer, bool is_exit_handler)
{
	struct definition libc = find_libc();

	/* _exit() may come from a handler that has interrupted the loader. */
	if (is_exit_handler)
		leaks_check_plugins();
	describe_process(libc);
	arch_save_registers(request.registers);
	while (module_is_own(request.registers[PC]) && leave_frame(request.registers))
		;
	if (is_exit_handler)
		leave_exit(libc.module);
	await_collector(writer);
}

static void scan_unless_begun(bool is_exit_handler)
{
	struct writer *writer = agent.heap_muted ? NULL : writer_take();
	uint32_t stage = SCAN_TO_COME;

	if (!writer)
		return;
	if (writer->ring.image == image.id &&
	    atomic_compare_exchange_strong(&image.leak_scan, &stage,
					   agent.confined ? SCAN_OVER : SCAN_UNDER_WAY)) {
		request_scan(writer, is_exit_handler);
		if (atomic_exchange(&image.leak_scan, SCAN_OVER) == SCAN_UNDER_WAY)
			futex_wake(&image.leak_scan);
	}
	writer_put(writer);
}

static void handle_another_exit(int code, void *unused)
{
	(void)code;
	(void)unused;
	leaks_await_scan(true);
}

/* quick_exit() ends in libc's own _exit(), which has no hook. */
static void handle_quick_exit(void *unused)
{
	(void)unused;
	leaks_await_scan(false);
}

void leaks_expect_exits(void)
{
	__cxa_at_quick_exit(handle_quick_exit, NULL);
	for (int i = 0; i < SPARE_EXIT_HANDLERS; i++)
		on_exit(handle_another_exit, NULL);
}

void leaks_await_scan(bool is_exit_handler)
{
	if (atomic_load(&image.leak_scan) == SCAN_TO_COME) {
		/* A signal's handler that jumped away would leave the other threads waiting. */
		bool blocks_signals = !agent.confined;
		uint64_t mask = blocks_signals ? signal_mask_change(SIG_SETMASK, ~0ull) : 0;

		scan_unless_begun(is_exit_handler);
		if (blocks_signals)
			signal_mask_change(SIG_SETMASK, mask);
	}
	if (atomic_load(&image.leak_scan) != SCAN_UNDER_WAY)
		return;
	if (is_exit_handler)
		on_exit(handle_another_exit, NULL);
	tree_wait(agent.header, &image.leak_scan, SCAN_UNDER_WAY);
}
