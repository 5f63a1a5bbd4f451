#include "collector/daemon/gaps.h"

static const struct {
	const char *kind, *reason;
} texts[OBSTACLE_COUNT] = {
	[OBSTACLE_STATIC] = { "static",
			      "statically linked, so no hook can enter it or its children" },
	[OBSTACLE_SET_ID] = { "set-id", "set-uid or set-gid, so the loader lets no profiler in" },
	[OBSTACLE_32_BIT] = { "32-bit", "a 32-bit program, which the 64-bit library cannot enter" },
	[OBSTACLE_FOREIGN] = { "foreign", "built for another kind of processor" },
	[OBSTACLE_OTHER_LIBC] = { "other-libc", "uses a C library other than glibc" },
	[OBSTACLE_OLD_LIBC] = { "old-libc", "uses a glibc older than 2.28" },
	[OBSTACLE_SANITIZER] = { "sanitizer",
				 "built with a sanitizer, which takes over malloc; build it without" },
	[OBSTACLE_OWN_MALLOC] = { "own-malloc",
				  "defines its own malloc, which no hook can stand in front of; link the allocator as a shared library" },
	[OBSTACLE_PRELOAD_ORDER] = { "preload-order",
				     "an allocator comes before libprof.so in LD_PRELOAD; put libprof.so first" },
	[OBSTACLE_LIBRARY_UNREACHABLE] = { "library-unreachable",
					   "cannot load libprof.so: its user or root folder hides it, or its path has a space or colon" },
	[OBSTACLE_OTHER_PROFILER] = { "other-profiler", "is recorded by another run of prof" },
	[OBSTACLE_NO_INTERPRETER] = { "no-interpreter", "its interpreter could not be found" },
	[OBSTACLE_TOO_LARGE] = { "too-large",
				 "its arguments and environment leave no room for the profiler's" },
	[OBSTACLE_DEEPBIND] = { "deepbind",
				"a library opened with RTLD_DEEPBIND allocates past the hooks" },
	[OBSTACLE_SHELL_UNREACHED] = { "shell",
				       "ran a command through system(), popen() or wordexp() that could not be followed" },
	[OBSTACLE_NO_TIMER] = { "no-timer",
				"leaves the profiler no CPU timer or no signal for it, so some of its time is unsampled" },
	[OBSTACLE_DLMOPEN] = { "dlmopen",
			       "a library opened with dlmopen() has a C library of its own, and so no hooks" },
	[OBSTACLE_CONFINED] = { "confined",
				"forbade itself the clock or nearly all system calls, so its hooks stopped there" },
	[OBSTACLE_HEADER_VERSION] = { "header-version",
				      "has code built with a prof.h of another version, whose calls were ignored; rebuild it with this prof's" },
	[OBSTACLE_SILENT] = { "silent",
			      "never reported: it ended while loading, has file capabilities, or could not reach the collector" },
	[OBSTACLE_UNANNOUNCED] = { "unannounced",
				   "started by a direct system call, past the hooks" },
	[OBSTACLE_UNTRACEABLE] = { "untraceable",
				   "may not be looked into, so its waits have no stacks; see `prof doctor`" },
	[OBSTACLE_OUTLIVED] = { "outlived",
				"still running when the command ended; --until all waits for it" },
	[OBSTACLE_UNSEEN_ALLOCS] = { "unseen-allocs",
				     "freed blocks whose allocation was not seen: a double free, or an allocator call that has no hook" },
	[OBSTACLE_UNSEEN_FREES] = { "unseen-frees",
				    "released blocks by a call that has no hook, so live and peak figures may be too high" },
	[OBSTACLE_UNBALANCED] = { "unbalanced",
				  "ended or described a zone or span that had not begun, and those calls were ignored" },
	[OBSTACLE_TIMELINE_LIMIT] = { "timeline-limit",
				      "has too many names, fibers, or open zones, spans or flows, so some are lost; put what varies in prof_zone_text()" },
	[OBSTACLE_RING_DAMAGED] = { "damaged",
				    "overwrote the profiler's memory, so later events of one thread are lost" },
	[OBSTACLE_LOST_EVENTS] = { "lost-events",
				   "some events could not be recorded, so the heap figures are not exact" },
	[OBSTACLE_COLLECTOR_STALLED] = { "collector-stalled",
					 "the collector did not respond, so the program went on without it" },
	[OBSTACLE_COLLECTOR_STOPPED] = { "collector-stopped",
					 "the collector was told to stop before the command ended" },
};

void gap_add(struct capture_writer *writer, uint32_t process, uint32_t obstacle)
{
	if (obstacle >= OBSTACLE_COUNT || !texts[obstacle].kind)
		obstacle = OBSTACLE_RING_DAMAGED;
	capture_add_gap(writer, &(struct capture_gap){ process, texts[obstacle].kind,
						       texts[obstacle].reason });
}
