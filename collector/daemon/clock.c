#include "collector/daemon/clock.h"

#include <glib.h>

#define CLOCK_SOURCE_FILE "/sys/devices/system/clocksource/clocksource0/current_clocksource"

enum { PAIR_ATTEMPTS = 4, PAIR_SLACK_NS = 2000 };

/* Only then has the kernel found the counter steady, and equal on all cores. */
static bool kernel_counts_cycles(void)
{
	g_autofree char *source = NULL;

	return g_file_get_contents(CLOCK_SOURCE_FILE, &source, NULL, NULL) &&
	       g_str_equal(g_strchomp(source), MACHINE_CLOCK_SOURCE);
}

/* Reads both clocks, again if the thread was interrupted in between. */
static uint64_t read_pair(const struct tree_layout *layout, uint64_t *ns)
{
	for (int attempt = 1;; attempt++) {
		uint64_t before_ns = monotonic_ns(), ticks = tree_ticks(layout);

		*ns = monotonic_ns();
		if (*ns - before_ns < PAIR_SLACK_NS || attempt == PAIR_ATTEMPTS)
			return ticks;
	}
}

void clock_start(struct clock *clock, struct tree_layout *layout)
{
	layout->counts_cycles = kernel_counts_cycles();
	layout->first_tick = 0;
	layout->first_tick = read_pair(layout, &clock->start_ns);
	clock->layout = layout;
	clock->ns_per_tick = 1;
}

uint64_t clock_read(struct clock *clock)
{
	uint64_t ns, ticks = read_pair(clock->layout, &ns);

	if (clock->layout->counts_cycles && ticks && ns > clock->start_ns)
		clock->ns_per_tick = (double)(ns - clock->start_ns) / (double)ticks;
	machine_fence();
	return clock->latest_ticks = ticks;
}
