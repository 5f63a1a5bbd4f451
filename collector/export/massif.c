/* valgrind's massif format: the heap over time, and at some instants who held it. */
#include <inttypes.h>

#include "collector/base/error.h"
#include "collector/base/text.h"
#include "collector/export/curves.h"
#include "collector/export/notes.h"
#include "collector/export/writers.h"

enum { MAX_DEPTH = 200 }; /* massif's own limit */
enum { DETAILED_SNAPSHOTS = 10 };

/* Bytes on their way up a stack. */
struct holder {
	uint32_t node;
	int64_t bytes;
};

/* The holders that are at one line. */
struct branch {
	uint32_t place;
	int64_t bytes;
	size_t first, count;
};

struct writer {
	FILE *out;
	const struct profile *profile;
	const struct stacks *stacks;
	double min_percent;
	uint64_t *addresses;	  /* by place: one that lies in it */
	uint32_t *branch_numbers; /* by place; all zero between uses */
	unsigned snapshot_count;
	uint64_t last_ns;
};

/* `#` would start a comment. */
static void put_text(FILE *out, const char *bytes)
{
	g_autofree char *text = text_escape(bytes, true);

	fputs(g_strdelimit(text, "#", '_'), out);
}

static void put_place(const struct writer *writer, uint32_t place)
{
	const struct capture *capture = writer->profile->capture;
	const char *module = capture->modules[place_module(capture, place)].path;

	fprintf(writer->out, "0x%" PRIX64 ": ", writer->addresses[place]);
	put_text(writer->out, place_name(capture, place));
	if (*place_path(capture, place)) {
		fputs(" (", writer->out);
		put_text(writer->out, text_basename(place_path(capture, place)));
		fprintf(writer->out, ":%u)", capture->places[place].line);
	} else if (*module) {
		fputs(" (in ", writer->out);
		put_text(writer->out, module);
		fputs(")", writer->out);
	}
}

static int compare_branches(const void *left, const void *right)
{
	return cost_order(((const struct branch *)left)->bytes,
			  ((const struct branch *)right)->bytes);
}

/* Of struct branch, largest first. Sorts the holders by their lines, and moves each up a call. */
static GArray *split(const struct writer *writer, struct holder *holders, size_t count)
{
	const struct function_node *nodes = writer->stacks->tree->nodes;
	g_autofree struct holder *copies = g_memdup2(holders, count * sizeof(*holders));
	GArray *branches = g_array_new(FALSE, TRUE, sizeof(struct branch));
	uint32_t *numbers = writer->branch_numbers;

	for (const struct holder *holder = copies; holder < copies + count; holder++) {
		uint32_t place = nodes[holder->node].place;

		if (!holder->node)
			continue;
		if (!numbers[place])
			numbers[place] = g_array_set_size(branches, branches->len + 1)->len;

		struct branch *branch = &g_array_index(branches, struct branch, numbers[place] - 1);

		branch->place = place;
		branch->count++;
		cost_add(&branch->bytes, holder->bytes);
	}

	struct branch *all = (struct branch *)branches->data;

	for (size_t i = 0, first = 0; i < branches->len; i++) {
		all[i].first = first;
		first += all[i].count;
		all[i].count = 0;
	}
	for (const struct holder *holder = copies; holder < copies + count; holder++) {
		if (holder->node) {
			struct branch *branch = &all[numbers[nodes[holder->node].place] - 1];

			holders[branch->first + branch->count++] =
				(struct holder){ nodes[holder->node].parent, holder->bytes };
		}
	}
	for (guint i = 0; i < branches->len; i++)
		numbers[all[i].place] = 0;
	g_array_sort(branches, compare_branches);
	return branches;
}

static void put_branch(const struct writer *writer, struct holder *holders, struct branch parent,
		       int depth, int64_t total)
{
	g_autoptr(GArray) branches =
		split(writer, holders + parent.first, depth < MAX_DEPTH ? parent.count : 0);
	const struct branch *all = (const struct branch *)branches->data;
	guint shown = 0;
	int64_t rest = 0;

	for (guint i = 0; i < branches->len; i++) {
		if (cost_reaches(all[i].bytes, total, writer->min_percent))
			shown++;
		else
			cost_add(&rest, all[i].bytes);
	}

	guint hidden = branches->len - shown;

	fprintf(writer->out, "%*sn%u: %" PRId64 " ", depth, "", shown + (hidden > 0), parent.bytes);
	if (depth)
		put_place(writer, parent.place);
	else
		fputs("(heap allocation functions) malloc/new/new[], --alloc-fns, etc.",
		      writer->out);
	fputs("\n", writer->out);
	for (guint i = 0; i < shown && !ferror(writer->out); i++)
		put_branch(writer, holders + parent.first, all[i], depth + 1, total);
	if (hidden) {
		char percent[G_ASCII_DTOSTR_BUF_SIZE];

		/* Without the word `all`, massif-visualizer takes this for a function. */
		fprintf(writer->out,
			"%*sn0: %" PRId64 " in %u %s, all below massif's threshold (%s%%)\n",
			depth + 1, "", rest, hidden, hidden > 1 ? "places" : "place",
			g_ascii_formatd(percent, sizeof(percent), "%.2f", writer->min_percent));
	}
}

static void put_snapshot(struct writer *writer, uint64_t ns, int64_t bytes, const char *tree)
{
	writer->last_ns = MAX(writer->last_ns, ns);
	fprintf(writer->out,
		"#-----------\nsnapshot=%u\n#-----------\ntime=%" PRIu64 "\nmem_heap_B=%" PRId64
		"\nmem_heap_extra_B=0\nmem_stacks_B=0\nheap_tree=%s\n",
		writer->snapshot_count++, writer->last_ns / 1000000, MAX(bytes, 0), tree);
}

/* `images` says whose accounts count; if it is NULL, all do. */
static void put_detailed(struct writer *writer, uint64_t ns, const char *tree,
			 const int64_t *by_account, const struct image_level *images)
{
	const struct capture *capture = writer->profile->capture;
	g_autofree struct holder *holders = g_new(struct holder, capture->account_count);
	struct branch root = { 0 };

	for (uint32_t i = 1; i < capture->account_count; i++) {
		if (by_account[i] > 0 && (!images || images[account_image(capture, i)].counted)) {
			holders[root.count++] =
				(struct holder){ writer->stacks->heap_leaves[i], by_account[i] };
			cost_add(&root.bytes, by_account[i]);
		}
	}
	put_snapshot(writer, ns, root.bytes, tree);
	put_branch(writer, holders, root, 0, root.bytes);
}

/* The slices of the window in which the selected processes did something. */
static void find_slices(const struct selection *selection, uint32_t *first, uint32_t *end)
{
	*first = *end = selection->from.slice;
	for (uint32_t i = selection->from.slice; i < selection->to.slice; i++) {
		const struct capture_slice *slice = &selection->capture->slices[i];

		for (uint32_t j = 0; j < slice->image_count; j++) {
			if (selection->images[slice->images[j].image]) {
				*first = *first == *end ? i : *first;
				*end = i + 1;
			}
		}
	}
}

/* As in massif, a lone program's last snapshot has what it left allocated. */
static void keep_last_image(const struct selection *selection, struct heap_replay *replay)
{
	for (uint32_t i = 1; i < selection->capture->process_count; i++)
		if (selection->process_count == 1 && selection->last_images[i])
			replay->images[selection->last_images[i]].counted = true;
}

/* The last slice in each equal part of the time. Slices lengthen, so counting them would leave the
 * later part of a run with few trees. */
static bool ends_part(const struct capture_slice *slice, uint64_t start_ns, uint64_t part_ns)
{
	return (slice[0].end_ns - start_ns) / part_ns != (slice[1].end_ns - start_ns) / part_ns;
}

static int64_t level_before(const struct profile *profile, uint32_t slice)
{
	return slice ? profile->levels[slice - 1].end_bytes : 0;
}

static void put_snapshots(struct writer *writer)
{
	const struct profile *profile = writer->profile;
	const struct selection *selection = profile->selection;
	const int64_t *at_peak = profile_by_account(profile, METRIC_PEAK_BYTES);
	uint64_t peak_ns = time_between(profile->peak.from_ns, profile->peak.to_ns);
	g_autofree int64_t *live = g_new0(int64_t, profile->capture->account_count);
	g_auto(heap_replay) replay = heap_replay_begin(selection, live);
	uint32_t first, end;
	bool has_peak = false;

	find_slices(selection, &first, &end);
	while (replay.next_slice < first)
		heap_replay_next(&replay);
	put_snapshot(writer, selection->from.ns, level_before(profile, first), "empty");

	const struct capture_slice *slices = profile->capture->slices;
	uint64_t start_ns = first < end ? slices[first].start_ns : 0;
	uint64_t part_ns =
		first < end ? (slices[end - 1].end_ns - start_ns) / DETAILED_SNAPSHOTS + 1 : 1;

	for (uint32_t i = first; i < end && !ferror(writer->out); i++) {
		const struct capture_slice *slice = &slices[i];
		/* Readers join snapshots by lines, so a quiet time needs one at its end. */
		bool ends_long_lull = slice->start_ns >= writer->last_ns + part_ns;

		if (ends_long_lull)
			put_detailed(writer, slice->start_ns, "detailed", live, replay.images);
		else if (slice->start_ns > writer->last_ns)
			put_snapshot(writer, slice->start_ns, level_before(profile, i), "empty");
		heap_replay_next(&replay);
		if (!has_peak && peak_ns <= slice->end_ns) {
			put_detailed(writer, peak_ns, "peak", at_peak, NULL);
			has_peak = true;
		}
		if (profile->peak.from_ns != slice->start_ns &&
		    slice->start_ns >= profile->capture->run->history_from_ns)
			put_snapshot(writer, time_between(slice->start_ns, slice->end_ns),
				     profile->levels[i].high_bytes, "empty");
		if (i + 1 == end && !selection->has_live_border)
			keep_last_image(selection, &replay);
		if (i + 1 == end || ends_long_lull || ends_part(slice, start_ns, part_ns) ||
		    (selection->filter->at.given && i + 1 == selection->live.slice))
			put_detailed(writer, slice->end_ns, "detailed", live, replay.images);
		else
			put_snapshot(writer, slice->end_ns, profile->levels[i].end_bytes, "empty");
	}
	if (!has_peak)
		put_detailed(writer, peak_ns, "peak", at_peak, NULL);
}

static void put_header(FILE *out, const struct profile *profile)
{
	g_autofree char *command = title_of_run(profile->capture);
	g_auto(GStrv) notes = notes_new(profile, (struct metric_list){ { METRIC_PEAK_BYTES }, 1 });
	g_autofree char *description = g_strjoinv(". ", notes);

	fputs("desc: Requested bytes; overhead and stacks were not measured. ", out);
	put_text(out, description);
	fputs("\ncmd: ", out);
	put_text(out, command);
	fputs("\ntime_unit: ms\n", out);
}

bool massif_check(const struct profile *profile, GError **error)
{
	enum metric metric = profile->query->metric;

	if (!profile->query->cpu_may_stand_in && metric != METRIC_PEAK_BYTES &&
	    metric != METRIC_LIVE_BYTES)
		return error_set(
			error,
			"massif holds the heap's bytes over time, and not %s; leave out --metric",
			metrics[metric].name);
	return profile_require(profile, METRIC_PEAK_BYTES, error);
}

void massif_write(FILE *out, const struct export_job *job)
{
	const struct profile *profile = job->profile;
	const struct capture *capture = profile->capture;
	const struct stacks *stacks = job->stacks;
	g_autofree uint64_t *addresses = g_new0(uint64_t, capture->place_count);
	g_autofree uint32_t *numbers = g_new0(uint32_t, capture->place_count);
	struct writer writer = { out,	    profile,
				 stacks,    job->options->min_percent,
				 addresses, .branch_numbers = numbers };

	for (uint32_t i = 1; i < capture->frame_count; i++)
		for (uint32_t place = capture->frames[i].place; place && !addresses[place];
		     place = capture->places[place].caller)
			addresses[place] = capture->frames[i].address;
	put_header(out, profile);
	put_snapshots(&writer);
}
