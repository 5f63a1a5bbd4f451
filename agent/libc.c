#include "agent/libc.h"

#include "agent/dynamic.h"
#include "protocol/sys.h"

struct libc libc;

static int (*read_kernel_clock)(clockid_t clock, struct timespec *time);

/*
 * Stands in for libc's within this library. Before glibc 2.31 that one crashes until libc's
 * constructor has run, and the host may have replaced it with a fake.
 */
__attribute__((visibility("hidden"))) int clock_gettime(clockid_t clock, struct timespec *time)
{
	return read_kernel_clock ? read_kernel_clock(clock, time) :
				   (int)sys(clock_gettime, clock, time);
}

static size_t static_tls_size(void)
{
	void (*ask_loader)(size_t * size, size_t * alignment) =
		dynamic_find_from(dynamic_first_module(), "_dl_get_tls_static_info").address;
	size_t size = 0, alignment = 0;

	if (ask_loader)
		ask_loader(&size, &alignment);
	return size;
}

size_t libc_tls_above(void)
{
	static _Atomic size_t known;

	if (MACHINE_TLS_IS_ABOVE && !known)
		known = static_tls_size();
	return MACHINE_TLS_IS_ABOVE ? known : 0;
}

void libc_resolve(void)
{
	const struct link_map *next = dynamic_own_module()->l_next;

#define RESOLVE(name) libc.name = dynamic_find_from(next, #name).address;
	LIBC_FUNCTIONS(RESOLVE)
	read_kernel_clock = dynamic_find_from(dynamic_first_module(), MACHINE_VDSO_CLOCK).address;
	/* A program that reads the variable has the copy that counts. */
	libc.is_single_threaded =
		dynamic_find_from(dynamic_first_module(), "__libc_single_threaded").address ?: "";
	if (!dynamic_find_from(next, "gnu_get_libc_version").address)
		libc.obstacle = OBSTACLE_OTHER_LIBC;
	else if (!dynamic_find_version_from(next, "thrd_yield", "GLIBC_2.28").address)
		libc.obstacle = OBSTACLE_OLD_LIBC;
}
