/* The filters that every reading command shares, and the part of a capture that they select. */
#pragma once

#include "collector/capture/reader.h"

struct optional_time {
	bool given;
	uint64_t ns;
	char *marker; /* if not NULL, the time is that of this marker */
};

/* Lists end with NULL, may be NULL, and select what any of their entries does. */
struct filter {
	char **processes;	/* a pid, a program's name, or text in a command line */
	char **threads;		/* a tid, or a name with wildcards */
	char **focus, **ignore; /* function patterns: see names_match() */
	char **zones;		/* a name, perhaps with wildcards */
	char *pool;		/* the name of one, which then stands in for the heap */
	bool focus_may_miss;	/* as in a capture from before the function was written */
	struct optional_time from, to, at;
};

/* The border before slice `slice`, which may be the slice count. */
struct border {
	uint32_t slice;
	uint64_t ns;
};

enum stack_flag { STACK_FOCUSED = 1, STACK_IGNORED = 2, STACK_TRUNCATED = 4, STACK_IN_KERNEL = 8 };

struct selection {
	const struct capture *capture;
	const struct filter *filter;
	bool *images;
	bool *threads; /* entry 0 stands for the costs that are known only of the whole tree */
	uint8_t *stack_flags; /* by node */
	bool *scopes;
	/* By process: the last of its selected images, or 0 if the process is not selected. */
	uint32_t *last_images;
	/*
	 * By thread: its last selected entry, or 0. A main thread has an entry in each image, and
	 * so may the pseudo thread of a process, whose tid is 0.
	 */
	uint32_t *last_threads;
	uint32_t process_count, thread_count; /* of real threads */
	uint32_t fiber_count;		      /* which are among those */
	uint32_t folded_processes;	      /* how many more those stand for */
	uint64_t duration_ns;		      /* of the whole run */
	/* The window as it was asked for, which is how samples are selected. */
	uint64_t exact_from_ns, exact_to_ns, exact_at_ns;
	/* The window, widened to whole slices. */
	struct border from, to;
	/* When blocks count as live, if not at the end of each image. */
	bool has_live_border;
	struct border live;
	GPtrArray *warnings; /* of char *: filters that changed nothing */
};

/* Fails if a filter leaves nothing. Borrows `capture` and `filter`. */
struct selection *selection_new(const struct capture *capture, const struct filter *filter,
				GError **error);
void selection_free(struct selection *selection);
/* Finds the borders anew, in a copy whose capture has other slices. */
void selection_fit_slices(struct selection *selection);

/* Whether the heap's slices fit the window, as they do between markers. */
static inline bool selection_is_exact(const struct selection *selection)
{
	return selection->from.ns == selection->exact_from_ns &&
	       selection->to.ns == selection->exact_to_ns;
}

/* Whether anything but time is filtered. */
static inline bool filter_narrows(const struct filter *filter)
{
	return filter->processes || filter->threads || filter->focus || filter->ignore ||
	       filter->zones;
}

static inline bool filter_has_window(const struct filter *filter)
{
	return filter->from.given || filter->to.given;
}

/* A window that reaches the end of the run takes in the samples at that very end too. */
static inline bool selection_has_time(const struct selection *selection, uint64_t ns)
{
	return ns >= selection->exact_from_ns &&
	       (ns < selection->exact_to_ns || selection->exact_to_ns == selection->duration_ns);
}

/* The nearest time in the window. */
static inline uint64_t selection_clamp(const struct selection *selection, uint64_t ns)
{
	return CLAMP(ns, selection->exact_from_ns, selection->exact_to_ns);
}

static inline uint64_t time_between(uint64_t from_ns, uint64_t to_ns)
{
	return from_ns / 2 + to_ns / 2;
}

/* The part of a cost that lies before `ns`, if it came evenly between the two times. */
uint64_t cost_before(uint64_t cost, uint64_t from_ns, uint64_t to_ns, uint64_t ns);

/* The window's part of such a cost. A window at either end of the run takes what lies beyond. */
int64_t selection_share(const struct selection *selection, uint64_t cost, uint64_t from_ns,
			uint64_t to_ns);

static inline uint64_t stretch_end_ns(const struct capture_stretch *stretch)
{
	return stretch->start_ns + MIN(stretch->length_ns, UINT64_MAX - stretch->start_ns);
}

/* Whether it is the sum of `count` samples from before the kept history. */
static inline bool stretch_is_of_samples(const struct capture *capture,
					 const struct capture_stretch *stretch)
{
	uint32_t sampler = capture->events[stretch->event].sampler;

	return sampler == CAPTURE_SAMPLER_PERF || sampler == CAPTURE_SAMPLER_TIMER;
}

static inline int64_t length_between(uint64_t from_ns, uint64_t to_ns)
{
	return (int64_t)MIN(to_ns - MIN(from_ns, to_ns), INT64_MAX);
}

static inline int64_t stall_length_ns(const struct capture_stall *stall)
{
	return length_between(stall->since_ns, stall->until_ns);
}

static inline int64_t process_life_ns(const struct capture *capture, uint32_t index)
{
	const struct capture_process *process = &capture->processes[index];

	return length_between(process->start_ns, process->ended || process->end_ns ?
							 process->end_ns :
							 capture->run->duration_ns);
}

static inline int64_t selection_span_ns(const struct selection *selection)
{
	return length_between(selection->exact_from_ns, selection->exact_to_ns);
}

/* The window's start for what is shown over time, which needs the history. */
static inline uint64_t selection_history_ns(const struct selection *selection)
{
	return MAX(selection->exact_from_ns,
		   MIN(selection->capture->run->history_from_ns, selection->exact_to_ns));
}

/* Its index, or 0. */
uint32_t event_named(const struct capture *capture, const char *name);

/* Marks the images between a fork and its exec, which carry the parent's command in name only. */
bool *images_find_stopovers(const struct capture *capture);

static inline bool selection_has_account(const struct selection *selection,
					 struct capture_account account)
{
	return selection->threads[account.thread] && selection->scopes[account.scope] &&
	       (selection->stack_flags[account.node] & (STACK_FOCUSED | STACK_IGNORED)) ==
		       STACK_FOCUSED;
}

static inline uint32_t thread_process(const struct capture *capture, uint32_t thread)
{
	return capture->images[capture->threads[thread].image].process;
}

/* The last command that a selected process ran. */
static inline struct capture_command selection_command(const struct selection *selection,
						       uint32_t process)
{
	return selection->capture->images[selection->last_images[process]].command;
}
