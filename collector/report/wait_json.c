#include "collector/report/wait_json.h"

#include "collector/analysis/stalls.h"
#include "collector/report/json_keys.h"
#include "collector/report/labels.h"
#include "collector/report/rows.h"
#include "collector/report/wait_labels.h"

void wait_json_write_coverage(yajl_gen json, const struct profile *profile)
{
	const struct sampling *sampling = &profile->samplings[METRIC_WAIT];
	bool is_known = profile_has(profile, METRIC_WAIT);

	if (!sampling->event) {
		json_null(json, "wait");
		return;
	}
	json_open_object(json, "wait");
	json_string(json, "source", sampling_source(sampling));
	json_string(json, "problem", or_null(sampling->event->problem));
	json_optional(json, "with_stack", is_known, sampling->by_kind[CAPTURE_FRAME_CODE]);
	json_optional(json, "runnable", is_known, sampling->by_kind[CAPTURE_FRAME_RUNNABLE]);
	json_optional(json, "unknown", is_known, sampling->by_kind[CAPTURE_FRAME_UNKNOWN]);
	json_optional(json, "profiler", is_known, sampling->by_kind[CAPTURE_FRAME_PROFILER]);
	json_optional(json, "idle", is_known, profile->idle_ns);
	json_optional(json, "idle_threads", is_known && !profile->idle_threads.is_lower_bound,
		      profile->idle_threads.count);
	json_close_object(json);
}

static void write_place(yajl_gen json, const struct capture *capture, const struct wait_row *row)
{
	json_write_site(json, capture, row->site);
	json_string(json, "caller", row->caller ? label_function(capture, row->caller) : NULL);
	json_integer(json, "ns", row->ns);
}

static void write_wait(yajl_gen json, const struct profile *profile, const struct wait_row *row)
{
	static const char *const roles[WAIT_ROLES] = { "cause", "holding", "feeding", "following",
						       "idle" };
	const struct capture_cause *cause = &profile->capture->causes[row->cause];
	g_autofree char *lock = row->lock ? wait_label_lock(profile, row->lock) : NULL;

	json_string(json, "kind", wait_kinds[row->kind].name);
	json_string(json, "role", roles[row->role]);
	json_string(json, "call", or_null(cause->call));
	json_string(json, "object", or_null(cause->object));
	json_string(json, "lock", lock);
	write_place(json, profile->capture, row);
}

static void write_rows(yajl_gen json, const struct profile *profile, const GPtrArray *rows,
		       unsigned limit)
{
	json_open_array(json, "waits");
	for (guint i = 0; i < rows_within(rows->len, limit); i++) {
		const struct wait_row *row = rows->pdata[i];

		json_open_object(json, NULL);
		write_wait(json, profile, row);
		json_integer(json, "objects",
			     *profile->capture->causes[row->cause].object ? row->cause_count : 0);
		json_optional(json, "threads", !row->contention && !row->threads.is_lower_bound,
			      row->threads.count);
		json_close_object(json);
	}
	json_close_array(json);
}

static void write_parties(yajl_gen json, const char *key, const struct capture *capture,
			  const GPtrArray *rows)
{
	json_open_array(json, key);
	for (guint i = 0; i < rows->len; i++) {
		const struct wait_row *row = rows->pdata[i];

		json_open_object(json, NULL);
		write_place(json, capture, row);
		json_optional(json, "threads", !row->threads.is_lower_bound, row->threads.count);
		json_close_object(json);
	}
	json_close_array(json);
}

static void write_lock(yajl_gen json, const struct profile *profile, const struct lock_row *row)
{
	const struct capture *capture = profile->capture;
	const struct capture_lock *lock = &capture->locks[row->lock];
	g_autofree char *name = wait_label_lock(profile, row->lock);

	json_open_object(json, NULL);
	json_string(json, "name", name);
	json_string(json, "kind", lock->kind == CAPTURE_LOCK_RWLOCK ? "rwlock" : "mutex");
	json_string(json, "symbol", or_null(lock->name));
	json_string(json, "module", or_null(capture->modules[lock->module].path));
	json_integer(json, "offset", (int64_t)lock->offset);
	if (lock->node) {
		json_open_object(json, "allocated_by");
		json_write_site(json, capture, profile_site(profile, lock->node));
		json_close_object(json);
	} else {
		json_null(json, "allocated_by");
	}
	json_integer(json, "waits", row->count);
	json_integer(json, "ns", row->ns);
	json_integer(json, "worst_ns", row->worst_ns);
	write_parties(json, "waiters", capture, row->waiters);
	write_parties(json, "holders", capture, row->holders);
	json_close_object(json);
}

static void write_stack(yajl_gen json, const struct capture *capture, uint32_t node)
{
	struct call_walk walk = { capture, .node = node };

	json_open_array(json, "stack");
	while (call_walk_next(&walk)) {
		const struct capture_place *place = &capture->places[walk.place];

		json_open_object(json, NULL);
		json_write_site(
			json, capture,
			(struct site){ place->function, place->source, .line = place->line });
		json_close_object(json);
	}
	json_close_array(json);
}

static void write_stall(yajl_gen json, const struct profile *profile,
			const struct stalled_thread *stalled)
{
	const struct capture *capture = profile->capture;
	const struct capture_stall *stall = stalled->stall;

	json_open_object(json, NULL);
	json_integer(json, "pid", capture->processes[thread_process(capture, stall->thread)].pid);
	json_integer(json, "tid", capture->threads[stall->thread].tid);
	json_string(json, "thread", capture->threads[stall->thread].name);
	json_bool(json, "stuck", stalled->is_stuck);
	json_integer(json, "since_ns", (int64_t)stall->since_ns);
	write_wait(json, profile, &stalled->row);
	json_optional(json, "holder_tid", stall->holder, capture->threads[stall->holder].tid);
	json_bool(json, "holder_has_exited", stalled->holder_has_exited);
	write_stack(json, capture, stall->node);
	json_close_object(json);
}

static void write_stalls(yajl_gen json, const struct profile *profile)
{
	g_autoptr(GArray) stalls = stalls_find(profile);
	const struct stalled_thread *all = (const struct stalled_thread *)stalls->data;

	json_open_array(json, "stalls");
	for (guint i = 0; i < stalls->len; i++)
		write_stall(json, profile, &all[i]);
	json_close_array(json);
	json_open_array(json, "lock_cycles");
	for (guint i = 0; i < stalls->len && all[i].cycle;) {
		json_open_array(json, NULL);
		for (uint32_t cycle = all[i].cycle; i < stalls->len && all[i].cycle == cycle; i++) {
			g_autofree char *lock = wait_label_lock(profile, all[i].row.lock);

			json_open_object(json, NULL);
			json_integer(json, "tid",
				     profile->capture->threads[all[i].stall->thread].tid);
			json_string(json, "lock", lock);
			json_integer(json, "holder_tid",
				     profile->capture->threads[all[i].stall->holder].tid);
			json_close_object(json);
		}
		json_close_array(json);
	}
	json_close_array(json);
}

void wait_json_write(yajl_gen json, const struct profile *profile, unsigned limit)
{
	static const char *const dominants[] = { [DOMINANT_UNKNOWN] = NULL,
						 [DOMINANT_CPU] = "cpu",
						 [DOMINANT_WAITING] = "waiting",
						 [DOMINANT_QUEUE] = "runnable" };
	g_autoptr(wait_ranking) ranking = wait_ranking_new(profile);

	json_string(json, "dominant", dominants[wait_ranking_dominant(ranking, profile)]);
	if (profile_has(profile, METRIC_WAIT)) {
		write_rows(json, profile, ranking->rows, limit);
		write_stalls(json, profile);
	} else {
		json_null(json, "waits");
		json_null(json, "stalls");
		json_null(json, "lock_cycles");
	}
	if (!profile_has(profile, METRIC_LOCK_WAIT)) {
		json_null(json, "locks");
		return;
	}
	json_open_array(json, "locks");
	for (guint i = 0; i < rows_within(ranking->locks->len, limit); i++)
		write_lock(json, profile, ranking->locks->pdata[i]);
	json_close_array(json);
}
