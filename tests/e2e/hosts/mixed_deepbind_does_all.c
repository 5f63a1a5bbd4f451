// Two threads load RTLD_DEEPBIND plugins at once. These pass by a preload for far more than malloc:
// they start threads and programs, map memory, wait for a lock, and work with all signals blocked.
//
// build: cc -O2 -g -shared -fPIC -DLIBRARY {src} -o {dir}/libone.so
// build: cp {dir}/libone.so {dir}/libtwo.so
// build: cc -O2 -g {src} -o {out} -pthread
// run: {out} {dir}/libone.so {dir}/libtwo.so
// expect: allocs plugin_thread == 20
// expect: allocs child_works == 6
// expect: mapped-bytes plugin_maps == 2097152
// expect: lock-wait plugin_thread >= 1
#include "tests/e2e/host.h"

#ifdef LIBRARY
#include <spawn.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

NOINLINE void *plugin_thread(void *unused)
{
	CHECK(pthread_mutex_lock(&lock) == 0 && pthread_mutex_unlock(&lock) == 0);
	CHURN(10, 100);
	return unused;
}

NOINLINE void plugin_maps(void)
{
	CHECK(mmap(NULL, MIB, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED);
}

static void contend(void)
{
	pthread_mutex_lock(&lock);

	pthread_t thread = start(plugin_thread, NULL, 0);

	while (__atomic_load_n(&lock.__data.__lock, __ATOMIC_RELAXED) != 2)
		usleep(1000);
	pthread_mutex_unlock(&lock);
	join(thread);
}

static void work_with_signals_blocked(void)
{
	struct sigaction action;
	struct timespec used;
	sigset_t all, old, pending;

	CHECK(sigaction(SIGURG, NULL, &action) == 0 && action.sa_handler == SIG_DFL);
	sigfillset(&all);
	pthread_sigmask(SIG_BLOCK, &all, &old);
	do
		clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
	while (!used.tv_sec && used.tv_nsec < 30000000);
	CHECK(sigpending(&pending) == 0 && !sigismember(&pending, SIGURG));
	pthread_sigmask(SIG_SETMASK, &old, NULL);
}

static void start_programs(void)
{
	char *arguments[] = { program_invocation_name, "child", NULL }, command[4096];
	pid_t pid;

	reap(launch(arguments[0], arguments[1]));
	CHECK(posix_spawn(&pid, arguments[0], NULL, NULL, arguments, NULL) == 0);
	reap(pid);
	snprintf(command, sizeof command, "'%s' child", arguments[0]);
	CHECK(system(command) == 0);
}

void run(void)
{
	plugin_maps();
	contend();
	work_with_signals_blocked();
	start_programs();
}
#else
static pthread_barrier_t barrier;

static void *load(void *path)
{
	pthread_barrier_wait(&barrier);
	find(dlopen(path, RTLD_NOW | RTLD_DEEPBIND), "run")();
	return NULL;
}

NOINLINE int child_works(void)
{
	CHURN(1, 10);
	return 0;
}

int main(int argc, char **argv)
{
	if (argc == 2)
		return child_works();
	pthread_barrier_init(&barrier, NULL, 2);

	pthread_t other = start(load, argv[1], 0);

	load(argv[2]);
	join(other);
	return ok();
}
#endif
