#include "collector/analysis/waits.h"

/* A shorter run is mostly the start and end of its process. */
enum { MIN_JUDGED_NS = 20 * 1000 * 1000 };

struct wait_row wait_row_of(const struct profile *profile, struct capture_account account,
			    enum wait_kind kind)
{
	const struct capture *capture = profile->capture;
	struct wait_row row = { .kind = kind,
				.lock = capture->causes[account.cause].lock,
				.cause = account.cause,
				.cause_count = 1,
				.image = capture->threads[account.thread].image };
	bool fold = !profile->query->keep_wrappers;

	if (!account.node || stack_kind(capture, account.node) != CAPTURE_FRAME_CODE)
		return row;
	row.site = site_of_sample(capture, profile->blame, account.node, fold);
	row.caller = row.site.caller ?:
				       blame_caller(profile->blame,
						    blame_sample_end(profile->blame, account.node, fold));
	row.site.caller = 0;
	return row;
}

/* One account's part in a row. */
struct part {
	struct wait_row row;
	uint32_t object; /* its cause, if that sets its label apart */
	uint32_t thread, account;
};

static int compare_rows_of_parts(const struct part *a, const struct part *b)
{
#define BY(field) cost_order(b->field, a->field)
	return BY(row.kind)		     ?:
		       BY(row.role)	     ?:
		       BY(row.lock)	     ?:
		       BY(object)	     ?:
		       BY(row.site.function) ?:
		       BY(row.site.source)   ?:
					       BY(row.site.line);
#undef BY
}

static int compare_parts(const void *left, const void *right)
{
	const struct part *a = left, *b = right;

	return compare_rows_of_parts(a, b) ?: cost_order(a->row.ns, b->row.ns);
}

/* The other kinds have one label, whichever call or cause showed them. */
static bool is_named_by_cause(enum wait_kind kind)
{
	return kind == WAIT_READ || kind == WAIT_WRITE || kind == WAIT_CALL || kind == WAIT_POLL ||
	       kind == WAIT_EVENTS;
}

static GArray *sorted_parts(const struct profile *profile, enum metric metric)
{
	const struct capture *capture = profile->capture;
	const int64_t *costs = profile->samplings[metric].by_account;
	GArray *parts = g_array_new(FALSE, FALSE, sizeof(struct part));

	for (uint32_t i = 1; costs && i < capture->account_count; i++) {
		struct capture_account account = capture->accounts[i];
		const struct judged_wait *wait = &profile->waits[i];

		if (costs[i] <= 0)
			continue;

		enum wait_kind kind = metric == METRIC_WAIT ? wait->kind : WAIT_LOCK;
		bool is_of_file = *capture->causes[account.cause].object == '/';
		struct part part = {
			wait_row_of(profile, account, kind),
			is_named_by_cause(kind) && !is_of_file ? account.cause : 0,
			profile->selection->last_threads[account.thread],
			i,
		};

		part.row.ns = costs[i];
		part.row.role = metric == METRIC_WAIT ? wait->role : WAIT_IS_CAUSE;
		part.row.lock = part.row.role == WAIT_IS_HOLDING ? wait->held_lock : part.row.lock;
		g_array_append_val(parts, part);
	}
	g_array_sort(parts, compare_parts);
	return parts;
}

static bool is_same_program(const struct capture *capture, uint32_t a, uint32_t b)
{
	struct capture_command first = capture->images[a].command;
	struct capture_command second = capture->images[b].command;

	return a == b || (first.size && second.size && g_str_equal(first.bytes, second.bytes));
}

/* Of struct wait_row, which `ranking` owns. */
static GPtrArray *merge_rows(const struct profile *profile, enum metric metric, const GArray *parts,
			     struct wait_ranking *ranking)
{
	const struct capture *capture = profile->capture;
	/* The number of the latest row that has counted each. */
	g_autofree guint *threads = g_new0(guint, capture->thread_count);
	g_autofree guint *causes = g_new0(guint, capture->cause_count);
	GPtrArray *rows = g_ptr_array_new();
	struct wait_row *row = NULL;

	for (guint i = 0; i < parts->len; i++) {
		const struct part *part = &g_array_index(parts, struct part, i);

		if (!row || compare_rows_of_parts(part - 1, part)) {
			row = g_memdup2(&part->row, sizeof(*row));
			g_ptr_array_add(ranking->owned, row);
			g_ptr_array_add(rows, row);
		} else {
			cost_add(&row->ns, part->row.ns);
			row->cause_count += is_named_by_cause(row->kind) &&
					    causes[part->row.cause] != rows->len;
			row->caller = row->caller == part->row.caller ? row->caller : 0;
			row->image = is_same_program(capture, row->image, part->row.image) ?
					     row->image :
					     0;
		}
		if (part->row.ns && threads[part->thread] != rows->len) {
			threads[part->thread] = rows->len;
			thread_tally_add(&row->threads, &capture->threads[part->thread]);
		}
		causes[part->row.cause] = rows->len;
		g_array_append_vals(ranking->members,
				    &(struct wait_member){ row, part->account, metric }, 1);
	}
	return rows;
}

static int tier_of(const struct wait_row *row, const struct query *query)
{
	if (row->role == WAIT_IS_IDLE)
		return query->idle == IDLE_RANKED ? 0 : 3;
	return row->role == WAIT_IS_FOLLOWING ? 2 : row->role != WAIT_IS_CAUSE;
}

static int compare_rows(const void *left, const void *right, void *query)
{
	const struct wait_row *a = *(void *const *)left, *b = *(void *const *)right;

	return (tier_of(a, query) - tier_of(b, query)) ?: cost_order(a->ns, b->ns);
}

static int compare_locks(const void *left, const void *right)
{
	const struct lock_row *a = *(void *const *)left, *b = *(void *const *)right;

	return cost_order(a->ns, b->ns);
}

static void lock_row_free(void *data)
{
	struct lock_row *row = data;

	g_ptr_array_unref(row->waiters);
	g_ptr_array_unref(row->holders);
	g_ptr_array_unref(row->delays);
	g_free(row);
}

static struct lock_row *intern_lock(struct wait_ranking *ranking, struct lock_row **by_lock,
				    uint32_t lock)
{
	if (!by_lock[lock]) {
		struct lock_row row = { lock, .waiters = g_ptr_array_new(),
					.holders = g_ptr_array_new(), .delays = g_ptr_array_new() };

		g_ptr_array_add(ranking->locks, by_lock[lock] = g_memdup2(&row, sizeof(row)));
	}
	return by_lock[lock];
}

static void count_lock_waits(const struct profile *profile, struct lock_row **by_lock)
{
	const struct capture *capture = profile->capture;
	const struct selection *selection = profile->selection;
	const struct sampling *sampling = &profile->samplings[METRIC_LOCK_WAIT];

	for (uint32_t i = 1; i < capture->stretch_count; i++) {
		const struct capture_stretch *stretch = &capture->stretches[i];
		uint64_t start_ns = stretch->start_ns, end_ns = stretch_end_ns(stretch);

		if (&capture->events[stretch->event] != sampling->event || !sampling->by_account ||
		    sampling->by_account[stretch->account] <= 0)
			continue;

		struct lock_row *row =
			by_lock[capture->causes[capture->accounts[stretch->account].cause].lock];

		cost_add(&row->count, selection_share(selection, stretch->count, start_ns, end_ns));
		if (selection_share(selection, stretch->weight, start_ns, end_ns))
			row->worst_ns = MAX(row->worst_ns, (int64_t)stretch->worst_ns);
	}
}

static void rank_locks(struct wait_ranking *ranking, const struct profile *profile,
		       const GArray *waits, struct lock_row **by_lock)
{
	g_autoptr(GArray) holds = sorted_parts(profile, METRIC_LOCK_HOLD);
	g_autoptr(GPtrArray) waiters = merge_rows(profile, METRIC_LOCK_WAIT, waits, ranking);
	g_autoptr(GPtrArray) holders = merge_rows(profile, METRIC_LOCK_HOLD, holds, ranking);

	g_ptr_array_sort_with_data(waiters, compare_rows, profile->query);
	g_ptr_array_sort_with_data(holders, compare_rows, profile->query);
	for (guint i = 0; i < waiters->len; i++) {
		struct wait_row *waiter = waiters->pdata[i];
		struct lock_row *lock = intern_lock(ranking, by_lock, waiter->lock);

		cost_add(&lock->ns, waiter->ns);
		g_ptr_array_add(lock->waiters, waiter);
	}
	for (guint i = 0; i < holders->len; i++) {
		struct wait_row *holder = holders->pdata[i];

		if (by_lock[holder->lock])
			g_ptr_array_add(by_lock[holder->lock]->holders, holder);
	}
	count_lock_waits(profile, by_lock);
	g_ptr_array_sort(ranking->locks, compare_locks);
}

static struct site line_of(const struct wait_row *row)
{
	return (struct site){ row->site.function, row->site.source, .line = row->site.line };
}

static GHashTable *find_lock_sites(const struct wait_ranking *ranking)
{
	GHashTable *sites = sites_new();

	for (guint i = 0; i < ranking->locks->len; i++) {
		const GPtrArray *waiters = ((struct lock_row *)ranking->locks->pdata[i])->waiters;

		for (guint j = 0; j < waiters->len; j++)
			sites_intern(sites, line_of(waiters->pdata[j]));
	}
	return sites;
}

/* A look may come before the word of which lock it is. The lock's own figure has that time. */
static bool is_at_known_lock(GHashTable *lock_sites, const struct wait_row *row)
{
	struct site line = line_of(row);

	return (row->kind == WAIT_MUTEX || row->kind == WAIT_RWLOCK) &&
	       g_hash_table_contains(lock_sites, &line);
}

/* A lock's exact figure takes the place of what the looks saw of it, and of what they missed. */
static GArray *parts_beside_locks(const struct wait_ranking *ranking, const struct profile *profile,
				  const GArray *lock_waits, struct lock_row *const *by_lock)
{
	g_autoptr(GHashTable) lock_sites = find_lock_sites(ranking);
	g_autofree int64_t *unseen_ns = g_new0(int64_t, profile->capture->thread_count);
	GArray *parts = sorted_parts(profile, METRIC_WAIT);

	for (guint i = 0; i < lock_waits->len; i++) {
		const struct part *part = &g_array_index(lock_waits, struct part, i);

		cost_add(&unseen_ns[part->thread], part->row.ns);
	}
	for (guint i = 0; i < parts->len; i++) {
		struct part *part = &g_array_index(parts, struct part, i);

		if ((part->row.kind == WAIT_LOCK && by_lock[part->row.lock]) ||
		    is_at_known_lock(lock_sites, &part->row)) {
			part->row.overlap = OVERLAP_ALL;
			unseen_ns[part->thread] -= MIN(unseen_ns[part->thread], part->row.ns);
		}
	}
	for (guint i = 0; i < parts->len; i++) {
		struct part *part = &g_array_index(parts, struct part, i);
		int64_t shared_ns = MIN(unseen_ns[part->thread], part->row.ns);

		if (part->row.kind == WAIT_UNKNOWN) {
			part->row.overlap = OVERLAP_UNSEEN;
			part->row.ns -= shared_ns;
			unseen_ns[part->thread] -= shared_ns;
		}
	}
	return parts;
}

struct wait_ranking *wait_ranking_new(const struct profile *profile)
{
	struct wait_ranking *ranking = g_new0(struct wait_ranking, 1);
	g_autofree struct lock_row **by_lock =
		g_new0(struct lock_row *, profile->capture->lock_count);
	g_autoptr(GArray) lock_waits = sorted_parts(profile, METRIC_LOCK_WAIT);

	ranking->rows = g_ptr_array_new();
	ranking->locks = g_ptr_array_new_with_free_func(lock_row_free);
	ranking->members = g_array_new(FALSE, FALSE, sizeof(struct wait_member));
	ranking->owned = g_ptr_array_new_with_free_func(g_free);
	rank_locks(ranking, profile, lock_waits, by_lock);

	g_autoptr(GArray) parts = parts_beside_locks(ranking, profile, lock_waits, by_lock);
	g_autoptr(GPtrArray) rows = merge_rows(profile, METRIC_WAIT, parts, ranking);

	g_ptr_array_sort_with_data(rows, compare_rows, profile->query);
	for (guint i = 0; i < rows->len; i++) {
		struct wait_row *row = rows->pdata[i];
		struct lock_row *lock = row->lock ? by_lock[row->lock] : NULL;

		if (lock && row->role == WAIT_IS_HOLDING)
			g_ptr_array_add(lock->delays, row);
		if (row->kind == WAIT_QUEUED)
			cost_add(&ranking->queued_ns, row->ns);
		else if (row->ns && row->overlap != OVERLAP_ALL)
			g_ptr_array_add(ranking->rows, row);
	}
	for (guint i = 0; i < ranking->locks->len; i++) {
		const struct lock_row *lock = ranking->locks->pdata[i];
		struct wait_row *row = g_memdup2(lock->waiters->pdata[0], sizeof(*row));

		row->ns = lock->ns;
		row->contention = lock;
		g_ptr_array_add(ranking->owned, row);
		g_ptr_array_add(ranking->rows, row);
	}
	g_ptr_array_sort_with_data(ranking->rows, compare_rows, profile->query);
	return ranking;
}

void wait_ranking_free(struct wait_ranking *ranking)
{
	g_ptr_array_unref(ranking->rows);
	g_ptr_array_unref(ranking->locks);
	g_array_unref(ranking->members);
	g_ptr_array_unref(ranking->owned);
	g_free(ranking);
}

static bool is_on_pipe(const struct capture *capture, const struct wait_row *row)
{
	return g_str_has_prefix(capture->causes[row->cause].object, "a pipe");
}

enum dominant wait_ranking_dominant(const struct wait_ranking *ranking,
				    const struct profile *profile)
{
	int64_t span_ns = profile_recorded_ns(profile);
	int64_t cpu_ns = sampling_charged(&profile->samplings[METRIC_CPU]);
	int64_t busy_ns = cost_sum(cpu_ns, ranking->queued_ns), held_up_ns = 0;

	if (!profile_has(profile, METRIC_WAIT))
		return DOMINANT_UNKNOWN;
	for (guint i = 0; i < ranking->rows->len; i++) {
		const struct wait_row *row = ranking->rows->pdata[i];

		/* The stages of a pipeline wait for the one that computes. */
		if (row->role == WAIT_IS_CAUSE &&
		    !(is_on_pipe(profile->capture, row) && cost_reaches(busy_ns, span_ns, 75)))
			cost_add(&held_up_ns, row->ns);
	}
	if (MAX(held_up_ns, busy_ns) < MIN_JUDGED_NS)
		return DOMINANT_UNKNOWN;
	if (!profile_has(profile, METRIC_CPU))
		return cost_reaches(held_up_ns, span_ns, 50) ? DOMINANT_WAITING : DOMINANT_UNKNOWN;

	int64_t off_cpu_ns = MAX(held_up_ns, ranking->queued_ns);

	if (off_cpu_ns <= cpu_ns)
		return DOMINANT_CPU;
	if (off_cpu_ns <= cost_sum(cpu_ns, profile->samplings[METRIC_CPU].left_out))
		return DOMINANT_UNKNOWN;
	return held_up_ns > ranking->queued_ns ? DOMINANT_WAITING : DOMINANT_QUEUE;
}
