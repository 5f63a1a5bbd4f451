#include "collector/analysis/paused_time.h"

#include "collector/analysis/metric.h"
#include "collector/base/bisect.h"

struct paused_time paused_time_of(const struct selection *selection)
{
	const struct capture *capture = selection->capture;
	struct paused_time paused = { 0 };

	for (uint32_t i = 1; i < capture->pause_count; i++) {
		const struct capture_pause *pause = &capture->pauses[i];
		uint64_t from_ns = MAX(pause->start_ns, selection->exact_from_ns);
		uint64_t to_ns = MIN(pause->end_ns, selection->exact_to_ns);

		cost_add(&paused.ns, length_between(from_ns, to_ns));
		paused.count += from_ns < to_ns;
	}
	paused.is_all = paused.count && paused.ns >= selection_span_ns(selection);
	return paused;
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
