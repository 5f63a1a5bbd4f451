/* speedscope's JSON: a profile for each metric, and for each thread its samples and its zones. */
#include "collector/analysis/activity.h"
#include "collector/export/lanes.h"
#include "collector/export/notes.h"
#include "collector/export/output.h"
#include "collector/export/stack_walk.h"
#include "collector/export/writers.h"

static const char *const unit_names[] = {
	[UNIT_COUNT] = "none", [UNIT_BYTES] = "bytes", [UNIT_NANOSECONDS] = "nanoseconds"
};

struct writer {
	FILE *out;
	const struct profile *profile;
	struct stack_walk *walk;
	GArray *frames; /* of uint32_t, as they came into use: the walk's, and above those tags */
	uint32_t *tags; /* by tag: its index in `frames` plus one, or 0 */
	size_t profile_count;
};

static char *spell_frame(uint32_t frame, void *frames)
{
	return g_strdup_printf("%u", g_array_append_val(frames, frame)->len - 1);
}

static uint32_t frame_of_tag(const struct writer *writer, uint32_t tag)
{
	uint32_t frame = frame_count(writer->profile->capture) + tag;

	if (!writer->tags[tag])
		writer->tags[tag] = g_array_append_val(writer->frames, frame)->len;
	return writer->tags[tag] - 1;
}

static void open_profile(struct writer *writer, const char *type, const char *name, enum unit unit)
{
	put(writer->out, comma(writer->profile_count++));
	put_json(writer->out, "\n{\"type\":", type);
	put_json(writer->out, ",\"name\":", name);
	put_json(writer->out, ",\"unit\":", unit_names[unit]);
}

static void put_sampled(struct writer *writer, const char *name, enum unit unit,
			const GArray *shares)
{
	FILE *out = writer->out;
	int64_t total = 0;

	open_profile(writer, "sampled", name, unit);
	put(out, ",\"samples\":[");
	for (guint i = 0; i < shares->len && !ferror(out); i++) {
		put(out, i ? ",[" : "[");
		put_string(out,
			   stack_walk_text(writer->walk, g_array_index(shares, struct share, i),
					   ',', spell_frame, writer->frames));
		put(out, "]");
	}
	put(out, "],\"weights\":[");
	for (guint i = 0; i < shares->len; i++) {
		put_integer(out, comma(i), g_array_index(shares, struct share, i).cost);
		cost_add(&total, g_array_index(shares, struct share, i).cost);
	}
	put_integer(out, "],\"startValue\":0,\"endValue\":", total);
	put(out, "}");
}

static void put_metric(struct writer *writer, enum metric metric,
		       const struct export_options *options)
{
	g_autoptr(GArray) shares = shares_of_metric(writer->walk->stacks, metric, options, NULL);
	g_autofree char *name = title_of_metric(writer->profile, metric);

	put_sampled(writer, name, metrics[metric].unit, shares);
}

/* `what of app (pid 7), worker (tid 8)`. */
static char *name_in_lane(const struct profile *profile, const struct lane *lane, const char *what)
{
	g_autofree char *process = title_of_process(profile, lane->process);
	g_autofree char *thread = title_of_thread(profile->capture, lane->thread);

	return lane->thread ? g_strdup_printf("%s of %s, %s", what, process, thread) :
			      g_strdup_printf("%s of %s", lane->name, process);
}

static void put_samples(struct writer *writer, const struct lane *lane, enum metric metric,
			struct charge_run run)
{
	g_autoptr(GArray) shares = g_array_new(FALSE, FALSE, sizeof(struct share));
	g_autofree char *name = name_in_lane(writer->profile, lane, metrics[metric].name);

	for (size_t i = 0; i < run.count; i++) {
		struct share share = {
			.leaf = writer->walk->stacks->sample_leaves[run.first[i].account],
			.cost = run.first[i].cost
		};
		struct share *last =
			i ? &g_array_index(shares, struct share, shares->len - 1) : NULL;

		if (last && last->leaf == share.leaf)
			cost_add(&last->cost, share.cost);
		else
			g_array_append_val(shares, share);
	}
	put_sampled(writer, name, metrics[metric].unit, shares);
}

struct open_slice {
	uint32_t frame;
	uint64_t end_ns;
};

static void put_event(FILE *out, const char *start, uint32_t frame, uint64_t ns)
{
	put_integer(out, start, frame);
	put_integer(out, ",\"at\":", (int64_t)ns);
	put(out, "}");
}

/* Closes those that cannot hold a slice between the two times. Returns the time reached. */
static uint64_t close_slices(FILE *out, GArray *open, uint64_t start_ns, uint64_t end_ns,
			     uint64_t now_ns)
{
	for (; open->len; open->len--) {
		struct open_slice inner = g_array_index(open, struct open_slice, open->len - 1);

		if (inner.end_ns >= end_ns && inner.end_ns > start_ns)
			break;
		now_ns = MAX(now_ns, inner.end_ns);
		put_event(out, ",{\"type\":\"C\",\"frame\":", inner.frame, now_ns);
	}
	return now_ns;
}

static void put_slices(struct writer *writer, const struct lane *lane)
{
	const struct selection *selection = writer->profile->selection;
	g_autoptr(GArray) open = g_array_new(FALSE, FALSE, sizeof(struct open_slice));
	g_autofree char *name = name_in_lane(writer->profile, lane, "zones");
	struct item_reader reader = { .list = &lane->slices };
	struct capture_item item;
	FILE *out = writer->out;
	uint64_t now_ns = 0;

	open_profile(writer, "evented", name, UNIT_NANOSECONDS);
	put_integer(out, ",\"startValue\":", (int64_t)selection->exact_from_ns);
	put_integer(out, ",\"endValue\":", (int64_t)selection->exact_to_ns);
	put(out, ",\"events\":[");
	for (size_t i = 0; item_reader_next(&reader, &item); i++) {
		struct open_slice slice = { frame_of_tag(writer, item.name), item.end_ns };

		now_ns = close_slices(out, open, item.start_ns, item.end_ns, now_ns);
		now_ns = MAX(now_ns, item.start_ns);
		put(out, comma(i));
		put_event(out, "{\"type\":\"O\",\"frame\":", slice.frame, now_ns);
		g_array_append_val(open, slice);
	}
	close_slices(out, open, UINT64_MAX, UINT64_MAX, now_ns);
	put(out, "]}");
}

static void put_lanes(struct writer *writer)
{
	const struct profile *profile = writer->profile;
	enum metric metric = activity_metric(profile);
	g_autoptr(GPtrArray) lanes =
		lanes_new(profile, 1U << ITEM_ZONE | 1U << ITEM_FRAME | 1U << ITEM_TRACK);
	g_auto(charges) charges = charges_new(profile, metric, true);

	for (guint i = 0; i < lanes->len && !ferror(writer->out); i++) {
		const struct lane *lane = lanes->pdata[i];
		struct charge_run run = charges_of_thread(&charges, lane->thread);

		if (lane->slices.count)
			put_slices(writer, lane);
		if (lane->thread && run.count)
			put_samples(writer, lane, metric, run);
	}
}

static void put_frames(const struct writer *writer)
{
	const struct capture *capture = writer->profile->capture;
	FILE *out = writer->out;

	for (guint i = 0; i < writer->frames->len; i++) {
		uint32_t frame = g_array_index(writer->frames, uint32_t, i);
		g_autofree char *name =
			frame < frame_count(capture) ?
				frame_name(writer->profile, frame) :
				g_strdup(capture->tags[frame - frame_count(capture)].text);
		uint32_t place = frame_is_place(capture, frame) ? frame : 0;
		const char *file = place_file(capture, place);

		put(out, comma(i));
		put_json(out, "\n{\"name\":", name);
		if (*file)
			put_json(out, ",\"file\":", file);
		put(out, "}");
	}
}

/* The format has no place for notes but this. */
static char *name_file(const struct profile *profile)
{
	g_autofree char *command = title_of_run(profile->capture);
	GString *name = g_string_new(command);

	if (!profile->capture->complete)
		g_string_append(name, " (incomplete)");
	if (profile->paused.count)
		g_string_append_printf(name, " (paused for %s)",
				       units_time(profile->paused.ns).text);
	return g_string_free(name, FALSE);
}

void speedscope_write(FILE *out, const struct export_job *job)
{
	const struct profile *profile = job->profile;
	const struct stacks *stacks = job->stacks;
	g_auto(stack_walk) walk = stack_walk_begin(stacks);
	g_autoptr(GArray) frames = g_array_new(FALSE, FALSE, sizeof(uint32_t));
	g_autofree uint32_t *tags = g_new0(uint32_t, profile->capture->tag_count);
	g_autofree char *name = name_file(profile);
	struct writer writer = { out, profile, &walk, frames, .tags = tags };

	put_json(out,
		 "{\"$schema\":\"https://www.speedscope.app/file-format-schema.json\","
		 "\"exporter\":\"prof " PROF_VERSION "\",\"name\":",
		 name);
	put(out, ",\"activeProfileIndex\":0,\"profiles\":[");
	for (unsigned i = 0; i < stacks->metrics.count; i++)
		put_metric(&writer, stacks->metrics.of[i], job->options);
	put_lanes(&writer);
	put(out, "],\n\"shared\":{\"frames\":[");
	put_frames(&writer);
	put(out, "]}}\n");
}
