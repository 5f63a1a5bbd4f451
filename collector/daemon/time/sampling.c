#include "collector/daemon/time/sampling.h"

#include "collector/base/error.h"
#include "collector/base/units.h"
#include "collector/daemon/processes/programs.h"
#include "collector/sampling/sampler.h"

#define BUFFER_MAX (16u << 20)
/* An event with no sample after this many periods is taken to be broken. */
#define SILENT_PERIODS 1000
#define MULTIPLEXED_BELOW 0.98

struct sampling_run {
	struct sampling_options wanted;
	uint32_t pid, kinds;
	struct perf_events events;
	struct sampler *sampler; /* NULL without perf */
	struct ledger *ledger;
	uint64_t paused_weights[EVENT_KINDS]; /* of the samples that were dropped */
};

/* Enough for some 30 ms of samples. */
static uint32_t buffer_size(const struct sampling_run *run, bool is_shared)
{
	uint64_t rate = (uint64_t)run->wanted.frequency * (unsigned)__builtin_popcount(run->kinds);
	uint32_t size = PERF_BUFFER_DEFAULT;

	for (uint64_t served = 1000; served < rate && size < BUFFER_MAX; served *= 2)
		size *= 2;
	return is_shared ? size / 2 : size;
}

struct sampling_run *sampling_open(struct sampling_options wanted, uint32_t pid,
				   bool starts_at_exec, bool is_shared, GError **error)
{
	struct sampling_run *run = g_new0(struct sampling_run, 1);
	bool tries_perf = wanted.cpu == CPU_AUTO || wanted.cpu == CPU_PERF;

	wanted.frequency = CLAMP(wanted.frequency ?: FREQUENCY_DEFAULT, 1, FREQUENCY_MAX);
	run->wanted = wanted;
	run->pid = pid;
	run->kinds = ((uint32_t)wanted.events << 1 | tries_perf) & ((1u << EVENT_KINDS) - 1);
	if (run->kinds)
		perf_events_open(&run->events, &(struct perf_request){ pid, run->kinds,
								       (uint32_t)wanted.frequency,
								       buffer_size(run, is_shared),
								       starts_at_exec });
	if (wanted.cpu != CPU_PERF || run->events.grants[EVENT_CPU].is_open)
		return run;

	g_autofree char *reason = perf_grant_explain(&run->events.grants[EVENT_CPU]);

	error_set(error, "--cpu=perf cannot be had: %s; see `prof doctor`, or use --cpu=auto",
		  reason);
	sampling_free(run);
	return NULL;
}

void sampling_free(struct sampling_run *run)
{
	g_clear_pointer(&run->sampler, sampler_free);
	perf_events_close(&run->events);
	g_free(run);
}

bool sampling_uses_perf(const struct sampling_run *run)
{
	return run->events.buffer_count;
}

uint32_t sampling_timer_period_ns(const struct sampling_run *run)
{
	if (run->wanted.cpu == CPU_OFF || run->events.grants[EVENT_CPU].is_open)
		return 0;
	return 1000000000 / (uint32_t)run->wanted.frequency;
}

void sampling_begin(struct sampling_run *run, struct ledger *ledger)
{
	run->ledger = ledger;
	for (enum event_kind kind = 0; kind < EVENT_KINDS; kind++) {
		struct sampled_event *event = &ledger->samples.events[kind];
		const struct perf_grant *grant = &run->events.grants[kind];
		bool has_timer = kind == EVENT_CPU && sampling_timer_period_ns(run);

		if (!(run->kinds & 1u << kind) && !has_timer)
			continue;
		event->entry = (struct capture_event){
			.name = perf_event_name(kind),
			.sampler = grant->is_open ? CAPTURE_SAMPLER_PERF :
				   has_timer	  ? CAPTURE_SAMPLER_TIMER :
						    CAPTURE_SAMPLER_NONE,
			.frequency = (uint32_t)run->wanted.frequency,
			.sees_kernel = grant->sees_kernel,
			.stack_bytes = grant->is_open ? run->events.stack_bytes : 0,
			.problem = perf_grant_explain(grant),
		};
		event->index = capture_add_event(ledger->writer, &event->entry);
	}
	if (sampling_uses_perf(run))
		run->sampler =
			sampler_start(&run->events, run->pid, modules_finder(ledger->modules));
}

/* Takes over `problem`. */
static void set_problem(struct sampled_event *event, char *problem)
{
	g_free((char *)event->entry.problem);
	event->entry.problem = problem;
}

static void end_event(struct sampling_run *run, enum event_kind kind, uint64_t time_ns)
{
	struct samples *samples = &run->ledger->samples;
	struct sampled_event *event = &samples->events[kind];
	struct perf_count count = perf_events_stop(&run->events, kind);
	uint64_t periods = count.running_ns / (1000000000 / event->entry.frequency);
	uint64_t paused = run->paused_weights[kind];

	event->entry.lost_samples = count.lost + sampler_lost(run->sampler, kind);
	if (kind != EVENT_CPU && !count.value && !event->count) {
		event->entry.sampler = CAPTURE_SAMPLER_NONE;
		set_problem(event, g_strdup("its counter opened, but counted nothing"));
	} else if (!event->count && !paused && (periods > SILENT_PERIODS || !count.value)) {
		set_problem(event, g_strdup("perf opened, but delivered no samples"));
	} else if (kind != EVENT_CPU &&
		   (double)count.running_ns < MULTIPLEXED_BELOW * (double)count.enabled_ns) {
		set_problem(event,
			    g_strdup_printf("it shared a counter, and ran for only %s of the time",
					    units_share((int64_t)count.running_ns,
							(int64_t)count.enabled_ns)
						    .text));
	}
	/* The counter runs on in a pause, so the samples have to say how much of it lies outside.
	 */
	if (paused)
		count.value = (uint64_t)((unsigned __int128)count.value * event->weight /
					 (event->weight + paused));
	/* CPU time has books for each process. */
	if (kind != EVENT_CPU && count.value > event->weight)
		samples_write_rest(samples, kind, CAPTURE_FRAME_UNSAMPLED, 0, time_ns,
				   count.value - event->weight);
	capture_update_event(run->ledger->writer, event->index, &event->entry);
}

void sampling_catch_up(struct sampling_run *run)
{
	for (enum event_kind kind = 0; kind < EVENT_KINDS; kind++) {
		struct sampled_event *event = &run->ledger->samples.events[kind];

		if (!run->events.grants[kind].is_open)
			continue;
		event->entry.lost_samples = perf_events_read(&run->events, kind).lost +
					    sampler_lost(run->sampler, kind);
		capture_update_event(run->ledger->writer, event->index, &event->entry);
	}
}

void sampling_end(struct sampling_run *run, uint64_t ticks)
{
	for (enum event_kind kind = 0; kind < EVENT_KINDS; kind++)
		if (run->events.grants[kind].is_open)
			end_event(run, kind, clock_to_ns(&run->ledger->clock, ticks));
}

void sampling_collect(struct sampling_run *run)
{
	if (run->sampler)
		sampler_collect(run->sampler);
}

static uint64_t run_time_ns(const struct sampling_run *run, const struct sighting *sighting)
{
	uint64_t start_ns = run->ledger->clock.start_ns;

	return MAX(sighting->time_ns, start_ns) - start_ns;
}

uint64_t sampling_next_ticks(const struct sampling_run *run)
{
	const struct sighting *next = run->sampler ? sampler_peek(run->sampler) : NULL;

	return next ? clock_to_ticks(&run->ledger->clock, run_time_ns(run, next)) : UINT64_MAX;
}

static void apply_sample(struct sampling_run *run, struct process *process, struct roster *roster,
			 const struct sighting *sighting)
{
	struct ledger *ledger = run->ledger;
	uint64_t time_ns = run_time_ns(run, sighting);
	struct thread *thread =
		process_seen_thread(process, ledger, sighting->tid, sighting->name, time_ns);
	struct sampled_stack stack = { sighting->frames, sighting->depth, sighting->kernel_depth,
				       sighting->outcome };
	struct capture_sample sample =
		samples_make(&ledger->samples, sighting->event,
			     thread_account(thread, roster_node(roster, ledger, stack, time_ns), 0),
			     time_ns, sighting->weight);

	/* Before its agent has reported, that is its start-up. */
	if (sighting->event == EVENT_CPU && sighting->outcome == STACK_OF_PROFILER &&
	    roster->is_provisional)
		process->cpu.profiler_sampled_ns += sample.weight;
	if (sighting->event == EVENT_CPU)
		cpu_books_add(&process->cpu, sample);
	else
		capture_add_sample(ledger->writer, sample);
}

void sampling_apply_next(struct sampling_run *run, struct processes *processes)
{
	const struct sighting *sighting = sampler_peek(run->sampler);
	uint64_t ticks = sampling_next_ticks(run);
	struct process *process =
		sighting->kind == SIGHTING_PROCESS ?
			programs_saw_fork(processes, sighting->pid, sighting->parent_pid, ticks) :
			programs_saw_running(processes, sighting->pid, ticks);

	if (sighting->kind == SIGHTING_EXEC)
		programs_saw_exec(processes, process, sighting->name, ticks);
	else if (sighting->kind == SIGHTING_JITDUMP)
		generated_note_dump(programs_roster(processes, process)->generated, sighting->path);
	else if (sighting->kind == SIGHTING_SAMPLE &&
		 pause_covers(&run->ledger->pause, run_time_ns(run, sighting)))
		run->paused_weights[sighting->event] += sighting->weight;
	else if (sighting->kind == SIGHTING_SAMPLE)
		apply_sample(run, process, programs_roster(processes, process), sighting);
	sampler_pop(run->sampler);
}
