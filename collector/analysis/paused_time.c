#include "collector/analysis/paused_time.h"

#include "collector/analysis/metric.h"
#include "collector/base/bisect.h"

struct paused_time paused_time_between(const struct capture *capture, uint64_t from_ns,
				       uint64_t to_ns)
{
	struct paused_time paused = { 0 };

	for (uint32_t i = 1; i < capture->pause_count; i++) {
		const struct capture_pause *pause = &capture->pauses[i];
		int64_t ns =
			length_between(MAX(pause->start_ns, from_ns), MIN(pause->end_ns, to_ns));

		cost_add(&paused.ns, ns);
		paused.count += ns > 0;
	}
	paused.is_all = paused.count && paused.ns >= length_between(from_ns, to_ns);
	return paused;
}

struct paused_time paused_time_of(const struct selection *selection)
{
	return paused_time_between(selection->capture, selection->exact_from_ns,
				   selection->exact_to_ns);
}

bool paused_time_covers(const struct capture *capture, uint32_t process)
{
	uint64_t start_ns = capture->processes[process].start_ns;
	uint32_t last =
		BISECT(capture->pause_count - 1, i, capture->pauses[i + 1].start_ns <= start_ns);

	return last && start_ns < capture->pauses[last].end_ns &&
	       process_life_ns(capture, process) <=
		       length_between(start_ns, capture->pauses[last].end_ns);
}
