#include "collector/daemon/time/wait_books.h"

/* A running thread's counter lags by up to a tick. */
#define TICK_MAX_NS 10000000
#define BEHIND_INTERVALS 4

static void write_stretch(const struct wait_books *books, struct open_stretch *stretch)
{
	if (stretch->weight)
		capture_add_stretch(
			books->samples->call_tree->writer,
			&(struct capture_stretch){
				.start_ns = stretch->start_ns,
				.length_ns = stretch->end_ns - stretch->start_ns,
				.weight = stretch->weight,
				.account = samples_account(books->samples, stretch->account),
				.event = books->event,
			});
	*stretch = (struct open_stretch){ 0 };
}

static void charge(struct wait_books *books, struct capture_account account, uint64_t start_ns,
		   uint64_t end_ns, uint64_t weight)
{
	struct open_stretch *stretch = books->open;

	if (!weight)
		return;
	/* That of the account, or else the one that has been idle longest. */
	for (struct open_stretch *other = books->open; other < books->open + WAIT_BOOKS_OPEN_MAX;
	     other++) {
		if (!memcmp(&other->account, &account, sizeof(account))) {
			stretch = other;
			break;
		}
		if (other->end_ns < stretch->end_ns)
			stretch = other;
	}
	if (memcmp(&stretch->account, &account, sizeof(account)) != 0) {
		write_stretch(books, stretch);
		*stretch = (struct open_stretch){ .account = account, .start_ns = start_ns };
	}
	stretch->end_ns = end_ns;
	stretch->weight += weight;
	books->booked_ns += weight;
}

static void charge_kind(struct wait_books *books, enum capture_frame_kind kind,
			struct capture_account place, uint64_t start_ns, uint64_t end_ns,
			uint64_t weight)
{
	if (!weight)
		return;
	place.node = samples_node_of_kind(books->samples, kind);
	place.cause = 0;
	charge(books, place, start_ns, end_ns, weight);
}

static void write_old_stretches(struct wait_books *books)
{
	uint64_t longest_ns = samples_stretch_ns(books->looked_ns);

	for (unsigned i = 0; i < WAIT_BOOKS_OPEN_MAX; i++)
		if (books->looked_ns - books->open[i].start_ns >= longest_ns)
			write_stretch(books, &books->open[i]);
}

void wait_books_open(struct wait_books *books, struct samples *samples, uint32_t event,
		     const struct wait_look *look, uint64_t since_ns, bool is_new_thread)
{
	*books = (struct wait_books){ .samples = samples,
				      .event = event,
				      .looked_ns = look->time_ns,
				      .times = look->times,
				      .place = look->place,
				      .asleep_since_ns = since_ns,
				      .unplaced_since_ns = look->time_ns };
	if (is_new_thread)
		charge_kind(books, CAPTURE_FRAME_RUNNABLE, look->place,
			    look->time_ns - MIN(look->time_ns, look->times.runnable_ns),
			    look->time_ns, look->times.runnable_ns);
	if (look->place.node)
		charge(books, look->place, since_ns, look->time_ns, look->time_ns - since_ns);
}

static uint64_t growth(uint64_t before, uint64_t after)
{
	return after > before ? after - before : 0;
}

/*
 * Time in the queue is counted when it ends, so it goes to the zones of the look before, if the
 * thread was in those for long enough. Otherwise it goes to the zones that both looks found.
 */
static struct capture_account queue_place(const struct wait_books *books,
					  struct capture_account place, uint64_t runnable_ns)
{
	if (!books->tags)
		return place;
	if (books->stay_ns >= runnable_ns)
		return books->place;
	place.scope = place.thread == books->place.thread ?
			      tags_shared_scope(books->tags, place.scope, books->place.scope) :
			      0;
	return place;
}

void wait_books_add(struct wait_books *books, const struct wait_look *look)
{
	uint64_t start_ns = books->looked_ns, length_ns = look->time_ns - start_ns;
	uint64_t runnable_ns = growth(books->times.runnable_ns, look->times.runnable_ns);
	uint64_t awake_ns = growth(books->times.running_ns, look->times.running_ns) + runnable_ns;
	bool has_woken = look->times.turns != books->times.turns;

	books->unplaced_ns += (int64_t)length_ns - (int64_t)awake_ns;
	charge_kind(books, CAPTURE_FRAME_RUNNABLE, queue_place(books, look->place, runnable_ns),
		    look->time_ns - MIN(look->time_ns, MAX(runnable_ns, length_ns)), look->time_ns,
		    runnable_ns);

	uint64_t held_ns = MIN(MIN(look->held_ns, length_ns), (uint64_t)MAX(books->unplaced_ns, 0));

	charge_kind(books, CAPTURE_FRAME_PROFILER, look->place, start_ns, look->time_ns, held_ns);
	books->unplaced_ns -= (int64_t)held_ns;
	/* Nothing tells when it woke, so the sleep that it left gets half. */
	if (books->place.node && (has_woken || !look->place.node)) {
		int64_t most_ns = look->place.node ? books->unplaced_ns : (int64_t)length_ns;
		uint64_t part_ns = (uint64_t)MAX(MIN(most_ns / 2, books->unplaced_ns), 0);

		charge(books, books->place, start_ns, start_ns + MIN(part_ns, length_ns), part_ns);
		books->unplaced_ns -= (int64_t)part_ns;
	}
	/* Only now are the counters exact. */
	if (look->place.node && books->unplaced_ns > 0) {
		charge(books, look->place,
		       look->time_ns - MIN((uint64_t)books->unplaced_ns, look->time_ns),
		       look->time_ns, (uint64_t)books->unplaced_ns);
		books->unplaced_ns = 0;
	}
	if (look->place.node)
		books->unplaced_since_ns = look->time_ns;
	if (has_woken || !books->place.node)
		books->asleep_since_ns = start_ns + length_ns / 2;
	books->looked_ns = look->time_ns;
	books->times = look->times;
	books->place = look->place;
	write_old_stretches(books);
}

void wait_books_defer(struct wait_books *books, const struct wait_look *look,
		      const struct tags *tags, struct thread *thread, uint64_t seen_ns)
{
	books->tags = tags;
	books->deferred = *look;
	books->deferred_thread = thread;
	thread->looked_ns = seen_ns;
}

void wait_books_catch_up(struct wait_books *books)
{
	struct thread *thread = g_steal_pointer(&books->deferred_thread);

	if (!thread)
		return;
	thread_pass_time(thread, UINT64_MAX);
	books->deferred.place.thread = thread->looked_at.thread;
	books->deferred.place.scope = thread->looked_at.scope;
	wait_books_add(books, &books->deferred);
	books->stay_ns = thread->stay_ns;
}

bool wait_books_are_behind(const struct wait_books *books, uint64_t interval_ns)
{
	return books->unplaced_ns > TICK_MAX_NS + BEHIND_INTERVALS * (int64_t)interval_ns;
}

void wait_books_write_off(struct wait_books *books, enum capture_frame_kind kind)
{
	charge_kind(books, kind, books->place, books->unplaced_since_ns, books->looked_ns,
		    (uint64_t)(books->unplaced_ns - TICK_MAX_NS));
	books->unplaced_ns = TICK_MAX_NS;
	books->unplaced_since_ns = books->looked_ns;
}

void wait_books_close(struct wait_books *books, uint64_t until_ns)
{
	wait_books_catch_up(books);
	if (books->place.node)
		charge(books, books->place, books->looked_ns, until_ns,
		       growth(books->looked_ns, until_ns));
	wait_books_write(books);
}

void wait_books_write(struct wait_books *books)
{
	for (unsigned i = 0; i < WAIT_BOOKS_OPEN_MAX; i++)
		write_stretch(books, &books->open[i]);
}
