#include "collector/analysis/gate/site_changes.h"

#include <math.h>

#include "collector/base/pairs.h"

/* The ways in which a site may be one of the baseline's, surest first. */
enum likeness {
	SAME_IN_ALL,
	SAME_NAME_AND_COUNT,
	SAME_FIGURES, /* it has been renamed, or inlined without a trace */
	SAME_TURN,    /* its function has as many lines with the metric as before */
	SAME_NAME,
	LIKENESSES
};

/* Of sites that are alike, so many are tried. No function allocates on more lines. */
enum { CANDIDATES_MAX = 4096 };
enum { SAMPLED_MIN_PERCENT = 1 };

struct pairing {
	const struct baseline_test *before;
	const struct outcome *now;
	enum metric metric;
	const struct test_site **partners; /* by present site; NULL for a new one */
};

static const struct test_site *site_at(const GArray *sites, guint index)
{
	return &g_array_index(sites, struct test_site, index);
}

static enum metric count_of(enum metric metric)
{
	return metric_is_of_leaks(metric) ? METRIC_LEAKED_ALLOCS : METRIC_ALLOCS;
}

static int64_t scaled(const struct pairing *pairing, const struct costs *costs, enum metric metric)
{
	return baseline_scale(costs->of[metric], metric, pairing->before->repeats,
			      pairing->now->repeats, true);
}

static bool has_same(const struct pairing *pairing, const struct test_site *old,
		     const struct test_site *site, enum metric metric)
{
	return site->costs.of[metric] == scaled(pairing, &old->costs, metric);
}

static bool is_alike(const struct pairing *pairing, const struct test_site *old,
		     const struct test_site *site, enum likeness likeness)
{
	if (likeness != SAME_FIGURES && old->name != site->name)
		return false;
	if (likeness >= SAME_TURN)
		return true;
	if (!site->costs.of[METRIC_ALLOCS] || !has_same(pairing, old, site, METRIC_ALLOCS))
		return false;
	return likeness == SAME_NAME_AND_COUNT ||
	       (has_same(pairing, old, site, METRIC_ALLOC_BYTES) &&
		has_same(pairing, old, site, pairing->metric));
}

/* By ratio, since a line that has tripled is nearer to nothing than to what it had. */
static double distance(const struct pairing *pairing, const struct test_site *old,
		       const struct test_site *site)
{
	double a = (double)MAX(scaled(pairing, &old->costs, pairing->metric), 0),
	       b = (double)MAX(site->costs.of[pairing->metric], 0);

	return a == b ? 0 : 1 - MIN(a, b) / MAX(a, b);
}

/* Equal for sites that are alike. `costs` are scaled to the present. */
static uint64_t key_of(const struct pairing *pairing, const char *name, const struct costs *costs,
		       enum likeness likeness)
{
	bool has_figures = likeness == SAME_IN_ALL || likeness == SAME_FIGURES;

	return (uint64_t)HASH_OF(likeness == SAME_FIGURES ? 0 : g_direct_hash(name),
				 likeness >= SAME_TURN ? 0 : costs->of[METRIC_ALLOCS],
				 has_figures ? costs->of[METRIC_ALLOC_BYTES] : 0,
				 has_figures ? costs->of[pairing->metric] : 0)
	       << 32;
}

/* Both lists are in the same order, so a search starts after the last find, and wraps around. */
static bool find_partner(struct pairing *pairing, GTree *unpaired, const struct test_site *old,
			 enum likeness likeness, guint *next)
{
	struct costs costs;
	double least = INFINITY;
	guint best = 0, tried = 0;

	for (enum metric metric = 0; metric < METRIC_COUNT; metric++)
		costs.of[metric] = scaled(pairing, &old->costs, metric);

	uint64_t key = key_of(pairing, old->name, &costs, likeness);
	const uint64_t ranges[2][2] = { { key | *next, key | UINT32_MAX }, { key, key | *next } };

	for (size_t i = 0; i < G_N_ELEMENTS(ranges); i++) {
		for (GTreeNode *node = g_tree_lower_bound(unpaired, GSIZE_TO_POINTER(ranges[i][0]));
		     node && (uintptr_t)g_tree_node_key(node) < ranges[i][1] && least > 0 &&
		     tried++ < CANDIDATES_MAX;
		     node = g_tree_node_next(node)) {
			guint index = (guint)(uintptr_t)g_tree_node_key(node);
			const struct test_site *site = site_at(pairing->now->sites, index);
			double gap = likeness == SAME_TURN ? 0 : distance(pairing, old, site);

			if (is_alike(pairing, old, site, likeness) && gap < least) {
				least = gap;
				best = index;
			}
		}
	}
	if (isinf(least))
		return false;
	g_tree_remove(unpaired, GSIZE_TO_POINTER(key | best));
	pairing->partners[best] = old;
	*next = best + 1;
	return true;
}

/* Samples hit small lines by chance, so the number of those says nothing. */
static bool has_metric(const struct pairing *pairing, const struct test_site *site)
{
	int64_t figure = site->costs.of[pairing->metric];

	return figure && (!metric_is_sampled(pairing->metric) ||
			  cost_reaches(figure, pairing->before->high.of[pairing->metric],
				       SAMPLED_MIN_PERCENT));
}

static void count_line(const struct pairing *pairing, GHashTable *surplus,
		       const struct test_site *site, int step)
{
	int count = GPOINTER_TO_INT(g_hash_table_lookup(surplus, site->name));

	if (has_metric(pairing, site))
		g_hash_table_insert(surplus, (void *)site->name, GINT_TO_POINTER(count + step));
}

/* By name: how many more unpaired lines have the metric than before. */
static GHashTable *count_surplus(const struct pairing *pairing, const GPtrArray *old_sites)
{
	GHashTable *surplus = g_hash_table_new(NULL, NULL);

	for (guint i = 0; i < old_sites->len; i++)
		count_line(pairing, surplus, old_sites->pdata[i], -1);
	for (guint i = 0; i < pairing->now->sites->len; i++)
		if (!pairing->partners[i])
			count_line(pairing, surplus, site_at(pairing->now->sites, i), 1);
	return surplus;
}

static bool takes_part(const struct pairing *pairing, GHashTable *surplus,
		       const struct test_site *site)
{
	return !surplus || (has_metric(pairing, site) && !g_hash_table_lookup(surplus, site->name));
}

/* Leaves in `old_sites` those that have found no partner. */
static void pair_alike(struct pairing *pairing, GPtrArray *old_sites, enum likeness likeness)
{
	const GArray *sites = pairing->now->sites;
	g_autoptr(GHashTable) surplus =
		likeness == SAME_TURN ? count_surplus(pairing, old_sites) : NULL;
	g_autoptr(GTree) unpaired = g_tree_new(pairs_compare); /* each key with an index */
	guint left = 0;

	for (guint i = 0; i < sites->len; i++) {
		const struct test_site *site = site_at(sites, i);
		uint64_t key = key_of(pairing, site->name, &site->costs, likeness);

		if (!pairing->partners[i] && takes_part(pairing, surplus, site))
			g_tree_insert(unpaired, GSIZE_TO_POINTER(key | i), NULL);
	}
	for (guint i = 0, next = 0; i < old_sites->len; i++)
		if (!takes_part(pairing, surplus, old_sites->pdata[i]) ||
		    !find_partner(pairing, unpaired, old_sites->pdata[i], likeness, &next))
			old_sites->pdata[left++] = old_sites->pdata[i];
	g_ptr_array_set_size(old_sites, (int)left);
}

static int compare_figures(const void *left, const void *right, void *data)
{
	const struct test_site *const *a = left, *const *b = right;
	const enum metric *metric = data;

	return cost_order((*a)->costs.of[*metric], (*b)->costs.of[*metric]);
}

static void pair_sites(struct pairing *pairing)
{
	g_autoptr(GPtrArray) old_sites = g_ptr_array_new();

	for (guint i = 0; i < pairing->before->sites->len; i++)
		g_ptr_array_add(old_sites, (void *)site_at(pairing->before->sites, i));
	for (enum likeness likeness = 0; likeness < LIKENESSES; likeness++) {
		/* The largest choose first, or a line that had nothing would take their partner. */
		if (likeness == SAME_NAME)
			g_ptr_array_sort_with_data(old_sites, compare_figures, &pairing->metric);
		pair_alike(pairing, old_sites, likeness);
	}
}

/* Sites of one name are neighbours. */
static uint32_t find_twin_line(const struct pairing *pairing, guint index)
{
	const GArray *sites = pairing->now->sites;
	const struct test_site *site = site_at(sites, index);
	guint first = index - MIN(index, CANDIDATES_MAX),
	      end = MIN(sites->len, index + CANDIDATES_MAX);

	while (index > first && site_at(sites, index - 1)->name == site->name)
		index--;
	for (; index < end && site_at(sites, index)->name == site->name; index++) {
		const struct test_site *other = site_at(sites, index);

		if (pairing->partners[index] && other->calls[0].line != site->calls[0].line &&
		    other->costs.of[METRIC_ALLOCS] == site->costs.of[METRIC_ALLOCS] &&
		    other->costs.of[METRIC_ALLOC_BYTES] == site->costs.of[METRIC_ALLOC_BYTES] &&
		    other->costs.of[pairing->metric] == site->costs.of[pairing->metric])
			return other->calls[0].line;
	}
	return 0;
}

static struct site_change change_of(const struct pairing *pairing, guint index)
{
	const struct test_site *site = site_at(pairing->now->sites, index),
			       *old = pairing->partners[index];
	enum metric metric = pairing->metric;
	struct site_change change = { .site = site,
				      .now = site->costs.of[metric],
				      .blocks = site->costs.of[count_of(metric)] };

	if (old) {
		change.before = scaled(pairing, &old->costs, metric);
		change.has_same_count = has_same(pairing, old, site, count_of(metric));
	} else if (pairing->before &&
		   change.now <= scaled(pairing, &pairing->before->unlisted, metric)) {
		change.before = change.now;
	} else if (pairing->before && change.now) {
		change.twin_line = find_twin_line(pairing, index);
	}
	return change;
}

static int compare_growth(const void *left, const void *right)
{
	const struct site_change *a = left, *b = right;

	return cost_order(cost_difference(a->now, a->before), cost_difference(b->now, b->before));
}

static guint hash_line(const void *key)
{
	const struct site_call *call = key;

	return HASH_OF(g_direct_hash(call->function), g_direct_hash(call->file), call->line);
}

static gboolean lines_equal(const void *left, const void *right)
{
	const struct site_call *a = left, *b = right;

	return a->function == b->function && a->file == b->file && a->line == b->line;
}

/* Each line keeps the stack under which it grew most. */
static void merge_callers(GArray *changes)
{
	g_autoptr(GHashTable) firsts = g_hash_table_new(hash_line, lines_equal);
	guint kept = 0;

	for (guint i = 0; i < changes->len; i++) {
		const struct site_change *change = &g_array_index(changes, struct site_change, i);
		struct site_change *first = g_hash_table_lookup(firsts, change->site->calls);

		if (first) {
			cost_add(&first->before, change->before);
			cost_add(&first->now, change->now);
			cost_add(&first->blocks, change->blocks);
			first->has_same_count &= change->has_same_count;
		} else {
			first = &g_array_index(changes, struct site_change, kept++);
			*first = *change;
			g_hash_table_insert(firsts, (void *)first->site->calls, first);
		}
	}
	g_array_set_size(changes, kept);
}

GArray *site_changes_find(const struct baseline_test *before, const struct outcome *now,
			  enum metric metric)
{
	g_autofree const struct test_site **partners =
		g_new0(const struct test_site *, now->sites->len + 1);
	struct pairing pairing = { before, now, metric, partners };
	GArray *changes = g_array_new(FALSE, FALSE, sizeof(struct site_change));

	if (before)
		pair_sites(&pairing);
	for (guint i = 0; i < now->sites->len; i++) {
		struct site_change change = change_of(&pairing, i);

		if (change.now > change.before)
			g_array_append_val(changes, change);
	}
	g_array_sort(changes, compare_growth);
	merge_callers(changes);
	g_array_sort(changes, compare_growth);
	return changes;
}

static struct costs system_costs(const GArray *sites)
{
	struct costs sum = { 0 };

	for (guint i = 0; i < sites->len; i++)
		if (test_site_is_systems(site_at(sites, i)))
			costs_add(&sum, &site_at(sites, i)->costs);
	return sum;
}

int64_t site_changes_of_system(const struct baseline_test *before, const struct outcome *now,
			       enum metric metric)
{
	struct costs old = system_costs(before->sites);

	return cost_difference(
		system_costs(now->sites).of[metric],
		scaled(&(struct pairing){ .before = before, .now = now }, &old, metric));
}
