#include "collector/analysis/wait_mirrors.h"

#include "collector/analysis/metric.h"
#include "collector/analysis/selection.h"

enum {
	/* Below this share of a holder's wait, the contention is the smaller matter. */
	MIN_CONTENTION_PERCENT = 25,
	MAX_PAIRED = 256, /* of the longest reads and sleeps, since each pair is tried */
	SAME_INSTANT_NS = 30 * 1000 * 1000,
};

/* The lines of one function between which a contended lock is held. */
struct section {
	uint32_t lock;			/* 0 if only the stack shows that there is one */
	uint32_t first_line, last_line; /* 0 where it is not known */
	int64_t contention_ns, inside_ns;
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

/* The second call counts too, since many programs take their locks through a wrapper. */
static void note_border(struct holder_search *search, struct capture_account account,
			int64_t contention_ns, bool is_release)
{
	struct call_walk walk = { search->capture, .node = account.node };
	uint32_t lock = search->capture->causes[account.cause].lock;

	for (int level = 0; level < 2 && next_of_program(search, &walk); level++) {
		const struct capture_place *place = &search->capture->places[walk.place];
		struct section *section = &search->sections[place->function];

		if (!is_release && section->lock != lock && contention_ns > section->contention_ns)
			*section = (struct section){ .lock = lock };
		if (section->lock != lock)
			continue;
		if (is_release) {
			section->last_line = MAX(section->last_line, place->line);
		} else {
			section->first_line = MIN(section->first_line ?: place->line, place->line);
			cost_add(&section->contention_ns, contention_ns);
		}
	}
}

/* The innermost function that the stack shares with a section decides. */
static struct section *section_around(const struct holder_search *search, uint32_t node)
{
	struct call_walk walk = { search->capture, .node = node };

	while (next_of_program(search, &walk)) {
		const struct capture_place *place = &search->capture->places[walk.place];
		struct section *section = &search->sections[place->function];

		if (!section->contention_ns)
			continue;

		/* A release by a tail call has left no trace in its function. */
		bool is_inside = place->line >= section->first_line &&
				 (!section->last_line || place->line <= section->last_line);

		return is_inside ? section : NULL;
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
			note_border(search, capture->accounts[account], 0, true);
			is_noted[account] = true;
		}
	}
}

void wait_mirrors_find_holders(const struct capture *capture, struct blame *blame,
			       struct judged_wait *waits)
{
	g_autofree struct section *sections = g_new0(struct section, capture->function_count);
	struct holder_search search = { capture, blame, sections };

	for (uint32_t i = 1; i < capture->account_count; i++)
		if (waits[i].kind == WAIT_LOCK || waits[i].kind == WAIT_MUTEX ||
		    waits[i].kind == WAIT_RWLOCK)
			note_border(&search, capture->accounts[i], waits[i].ns, false);
	note_releases(&search);
	for (int is_judging = 0; is_judging < 2; is_judging++) {
		for (uint32_t i = 1; i < capture->account_count; i++) {
			struct section *section =
				may_be_holding(&waits[i]) ?
					section_around(&search, capture->accounts[i].node) :
					NULL;

			if (section && !is_judging) {
				cost_add(&section->inside_ns, waits[i].ns);
			} else if (section &&
				   cost_reaches(section->contention_ns, section->inside_ns,
						MIN_CONTENTION_PERCENT) &&
				   /* Threads hold a mutex one at a time. */
				   (!is_exclusive(capture, section) ||
				    (uint64_t)section->inside_ns <= capture->run->duration_ns)) {
				waits[i].role = WAIT_IS_HOLDING;
				waits[i].held_lock = section->lock;
			}
		}
	}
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
