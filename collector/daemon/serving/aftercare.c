#include "collector/daemon/serving/aftercare.h"

#include <errno.h>
#include <signal.h>
#include <stdbool.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "collector/base/error.h"
#include "collector/base/locked.h"
#include "collector/daemon/serving/log.h"
#include "collector/daemon/serving/retention.h"

/* Running captures grow, so the folder is also looked at when none has finished. */
#define SWEEP_INTERVAL_US (10 * G_TIME_SPAN_SECOND)
/* It rests for this many times what a sweep took, however fast captures finish. */
#define SWEEP_REST_SHARE 20
#define COMMAND_MINUTES_MAX 30
#define NAP_MAX_US 100000
#define RETRY_MIN_US (10 * G_TIME_SPAN_SECOND)
#define RETRY_MAX_US G_TIME_SPAN_HOUR
/* An empty file `.NAME.pending` tells the next profd that the command still has to get NAME. */
#define NOTE_SUFFIX ".pending"

/* A capture on which the command has yet to succeed. */
struct errand {
	char *path;
	int64_t due_us;
	int64_t rest_us; /* since the latest failure; 0 if there was none */
};

struct aftercare {
	struct aftercare_options options;
	GThread *runner, *sweeper;
	GMutex lock;
	GCond changed, has_errand;
	GQueue errands;	     /* the first that is due comes first */
	GHashTable *pending; /* those, and the one under way, by path */
	bool wants_sweep, is_last_round, is_closing;
};

/* profd blocks or ignores signals that the command must get. */
static void prepare_command(G_GNUC_UNUSED void *unused)
{
	sigset_t none;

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

static char *note_path(const char *path)
{
	g_autofree char *folder = g_path_get_dirname(path), *name = g_path_get_basename(path);

	return g_strconcat(folder, "/.", name, NOTE_SUFFIX, NULL);
}

static int compare_dues(const void *left, const void *right, G_GNUC_UNUSED void *data)
{
	return ((const struct errand *)left)->due_us > ((const struct errand *)right)->due_us ? 1 :
												-1;
}

static void errand_free(void *data)
{
	g_free(((struct errand *)data)->path);
	g_free(data);
}

/* With the lock held. */
static void add_errand(struct aftercare *aftercare, const char *path)
{
	struct errand *errand = g_new(struct errand, 1);

	*errand = (struct errand){ .path = g_strdup(path) };
	g_hash_table_replace(aftercare->pending, errand->path, errand);
	g_queue_insert_sorted(&aftercare->errands, errand, compare_dues, NULL);
	g_cond_signal(&aftercare->has_errand);
}

static void take_over_errands(struct aftercare *aftercare)
{
	g_autoptr(GDir) folder = g_dir_open(aftercare->options.folder, 0, NULL);

	for (const char *name; folder && (name = g_dir_read_name(folder));) {
		if (*name != '.' || !g_str_has_suffix(name + 1, NOTE_SUFFIX))
			continue;

		g_autofree char *capture =
			g_strndup(name + 1, strlen(name + 1) - strlen(NOTE_SUFFIX));
		g_autofree char *path = g_build_filename(aftercare->options.folder, capture, NULL);
		g_autofree char *note = note_path(path);
		struct stat status;

		/* In a shared folder, another user must not choose what the command gets. */
		if (g_str_has_suffix(capture, ".prof") && lstat(note, &status) == 0 &&
		    status.st_uid == geteuid())
			add_errand(aftercare, path);
	}
}

/* Returns NULL once only those are left that a later profd will try again. */
static struct errand *await_errand(struct aftercare *aftercare)
{
	LOCKED(&aftercare->lock);

	for (;;) {
		const struct errand *next = g_queue_peek_head(&aftercare->errands);

		if (aftercare->is_last_round && (!next || next->rest_us))
			return NULL;
		if (next && next->due_us <= g_get_monotonic_time())
			return g_queue_pop_head(&aftercare->errands);
		if (next)
			g_cond_wait_until(&aftercare->has_errand, &aftercare->lock, next->due_us);
		else
			g_cond_wait(&aftercare->has_errand, &aftercare->lock);
	}
}

static bool is_gone(const char *path)
{
	return access(path, F_OK) != 0 && errno == ENOENT;
}

/* Returns whether it is done with. */
static bool try_errand(char **command, const struct errand *errand)
{
	g_autoptr(GError) error = NULL;

	if (is_gone(errand->path))
		return true;
	if (run_command(command, errand->path, &error))
		log_info("ran %s on %s", command[0], errand->path);
	else
		log_warning("%s failed on %s: %s", command[0], errand->path, error->message);
	return !error || is_gone(errand->path);
}

/* With the lock held. */
static void wish_for_sweep(struct aftercare *aftercare)
{
	aftercare->wants_sweep = true;
	g_cond_signal(&aftercare->changed);
}

static void conclude_errand(struct aftercare *aftercare, struct errand *errand, bool is_done)
{
	LOCKED(&aftercare->lock);
	g_autofree char *note = note_path(errand->path);

	wish_for_sweep(aftercare);
	if (g_hash_table_lookup(aftercare->pending, errand->path) != errand) {
		/* A newer capture has the same name. */
		errand_free(errand);
	} else if (is_done) {
		unlink(note);
		g_hash_table_remove(aftercare->pending, errand->path);
		errand_free(errand);
	} else {
		errand->rest_us = CLAMP(errand->rest_us * 2, RETRY_MIN_US, RETRY_MAX_US);
		errand->due_us = g_get_monotonic_time() + errand->rest_us;
		g_queue_insert_sorted(&aftercare->errands, errand, compare_dues, NULL);
	}
}

static void *run_errands(void *data)
{
	struct aftercare *aftercare = data;

	for (struct errand *errand; (errand = await_errand(aftercare));)
		conclude_errand(aftercare, errand, try_errand(aftercare->options.command, errand));
	return NULL;
}

/* A command that keeps failing must not fill the disk of the programs that are recorded. */
static gboolean is_pending(const char *path, void *data)
{
	struct aftercare *aftercare = data;
	LOCKED(&aftercare->lock);
	const struct errand *errand = g_hash_table_lookup(aftercare->pending, path);

	if (!errand || !errand->rest_us ||
	    !retention_disk_is_nearly_full(aftercare->options.folder))
		return errand != NULL;
	log_warning("the disk is nearly full, so %s goes although %s has failed on it", path,
		    aftercare->options.command[0]);
	return false;
}

/* Returns false once it is closing. */
static bool await_sweep(struct aftercare *aftercare, int64_t rest_us)
{
	LOCKED(&aftercare->lock);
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
	aftercare->pending = g_hash_table_new(g_str_hash, g_str_equal);
	g_mutex_init(&aftercare->lock);
	g_cond_init(&aftercare->changed);
	g_cond_init(&aftercare->has_errand);
	if (options->command) {
		take_over_errands(aftercare);
		aftercare->runner = g_thread_new("prof-command", run_errands, aftercare);
	}
	if (options->retained_bytes)
		aftercare->sweeper = g_thread_new("prof-retention", sweep, aftercare);
	return aftercare;
}

void aftercare_add(struct aftercare *aftercare, const char *path, int fd)
{
	LOCKED(&aftercare->lock);
	g_autofree char *note = note_path(path);

	flock(fd, LOCK_UN);
	if (!aftercare->runner) {
		wish_for_sweep(aftercare);
		return;
	}
	if (mknod(note, S_IFREG | 0600, 0) != 0 && errno != EEXIST)
		log_warning("cannot write %s: %s", note, g_strerror(errno));
	add_errand(aftercare, path);
}

void aftercare_close(struct aftercare *aftercare)
{
	g_mutex_lock(&aftercare->lock);
	aftercare->is_last_round = true;
	g_cond_signal(&aftercare->has_errand);
	g_mutex_unlock(&aftercare->lock);
	if (aftercare->runner)
		g_thread_join(aftercare->runner);
	g_mutex_lock(&aftercare->lock);
	aftercare->is_closing = true;
	g_cond_signal(&aftercare->changed);
	g_mutex_unlock(&aftercare->lock);
	if (aftercare->sweeper)
		g_thread_join(aftercare->sweeper);
	g_hash_table_unref(aftercare->pending);
	g_queue_clear_full(&aftercare->errands, errand_free);
	g_free(aftercare);
}
