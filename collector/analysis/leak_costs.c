#include "collector/analysis/leak_costs.h"

#include "collector/analysis/coverage.h"
#include "collector/analysis/profile.h"

static bool is_lost(const struct capture_verdict *verdict)
{
	return verdict->kind == CAPTURE_VERDICT_DIRECT || verdict->kind == CAPTURE_VERDICT_INDIRECT;
}

static void tally_add(struct leak_tally *tally, const struct capture_verdict *verdict)
{
	cost_add(&tally->blocks, (int64_t)verdict->count);
	cost_add(&tally->bytes, (int64_t)verdict->bytes);
}

/* What a suppressed block points to is suppressed with it. */
static void follow_ties(const struct capture *capture, uint32_t *entries)
{
	g_autofree uint32_t *first_ties = g_new0(uint32_t, capture->verdict_count);
	g_autofree uint32_t *next_ties = g_new(uint32_t, capture->tie_count);
	g_autofree uint32_t *pending = g_new(uint32_t, capture->verdict_count);
	uint32_t count = 0;

	for (uint32_t i = 1; i < capture->tie_count; i++) {
		next_ties[i] = first_ties[capture->ties[i].holder];
		first_ties[capture->ties[i].holder] = i;
	}
	for (uint32_t i = 1; i < capture->verdict_count; i++)
		if (entries[i] != SUPPRESSION_NONE)
			pending[count++] = i;
	while (count) {
		uint32_t holder = pending[--count];

		for (uint32_t tie = first_ties[holder]; tie; tie = next_ties[tie]) {
			uint32_t held = capture->ties[tie].held;

			if (entries[held] == SUPPRESSION_NONE) {
				entries[held] = entries[holder];
				pending[count++] = held;
			}
		}
	}
}

/* By verdict: the entry that suppresses it. */
static uint32_t *suppress(const struct capture *capture, const struct suppressions *suppressions)
{
	g_autofree bool *wanted = g_new0(bool, capture->node_count);
	uint32_t *entries = g_new(uint32_t, capture->verdict_count);

	for (uint32_t i = 1; i < capture->verdict_count; i++)
		wanted[capture->accounts[capture->verdicts[i].account].node] |=
			is_lost(&capture->verdicts[i]);

	g_autofree uint32_t *firsts = suppressions_match(suppressions, capture, wanted);

	for (uint32_t i = 0; i < capture->verdict_count; i++)
		entries[i] = is_lost(&capture->verdicts[i]) ?
				     firsts[capture->accounts[capture->verdicts[i].account].node] :
				     SUPPRESSION_NONE;
	follow_ties(capture, entries);
	return entries;
}

static bool is_selected(const struct profile *profile, const struct capture_verdict *verdict)
{
	struct capture_account account = profile->capture->accounts[verdict->account];

	return selection_has_account(profile->selection, account) &&
	       leaks_are_known(profile, profile->capture->threads[account.thread].image);
}

static void add_leak(struct profile *profile, const struct capture_verdict *verdict)
{
	struct capture_account account = profile->capture->accounts[verdict->account];
	struct costs costs = { .of = { [METRIC_LEAKED_ALLOCS] = (int64_t)verdict->count,
				       [METRIC_LEAKED_BYTES] = (int64_t)verdict->bytes } };

	tally_add(verdict->kind == CAPTURE_VERDICT_DIRECT ? &profile->leaks.direct :
							    &profile->leaks.indirect,
		  verdict);
	costs_add(&sites_intern(profile->sites, profile_site(profile, account.node))->costs,
		  &costs);
	costs_add(&profile->total, &costs);
	for (enum metric metric = METRIC_LEAKED_ALLOCS; metric <= METRIC_LEAKED_BYTES; metric++)
		profile_charge_image(profile, metric, verdict->account, costs.of[metric]);
	costs_add(&profile->by_thread[profile->selection->last_threads[account.thread]], &costs);
	profile_charge(profile, METRIC_LEAKED_ALLOCS, verdict->account, (int64_t)verdict->count);
	profile_charge(profile, METRIC_LEAKED_BYTES, verdict->account, (int64_t)verdict->bytes);
}

void leak_costs_add(struct profile *profile)
{
	const struct capture *capture = profile->capture;
	const struct suppressions *suppressions = profile->query->suppressions;
	g_autofree uint32_t *entries = suppressions ? suppress(capture, suppressions) : NULL;
	struct leak_view *view = &profile->leaks;

	view->by_suppression = g_new0(struct leak_tally, suppressions ? suppressions->count : 0);
	view->is_leak = g_new0(bool, capture->verdict_count);
	view->scans = g_new0(uint32_t, capture->image_count);
	view->stopovers = images_find_stopovers(capture);
	view->last_images = g_new0(uint32_t, capture->process_count);
	view->gaps = g_new0(uint32_t, capture->process_count);
	for (uint32_t i = 1; i < capture->image_count; i++)
		view->last_images[capture->images[i].process] = i;
	for (uint32_t i = 1; i < capture->gap_count; i++)
		if (coverage_gap_bars_library(&capture->gaps[i]))
			view->gaps[capture->gaps[i].process] = i;
	for (uint32_t i = 1; i < capture->scan_count; i++)
		view->scans[capture->scans[i].image] = i;
	for (uint32_t i = 1; i < capture->verdict_count; i++) {
		const struct capture_verdict *verdict = &capture->verdicts[i];
		bool is_suppressed = entries && entries[i] != SUPPRESSION_NONE;

		view->is_leak[i] = is_lost(verdict) && !is_suppressed;
		if (!is_selected(profile, verdict))
			continue;
		if (view->is_leak[i]) {
			add_leak(profile, verdict);
		} else if (is_suppressed) {
			tally_add(&view->suppressed, verdict);
			tally_add(&view->by_suppression[entries[i]], verdict);
		} else {
			tally_add(&view->reachable, verdict);
		}
	}
}

void leak_view_clear(struct leak_view *view)
{
	g_free(view->by_suppression);
	g_free(view->is_leak);
	g_free(view->scans);
	g_free(view->stopovers);
	g_free(view->last_images);
	g_free(view->gaps);
}

bool leaks_are_expected(const struct profile *profile, uint32_t image)
{
	const struct selection *selection = profile->selection;

	return selection->images[image] &&
	       (!profile->leaks.stopovers[image] ||
		selection->last_images[profile->capture->images[image].process] == image);
}

bool leaks_are_known(const struct profile *profile, uint32_t image)
{
	uint32_t index = profile->leaks.scans[image];
	const struct capture_scan *scan = &profile->capture->scans[index];

	return index && !*scan->problem && !profile->capture->viewed_pool &&
	       !profile->paused.is_all &&
	       (!filter_has_window(profile->selection->filter) ||
		selection_has_time(profile->selection, scan->time_ns));
}

bool leaks_may_be_missed(const struct profile *profile, uint32_t image)
{
	return leaks_are_known(profile, image) &&
	       profile->capture->scans[profile->leaks.scans[image]].may_miss_leaks;
}

const char *leaks_why_unknown(const struct profile *profile, uint32_t image)
{
	const struct capture *capture = profile->capture;
	uint32_t scan = profile->leaks.scans[image];
	uint32_t index = capture->images[image].process, gap = profile->leaks.gaps[index];
	const struct capture_process *process = &capture->processes[index];

	if (!capture->run->seeks_leaks)
		return "leaks are looked for only with `prof-run --leaks=on`";
	if (capture->viewed_pool)
		return "the scan judges malloc's blocks, and not a pool's; leave out --pool";
	if (profile->paused.is_all)
		return "recording was paused all the time";
	if (scan)
		return *capture->scans[scan].problem ? capture->scans[scan].problem :
						       "it did not end within the window";
	if (capture->run->heap_off)
		return "heap recording was off";
	if (capture->run->sample_bytes)
		return "the heap was sampled, and the scan needs every block";
	if (image != profile->leaks.last_images[index])
		return "it called exec";
	if (!capture->images[image].heap_measured)
		return gap ? capture->gaps[gap].reason : "the profiler could not enter it";
	if (process->ending == CAPTURE_ENDING_SIGNAL)
		return "it was killed by a signal";
	if (!process->ended || capture->run->interrupted)
		return capture->cut_reason ?: "recording ended before it did";
	return process->ending ? "it ended past the hooks, as by a direct system call" :
				 "it was killed, or ended past the hooks";
}

const char *leaks_why_not_measured(const struct profile *profile)
{
	const struct capture *capture = profile->capture;
	uint32_t process = 1;

	while (process < capture->process_count && !profile->selection->last_images[process])
		process++;
	return leaks_why_unknown(profile, process < capture->process_count ?
						  profile->selection->last_images[process] :
						  0);
}

static int compare_sites(const void *left, const void *right)
{
	const struct leak_site *a = left, *b = right;

	return cost_order(a->direct.blocks != 0, b->direct.blocks != 0) ?:
	       cost_order(cost_sum(a->direct.bytes, a->indirect.bytes),
			  cost_sum(b->direct.bytes, b->indirect.bytes)) ?:
		       memcmp(&a->site, &b->site, sizeof(a->site));
}

GArray *leaks_rank_sites(const struct profile *profile)
{
	const struct capture *capture = profile->capture;
	g_autoptr(GHashTable) places = g_hash_table_new(NULL, NULL);
	GArray *sites = g_array_new(FALSE, FALSE, sizeof(struct leak_site));

	for (uint32_t i = 1; i < capture->verdict_count; i++) {
		const struct capture_verdict *verdict = &capture->verdicts[i];

		if (!profile->leaks.is_leak[i] || !is_selected(profile, verdict))
			continue;

		uint32_t node = capture->accounts[verdict->account].node;
		struct site_costs *key = sites_intern(profile->sites, profile_site(profile, node));
		guint place = GPOINTER_TO_UINT(g_hash_table_lookup(places, key));

		if (!place) {
			g_array_append_vals(sites, &(struct leak_site){ key->site, .node = node },
					    1);
			g_hash_table_insert(places, key, GUINT_TO_POINTER(place = sites->len));
		}

		struct leak_site *site = &g_array_index(sites, struct leak_site, place - 1);

		tally_add(verdict->kind == CAPTURE_VERDICT_DIRECT ? &site->direct : &site->indirect,
			  verdict);
		if (verdict->bytes > site->node_bytes) {
			site->node = node;
			site->node_bytes = verdict->bytes;
		}
	}
	g_array_sort(sites, compare_sites);
	return sites;
}
