#include "collector/cli/doctor_facts.h"

#include <gnu/libc-version.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "collector/analysis/blame.h"
#include "collector/base/error.h"
#include "collector/sampling/perf_records.h"
#include "collector/symbols/symbols.h"
#include "protocol/options.h"

/* Three ticks at 100 Hz. */
enum { EXERCISE_MS = 30, EXERCISE_STEPS = 20000 };

void doctor_exercise(void)
{
	clock_t end = clock() + EXERCISE_MS * (CLOCKS_PER_SEC / 1000);
	size_t size = sysconf(_SC_PAGESIZE);

	g_free(g_malloc(size));
	while (clock() < end) {
		volatile char *page = mmap(NULL, size, PROT_READ | PROT_WRITE,
					   MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

		if (page == MAP_FAILED)
			return;
		for (int i = 0; i < EXERCISE_STEPS; i++)
			page[i % size] = (char)i;
		munmap((void *)page, size);
	}
}

static int64_t read_setting(const char *name)
{
	g_autofree char *path = g_strconcat("/proc/sys/kernel/", name, NULL);
	g_autofree char *text = NULL;

	return g_file_get_contents(path, &text, NULL, NULL) && *text ?
		       g_ascii_strtoll(text, NULL, 10) :
		       SETTING_UNKNOWN;
}

static void note_sample(void *delivers, const struct perf_record *record)
{
	*(bool *)delivers |= record->kind == RECORD_SAMPLE;
}

/* It exercises once `*go` is closed. */
static pid_t start_subject(int *go)
{
	int ends[2];

	if (pipe(ends) != 0)
		return -1;

	pid_t pid = fork();

	if (pid == 0) {
		close(ends[1]);
		if (read(ends[0], &(char){ 0 }, 1) == 0)
			doctor_exercise();
		_exit(0);
	}
	close(ends[0]);
	if (pid < 0)
		close(ends[1]);
	*go = ends[1];
	return pid;
}

/* As the collector does it: on another process, which waits until the events are open. */
static void try_event(struct machine_facts *facts, enum event_kind kind)
{
	struct event_facts *result = &facts->events[kind];
	struct perf_events events;
	int go;
	pid_t pid = start_subject(&go);

	if (pid < 0) {
		result->grant = (struct perf_grant){ .refusal = PERF_FAILED, .error = errno };
		return;
	}

	struct perf_request request = { .pid = pid,
					.kinds = 1u << kind,
					.frequency = FREQUENCY_DEFAULT,
					.buffer_bytes = PERF_BUFFER_DEFAULT };
	bool is_open = perf_events_open(&events, &request);

	if (!is_open)
		kill(pid, SIGKILL);
	close(go);
	waitpid(pid, NULL, 0);
	result->grant = events.grants[kind];
	if (is_open)
		perf_records_drain(&events, UINT64_MAX, note_sample, &result->delivers);
	if (is_open && kind == EVENT_CPU) {
		facts->buffer_bytes = events.buffer_bytes;
		facts->stack_bytes = events.stack_bytes;
	}
	perf_events_close(&events);
}

static char *find_missing_part(const char *prefix)
{
	static const struct {
		const char *path;
		int use;
	} parts[] = { { "bin/prof-run", X_OK }, { "bin/profd", X_OK }, { "lib/libprof.so", R_OK } };

	for (size_t i = 0; i < G_N_ELEMENTS(parts); i++) {
		g_autofree char *path = g_build_filename(prefix, parts[i].path, NULL);

		if (access(path, parts[i].use) != 0)
			return g_strconcat(path, ": ", g_strerror(errno), NULL);
	}
	return NULL;
}

static void read_trial(struct trial_facts *trial, const struct capture *capture)
{
	for (uint32_t i = 0; i < capture->slice_count; i++)
		trial->saw_heap |= capture->slices[i].row_count > 0;
	for (uint32_t i = 1; i < capture->sample_count; i++)
		trial->saw_samples |=
			stack_kind(capture, capture->accounts[capture->samples[i].account].node) ==
			CAPTURE_FRAME_CODE;
	trial->gap = capture->gap_count > 1 ? g_strdup(capture->gaps[1].reason) : NULL;
}

/* Without the user's recording options, which could send the trial to a shared collector. */
static char **trial_environment(void)
{
	char **variables = g_get_environ();

	for (const struct option_info *option = option_infos; option->name; option++)
		variables = g_environ_unsetenv(variables, option->variable);
	return variables;
}

static bool run_trial(struct trial_facts *trial, const char *prefix, const char *self,
		      const char *output, GError **error)
{
	g_autofree char *prof_run = g_build_filename(prefix, "bin/prof-run", NULL);
	const char *exercise = "--" DOCTOR_EXERCISE_OPTION;
	const char *command[] = { prof_run, "--quiet", "--cpu=timer", "-o",	output,
				  "--",	    self,      "doctor",      exercise, NULL };
	g_auto(GStrv) variables = trial_environment();
	g_autofree char *complaint = NULL;
	int status;

	if (!g_spawn_sync(NULL, (char **)command, variables,
			  G_SPAWN_STDOUT_TO_DEV_NULL | G_SPAWN_LEAVE_DESCRIPTORS_OPEN, NULL, NULL,
			  NULL, &complaint, &status, error))
		return false;
	if (status && *complaint) {
		*strchrnul(complaint, '\n') = '\0';
		return error_set(
			error, "%s",
			complaint + (g_str_has_prefix(complaint, "prof: ") ? strlen("prof: ") : 0));
	}

	g_autoptr(capture) capture =
		g_spawn_check_wait_status(status, error) ? capture_open(output, error) : NULL;

	if (capture)
		read_trial(trial, capture);
	return capture != NULL;
}

static void try_recording(struct machine_facts *facts)
{
	g_autofree char *self = g_file_read_link("/proc/self/exe", NULL);
	g_autoptr(GError) error = NULL;

	if (!self) {
		facts->trial.problem = g_strdup("/proc is not mounted");
		return;
	}
	facts->prefix = g_canonicalize_filename("../..", self);
	facts->missing = find_missing_part(facts->prefix);
	if (facts->missing)
		return;

	/* In memory, since a run needs no temporary folder either. */
	int fd = memfd_create("trial", 0);
	g_autofree char *output = g_strdup_printf("/proc/self/fd/%d", fd);

	if (fd < 0)
		facts->trial.problem = g_strdup(g_strerror(errno));
	else if (!run_trial(&facts->trial, facts->prefix, self, output, &error))
		facts->trial.problem = g_strdup(error->message);
	close(fd);
}

static char *find_bad_option(void)
{
	char text[256];
	struct line problem = LINE_OVER(text);

	return options_read_environment(&(struct options){ 0 }, environ, &problem) ? NULL :
										     g_strdup(text);
}

static bool reads_kernel_symbols(void)
{
	struct symbol_file *kernel = symbol_file_open_kernel();
	bool is_readable = symbol_file_level(kernel) != SYMBOLS_UNREADABLE;

	symbol_file_close(kernel);
	return is_readable;
}

struct machine_facts machine_facts_gather(void)
{
	struct rlimit memlock = { 0 };
	struct timespec tick = { 0 };

	getrlimit(RLIMIT_MEMLOCK, &memlock);
	/* The coarse clock moves once in each tick, which is when CPU timers are looked at. */
	clock_getres(CLOCK_MONOTONIC_COARSE, &tick);

	struct machine_facts facts = {
		.user = g_strdup(g_get_user_name()),
		.is_root = geteuid() == 0,
		.bad_option = find_bad_option(),
		.glibc_version = g_strdup(gnu_get_libc_version()),
		.reads_kernel_symbols = reads_kernel_symbols(),
		.is_in_container =
			access("/.dockerenv", F_OK) == 0 || access("/run/.containerenv", F_OK) == 0,
		.cpu_count = sysconf(_SC_NPROCESSORS_ONLN),
		.tick_ns = tick.tv_nsec,
		.memlock_bytes = memlock.rlim_cur,
		.memlock_hard_bytes = memlock.rlim_max,
		.paranoid = read_setting("perf_event_paranoid"),
		.mlock_kb = read_setting("perf_event_mlock_kb"),
		.kptr_restrict = read_setting("kptr_restrict"),
		.ptrace_scope = read_setting("yama/ptrace_scope"),
	};

	/* If it came in ignored, no child could be waited for. */
	(void)signal(SIGCHLD, SIG_DFL);
	for (enum event_kind kind = 0; kind < EVENT_KINDS; kind++)
		try_event(&facts, kind);
	try_recording(&facts);
	return facts;
}

void machine_facts_clear(struct machine_facts *facts)
{
	g_free(facts->user);
	g_free(facts->prefix);
	g_free(facts->missing);
	g_free(facts->bad_option);
	g_free(facts->trial.problem);
	g_free(facts->trial.gap);
	g_free(facts->glibc_version);
}
