#include "collector/analysis/growth.h"

#include "collector/base/bisect.h"
#include "collector/base/order.h"

/* An image's time in the window. */
struct life {
	uint64_t from_ns, to_ns;
	bool has_ended; /* or a pause begins, in which blocks are still freed */
	/* The heap is known only between slices, so periods that begin in one slice count as one.
	 */
	unsigned joined_count; /* without one that the program's end has a part in */
	unsigned last_periods[GROWTH_PERIODS];
	int64_t span_ns; /* from the start of the second to that of the last */
};

/* One site in one image. */
struct track {
	struct growth growth;
	struct heap_amount level;
	unsigned open_periods; /* those that have a floor */
	uint32_t changed_in;   /* a slice plus one */
};

struct pass {
	const struct profile *profile;
	struct life *lives;	    /* by image */
	GArray *tracks, *changed;   /* of struct track from index 1; of indexes into that */
	uint32_t *track_of_account; /* 0 until it is first met */
	GHashTable *track_of_site;
};

static uint64_t period_ns(const struct life *life)
{
	return (life->to_ns - life->from_ns) / GROWTH_PERIODS;
}

/* The time of the level with which a period opens. */
static uint64_t opening_ns(const struct capture *capture, const struct life *life, unsigned period)
{
	uint64_t ns = life->from_ns + period * period_ns(life);
	uint32_t slice = BISECT(capture->slice_count, i, capture->slices[i].end_ns < ns);

	return slice < capture->slice_count ?
		       CLAMP(capture->slices[slice].start_ns, life->from_ns, ns) :
		       ns;
}

static void join_periods(const struct capture *capture, struct life *life)
{
	uint64_t openings_ns[GROWTH_PERIODS];
	unsigned count = 0;

	for (unsigned i = 0; i < GROWTH_PERIODS; i++) {
		uint64_t ns = opening_ns(capture, life, i);

		if (!count || ns > openings_ns[count - 1])
			openings_ns[count++] = ns;
		life->last_periods[count - 1] = i;
	}
	/* A program may free everything on its way out. */
	count -= life->has_ended;
	if (count < GROWTH_MIN_PERIODS)
		return;
	life->joined_count = count;

	uint64_t from_ns = openings_ns[1], to_ns = openings_ns[count - 1];

	life->span_ns = MAX(cost_difference(length_between(from_ns, to_ns),
					    paused_time_between(capture, from_ns, to_ns).ns),
			    1);
}

/* Nothing can rise in a pause, so one that fills a period cuts a life. Its longest piece is kept.
 */
static bool cut_at_long_pauses(const struct capture *capture, struct life *life)
{
	struct life longest = { 0 };
	uint64_t from_ns = life->from_ns;

	for (uint32_t i = 1; i < capture->pause_count; i++) {
		uint64_t start_ns = MAX(capture->pauses[i].start_ns, life->from_ns);
		uint64_t end_ns = MIN(capture->pauses[i].end_ns, life->to_ns);

		if ((uint64_t)length_between(start_ns, end_ns) < period_ns(life))
			continue;
		if (length_between(from_ns, start_ns) >
		    length_between(longest.from_ns, longest.to_ns))
			longest = (struct life){ .from_ns = from_ns,
						 .to_ns = start_ns,
						 .has_ended = true };
		from_ns = MAX(from_ns, end_ns);
	}
	if (from_ns == life->from_ns)
		return false;
	if (length_between(from_ns, life->to_ns) >= length_between(longest.from_ns, longest.to_ns))
		life->from_ns = from_ns;
	else
		*life = longest;
	return true;
}

static bool is_long_enough(const struct life *life)
{
	return length_between(life->from_ns, life->to_ns) >= GROWTH_MIN_NS;
}

static struct life *find_lives(const struct profile *profile)
{
	const struct capture *capture = profile->capture;
	const struct selection *selection = profile->selection;
	struct life *lives = g_new0(struct life, capture->image_count);
	g_autofree uint32_t *successors = g_new0(uint32_t, capture->process_count);

	for (uint32_t i = capture->image_count - 1; i > 0; i--) {
		const struct capture_image *image = &capture->images[i];
		const struct capture_process *process = &capture->processes[image->process];
		uint32_t next = successors[image->process];
		uint64_t end_ns = next ? capture->images[next].start_ns :
					 process->start_ns + (uint64_t)process_life_ns(
								     capture, image->process);

		successors[image->process] = i;
		if (!selection->images[i] || !image->heap_measured)
			continue;
		lives[i] = (struct life){
			.from_ns = MAX(MAX(image->start_ns, selection->from.ns),
				       capture->run->history_from_ns),
			.to_ns = MIN(end_ns, selection->to.ns),
			.has_ended = (next || process->ended) && end_ns <= selection->to.ns,
		};
		while (is_long_enough(&lives[i]) && cut_at_long_pauses(capture, &lives[i]))
			continue;
		if (is_long_enough(&lives[i]))
			join_periods(capture, &lives[i]);
	}
	return lives;
}

bool growth_is_knowable(const struct profile *profile)
{
	g_autofree struct life *lives = find_lives(profile);

	for (uint32_t i = 1; i < profile->capture->image_count; i++)
		if (lives[i].joined_count)
			return true;
	return false;
}

static struct track *track_at(const struct pass *pass, uint32_t index)
{
	return &g_array_index(pass->tracks, struct track, index);
}

static uint32_t find_track(struct pass *pass, uint32_t image, uint32_t node)
{
	struct {
		struct site site;
		uint32_t image;
	} owner = { profile_site(pass->profile, node), image };
	g_autoptr(GBytes) key = g_bytes_new(&owner, sizeof(owner));
	uint32_t index = GPOINTER_TO_UINT(g_hash_table_lookup(pass->track_of_site, key));

	if (!index) {
		index = pass->tracks->len;
		g_array_append_vals(
			pass->tracks,
			&(struct track){ .growth = { .site = owner.site, .image = image } }, 1);
		g_hash_table_insert(pass->track_of_site, g_bytes_ref(key), GUINT_TO_POINTER(index));
	}
	return index;
}

/* The periods that have begun by then. */
static unsigned periods_until(const struct life *life, uint64_t ns)
{
	return ns <= life->from_ns ?
		       0 :
		       (unsigned)MIN((ns - life->from_ns) / period_ns(life) + 1, GROWTH_PERIODS);
}

static void open_periods(struct track *track, unsigned count)
{
	while (track->open_periods < count)
		track->growth.floors[track->open_periods++] = track->level;
}

static void add_row(struct pass *pass, uint32_t slice, const struct capture_heap_row *row)
{
	const struct capture *capture = pass->profile->capture;
	struct capture_account account = capture->accounts[row->account];
	uint32_t image = capture->threads[account.thread].image;
	uint32_t *index = &pass->track_of_account[row->account];

	if (!pass->lives[image].joined_count ||
	    !selection_has_account(pass->profile->selection, account) ||
	    (int64_t)row->alloc_bytes == row->freed_bytes)
		return;
	*index = *index ?: find_track(pass, image, account.node);

	struct track *track = track_at(pass, *index);

	if (track->changed_in != slice + 1) {
		track->changed_in = slice + 1;
		g_array_append_val(pass->changed, *index);
		open_periods(track,
			     periods_until(&pass->lives[image], capture->slices[slice].end_ns));
	}
	cost_add(&track->level.bytes, row_net_bytes(row));
	cost_add(&track->level.blocks, cost_difference((int64_t)row->allocs, row->frees));
}

static void add_slice(struct pass *pass, uint32_t slice)
{
	struct capture_rows rows = capture_rows_begin(&pass->profile->capture->slices[slice]);
	struct capture_heap_row row;

	while (capture_rows_next(&rows, &row))
		add_row(pass, slice, &row);
	for (guint i = 0; i < pass->changed->len; i++) {
		struct track *track = track_at(pass, g_array_index(pass->changed, uint32_t, i));
		struct heap_amount *floor = &track->growth.floors[MAX(track->open_periods, 1) - 1];

		if (track->level.bytes < floor->bytes)
			*floor = track->level;
	}
	g_array_set_size(pass->changed, 0);
}

/* It reaches a new height in most periods, late ones too, and does not level off as a cache does.
 */
static bool is_steady(const struct growth *growth)
{
	const struct heap_amount *floors = growth->floors;
	unsigned last = growth->period_count - 1, rises = 0, last_rise = 0;
	int64_t highest = floors[1].bytes;

	for (unsigned i = 2; i <= last; i++) {
		if (floors[i].bytes > highest) {
			highest = floors[i].bytes;
			last_rise = i;
			rises++;
		}
	}
	return growth->gain.bytes > 0 && 3 * rises >= 2 * (last - 1) && last_rise + 1 >= last &&
	       cost_reaches(cost_difference(floors[last].bytes, floors[(last + 1) / 2].bytes),
			    growth->gain.bytes, 30);
}

static int compare_growths(const void *left, const void *right)
{
	double a = growth_bytes_per_second(left), b = growth_bytes_per_second(right);

	return ORDER(b, a);
}

static GArray *rank_steady(const struct pass *pass)
{
	GArray *ranked = g_array_new(FALSE, FALSE, sizeof(struct growth));

	for (uint32_t i = 1; i < pass->tracks->len; i++) {
		struct track *track = track_at(pass, i);
		struct growth *growth = &track->growth;
		const struct life *life = &pass->lives[growth->image];

		open_periods(track, GROWTH_PERIODS);
		growth->period_count = life->joined_count;
		for (unsigned j = 0; j < life->joined_count; j++)
			growth->floors[j] = growth->floors[life->last_periods[j]];

		struct heap_amount first = growth->floors[1];
		struct heap_amount last = growth->floors[growth->period_count - 1];

		growth->gain = (struct heap_amount){ cost_difference(last.bytes, first.bytes),
						     cost_difference(last.blocks, first.blocks) };
		growth->span_ns = life->span_ns;
		if (is_steady(growth))
			g_array_append_val(ranked, *growth);
	}
	g_array_sort(ranked, compare_growths);
	return ranked;
}

GArray *growth_rank(const struct profile *profile)
{
	if (!growth_is_knowable(profile))
		return g_array_new(FALSE, FALSE, sizeof(struct growth));

	g_autofree struct life *lives = find_lives(profile);
	g_autoptr(GArray) tracks = g_array_new(FALSE, TRUE, sizeof(struct track));
	g_autoptr(GArray) changed = g_array_new(FALSE, FALSE, sizeof(uint32_t));
	g_autofree uint32_t *track_of_account = g_new0(uint32_t, profile->capture->account_count);
	g_autoptr(GHashTable) track_of_site = g_hash_table_new_full(
		g_bytes_hash, g_bytes_equal, (GDestroyNotify)g_bytes_unref, NULL);
	struct pass pass = { profile, lives, tracks, changed, track_of_account, track_of_site };

	g_array_set_size(tracks, 1);
	for (uint32_t slice = 0; slice < profile->selection->to.slice; slice++)
		add_slice(&pass, slice);
	return rank_steady(&pass);
}
