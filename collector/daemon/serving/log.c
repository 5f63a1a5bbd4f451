#include "collector/daemon/serving/log.h"

#include <stdbool.h>
#include <stdint.h>
#include <sys/stat.h>
#include <syslog.h>
#include <time.h>
#include <unistd.h>

#include "collector/base/io.h"
#include "collector/base/locked.h"
#include "collector/base/text.h"

enum { BACKLOG_MAX = 1 << 20, REFUSALS_PER_MINUTE = 20 };

static struct {
	GMutex lock;
	GCond changed;
	GString *backlog; /* NULL until it is open */
	bool is_journal, is_writing;
	unsigned dropped, refusals;
	int64_t minute_end_us;
} book;

static void append(int priority, const char *text)
{
	char stamp[32];
	struct tm now;

	if (book.is_journal) {
		g_string_append_printf(book.backlog, "<%d>%s\n", priority, text);
		return;
	}
	(void)strftime(stamp, sizeof(stamp), "%FT%TZ", gmtime_r(&(time_t){ time(NULL) }, &now));
	g_string_append_printf(book.backlog, "%s profd: %s%s\n", stamp,
			       priority == LOG_WARNING ? "warning: " : "", text);
}

/* With the lock held. */
static void own_up(void)
{
	g_autofree char *text = g_strdup_printf("lines left out of this log: %u", book.dropped);

	if (book.dropped)
		append(LOG_WARNING, text);
	book.dropped = 0;
}

static G_GNUC_PRINTF(3, 0) void add(int priority, bool is_refusal, const char *format,
				    va_list arguments)
{
	g_autofree char *raw = g_strdup_vprintf(format, arguments);
	g_autofree char *text = text_escape(raw, true);
	LOCKED(&book.lock);

	if (!book.backlog)
		return;
	if (g_get_monotonic_time() > book.minute_end_us) {
		book.minute_end_us = g_get_monotonic_time() + G_TIME_SPAN_MINUTE;
		book.refusals = 0;
	}
	if (book.backlog->len > BACKLOG_MAX ||
	    (is_refusal && ++book.refusals > REFUSALS_PER_MINUTE)) {
		book.dropped++;
		return;
	}
	own_up();
	append(priority, text);
	g_cond_broadcast(&book.changed);
}

#define DEFINE_LOGGER(name, priority, is_refusal)             \
	void name(const char *format, ...)                    \
	{                                                     \
		va_list arguments;                            \
                                                              \
		va_start(arguments, format);                  \
		add(priority, is_refusal, format, arguments); \
		va_end(arguments);                            \
	}
DEFINE_LOGGER(log_info, LOG_INFO, false)
DEFINE_LOGGER(log_warning, LOG_WARNING, false)
DEFINE_LOGGER(log_refusal, LOG_WARNING, true)

static void *write_lines(void *unused)
{
	g_mutex_lock(&book.lock);
	for (;;) {
		while (!book.backlog->len)
			g_cond_wait(&book.changed, &book.lock);

		g_autoptr(GString) lines = book.backlog;

		book.backlog = g_string_new(NULL);
		book.is_writing = true;
		g_mutex_unlock(&book.lock);
		io_write_all(STDERR_FILENO, lines->str, lines->len);
		g_mutex_lock(&book.lock);
		book.is_writing = false;
		g_cond_broadcast(&book.changed);
	}
	return unused;
}

/* The journal adds the time itself, and reads a priority. */
static bool writes_to_journal(void)
{
	struct stat status = { 0 };

	fstat(STDERR_FILENO, &status);

	g_autofree char *identity =
		g_strdup_printf("%ju:%ju", (uintmax_t)status.st_dev, (uintmax_t)status.st_ino);

	return !g_strcmp0(g_getenv("JOURNAL_STREAM"), identity);
}

void log_open(void)
{
	book.is_journal = writes_to_journal();
	book.backlog = g_string_new(NULL);
	g_thread_unref(g_thread_new("prof-log", write_lines, NULL));
}

void log_close(void)
{
	LOCKED(&book.lock);
	int64_t deadline_us = g_get_monotonic_time() + G_TIME_SPAN_SECOND;

	if (!book.backlog)
		return;
	own_up();
	g_cond_broadcast(&book.changed);
	while ((book.backlog->len || book.is_writing) &&
	       g_cond_wait_until(&book.changed, &book.lock, deadline_us))
		;
}
