#include "collector/analysis/metric.h"

#include "collector/base/error.h"

#define EVENT \
	.unit = UNIT_COUNT, .source = METRIC_SOURCE_SAMPLES, .column_rank = 1, .on_request = true

const struct metric_info metrics[METRIC_COUNT] = {
	[METRIC_ALLOCS] = { .name = "allocs", .help = "successful allocations",
		.unit = UNIT_COUNT, .source = METRIC_SOURCE_HEAP, .column_rank = 4, },
	[METRIC_ALLOC_BYTES] = { .name = "alloc-bytes", .help = "bytes requested",
		.unit = UNIT_BYTES, .source = METRIC_SOURCE_HEAP, .column_rank = 3, },
	[METRIC_TEMP_ALLOCS] = { .name = "temp-allocs",
		.help = "allocations freed before their thread's next one",
		.unit = UNIT_COUNT, .source = METRIC_SOURCE_HEAP, },
	[METRIC_PEAK_BYTES] = { .name = "peak-bytes", .help = "bytes held when the heap was highest",
		.unit = UNIT_BYTES, .source = METRIC_SOURCE_HEAP, .moment = METRIC_AT_PEAK,
		.column_rank = 2, },
	[METRIC_LIVE_ALLOCS] = { .name = "live-allocs",
		.help = "blocks still held at the end, or at --at TIME",
		.unit = UNIT_COUNT, .source = METRIC_SOURCE_HEAP, .moment = METRIC_AT_END, },
	[METRIC_LIVE_BYTES] = { .name = "live-bytes",
		.help = "bytes still held at the end, or at --at TIME",
		.unit = UNIT_BYTES, .source = METRIC_SOURCE_HEAP, .moment = METRIC_AT_END,
		.column_rank = 5, },
	[METRIC_LEAKED_ALLOCS] = { .name = "leaked-allocs", .help = "blocks that nothing led to at exit (with --leaks=on)",
		.unit = UNIT_COUNT, .source = METRIC_SOURCE_LEAKS, .moment = METRIC_AT_EXIT, },
	[METRIC_LEAKED_BYTES] = { .name = "leaked-bytes", .help = "the bytes of those blocks",
		.unit = UNIT_BYTES, .source = METRIC_SOURCE_LEAKS, .moment = METRIC_AT_EXIT, },
	[METRIC_MAPPED_BYTES] = { .name = "mapped-bytes", .help = "bytes that the program mapped itself, at their highest",
		.unit = UNIT_BYTES, .source = METRIC_SOURCE_SNAPSHOTS, .moment = METRIC_AT_PEAK, },
	[METRIC_RESIDENT_BYTES] = { .name = "resident-bytes", .help = "live blocks and mappings in RAM, near the highest RSS",
		.unit = UNIT_BYTES, .source = METRIC_SOURCE_SNAPSHOTS, .moment = METRIC_AT_PEAK, },
	[METRIC_CPU] = { .name = "cpu", .help = "time on a CPU, in the program and in the kernel",
		.unit = UNIT_NANOSECONDS, .source = METRIC_SOURCE_SAMPLES, .column_rank = 1, },
	[METRIC_WAIT] = { .name = "wait", .help = "time off a CPU: asleep, or queued for one",
		.unit = UNIT_NANOSECONDS, .source = METRIC_SOURCE_WAITS, .column_rank = 1, },
	[METRIC_WALL] = { .name = "wall", .help = "cpu and wait together",
		.unit = UNIT_NANOSECONDS, .source = METRIC_SOURCE_WAITS, },
	[METRIC_LOCK_WAIT] = { .name = "lock-wait", .help = "time waiting for a mutex or rwlock",
		.unit = UNIT_NANOSECONDS, .source = METRIC_SOURCE_LOCKS, },
	[METRIC_LOCK_HOLD] = { .name = "lock-hold", .help = "the same time, where the lock's holder released it",
		.unit = UNIT_NANOSECONDS, .source = METRIC_SOURCE_LOCKS, },
	[METRIC_CYCLES] = { .name = "cycles", .help = "processor cycles", EVENT },
	[METRIC_INSTRUCTIONS] = { .name = "instructions", .help = "instructions that were completed", EVENT },
	[METRIC_CACHE_MISSES] = { .name = "cache-misses", .help = "accesses that missed the last cache", EVENT },
	[METRIC_BRANCH_MISSES] = { .name = "branch-misses", .help = "branches that were mispredicted", EVENT },
	[METRIC_PAGE_FAULTS] = { .name = "page-faults", .help = "page faults, minor and major", EVENT },
};

bool metric_parse(const char *name, enum metric *metric, GError **error)
{
	g_autoptr(GString) known = g_string_new(NULL);

	for (*metric = 0; *metric < METRIC_COUNT; ++*metric) {
		if (g_str_equal(name, metrics[*metric].name))
			return true;
		g_string_append_printf(known, "%s%s", *metric ? ", " : "", metrics[*metric].name);
	}
	return error_set(error, "there is no metric '%s'; choose one of %s", name, known->str);
}
