#include "collector/daemon/time/cpu_books.h"

/* A reading lacks what running threads have used since the last tick. */
#define TICK_MAX_NS 10000000u
/* Time is called unsampled only when the samples lag by this many, and a tick for each thread. */
#define RESERVE_PERIODS 16
#define RESERVE_THREADS_MAX 64
/* The timer's sample of a system call comes only when that returns. */
#define SYSTEM_CALL_MAX_NS 500000000u

static uint64_t less(uint64_t amount, uint64_t part)
{
	return amount > part ? amount - part : 0;
}

static uint64_t sum_of(struct cpu_time time)
{
	return time.user_ns + time.system_ns;
}

/* The kernel only estimates the split, so the parts may shrink while the whole is exact. */
static struct cpu_time time_less(struct cpu_time time, struct cpu_time part)
{
	uint64_t sum = less(sum_of(time), sum_of(part));
	uint64_t system_ns = MIN(less(time.system_ns, part.system_ns), sum);

	return (struct cpu_time){ sum - system_ns, system_ns };
}

static struct cpu_time time_plus(struct cpu_time a, struct cpu_time b)
{
	return (struct cpu_time){ a.user_ns + b.user_ns, a.system_ns + b.system_ns };
}

void cpu_books_add(struct cpu_books *books, struct capture_sample sample)
{
	if (!books->pending)
		books->pending = g_array_new(FALSE, FALSE, sizeof(sample));
	g_array_append_val(books->pending, sample);
}

void cpu_books_note_start_up(struct cpu_books *books, uint64_t ns)
{
	books->profiler_unsampled_ns += less(ns, books->profiler_sampled_ns);
	books->profiler_sampled_ns = 0;
}

void cpu_books_note(struct cpu_books *books, struct cpu_time own, uint64_t time_ns)
{
	struct cpu_time charged = time_less(own, books->baseline);

	if (!books->is_paused && sum_of(own) && sum_of(charged) >= sum_of(books->charged)) {
		books->charged = charged;
		books->charged_at_ns = MAX(books->charged_at_ns, time_ns);
	}
}

void cpu_books_pause(struct cpu_books *books, struct cpu_time own, uint64_t time_ns)
{
	/* The latest poll may have come after the pause, and before word of it. */
	if (sum_of(own) && !books->is_paused) {
		books->charged = time_less(own, books->baseline);
		books->charged_at_ns = time_ns;
	}
	books->is_paused = true;
}

void cpu_books_resume(struct cpu_books *books, struct cpu_time own, uint64_t time_ns)
{
	if (!sum_of(own) || !books->is_paused)
		return;
	books->baseline = time_less(own, books->charged);
	books->charged_at_ns = MAX(books->charged_at_ns, time_ns);
	/* An agent that has started in the pause took none of the time that counts. */
	books->profiler_unsampled_ns =
		MIN(books->profiler_unsampled_ns, less(sum_of(books->charged), books->written_ns));
	books->is_paused = false;
}

static uint64_t pending_after(const struct cpu_books *books, uint64_t time_ns)
{
	uint64_t sum = 0;

	for (guint i = 0; books->pending && i < books->pending->len; i++) {
		const struct capture_sample *sample =
			&g_array_index(books->pending, struct capture_sample, i);

		sum += sample->time_ns >= time_ns ? sample->weight : 0;
	}
	return sum;
}

/* An estimate grows with its heir's, up the line until a total that is known. */
static void pass_up(struct cpu_books *books, struct cpu_time amount)
{
	for (; books->heir; books = books->heir) {
		books->bequeathed = time_plus(books->bequeathed, amount);
		books->heir->children = time_plus(books->heir->children, amount);
		if (books->heir->has_total)
			break;
	}
}

void cpu_books_ended(struct cpu_books *books, struct cpu_books *parent)
{
	if (books->has_total)
		return;
	books->heir = parent;
	pass_up(books, time_plus(books->charged, books->children));
	pass_up(books, (struct cpu_time){ pending_after(books, books->charged_at_ns), 0 });
}

void cpu_books_reaped(struct cpu_books *books, struct cpu_books *reaper, struct cpu_time total)
{
	if (!sum_of(total) || books->has_total)
		return;
	pass_up(books,
		(struct cpu_time){ -books->bequeathed.user_ns, -books->bequeathed.system_ns });
	books->total = total;
	books->has_total = true;
	books->heir = reaper;
	pass_up(books, total);
}

/* Writes the samples from before `time_ns`, with their weights cut to fit if need be. */
static void write_samples(struct cpu_books *books, struct capture_writer *writer, uint64_t time_ns)
{
	uint64_t due = pending_after(books, 0) - pending_after(books, time_ns);
	uint64_t room = MIN(due, less(sum_of(books->charged), books->written_ns));
	guint kept = 0;

	if (!due)
		return;
	for (guint i = 0; i < books->pending->len; i++) {
		struct capture_sample sample =
			g_array_index(books->pending, struct capture_sample, i);

		if (sample.time_ns >= time_ns) {
			g_array_index(books->pending, struct capture_sample, kept++) = sample;
		} else if ((sample.weight =
				    (uint64_t)((unsigned __int128)sample.weight * room / due))) {
			capture_add_sample(writer, sample);
			books->written_ns += sample.weight;
		}
	}
	g_array_set_size(books->pending, kept);
}

static void write_rest(struct cpu_books *books, struct ledger *ledger, struct roster *roster,
		       uint32_t pid, uint64_t reserve_ns)
{
	const struct capture_event *event = &ledger->samples.events[EVENT_CPU].entry;
	uint64_t rest_ns = less(sum_of(books->charged), books->written_ns + reserve_ns);
	uint64_t profiler_ns = MIN(rest_ns, books->profiler_unsampled_ns), kernel_ns = 0;

	if (!rest_ns)
		return;
	books->profiler_unsampled_ns -= profiler_ns;
	/* A start-up is nearly all system calls. */
	books->kernel_written_ns += profiler_ns;
	if (event->sampler == CAPTURE_SAMPLER_PERF && !event->sees_kernel)
		kernel_ns = MIN(rest_ns - profiler_ns,
				less(books->charged.system_ns, books->kernel_written_ns));

	uint32_t thread = roster_rest_thread(roster, ledger, pid);

	samples_write_rest(&ledger->samples, EVENT_CPU, CAPTURE_FRAME_KERNEL, thread,
			   books->charged_at_ns, kernel_ns);
	samples_write_rest(&ledger->samples, EVENT_CPU, CAPTURE_FRAME_UNSAMPLED, thread,
			   books->charged_at_ns, rest_ns - profiler_ns - kernel_ns);
	samples_write_rest(&ledger->samples, EVENT_CPU, CAPTURE_FRAME_PROFILER, thread,
			   books->charged_at_ns, profiler_ns);
	books->kernel_written_ns += kernel_ns;
	books->written_ns += rest_ns;
}

/* One that has ended has no sample to come. */
static uint64_t count_reserved_threads(const struct roster *roster)
{
	uint64_t count = 0;

	for (guint i = 0; i < roster->threads->len && count < RESERVE_THREADS_MAX; i++) {
		const struct thread *thread = roster->threads->pdata[i];

		count += !thread->end_ns && !thread->missed_ns;
	}
	return count;
}

void cpu_books_write(struct cpu_books *books, struct ledger *ledger, struct roster *roster,
		     uint32_t pid)
{
	const struct capture_event *event = &ledger->samples.events[EVENT_CPU].entry;
	uint64_t lag_ns = RESERVE_PERIODS * (1000000000ull / event->frequency) +
			  (event->sampler == CAPTURE_SAMPLER_TIMER ? SYSTEM_CALL_MAX_NS : 0);

	write_samples(books, ledger->writer, less(books->charged_at_ns, TICK_MAX_NS));
	write_rest(books, ledger, roster, pid,
		   pending_after(books, 0) + lag_ns + count_reserved_threads(roster) * TICK_MAX_NS);
}

struct cpu_time cpu_books_write_all(struct cpu_books *books, struct ledger *ledger,
				    struct roster *roster, uint32_t pid)
{
	write_samples(books, ledger->writer, UINT64_MAX);
	write_rest(books, ledger, roster, pid, 0);
	return time_less(books->charged, books->earlier);
}

struct cpu_time cpu_books_close(struct cpu_books *books, struct ledger *ledger,
				struct roster *roster, uint32_t pid, uint64_t end_ns)
{
	struct cpu_time own = time_less(time_less(books->total, books->children), books->baseline);

	/* Without a reading from after its end, the samples are all that tell of its last moments.
	 */
	if (books->has_total && !books->is_paused && sum_of(own) >= sum_of(books->charged))
		books->charged = own;
	else
		books->charged.user_ns += pending_after(books, books->charged_at_ns);
	books->charged_at_ns = books->is_paused ? books->charged_at_ns : end_ns;

	struct cpu_time time = cpu_books_write_all(books, ledger, roster, pid);

	g_clear_pointer(&books->pending, g_array_unref);
	return time;
}

struct cpu_time cpu_books_preview(const struct cpu_books *books, struct ledger *ledger,
				  struct roster *roster, uint32_t pid, uint64_t end_ns)
{
	struct cpu_books copy = *books;

	copy.pending = books->pending ? g_array_copy(books->pending) : NULL;
	return cpu_books_close(&copy, ledger, roster, pid, end_ns);
}

struct cpu_time cpu_books_end_period(struct cpu_books *books)
{
	uint64_t system_ns = (uint64_t)((unsigned __int128)books->written_ns *
					books->charged.system_ns / MAX(sum_of(books->charged), 1));
	struct cpu_time time = time_less(
		(struct cpu_time){ books->written_ns - system_ns, system_ns }, books->earlier);

	books->earlier = time_plus(books->earlier, time);
	return time;
}
