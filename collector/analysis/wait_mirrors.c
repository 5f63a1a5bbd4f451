#include "collector/analysis/wait_mirrors.h"

#include "collector/analysis/metric.h"
#include "collector/analysis/selection.h"
#include "collector/base/pairs.h"

enum {
	/* Below this share of a holder's wait, the contention is the smaller matter. */
	MIN_CONTENTION_PERCENT = 25,
	MAX_PAIRED = 256, /* of the longest reads and sleeps, since each pair is tried */
};

/* Where one function holds a contended lock. */
struct section {
	uint32_t lock;		 /* 0 if only the stack shows that there is one */
	GTree *borders;		 /* the lines that take or release it: see border_at() */
	uint64_t from_ns, to_ns; /* the first start and last end of the waits for it */
	int64_t contention_ns, inside_ns;
};

/* The waits of all threads on one stack within a section. */
struct stay {
	int64_t ns, contended_ns;
};

struct holder_search {
	const struct capture *capture;
	struct blame *blame;
	struct section *sections; /* by function: that of its most contended lock */
};

static bool next_of_program(const struct holder_search *search, struct call_walk *walk)
{
	while (call_walk_next(walk))
		if (blame_role(search->blame, walk->place) < ROLE_RUNTIME)
			return true;
	return false;
}

/* A release counts from the line after its own. */
static void *border_at(uint32_t line, bool is_release)
{
	return GSIZE_TO_POINTER((size_t)line << 1 | is_release);
}

/* `line` is 0 where it is not known. */
static void add_border(struct section *section, uint32_t line, bool is_release)
{
	if (!section->borders)
		section->borders = g_tree_new(pairs_compare);
	if (line || !is_release)
		g_tree_insert(section->borders, border_at(line, is_release),
			      GINT_TO_POINTER(is_release));
}

static void clear_section(struct section *section)
{
	g_clear_pointer(&section->borders, g_tree_unref);
	*section = (struct section){ 0 };
}

/*
 * `wait` is NULL for a release. The second call counts too, since many programs take their locks
 * through a wrapper.
 */
static void note_border(struct holder_search *search, struct capture_account account,
			const struct judged_wait *wait)
{
	struct call_walk walk = { search->capture, .node = account.node };
	uint32_t lock = search->capture->causes[account.cause].lock;

	for (int level = 0; level < 2 && next_of_program(search, &walk); level++) {
		const struct capture_place *place = &search->capture->places[walk.place];
		struct section *section = &search->sections[place->function];

		if (wait && section->lock != lock && wait->ns > section->contention_ns) {
			clear_section(section);
			section->lock = lock;
		}
		if (section->lock != lock)
			continue;
		add_border(section, place->line, !wait);
		if (!wait)
			continue;
		section->from_ns = section->contention_ns ? MIN(section->from_ns, wait->from_ns) :
							    wait->from_ns;
		section->to_ns = MAX(section->to_ns, wait->to_ns);
		cost_add(&section->contention_ns, wait->ns);
	}
}

/* A lock is held up to the next release, or to the end: a tail call leaves no trace of one. */
static bool is_held_at(const struct section *section, uint32_t line)
{
	GTreeNode *next = g_tree_upper_bound(section->borders, border_at(line, false));
	GTreeNode *last = next ? g_tree_node_previous(next) : g_tree_node_last(section->borders);

	return last && !g_tree_node_value(last);
}

/* The innermost function that the stack shares with a section decides. */
static struct section *section_around(const struct holder_search *search, uint32_t node)
{
	struct call_walk walk = { search->capture, .node = node };

	while (next_of_program(search, &walk)) {
		const struct capture_place *place = &search->capture->places[walk.place];
		struct section *section = &search->sections[place->function];

		if (section->contention_ns)
			return is_held_at(section, place->line) ? section : NULL;
	}
	return NULL;
}

static bool may_be_holding(const struct judged_wait *wait)
{
	return wait->ns > 0 && wait->role == WAIT_IS_CAUSE &&
	       (wait->kind == WAIT_SLEEP || wait->kind == WAIT_READ || wait->kind == WAIT_WRITE ||
		wait->kind == WAIT_POLL || wait->kind == WAIT_CALL);
}

static bool is_exclusive(const struct capture *capture, const struct section *section)
{
	return capture->locks[section->lock].kind == CAPTURE_LOCK_MUTEX;
}

static void note_releases(struct holder_search *search)
{
	const struct capture *capture = search->capture;
	uint32_t event = event_named(capture, metrics[METRIC_LOCK_HOLD].name);
	g_autofree bool *is_noted = g_new0(bool, capture->account_count);

	for (uint32_t i = 1; i < capture->stretch_count; i++) {
		uint32_t account = capture->stretches[i].account;

		if (capture->stretches[i].event == event && !is_noted[account]) {
			note_border(search, capture->accounts[account], NULL);
			is_noted[account] = true;
		}
	}
}

static void add_stay(struct stay *stay, const struct section *section,
		     const struct judged_wait *wait)
{
	int64_t overlap_ns = length_between(MAX(wait->from_ns, section->from_ns),
					    MIN(wait->to_ns, section->to_ns));

	cost_add(&stay->ns, wait->ns);
	cost_add(&stay->contended_ns, MIN(overlap_ns, wait->ns));
}

static bool explains_contention(const struct capture *capture, const struct section *section)
{
	/* Threads hold a mutex one at a time. */
	return cost_reaches(section->contention_ns, section->inside_ns, MIN_CONTENTION_PERCENT) &&
	       (!is_exclusive(capture, section) ||
		(uint64_t)section->inside_ns <= capture->run->duration_ns);
}

void wait_mirrors_find_holders(const struct capture *capture, struct blame *blame,
			       struct judged_wait *waits)
{
	g_autofree struct section *sections = g_new0(struct section, capture->function_count);
	g_autofree struct section **around = g_new0(struct section *, capture->account_count);
	g_autofree struct stay *stays = g_new0(struct stay, capture->node_count);
	struct holder_search search = { capture, blame, sections };

	for (uint32_t i = 1; i < capture->account_count; i++)
		if (waits[i].kind == WAIT_LOCK || waits[i].kind == WAIT_MUTEX ||
		    waits[i].kind == WAIT_RWLOCK)
			note_border(&search, capture->accounts[i], &waits[i]);
	note_releases(&search);
	for (uint32_t i = 1; i < capture->account_count; i++) {
		uint32_t node = capture->accounts[i].node;

		around[i] = may_be_holding(&waits[i]) ? section_around(&search, node) : NULL;
		if (around[i])
			add_stay(&stays[node], around[i], &waits[i]);
	}
	/* Only contended releases are seen, so lines alone do not prove that a lock was held. */
	for (uint32_t i = 1; i < capture->account_count; i++) {
		const struct stay *stay = &stays[capture->accounts[i].node];

		if (!cost_reaches(stay->contended_ns, stay->ns, MIN_CONTENTION_PERCENT))
			around[i] = NULL;
		if (around[i])
			cost_add(&around[i]->inside_ns, waits[i].ns);
	}
	for (uint32_t i = 1; i < capture->account_count; i++) {
		if (around[i] && explains_contention(capture, around[i])) {
			waits[i].role = WAIT_IS_HOLDING;
			waits[i].held_lock = around[i]->lock;
		}
	}
	for (uint32_t i = 0; i < capture->function_count; i++)
		clear_section(&sections[i]);
}

static int compare_waits(const void *left, const void *right)
{
	const struct judged_wait *a = *(void *const *)left, *b = *(void *const *)right;

	return cost_order(a->ns, b->ns);
}

static void keep_longest(GPtrArray *waits)
{
	g_ptr_array_sort(waits, compare_waits);
	g_ptr_array_set_size(waits, (int)MIN(waits->len, MAX_PAIRED));
}

static double distance(uint64_t a, uint64_t b)
{
	return (double)(MAX(a, b) - MIN(a, b));
}

/* How far the sleep is from explaining the read; negative if it does not. */
static double mismatch(const struct judged_wait *sleep, const struct judged_wait *read)
{
	double ends = distance(sleep->to_ns, read->to_ns);
	double starts = distance(sleep->from_ns, read->from_ns);
	double lengths = distance((uint64_t)sleep->ns, (uint64_t)read->ns);
	bool wakes_it =
		ends <= SAME_INSTANT_NS && read->ns >= sleep->ns / 2 && sleep->ns >= read->ns / 4;
	bool keeps_pace = MAX(MAX(ends, starts), lengths) <= (double)read->ns / 3;

	return wakes_it || keeps_pace ? ends + starts + lengths : -1;
}

/* Nothing records who writes to a pipe. A sleep that ends when the read does is taken for it. */
void wait_mirrors_find_feeders(const struct capture *capture, struct judged_wait *waits)
{
	g_autoptr(GPtrArray) reads = g_ptr_array_new(), sleeps = g_ptr_array_new();

	for (uint32_t i = 1; i < capture->account_count; i++) {
		bool is_of_file = *capture->causes[capture->accounts[i].cause].object == '/';

		if (waits[i].ns <= 0 || waits[i].role != WAIT_IS_CAUSE)
			continue;
		if (waits[i].kind == WAIT_SLEEP)
			g_ptr_array_add(sleeps, &waits[i]);
		else if (waits[i].kind == WAIT_POLL || (waits[i].kind == WAIT_READ && !is_of_file))
			g_ptr_array_add(reads, &waits[i]);
	}
	keep_longest(reads);
	keep_longest(sleeps);
	for (guint i = 0; i < reads->len; i++) {
		const struct judged_wait *read = reads->pdata[i];
		struct judged_wait *best = NULL;

		for (guint j = 0; j < sleeps->len; j++) {
			struct judged_wait *sleep = sleeps->pdata[j];

			if (capture->accounts[sleep - waits].thread !=
				    capture->accounts[read - waits].thread &&
			    mismatch(sleep, read) >= 0 &&
			    (!best || mismatch(sleep, read) < mismatch(best, read)))
				best = sleep;
		}
		if (best)
			best->role = WAIT_IS_FEEDING;
	}
}
