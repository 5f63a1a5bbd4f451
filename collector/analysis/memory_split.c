#include "collector/analysis/memory_split.h"

/* A scan further below the peak says too little about it. */
#define NEAR_PERCENT 50

bool memory_is_of_tree(const struct profile *profile)
{
	return !profile->peak.process &&
	       profile->selection->process_count == profile->capture->process_count - 1;
}

bool memory_has_reading(const struct profile *profile, const struct capture_reading *reading)
{
	return reading->process ? profile->selection->last_images[reading->process] != 0 :
				  memory_is_of_tree(profile);
}

static void raise_peak(struct memory_split *split, int64_t bytes, uint32_t process)
{
	if (bytes > split->peak_bytes) {
		split->peak_bytes = bytes;
		split->peak_process = process;
	}
}

static bool may_miss_peak(const struct capture *capture)
{
	for (uint32_t i = capture->snapshot_count; i-- > 1;)
		if (capture->snapshots[i].subject == CAPTURE_SUBJECT_RESIDENT &&
		    !capture->snapshots[i].image)
			return capture->snapshots[i].flags & CAPTURE_SNAPSHOT_MAY_MISS_PEAK;
	return false;
}

static void find_peak(struct memory_split *split, const struct profile *profile)
{
	const struct capture *capture = profile->capture;
	uint32_t highest = profile_highest_rss(profile);

	split->is_lower_bound = memory_is_of_tree(profile) && may_miss_peak(capture);
	raise_peak(split, split->bytes, profile->resident.process);
	/* The kernel's mark has no time. */
	if (highest && !filter_has_window(&profile->query->filter))
		raise_peak(split, (int64_t)capture->processes[highest].peak_rss_bytes, highest);
	for (uint32_t i = 1; i < capture->reading_count; i++) {
		const struct capture_reading *reading = &capture->readings[i];

		if (memory_has_reading(profile, reading) &&
		    selection_has_time(profile->selection, reading->time_ns))
			raise_peak(split, (int64_t)reading->bytes, reading->process);
	}
	split->is_near_peak =
		split->snapshot && cost_reaches(split->bytes, split->peak_bytes, NEAR_PERCENT);
}

bool memory_scan_is_near_peak(const struct profile *profile)
{
	struct memory_split split = { .snapshot = profile->resident.snapshot,
				      .bytes = profile->resident.bytes };

	find_peak(&split, profile);
	return split.is_near_peak;
}

static int compare_sites(const void *left, const void *right)
{
	const struct memory_site *a = left, *b = right;

	return cost_order(a->bytes, b->bytes) ?: memcmp(&a->site, &b->site, sizeof(a->site));
}

static int compare_members(const void *left, const void *right)
{
	return cost_order(((const struct memory_member *)left)->bytes,
			  ((const struct memory_member *)right)->bytes);
}

/* `indexes` leads from a site's entry in `known` to its place in the part, plus one. */
static void add_to_site(struct memory_part *part, GHashTable *known, GHashTable *indexes,
			struct site site, const struct capture_holding *holding)
{
	struct site_costs *key = sites_intern(known, site);
	guint index = GPOINTER_TO_UINT(g_hash_table_lookup(indexes, key));

	if (!index) {
		g_array_append_vals(part->sites, &(struct memory_site){ .site = site }, 1);
		g_hash_table_insert(indexes, key, GUINT_TO_POINTER(index = part->sites->len));
	}

	struct memory_site *entry = &g_array_index(part->sites, struct memory_site, index - 1);

	cost_add(&entry->bytes, (int64_t)holding->bytes);
	cost_add(&entry->count, (int64_t)holding->count);
	cost_add(&entry->size, (int64_t)holding->size);
}

/* Kinds of later versions are unexplained. */
static enum capture_holding_kind kind_of(const struct capture_holding *holding)
{
	return holding->kind < CAPTURE_HOLDING_KINDS ? holding->kind : CAPTURE_HOLDING_UNEXPLAINED;
}

static void add_part(struct memory_split *split, const struct profile *profile,
		     enum capture_holding_kind kind, int64_t *by_image)
{
	const struct capture *capture = profile->capture;
	struct memory_part *part = &split->parts[kind];
	g_autoptr(GHashTable) known = sites_new(), indexes = g_hash_table_new(NULL, NULL);

	for (const struct capture_holding *holding = NULL;
	     (holding = memory_next_holding(capture, split->snapshot, holding));) {
		if (kind_of(holding) != kind || !profile->selection->images[holding->image])
			continue;
		cost_add(&part->bytes, (int64_t)holding->bytes);
		cost_add(&by_image[holding->image], (int64_t)holding->bytes);
		if (holding->account)
			add_to_site(part, known, indexes,
				    profile_site(profile, capture->accounts[holding->account].node),
				    holding);
	}
	g_array_sort(part->sites, compare_sites);
	while (part->sites->len &&
	       !g_array_index(part->sites, struct memory_site, part->sites->len - 1).bytes)
		g_array_set_size(part->sites, part->sites->len - 1);
	cost_add(&split->bytes, part->bytes);
}

struct memory_split *memory_split_new(const struct profile *profile)
{
	const struct filter *filter = &profile->query->filter;

	if (filter->pool || filter->threads || filter->focus || filter->ignore || filter->zones)
		return NULL;

	g_autoptr(memory_split) split = g_new0(struct memory_split, 1);
	g_autofree int64_t *by_image = g_new0(int64_t, profile->capture->image_count);

	split->snapshot = profile->resident.snapshot;
	split->members = g_array_new(FALSE, FALSE, sizeof(struct memory_member));
	for (enum capture_holding_kind kind = 0; kind < CAPTURE_HOLDING_KINDS; kind++) {
		split->parts[kind].sites = g_array_new(FALSE, FALSE, sizeof(struct memory_site));
		if (split->snapshot)
			add_part(split, profile, kind, by_image);
	}
	for (uint32_t i = 1; i < profile->capture->image_count; i++)
		if (by_image[i])
			g_array_append_vals(split->members,
					    &(struct memory_member){ i, by_image[i] }, 1);
	g_array_sort(split->members, compare_members);
	if (!split->members->len)
		split->snapshot = NULL;
	find_peak(split, profile);
	return split->peak_bytes ? g_steal_pointer(&split) : NULL;
}

void memory_split_free(struct memory_split *split)
{
	for (enum capture_holding_kind kind = 0; kind < CAPTURE_HOLDING_KINDS; kind++)
		g_array_unref(split->parts[kind].sites);
	g_array_unref(split->members);
	g_free(split);
}

int64_t *memory_over_time(const struct profile *profile, unsigned count)
{
	const struct capture *capture = profile->capture;
	const struct selection *selection = profile->selection;
	uint64_t from_ns = selection_history_ns(selection), to_ns = selection->exact_to_ns;
	double columns_per_ns = count / (double)MAX(to_ns - from_ns, 1);
	g_autofree uint64_t *ends_ns = g_new(uint64_t, capture->process_count);
	int64_t *highs = g_new0(int64_t, count);

	for (uint32_t i = 0; i < capture->process_count; i++)
		ends_ns[i] = capture->processes[i].ended ? capture->processes[i].end_ns : to_ns;
	for (uint32_t i = capture->reading_count - 1; i > 0; i--) {
		const struct capture_reading *reading = &capture->readings[i];
		uint64_t start_ns = MAX(reading->time_ns, from_ns);
		uint64_t end_ns = MIN(MAX(ends_ns[reading->process], reading->time_ns), to_ns);

		ends_ns[reading->process] = reading->time_ns;
		if (start_ns > end_ns || !memory_has_reading(profile, reading))
			continue;

		unsigned last =
			MIN((unsigned)((double)(end_ns - from_ns) * columns_per_ns), count - 1);

		for (unsigned column =
			     MIN((unsigned)((double)(start_ns - from_ns) * columns_per_ns), last);
		     column <= last; column++)
			highs[column] = MAX(highs[column], (int64_t)reading->bytes);
	}
	return highs;
}
