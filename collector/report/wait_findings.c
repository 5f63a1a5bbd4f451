#include "collector/report/wait_findings.h"

#include "collector/base/text.h"
#include "collector/report/findings.h"
#include "collector/report/labels.h"
#include "collector/report/moments.h"
#include "collector/report/rows.h"
#include "collector/report/wait_labels.h"

enum {
	GAP = 2,
	MIN_WAIT_NS = 20 * 1000 * 1000,
	MIN_SECTION_PERCENT = 10,
	MIN_ROW_PERCENT = 2,
	SECOND_IN_HEADLINE_PERCENT = 10,
	MAX_HEADLINE_WIDTH = 48,
	MAX_ALIGNED_WIDTH = 48,
	LOCK_PARTIES = 3,
	PARTY_COLUMN = WAIT_TEXT_COLUMN + 21,
};

static bool is_shown(const struct profile *profile, const struct wait_row *row)
{
	return row->role != WAIT_IS_IDLE || profile->query->idle == IDLE_RANKED;
}

bool wait_findings_matter(const struct profile *profile, const struct wait_ranking *ranking)
{
	int64_t ns = 0;

	for (guint i = 0; i < ranking->rows->len; i++) {
		const struct wait_row *row = ranking->rows->pdata[i];

		if (row->role == WAIT_IS_CAUSE ||
		    (row->role == WAIT_IS_IDLE && is_shown(profile, row)))
			cost_add(&ns, row->ns);
	}
	ns = MAX(ns, ranking->queued_ns / 2);
	return ns >= MIN_WAIT_NS &&
	       cost_reaches(ns, MAX(profile_recorded_ns(profile), profile->total.of[METRIC_CPU]),
			    MIN_SECTION_PERCENT);
}

static char *fitted(const struct page *page, const char *text, unsigned width)
{
	g_autofree char *escaped = text_escape(text, page->terminal.utf8);

	return text_fit(escaped, width, TEXT_KEEP_START, page->terminal.utf8);
}

static void put_in_headline(struct page *page, const struct profile *profile,
			    const struct wait_row *row, bool with_function)
{
	const struct capture *capture = profile->capture;
	g_autofree char *label = wait_label(profile, row);
	g_autofree char *what = fitted(page, label, MAX_HEADLINE_WIDTH);
	uint32_t function =
		capture->functions[row->site.function].named ? row->site.function : row->caller;

	page_wrap(page, STYLE_PLAIN, 0, " %s", wait_kinds[row->kind].preposition);
	page_wrap(page, STYLE_BOLD, 0, " %s", what);
	if (with_function && function && row->kind != WAIT_LOCK) {
		page_wrap(page, STYLE_PLAIN, 0, " in");
		findings_put_name(page, capture, function);
	}
}

void wait_findings_put_headline(struct page *page, const struct profile *profile,
				const struct wait_ranking *ranking, enum dominant dominant)
{
	const struct wait_row *first = NULL, *second = NULL;

	if (dominant == DOMINANT_QUEUE) {
		page_wrap(page, STYLE_PLAIN, 0,
			  "Mostly queued for a CPU: threads were ready for %s while none was free.",
			  units_time(ranking->queued_ns).text);
		return;
	}
	for (guint i = 0; i < ranking->rows->len && !second; i++) {
		const struct wait_row *row = ranking->rows->pdata[i];

		if (row->role != WAIT_IS_CAUSE)
			continue;
		if (!first)
			first = row;
		else if (cost_reaches(row->ns, first->ns, SECOND_IN_HEADLINE_PERCENT) &&
			 (row->kind != first->kind || row->cause != first->cause))
			second = row;
	}
	if (!first)
		return;
	page_wrap(page, STYLE_PLAIN, 0, "Mostly waiting:");
	put_in_headline(page, profile, first, !second);
	if (second) {
		page_wrap(page, STYLE_PLAIN, 0, " and");
		put_in_headline(page, profile, second, false);
	}
	page_put(page, STYLE_PLAIN, page_room(page) ? "." : "");
}

static char *describe(const struct profile *profile, const struct wait_row *row)
{
	static const char *const remarks[WAIT_ROLES] = {
		[WAIT_IS_HOLDING] = "holding a lock",
		[WAIT_IS_FEEDING] = "while another reads",
		[WAIT_IS_FOLLOWING] = "while others work",
		[WAIT_IS_IDLE] = "idle",
	};
	g_autofree char *label = wait_label(profile, row);
	GString *text = g_string_new(label);

	if (row->contention && row->contention->count)
		g_string_append_printf(text, ", %s",
				       units_counted(row->contention->count, "wait", "waits").text);
	if (row->contention && row->contention->count > 1)
		g_string_append_printf(text, ", worst %s",
				       units_time(row->contention->worst_ns).text);
	if (!row->contention && row->threads.count > 1)
		g_string_append_printf(text, ", %s%s threads", wait_label_bound(row->threads),
				       units_count(row->threads.count).text);
	if (remarks[row->role] && row->kind != WAIT_JOIN && row->kind != WAIT_CHILD)
		g_string_append_printf(text, ", %s", remarks[row->role]);
	return g_string_free(text, FALSE);
}

static void put_length(struct page *page, int64_t ns, enum style style)
{
	page_right(page, style, WAIT_TEXT_COLUMN - GAP, units_time(ns).text);
	page_pad(page, WAIT_TEXT_COLUMN);
}

void wait_findings_put_line(struct page *page, const struct profile *profile,
			    const struct wait_row *row, const char *what, unsigned place_column)
{
	enum style style = row->role == WAIT_IS_CAUSE ? STYLE_PLAIN : STYLE_DIM;

	put_length(page, row->ns, style);
	page_wrap(page, style, WAIT_TEXT_COLUMN, "%s", what);

	unsigned room = page_room(page), gap = MAX(place_column, page->column + GAP) - page->column;

	if (wait_label_place_fits(page, profile, row, room - MIN(room, gap))) {
		page_pad(page, page->column + gap);
	} else if (wait_label_place_fits(page, profile, row, room - MIN(room, GAP))) {
		page_pad(page, page->column + GAP);
	} else {
		page_end_line(page);
		page_pad(page, WAIT_TEXT_COLUMN);
		page_put(page, STYLE_DIM, "in ");
	}
	wait_label_put_place(page, profile, row);
	page_end_line(page);
}

/* What the holder was waiting for meanwhile is the thing to fix. */
static void put_delay(struct page *page, const struct profile *profile,
		      const struct wait_row *holder, const struct wait_row *delay)
{
	g_autofree char *label = wait_label(profile, delay);
	g_autofree char *text =
		g_strdup_printf(", across %s of %s", units_time(delay->ns).text, label);

	page_wrap(page, STYLE_PLAIN, WAIT_TEXT_COLUMN, "%s", text);
	if (delay->site.function == holder->site.function && delay->site.line) {
		page_wrap(page, STYLE_PLAIN, WAIT_TEXT_COLUMN, " at line %u", delay->site.line);
		return;
	}
	page_wrap(page, STYLE_PLAIN, WAIT_TEXT_COLUMN, " in");
	if (!wait_label_place_fits(page, profile, delay, page_room(page) - MIN(page_room(page), 1)))
		page_end_line(page);
	page_pad(page, MAX(WAIT_TEXT_COLUMN, page->column + 1));
	wait_label_put_place(page, profile, delay);
}

static void put_holder(struct page *page, const struct profile *profile,
		       const struct lock_row *lock)
{
	struct wait_row holder = *(const struct wait_row *)lock->holders->pdata[0];

	holder.caller = holder.image = 0;
	page_pad(page, WAIT_TEXT_COLUMN);
	page_put(page, STYLE_PLAIN, "held by ");
	wait_label_put_place(page, profile, &holder);
	if (lock->holders->len > 1 && !cost_reaches(holder.ns, lock->ns, 90))
		page_wrap(page, STYLE_PLAIN, WAIT_TEXT_COLUMN, " for %s of that",
			  units_share(holder.ns, lock->ns).text);
	if (lock->delays->len)
		put_delay(page, profile, &holder, lock->delays->pdata[0]);
	page_end_line(page);
}

static bool has_holder(const struct wait_row *row)
{
	return row->contention && row->contention->holders->len &&
	       ((const struct wait_row *)row->contention->holders->pdata[0])->site.function;
}

static void put_rows(struct page *page, const struct profile *profile, const GPtrArray *rows)
{
	g_autoptr(GPtrArray) texts = g_ptr_array_new_with_free_func(g_free);
	unsigned widest = 0;

	for (guint i = 0; i < rows->len; i++) {
		g_ptr_array_add(texts, describe(profile, rows->pdata[i]));

		g_autofree char *escaped = text_escape(texts->pdata[i], page->terminal.utf8);

		if (text_width(escaped) <= MAX_ALIGNED_WIDTH)
			widest = MAX(widest, text_width(escaped));
	}
	for (guint i = 0; i < rows->len; i++) {
		const struct wait_row *row = rows->pdata[i];

		wait_findings_put_line(page, profile, row, texts->pdata[i],
				       WAIT_TEXT_COLUMN + widest + GAP);
		if (has_holder(row))
			put_holder(page, profile, row->contention);
	}
}

static void put_queue(struct page *page, const struct wait_ranking *ranking)
{
	put_length(page, ranking->queued_ns, STYLE_PLAIN);
	page_wrap(page, STYLE_PLAIN, WAIT_TEXT_COLUMN,
		  "queued for a CPU: ready, but none was free");
	page_end_line(page);
}

/* Returns the waiting that is not hidden. */
static int64_t put_total(struct page *page, const struct profile *profile, const char *title)
{
	int64_t idle_ns = profile->query->idle == IDLE_RANKED ? 0 : profile->idle_ns;
	int64_t ns = cost_difference(profile->total.of[METRIC_WAIT],
				     profile->query->idle == IDLE_DROPPED ? 0 : idle_ns);

	page_title(page, STYLE_HEADING, title);
	page_put(page, STYLE_BOLD, units_time(ns).text);
	if (profile->selection->thread_count > 1)
		page_wrap(page, STYLE_PLAIN, PAGE_MARGIN, " summed over threads");
	if (idle_ns)
		page_wrap(page, STYLE_DIM, PAGE_MARGIN, "; %s%s hidden (%s, see --idle)",
			  wait_label_bound(profile->idle_threads),
			  units_counted(profile->idle_threads.count, "idle thread", "idle threads")
				  .text,
			  units_time(idle_ns).text);
	page_end_line(page);
	return ns;
}

static bool is_under_its_lock(const GPtrArray *shown, const struct wait_row *row)
{
	for (guint i = 0; i < shown->len; i++) {
		const struct wait_row *other = shown->pdata[i];

		if (has_holder(other) && other->contention->delays->len &&
		    other->contention->delays->pdata[0] == row)
			return true;
	}
	return false;
}

void wait_findings_put(struct page *page, const struct profile *profile,
		       const struct wait_ranking *ranking, unsigned lines)
{
	g_autoptr(GPtrArray) shown = g_ptr_array_new();
	int64_t total = put_total(page, profile, "WAITING");
	bool queue_leads = wait_ranking_dominant(ranking, profile) == DOMINANT_QUEUE;
	bool has_queue =
		queue_leads || cost_reaches(ranking->queued_ns, MAX(total, 1), MIN_SECTION_PERCENT);
	int64_t longest = queue_leads ? ranking->queued_ns : 0;
	unsigned used = has_queue;

	for (guint i = 0; i < ranking->rows->len && used < lines; i++) {
		struct wait_row *row = ranking->rows->pdata[i];
		bool is_mirror = row->role != WAIT_IS_CAUSE && row->role != WAIT_IS_IDLE;

		if (!is_shown(profile, row) || is_under_its_lock(shown, row) ||
		    (is_mirror && !used) || !cost_reaches(row->ns, longest, MIN_ROW_PERCENT))
			continue;
		longest = longest ?: row->ns;
		used += 1 + has_holder(row);
		g_ptr_array_add(shown, row);
	}
	if (queue_leads)
		put_queue(page, ranking);
	put_rows(page, profile, shown);
	if (has_queue && !queue_leads)
		put_queue(page, ranking);
}

static void put_more(struct page *page, unsigned count, unsigned limit)
{
	if (rows_within(count, limit) == count)
		return;
	page_line(page, STYLE_DIM, WAIT_TEXT_COLUMN, "and %s more",
		  units_count(count - limit).text);
}

void wait_findings_put_table(struct page *page, const struct profile *profile,
			     const struct wait_ranking *ranking, unsigned limit)
{
	g_autoptr(GPtrArray) shown = g_ptr_array_new();

	for (guint i = 0; i < ranking->rows->len; i++)
		if (is_shown(profile, ranking->rows->pdata[i]))
			g_ptr_array_add(shown, ranking->rows->pdata[i]);

	unsigned count = shown->len;

	g_ptr_array_set_size(shown, (int)rows_within(count, limit));
	page_gap(page);
	put_total(page, profile, "WAITS");
	put_rows(page, profile, shown);
	put_more(page, count, limit);
	if (ranking->queued_ns)
		put_queue(page, ranking);
}

static void put_parties(struct page *page, const struct profile *profile, const char *role,
			const GPtrArray *rows, unsigned limit)
{
	for (guint i = 0; i < rows_within(rows->len, limit); i++) {
		const struct wait_row *row = rows->pdata[i];
		g_autofree char *label =
			row->role == WAIT_IS_HOLDING ? wait_label(profile, row) : NULL;
		g_autofree char *what = g_strjoin(" ", role, label, NULL);

		wait_findings_put_line(page, profile, row, what, PARTY_COLUMN);
	}
	put_more(page, rows->len, limit);
}

void wait_findings_put_locks(struct page *page, const struct profile *profile,
			     const struct wait_ranking *ranking, unsigned limit)
{
	g_autofree char *order = moment_with_name(profile, METRIC_LOCK_WAIT);
	unsigned parties = limit ? LOCK_PARTIES : 0;

	page_gap(page);
	page_title(page, STYLE_HEADING, "LOCKS");
	page_line(page, STYLE_PLAIN, PAGE_MARGIN, "%s %s",
		  ranking->locks->len ? "by" : "none with any", order);
	for (guint i = 0; i < rows_within(ranking->locks->len, limit); i++) {
		const struct lock_row *lock = ranking->locks->pdata[i];
		g_autofree char *text =
			describe(profile, &(struct wait_row){ WAIT_LOCK, .lock = lock->lock,
							      .contention = lock });

		put_length(page, lock->ns, STYLE_BOLD);
		page_wrap(page, STYLE_BOLD, WAIT_TEXT_COLUMN, "%s", text);
		page_end_line(page);
		put_parties(page, profile, "  waited in", lock->waiters, parties);
		put_parties(page, profile, "  held by", lock->holders, parties);
		put_parties(page, profile, "  held across", lock->delays, parties);
	}
	put_more(page, ranking->locks->len, limit);
}
