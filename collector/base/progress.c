#include "collector/base/progress.h"

#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include "collector/base/terminal.h"
#include "collector/base/text.h"
#include "collector/base/units.h"

#define ERASE_LINE "\r\033[K"
enum { DELAY_US = G_USEC_PER_SEC, REDRAW_US = G_USEC_PER_SEC / 4 };

struct progress {
	char *activity;
	GThread *thread;
	GMutex lock; /* guards the rest */
	GCond ending;
	bool ended;
	uint64_t done, total;
};

/* A background job must not write over the shell's prompt. */
static bool in_background(void)
{
	pid_t foreground = tcgetpgrp(STDERR_FILENO);

	return foreground > 0 && foreground != getpgrp();
}

static void draw(const struct progress *progress, gint64 elapsed_us)
{
	struct terminal terminal = terminal_probe(STDERR_FILENO, false);
	g_autofree char *line = g_strdup_printf(
		"prof: %s, %d s  %s", progress->activity, (int)(elapsed_us / G_USEC_PER_SEC),
		units_share((int64_t)progress->done, (int64_t)progress->total).text);
	g_autofree char *fitted =
		text_fit(line, terminal.width - 1, TEXT_KEEP_START, terminal.utf8);

	dprintf(STDERR_FILENO, ERASE_LINE "%s", fitted);
}

static void *draw_until_ended(void *data)
{
	struct progress *progress = data;
	gint64 start_us = g_get_monotonic_time(), next_us = start_us + DELAY_US;
	bool drawn = false;

	g_mutex_lock(&progress->lock);
	while (!progress->ended) {
		if (g_cond_wait_until(&progress->ending, &progress->lock, next_us))
			continue;

		gint64 now_us = g_get_monotonic_time();

		if (!in_background()) {
			draw(progress, now_us - start_us);
			drawn = true;
		}
		next_us = now_us + REDRAW_US;
	}
	g_mutex_unlock(&progress->lock);
	if (drawn)
		dprintf(STDERR_FILENO, ERASE_LINE);
	return NULL;
}

struct progress *progress_begin(const char *activity)
{
	sigset_t all, saved;

	if (!terminal_is_capable(STDERR_FILENO))
		return NULL;

	struct progress *progress = g_new0(struct progress, 1);

	progress->activity = text_for_terminal(activity);
	g_mutex_init(&progress->lock);
	g_cond_init(&progress->ending);
	/* Signals are for the threads that the caller knows about. */
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &saved);
	progress->thread = g_thread_try_new("progress", draw_until_ended, progress, NULL);
	pthread_sigmask(SIG_SETMASK, &saved, NULL);
	return progress;
}

void progress_update(struct progress *progress, uint64_t done, uint64_t total)
{
	if (!progress)
		return;
	g_mutex_lock(&progress->lock);
	progress->done = done;
	progress->total = total;
	g_mutex_unlock(&progress->lock);
}

void progress_end(struct progress *progress)
{
	if (!progress)
		return;
	g_mutex_lock(&progress->lock);
	progress->ended = true;
	g_cond_signal(&progress->ending);
	g_mutex_unlock(&progress->lock);
	if (progress->thread)
		g_thread_join(progress->thread);
	g_cond_clear(&progress->ending);
	g_mutex_clear(&progress->lock);
	g_free(progress->activity);
	g_free(progress);
}
