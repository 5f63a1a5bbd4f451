/* Chrome's trace events, as Perfetto and DevTools both read them. */
#include <inttypes.h>
#include <math.h>

#include "collector/base/error.h"
#include "collector/export/curves.h"
#include "collector/export/lanes.h"
#include "collector/export/notes.h"
#include "collector/export/output.h"
#include "collector/export/stack_walk.h"
#include "collector/export/writers.h"

/* DevTools lists only these among events that may overlap. */
#define TIMING_CATEGORY "blink.user_timing"
#define SAMPLE_CATEGORY "disabled-by-default-v8.cpu_profiler"

/* A node of the tree has its index plus ROOT_ID. */
enum { IDLE_ID = 1, ROOT_ID };
/* DevTools passes a chunk's samples as the arguments of one call. */
enum { CHUNK_SAMPLES = 1000 };

struct writer {
	FILE *out;
	const struct profile *profile;
	const struct lane *lane;
	struct stack_walk *walk;
	uint32_t *node_lanes; /* by node: the tid of the last lane that has described it */
	size_t event_count;
	uint64_t last_id;
};

/* The caller adds any more members, and then `args`. */
static void open_event(struct writer *writer, const char *phase, const char *category,
		       const char *name, uint64_t ns)
{
	FILE *out = writer->out;

	put(out, writer->event_count++ ? ",\n{\"ph\":\"" : "\n{\"ph\":\"");
	put(out, phase);
	put(out, "\",\"cat\":\"");
	put(out, category);
	put_json(out, "\",\"name\":", name);
	put_integer(out, ",\"pid\":", writer->lane->pid);
	put_integer(out, ",\"tid\":", writer->lane->tid);
	put_us(out, ",\"ts\":", (int64_t)ns);
}

static void put_id(FILE *out, uint64_t id)
{
	fprintf(out, ",\"id\":\"0x%" PRIx64 "\"", id);
}

static void put_name(struct writer *writer, const char *subject, const char *name)
{
	open_event(writer, "M", "__metadata", subject, 0);
	put_json(writer->out, ",\"args\":{\"name\":", name);
	put(writer->out, "}}");
}

static void put_counter(struct writer *writer, const char *name, uint64_t ns, const char *key,
			double level)
{
	if (!isfinite(level))
		return;
	open_event(writer, "C", "counter", name, ns);
	put_json(writer->out, ",\"args\":{", key);
	put_real(writer->out, ":", level);
	put(writer->out, "}}");
}

static void put_curve(struct writer *writer, const char *name, const GArray *curve)
{
	for (guint i = 0; curve && i < curve->len; i++) {
		struct point point = g_array_index(curve, struct point, i);

		put_counter(writer, name, point.ns, "bytes", (double)point.bytes);
	}
}

static void put_heaps(struct writer *writer, const GArray *heaps)
{
	for (guint i = 0; i < heaps->len; i++) {
		struct heap_curves heap = g_array_index(heaps, struct heap_curves, i);

		put_curve(writer, heap.name, curve_of(heap.by_process, writer->lane->process));
	}
}

static void close_with_details(const struct writer *writer, const struct capture_item *item)
{
	put(writer->out, ",\"args\":{");
	item_put_details(writer->out, item, 0);
	put(writer->out, "}}");
}

static void put_slice(struct writer *writer, const struct capture_item *item)
{
	open_event(writer, "X", item_kind_name(item->kind),
		   item_name(writer->profile->capture, item), item->start_ns);
	put_us(writer->out, ",\"dur\":", (int64_t)(item->end_ns - item->start_ns));
	close_with_details(writer, item);
}

/* Both readers tie a flow to a slice: Perfetto to the open one, DevTools to one with its time. */
static void put_flow(struct writer *writer, const struct capture_item *item)
{
	bool is_first = item->flags & ITEM_FIRST, is_last = item->flags & ITEM_LAST;

	put_slice(writer, item);
	if (is_first && is_last)
		return;
	open_event(writer,
		   is_first ? "s" :
		   is_last  ? "f" :
			      "t",
		   item_kind_name(item->kind), item_name(writer->profile->capture, item),
		   item->end_ns);
	put_id(writer->out, item_flow_key(item));
	put(writer->out, is_last ? ",\"bp\":\"e\",\"args\":{}}" : ",\"args\":{}}");
}

static void open_span(struct writer *writer, const char *name, uint64_t ns)
{
	open_event(writer, "b", TIMING_CATEGORY, name, ns);
	fprintf(writer->out, ",\"id2\":{\"local\":\"0x%" PRIx64 "\"}", ++writer->last_id);
}

static void end_span(struct writer *writer, const char *name, uint64_t ns)
{
	open_event(writer, "e", TIMING_CATEGORY, name, ns);
	fprintf(writer->out, ",\"id2\":{\"local\":\"0x%" PRIx64 "\"},\"args\":{}}",
		writer->last_id);
}

static void put_other(struct writer *writer, const struct capture_item *item)
{
	const char *name = item_name(writer->profile->capture, item) ?: "";

	switch (item_is_pause(item) ? ITEM_SPAN : item->kind) {
	case ITEM_MARKER:
		open_event(writer, "I", item_kind_name(item->kind), name, item->end_ns);
		put(writer->out, writer->lane->process ? ",\"s\":\"t\",\"args\":{}}" :
							 ",\"s\":\"g\",\"args\":{}}");
		break;
	case ITEM_COUNTER:
		put_counter(writer, name, item->end_ns, "value", item->level);
		break;
	case ITEM_FLOW:
		put_flow(writer, item);
		break;
	default:
		open_span(writer, name, item->start_ns);
		close_with_details(writer, item);
		end_span(writer, name, item->end_ns);
	}
}

static char *spell_frame(uint32_t frame, void *profile)
{
	return frame_name(profile, frame);
}

/* Sums for one thread may overlap, so they cannot be slices. */
static void put_wait(struct writer *writer, const struct charge *charge)
{
	g_autofree char *name = title_of_waiting(writer->profile, charge);
	struct share share = { .leaf = writer->walk->stacks->sample_leaves[charge->account] };

	open_span(writer, name, charge->start_ns);
	put_json(writer->out, ",\"args\":{\"thread\":", writer->lane->name);
	put_integer(writer->out, ",\"waited_ns\":", charge->cost);
	put_json(writer->out, ",\"stack\":",
		 stack_walk_text(writer->walk, share, ';', spell_frame, (void *)writer->profile)
			 ->str);
	put(writer->out, "}}");
	end_span(writer, name, charge->end_ns);
}

static void put_node(FILE *out, uint32_t id, uint32_t parent, const char *name, const char *url)
{
	put_integer(out, "{\"id\":", id);
	if (parent)
		put_integer(out, ",\"parent\":", parent);
	put_json(out, ",\"callFrame\":{\"scriptId\":0,\"functionName\":", name);
	put_json(out, ",\"url\":", url);
	put(out, "}}");
}

/* Describes the nodes of the stack that this lane has not, each after its parent. */
static size_t put_new_nodes(const struct writer *writer, uint32_t leaf, size_t count)
{
	const struct capture *capture = writer->profile->capture;
	const struct function_node *nodes = writer->walk->stacks->tree->nodes;
	g_autoptr(GSList) path = NULL;

	for (; leaf && writer->node_lanes[leaf] != writer->lane->tid; leaf = nodes[leaf].parent) {
		writer->node_lanes[leaf] = writer->lane->tid;
		path = g_slist_prepend(path, GUINT_TO_POINTER(leaf));
	}
	for (const GSList *link = path; link; link = link->next) {
		uint32_t node = GPOINTER_TO_UINT(link->data);

		put(writer->out, comma(count++));
		put_node(writer->out, node + ROOT_ID, nodes[node].parent + ROOT_ID,
			 place_name(capture, nodes[node].place),
			 place_file(capture, nodes[node].place));
	}
	return count;
}

/* A sample lasts until the next, in whole microseconds. */
struct tick {
	uint32_t id;
	uint64_t us;
};

/* Of struct tick. Where the thread did not run, one of them says so. */
static GArray *find_ticks(const struct writer *writer, struct charge_run run)
{
	const struct capture *capture = writer->profile->capture;
	GArray *ticks = g_array_new(FALSE, FALSE, sizeof(struct tick));
	struct tick idle = { IDLE_ID, 0 };

	for (const struct charge *charge = run.first; charge < run.first + run.count; charge++) {
		struct tick tick = { writer->walk->stacks->sample_leaves[charge->account] + ROOT_ID,
				     MAX(charge->start_ns / 1000, idle.us) };

		if (stack_kind(capture, capture->accounts[charge->account].node) !=
		    CAPTURE_FRAME_CODE)
			continue;
		if (ticks->len && (tick.us - idle.us) * 1000 > (uint64_t)charge->cost / 4)
			g_array_append_val(ticks, idle);
		g_array_append_val(ticks, tick);
		idle.us = charge->end_ns / 1000;
	}
	return ticks->len ? g_array_append_val(ticks, idle) : ticks;
}

static void put_chunk(struct writer *writer, const struct tick *ticks, size_t first, size_t end)
{
	FILE *out = writer->out;
	size_t nodes = 0;

	open_event(writer, "P", SAMPLE_CATEGORY, "ProfileChunk", ticks[end - 1].us * 1000);
	put_id(out, writer->lane->tid);
	put(out, ",\"args\":{\"data\":{\"cpuProfile\":{\"nodes\":[");
	if (!first) {
		put_node(out, ROOT_ID, 0, "(root)", "");
		put(out, comma(++nodes));
		put_node(out, IDLE_ID, ROOT_ID, "(idle)", "");
	}
	for (size_t i = first; i < end; i++)
		if (ticks[i].id != IDLE_ID)
			nodes = put_new_nodes(writer, ticks[i].id - ROOT_ID, nodes);
	put(out, "],\"samples\":[");
	for (size_t i = first; i < end; i++)
		put_integer(out, comma(i - first), ticks[i].id);
	put(out, "]},\"timeDeltas\":[");
	for (size_t i = first; i < end; i++)
		put_integer(out, comma(i - first),
			    i ? (int64_t)(ticks[i].us - ticks[i - 1].us) : 0);
	put(out, "]}}}");
}

/* In the form of V8's profiler. */
static void put_samples(struct writer *writer, struct charge_run run)
{
	g_autoptr(GArray) all = find_ticks(writer, run);
	const struct tick *ticks = (const struct tick *)all->data;

	if (!all->len)
		return;
	open_event(writer, "P", SAMPLE_CATEGORY, "Profile", ticks[0].us * 1000);
	put_id(writer->out, writer->lane->tid);
	put_integer(writer->out, ",\"args\":{\"data\":{\"startTime\":", (int64_t)ticks[0].us);
	put(writer->out, "}}}");
	for (size_t first = 0; first < all->len; first += CHUNK_SAMPLES)
		put_chunk(writer, ticks, first, MIN(first + CHUNK_SAMPLES, all->len));
}

static void put_items(struct writer *writer)
{
	struct item_reader slices = { .list = &writer->lane->slices };
	struct item_reader others = { .list = &writer->lane->others };
	struct capture_item item;

	while (item_reader_next(&slices, &item))
		put_slice(writer, &item);
	while (item_reader_next(&others, &item))
		put_other(writer, &item);
}

static void put_lanes(struct writer *writer)
{
	const struct profile *profile = writer->profile;
	g_autoptr(GPtrArray) lanes = lanes_new(profile, TIMELINE_ALL);
	g_autoptr(GArray) heaps = curves_of_heaps(profile);
	g_autoptr(GHashTable) rss = curves_of_rss(profile);
	g_auto(charges) samples = charges_new(profile, METRIC_CPU, true);
	g_auto(charges) waits = charges_of_waits(profile);
	bool has_sums = profile->selection->process_count > 1;

	for (guint i = 0; i < lanes->len && !ferror(writer->out); i++) {
		const struct lane *lane = writer->lane = lanes->pdata[i];
		struct charge_run waited = lane_charges(lane, &waits);
		bool is_real = profile->capture->threads[lane->thread].tid;

		if (!is_real && !lane_has_items(lane) && !waited.count &&
		    !(lane->is_first && (lane->process || has_sums)))
			continue;
		put_name(writer, "thread_name", lane->name);
		if (lane->is_first) {
			put_name(writer, "process_name", lane->process_name);
			put_heaps(writer, heaps);
			put_curve(writer, "RSS", curve_of(rss, lane->process));
		}
		put_items(writer);
		put_samples(writer, lane_charges(lane, &samples));
		for (size_t j = 0; j < waited.count; j++)
			put_wait(writer, &waited.first[j]);
	}
}

struct stacks *chrome_find_stacks(const struct profile *profile, enum tree_key key)
{
	struct metric_list shown = { 0 };

	if (profile_has(profile, METRIC_CPU))
		shown.of[shown.count++] = METRIC_CPU;
	if (profile_has(profile, METRIC_WAIT))
		shown.of[shown.count++] = METRIC_WAIT;
	return stacks_new_of_metrics(profile, shown, key);
}

void chrome_write(FILE *out, const struct export_job *job)
{
	const struct profile *profile = job->profile;
	const struct stacks *stacks = job->stacks;
	g_auto(stack_walk) walk = stack_walk_begin(stacks);
	g_autofree uint32_t *node_lanes = g_new0(uint32_t, stacks->tree->node_count);
	g_autofree char *command = title_of_run(profile->capture);
	g_auto(GStrv) notes = notes_new(profile, stacks->metrics);
	g_autofree char *note = g_strjoinv("\n", notes);
	struct writer writer = { out, profile, .walk = &walk, .node_lanes = node_lanes };

	put(out, "{\"displayTimeUnit\":\"ns\",\"traceEvents\":[");
	put_lanes(&writer);
	put_json(out, "],\n\"otherData\":{\"command\":", command);
	put_json(out, ",\"notes\":", note);
	put(out, ",\"version\":\"prof " PROF_VERSION "\"}}\n");
}

bool chrome_check(const struct profile *profile, GError **error)
{
	enum metric metric = profile->query->metric;

	return profile->query->cpu_may_stand_in || metric == METRIC_CPU || metric == METRIC_WAIT ||
	       metric == METRIC_WALL ||
	       error_set(
		       error,
		       "chrome holds stacks for cpu and wait only; for %s choose firefox, speedscope or pprof",
		       metrics[metric].name);
}
