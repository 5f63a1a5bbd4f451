/*
 * Linked into profd, in front of three of its functions. At its end it prints the CPU seconds of
 * all drains, and of the tasks in them that other cores could have taken. It runs those itself, and
 * acts as if it had $CORES cores.
 */
#include <stdio.h>

#include "collector/daemon/drain.h"

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker chooses these names */
struct crew;
struct drain_result __real_drain_rings(struct drain *drain);

static uint64_t drains_ns, tasks_ns;

struct drain_result __wrap_drain_rings(struct drain *drain)
{
	uint64_t start_ns = thread_cpu_ns();
	struct drain_result result = __real_drain_rings(drain);

	drains_ns += thread_cpu_ns() - start_ns;
	return result;
}

void __wrap_crew_run(G_GNUC_UNUSED struct crew *crew, unsigned size,
		     void (*task)(void *data, unsigned index), void *data, unsigned count)
{
	uint64_t start_ns = thread_cpu_ns();

	for (unsigned i = 0; i < count; i++)
		task(data, i);
	/* Here the programs take turns on one core, where they would else share each backlog. */
	if (size > 1)
		tasks_ns += thread_cpu_ns() - start_ns;
}

unsigned __wrap_crew_count_cores(void)
{
	return (unsigned)g_ascii_strtoull(g_getenv("CORES") ?: "1", NULL, 10);
}
/* NOLINTEND(bugprone-reserved-identifier) */

__attribute__((destructor)) static void print_times(void)
{
	printf("%f %f\n", (double)drains_ns / 1e9, (double)tasks_ns / 1e9);
}
