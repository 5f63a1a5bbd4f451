#include "collector/analysis/site_changes.h"

#include "collector/base/pairs.h"

/* The ways in which a site may be one of the baseline's, surest first. */
enum likeness {
	SAME_IN_ALL,
	SAME_NAME_AND_COUNT,
	SAME_FIGURES, /* it has been renamed, or inlined without a trace */
	SAME_NAME,
	LIKENESSES
};

/* Of sites that are alike, so many are tried. No function allocates on more lines. */
enum { CANDIDATES_MAX = 4096 };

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
	if (likeness == SAME_NAME)
		return true;
	if (!site->costs.of[METRIC_ALLOCS] || !has_same(pairing, old, site, METRIC_ALLOCS))
		return false;
	return likeness == SAME_NAME_AND_COUNT ||
	       (has_same(pairing, old, site, METRIC_ALLOC_BYTES) &&
		has_same(pairing, old, site, pairing->metric));
}

static uint64_t distance(const struct pairing *pairing, const struct test_site *old,
			 const struct test_site *site)
{
	uint64_t a = (uint64_t)scaled(pairing, &old->costs, pairing->metric),
		 b = (uint64_t)site->costs.of[pairing->metric];

	return MAX(a, b) - MIN(a, b);
}

/* Equal for sites that are alike. `costs` are scaled to the present. */
static uint64_t key_of(const struct pairing *pairing, const char *name, const struct costs *costs,
		       enum likeness likeness)
{
	bool has_figures = likeness == SAME_IN_ALL || likeness == SAME_FIGURES;

	return (uint64_t)HASH_OF(likeness == SAME_FIGURES ? 0 : g_direct_hash(name),
				 likeness == SAME_NAME ? 0 : costs->of[METRIC_ALLOCS],
				 has_figures ? costs->of[METRIC_ALLOC_BYTES] : 0,
				 has_figures ? costs->of[pairing->metric] : 0)
	       << 32;
}

/* Both lists are in the same order, so a search starts after the last find, and wraps around. */
static bool find_partner(struct pairing *pairing, GTree *unpaired, const struct test_site *old,
			 enum likeness likeness, guint *next)
{
	struct costs costs;
	uint64_t least = UINT64_MAX;
	guint best = 0, tried = 0;

	for (enum metric metric = 0; metric < METRIC_COUNT; metric++)
		costs.of[metric] = scaled(pairing, &old->costs, metric);

	uint64_t key = key_of(pairing, old->name, &costs, likeness);
	const uint64_t ranges[2][2] = { { key | *next, key | UINT32_MAX }, { key, key | *next } };

	for (size_t i = 0; i < G_N_ELEMENTS(ranges); i++) {
		for (GTreeNode *node = g_tree_lower_bound(unpaired, GSIZE_TO_POINTER(ranges[i][0]));
		     node && (uintptr_t)g_tree_node_key(node) < ranges[i][1] && least &&
		     tried++ < CANDIDATES_MAX;
		     node = g_tree_node_next(node)) {
			guint index = (guint)(uintptr_t)g_tree_node_key(node);
			const struct test_site *site = site_at(pairing->now->sites, index);

			if (is_alike(pairing, old, site, likeness) &&
			    distance(pairing, old, site) < least) {
				least = distance(pairing, old, site);
				best = index;
			}
		}
	}
	if (least == UINT64_MAX)
		return false;
	g_tree_remove(unpaired, GSIZE_TO_POINTER(key | best));
	pairing->partners[best] = old;
	*next = best + 1;
	return true;
}

static void pair_sites(struct pairing *pairing)
{
	const GArray *old_sites = pairing->before->sites, *sites = pairing->now->sites;
	g_autofree bool *is_paired = g_new0(bool, old_sites->len);

	for (enum likeness likeness = 0; likeness < LIKENESSES; likeness++) {
		g_autoptr(GTree) unpaired = g_tree_new(pairs_compare); /* each key with an index */

		for (guint i = 0; i < sites->len; i++)
			if (!pairing->partners[i])
				g_tree_insert(unpaired,
					      GSIZE_TO_POINTER(
						      key_of(pairing, site_at(sites, i)->name,
							     &site_at(sites, i)->costs, likeness) |
						      i),
					      NULL);
		for (guint i = 0, next = 0; i < old_sites->len; i++)
			is_paired[i] = is_paired[i] ||
				       find_partner(pairing, unpaired, site_at(old_sites, i),
						    likeness, &next);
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
