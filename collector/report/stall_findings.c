#include "collector/report/stall_findings.h"

#include "collector/report/labels.h"
#include "collector/report/wait_findings.h"
#include "collector/report/wait_labels.h"

enum { MAX_NAMED_LOCKS = 3, PLACE_COLUMN = WAIT_TEXT_COLUMN + 36 };

static const struct stalled_thread *stalled_at(const GArray *stalls, guint index)
{
	return &g_array_index(stalls, struct stalled_thread, index);
}

bool stall_findings_matter(const GArray *stalls)
{
	return stalls->len && stalled_at(stalls, 0)->is_stuck;
}

static void put_cycle(struct page *page, const struct profile *profile, const GArray *stalls)
{
	guint count = 0;

	while (count < stalls->len &&
	       stalled_at(stalls, count)->cycle == stalled_at(stalls, 0)->cycle)
		count++;
	page_wrap(page, STYLE_WARNING, 0, "Deadlock:");
	page_wrap(page, STYLE_PLAIN, 0, " a cycle of threads that wait for each other's locks:");
	for (guint i = 0; i < MIN(count, MAX_NAMED_LOCKS); i++) {
		g_autofree char *name = wait_label_lock(profile, stalled_at(stalls, i)->row.lock);
		bool is_named = *profile->capture->locks[stalled_at(stalls, i)->row.lock].name;

		page_wrap(page, STYLE_PLAIN, 0, "%s %s%s%s", i && i + 1 == count ? " and" : "",
			  is_named ? "" : "one ", name,
			  i + 1 == count			     ? "." :
			  i + 2 == count && count <= MAX_NAMED_LOCKS ? "" :
								       ",");
	}
	if (count > MAX_NAMED_LOCKS)
		page_wrap(page, STYLE_PLAIN, 0, " and %u more.", count - MAX_NAMED_LOCKS);
}

bool stall_findings_put_headline(struct page *page, const struct profile *profile,
				 const GArray *stalls)
{
	const struct stalled_thread *first = stalls->len ? stalled_at(stalls, 0) : NULL;

	if (!first || !(first->cycle || first->holder_has_exited))
		return false;

	g_autofree char *lock = wait_label(profile, &first->row);

	if (first->cycle && first->stall->holder != first->stall->thread) {
		put_cycle(page, profile, stalls);
		return true;
	}
	page_wrap(page, STYLE_WARNING, 0, "Deadlock:");
	page_wrap(page, STYLE_PLAIN, 0, " a thread waits for the %s, %s.", lock,
		  first->cycle ? "which it holds itself" : "whose holder has exited");
	return true;
}

static char *name_thread(const struct profile *profile, uint32_t index)
{
	const struct capture *capture = profile->capture;
	const struct capture_thread *thread = &capture->threads[index];
	g_autofree char *program = label_program(capture->images[thread->image].command);

	/* A thread starts with the program's name, cut short. */
	if (!g_str_has_prefix(program, thread->name))
		return g_strdup_printf("%s (%u)", thread->name, thread->tid);
	if (thread->is_main && profile->selection->process_count > 1)
		return g_strdup_printf("%s (%u)", program, thread->tid);
	return thread->is_main ? g_strdup("main thread") :
				 g_strdup_printf("thread %u", thread->tid);
}

static bool is_alike(const struct stalled_thread *a, const struct stalled_thread *b)
{
	return !a->cycle && a->is_stuck == b->is_stuck && a->stall->node == b->stall->node &&
	       a->stall->cause == b->stall->cause && a->stall->holder == b->stall->holder;
}

static void put_holder(struct page *page, const struct profile *profile,
		       const struct stalled_thread *stalled)
{
	g_autofree char *holder = name_thread(profile, stalled->stall->holder);

	page_pad(page, WAIT_TEXT_COLUMN);
	page_wrap(page, stalled->cycle || stalled->holder_has_exited ? STYLE_WARNING : STYLE_PLAIN,
		  WAIT_TEXT_COLUMN, "held by %s%s",
		  stalled->stall->holder == stalled->stall->thread ? "that same thread" : holder,
		  stalled->holder_has_exited ? ", which has exited" :
		  stalled->cycle	     ? ": a lock cycle" :
					       "");
	page_end_line(page);
}

static void put_group(struct page *page, const struct profile *profile,
		      const struct stalled_thread *longest, guint count)
{
	g_autofree char *who = count > 1 ? g_strdup_printf("%s threads", units_count(count).text) :
					   name_thread(profile, longest->stall->thread);
	g_autofree char *label = wait_label(profile, &longest->row);
	g_autofree char *what = g_strdup_printf("%s: %s", who, label);

	wait_findings_put_line(page, profile, &longest->row, what, PLACE_COLUMN);
	if (longest->stall->holder)
		put_holder(page, profile, longest);
}

void stall_findings_put(struct page *page, const struct profile *profile, const GArray *stalls,
			bool everything, unsigned limit)
{
	guint count = 0, next = 0;

	while (count < stalls->len && (everything || stalled_at(stalls, count)->is_stuck))
		count++;
	page_title(page, stall_findings_matter(stalls) ? STYLE_WARNING : STYLE_HEADING,
		   everything ? "STALLS" : "STUCK");
	page_line(page, STYLE_PLAIN, PAGE_MARGIN, "%s still waiting at the end%s",
		  count ? units_counted(count, "thread was", "threads were").text : "no thread was",
		  count ? ", for this long" : "");
	for (unsigned rows = 0; next < count && (!limit || rows < limit); rows++) {
		guint first = next++;

		while (next < count &&
		       is_alike(stalled_at(stalls, first), stalled_at(stalls, next)))
			next++;
		put_group(page, profile, stalled_at(stalls, first), next - first);
	}
	if (next < count)
		page_line(page, STYLE_DIM, WAIT_TEXT_COLUMN,
			  "and %s more: prof report --stalls -n 0", units_count(count - next).text);
}
