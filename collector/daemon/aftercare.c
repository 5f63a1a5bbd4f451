#include "collector/daemon/aftercare.h"

#include <signal.h>
#include <stdbool.h>
#include <sys/wait.h>
#include <unistd.h>

#include "collector/base/error.h"
#include "collector/daemon/log.h"
#include "collector/daemon/retention.h"

/* Running captures grow, so the folder is also looked at when none has finished. */
#define SWEEP_INTERVAL_US (10 * G_TIME_SPAN_SECOND)
/* It rests for this many times what a sweep took, however fast captures finish. */
#define SWEEP_REST_SHARE 20
#define COMMAND_MINUTES_MAX 30
#define NAP_MAX_US 100000

struct aftercare {
	struct aftercare_options options;
	GThreadPool *runner;
	GThread *sweeper;
	GMutex lock;
	GCond changed;
	GHashTable *pending; /* the paths that the command has yet to finish with */
	bool wants_sweep, is_closing;
};

/* profd blocks or ignores signals that the command must get. */
static void prepare_command(void *unused)
{
	sigset_t none;

	(void)unused;
	setpgid(0, 0);
	(void)signal(SIGPIPE, SIG_DFL);
	(void)signal(SIGXFSZ, SIG_DFL);
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
}

static bool await_command(GPid pid, GError **error)
{
	int64_t deadline_us = g_get_monotonic_time() + COMMAND_MINUTES_MAX * G_TIME_SPAN_MINUTE;
	int status = 0;

	for (gulong nap_us = 500; !waitpid(pid, &status, WNOHANG);
	     nap_us = MIN(nap_us * 2, NAP_MAX_US)) {
		if (g_get_monotonic_time() > deadline_us) {
			killpg(pid, SIGKILL);
			waitpid(pid, NULL, 0);
			return error_set(error, "it was killed after %d minutes",
					 COMMAND_MINUTES_MAX);
		}
		g_usleep(nap_us);
	}
	if (WIFSIGNALED(status))
		return error_set(error, "it was killed by signal %d", WTERMSIG(status));
	return !status || error_set(error, "it ended with exit %d", WEXITSTATUS(status));
}

static bool run_command(char **command, char *path, GError **error)
{
	g_autoptr(GPtrArray) words = g_ptr_array_new();
	GPid pid;

	for (char **word = command; *word; word++)
		g_ptr_array_add(words, g_str_equal(*word, "{}") ? path : *word);
	if (!g_ptr_array_find(words, path, NULL))
		g_ptr_array_add(words, path);
	g_ptr_array_add(words, NULL);
	return g_spawn_async(NULL, (char **)words->pdata, NULL,
			     G_SPAWN_SEARCH_PATH | G_SPAWN_DO_NOT_REAP_CHILD, prepare_command, NULL,
			     &pid, error) &&
	       await_command(pid, error);
}

static void release(struct aftercare *aftercare, const char *path)
{
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&aftercare->lock);

	g_hash_table_remove(aftercare->pending, path);
	aftercare->wants_sweep = true;
	g_cond_signal(&aftercare->changed);
}

static void hand_over(void *job, void *data)
{
	struct aftercare *aftercare = data;
	g_autofree char *path = job;
	g_autoptr(GError) error = NULL;

	if (run_command(aftercare->options.command, path, &error))
		log_info("ran %s on %s", aftercare->options.command[0], path);
	else
		log_warning("%s failed on %s: %s", aftercare->options.command[0], path,
			    error->message);
	release(aftercare, path);
}

static gboolean is_pending(const char *path, void *data)
{
	struct aftercare *aftercare = data;
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&aftercare->lock);

	return g_hash_table_contains(aftercare->pending, path);
}

/* Returns false once it is closing. */
static bool await_sweep(struct aftercare *aftercare, int64_t rest_us)
{
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&aftercare->lock);
	int64_t now_us = g_get_monotonic_time();

	while (!aftercare->is_closing &&
	       g_cond_wait_until(&aftercare->changed, &aftercare->lock,
				 now_us + (aftercare->wants_sweep ?
						   rest_us :
						   MAX(rest_us, SWEEP_INTERVAL_US))))
		;
	aftercare->wants_sweep = false;
	return !aftercare->is_closing;
}

static void *sweep(void *data)
{
	struct aftercare *aftercare = data;

	for (bool goes_on = true;;) {
		int64_t start_us = g_get_monotonic_time();

		retention_enforce(aftercare->options.folder, aftercare->options.retained_bytes,
				  is_pending, aftercare);
		if (!goes_on)
			return NULL;
		goes_on = await_sweep(aftercare,
				      (g_get_monotonic_time() - start_us) * SWEEP_REST_SHARE);
	}
}

struct aftercare *aftercare_open(const struct aftercare_options *options)
{
	struct aftercare *aftercare = g_new0(struct aftercare, 1);

	aftercare->options = *options;
	aftercare->pending = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	g_mutex_init(&aftercare->lock);
	g_cond_init(&aftercare->changed);
	if (options->command)
		aftercare->runner = g_thread_pool_new(hand_over, aftercare, 1, FALSE, NULL);
	if (options->retained_bytes)
		aftercare->sweeper = g_thread_new("prof-retention", sweep, aftercare);
	return aftercare;
}

void aftercare_add(struct aftercare *aftercare, const char *path)
{
	if (!aftercare->runner) {
		release(aftercare, path);
		return;
	}

	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&aftercare->lock);

	g_hash_table_add(aftercare->pending, g_strdup(path));
	g_thread_pool_push(aftercare->runner, g_strdup(path), NULL);
}

void aftercare_close(struct aftercare *aftercare)
{
	if (aftercare->runner)
		g_thread_pool_free(aftercare->runner, FALSE, TRUE);
	g_mutex_lock(&aftercare->lock);
	aftercare->is_closing = true;
	g_cond_signal(&aftercare->changed);
	g_mutex_unlock(&aftercare->lock);
	if (aftercare->sweeper)
		g_thread_join(aftercare->sweeper);
	g_hash_table_unref(aftercare->pending);
	g_free(aftercare);
}
