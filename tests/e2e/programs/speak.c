/* Calls all of prof.h, in what is both ISO C and C++. With -DLIBRARY, from a constructor. */
#include "agent/prof.h"
/* It must stand up to being included twice. */
#include <agent/prof.h> // NOLINT(readability-duplicate-include)
#include <stdio.h>
#include <stdlib.h>

static void *volatile sink;

static int speak(void)
{
	int evaluations = 0;

	errno = EDOM;
	{
		PROF_ZONE("outer");
		PROF_ZONE("inner");

		prof_zone_text("text");
		prof_zone_value(1);
		prof_markf("mark %d", ++evaluations);
		prof_mark("plain");
		prof_counter("counter", 2.5);
		prof_frame("frame");
		prof_frame("frame");
		prof_flow_begin("flow", 1);
		prof_flow_step("flow", 1);
		prof_flow_end("flow", 1);
		prof_span_begin("span", 1);
		prof_span_end("span", 1);
		prof_track_align("track", 100, 1000000000);
		prof_track_span("track", "work", 50, 60);
		prof_fiber_enter("fiber", 1);
		prof_zone_begin("on the fiber");
		prof_zone_end();
		prof_fiber_leave();
		prof_fiber_end(1);
		if (errno != EDOM || evaluations != 1)
			abort();
		sink = malloc(10);
	}
	return prof_is_recording();
}

#ifdef LIBRARY
__attribute__((constructor)) static void construct(void)
#else
int main(void)
#endif
{
	printf("%d\n", speak());
#ifndef LIBRARY
	return 0;
#endif
}
