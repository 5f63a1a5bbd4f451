// Waits in the ways that its arguments name, each in a function of that name, and prints the
// nanoseconds for which each kept it off the CPU.
//
// build: cc -O2 -g {src} -o {out} -pthread
// build: cc -O0 -g {src} -o unoptimized -pthread
// build: cc -O2 -g {src} -o with-frame-pointers -pthread -fno-omit-frame-pointer
// build: clang -O2 -g {src} -o clang -pthread -fno-omit-frame-pointer
// build: cc -O2 -g {src} -o static -pthread -static
#include "tests/e2e/host.h"

#include <alloca.h>
#include <arpa/inet.h>
#include <linux/futex.h>
#include <poll.h>
#include <sched.h>
#include <sys/file.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <time.h>

enum { WAIT_US = 300000 };

static int64_t read_ns(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return now.tv_sec * 1000000000 + now.tv_nsec;
}

/* Time in the queue for a CPU is told apart, so it is no part of any sleep. */
static int64_t asleep_ns(void)
{
	char text[80] = "", *next;
	int fd = open("/proc/thread-self/schedstat", O_RDONLY);

	CHECK(read(fd, text, sizeof(text) - 1) > 0);
	close(fd);
	strtoll(text, &next, 10);
	return read_ns(CLOCK_MONOTONIC) - read_ns(CLOCK_THREAD_CPUTIME_ID) -
	       strtoll(next, NULL, 10);
}

static void spin_us(int64_t us)
{
	for (int64_t end = read_ns(CLOCK_THREAD_CPUTIME_ID) + us * 1000;
	     read_ns(CLOCK_THREAD_CPUTIME_ID) < end;)
		;
}

static void *write_late(void *fd)
{
	usleep(WAIT_US);
	CHECK(write((int)(long)fd, "x", 1) == 1);
	return NULL;
}

static int slow_pipe(void)
{
	int ends[2];

	CHECK(pipe(ends) == 0);
	start(write_late, (void *)(long)ends[1], 0);
	return ends[0];
}

NOINLINE void in_sleep(void)
{
	usleep(WAIT_US);
}

NOINLINE void in_short_sleeps(void)
{
	for (int i = 0; i < 3000; i++) {
		usleep(50);
		spin_us(50);
	}
}

NOINLINE void in_fread(void)
{
	char byte;

	CHECK(fread(&byte, 1, 1, fdopen(slow_pipe(), "r")) == 1);
}

/* read() saves no frame pointer, and the buffer is full of the frames that snprintf() left. */
NOINLINE void read_over_old_frames(int fd, size_t size)
{
	CHECK(read(fd, alloca(size), 1) == 1);
}

NOINLINE void in_alloca(void)
{
	char text[32];
	int fd = slow_pipe();

	snprintf(text, sizeof(text), "%f", opaque(1) * 0.5);
	escape(text);
	read_over_old_frames(fd, 3000);
}

NOINLINE void in_poll(void)
{
	CHECK(poll(&(struct pollfd){ slow_pipe(), POLLIN, 0 }, 1, -1) == 1);
}

NOINLINE void in_socket(void)
{
	struct sockaddr_in address = { AF_INET, 0, { htonl(INADDR_LOOPBACK) }, { 0 } };
	int listener = socket(AF_INET, SOCK_STREAM, 0), client = socket(AF_INET, SOCK_STREAM, 0);
	char byte;

	CHECK(bind(listener, &address, sizeof(address)) == 0 && listen(listener, 1) == 0);
	getsockname(listener, &address, &(socklen_t){ sizeof(address) });
	CHECK(connect(client, &address, sizeof(address)) == 0);
	start(write_late, (void *)(long)accept(listener, NULL, NULL), 0);
	CHECK(recv(client, &byte, 1, 0) == 1);
}

NOINLINE void in_file_lock(void)
{
	int held = open("lock file", O_RDWR | O_CREAT, 0600);

	CHECK(flock(held, LOCK_EX) == 0);
	if (fork() == 0)
		_exit(usleep(WAIT_US));
	close(held);
	CHECK(flock(open("lock file", O_RDWR), LOCK_EX) == 0);
}

NOINLINE void in_futex(void)
{
	static int word;

	syscall(SYS_futex, &word, FUTEX_WAIT_PRIVATE, 0, &(struct timespec){ 0, WAIT_US * 1000L });
}

NOINLINE void in_join(void)
{
	join(start(write_late, (void *)(long)open("/dev/null", O_WRONLY), 0));
}

NOINLINE void in_waitpid(void)
{
	pid_t child = fork();

	if (child == 0)
		_exit(usleep(WAIT_US));
	reap(child);
}

NOINLINE void in_vfork(void)
{
	pid_t child = vfork();

	if (child == 0)
		_exit(usleep(WAIT_US));
	reap(child);
}

NOINLINE void descend(int depth)
{
	char pad[200];

	escape(pad);
	if (depth)
		descend(depth - 1);
	else
		usleep(WAIT_US);
}

NOINLINE void in_depth(void)
{
	descend(1000);
}

static void *spin_long(void *unused)
{
	spin_us(WAIT_US);
	return unused;
}

/* Two threads share one CPU, so each is queued for as long as the other runs. */
NOINLINE void in_queue(void)
{
	cpu_set_t one;

	CPU_ZERO(&one);
	CPU_SET(sched_getcpu(), &one);
	CHECK(sched_setaffinity(0, sizeof(one), &one) == 0);

	pthread_t other = start(spin_long, NULL, 0);

	spin_us(WAIT_US);
	join(other);
}

static _Atomic int64_t brief_threads_ns;

static void *sleep_briefly(void *unused)
{
	int64_t before_ns = read_ns(CLOCK_MONOTONIC) - read_ns(CLOCK_THREAD_CPUTIME_ID);

	usleep(1000);
	brief_threads_ns += read_ns(CLOCK_MONOTONIC) - read_ns(CLOCK_THREAD_CPUTIME_ID) - before_ns;
	return unused;
}

NOINLINE void in_brief_threads(void)
{
	for (int i = 0; i < 400; i++)
		join(start(sleep_briefly, NULL, 0));
	say("brief %ld", brief_threads_ns);
}

static void *hold_briefly(void *mutex)
{
	pthread_mutex_lock(mutex);
	usleep(100);
	pthread_mutex_unlock(mutex);
	return NULL;
}

NOINLINE void in_brief_contention(void)
{
	static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
	pthread_t threads[8];

	for (int round = 0; round < 100; round++) {
		pthread_mutex_lock(&mutex);
		for (int i = 0; i < 8; i++)
			threads[i] = start(hold_briefly, &mutex, 0);
		usleep(500);
		pthread_mutex_unlock(&mutex);
		for (int i = 0; i < 8; i++)
			join(threads[i]);
	}
}

NOINLINE void *outlive_main(void *unused)
{
	usleep(WAIT_US);
	return unused;
}

NOINLINE void in_orphan(void)
{
	start(outlive_main, NULL, 0);
	pthread_exit(NULL);
}

static void *sleep_for_ever(void *unused)
{
	pause();
	return unused;
}

NOINLINE void in_company(void)
{
	start(sleep_for_ever, NULL, 0);
	usleep(WAIT_US);
}

NOINLINE void in_hiding(void)
{
	prctl(PR_SET_DUMPABLE, 0);
	usleep(WAIT_US);
}

int main(int argc, char **argv)
{
	for (int i = 1; i < argc; i++) {
		int64_t before_ns = asleep_ns();

#define WAY(name)                    \
	if (!strcmp(argv[i], #name)) \
	name()
		WAY(in_sleep);
		WAY(in_short_sleeps);
		WAY(in_fread);
		WAY(in_alloca);
		WAY(in_poll);
		WAY(in_socket);
		WAY(in_file_lock);
		WAY(in_futex);
		WAY(in_join);
		WAY(in_waitpid);
		WAY(in_vfork);
		WAY(in_depth);
		WAY(in_queue);
		WAY(in_brief_threads);
		WAY(in_brief_contention);
		WAY(in_orphan);
		WAY(in_company);
		WAY(in_hiding);
		say("%s %ld", argv[i], asleep_ns() - before_ns);
	}
	return 0;
}
