// Begins to use SIGURG while a thread is busy: to preempt that thread, as Go does, and then
// through a signalfd, as PostgreSQL does. It must get each of its own signals and no other.
//
// expect: cpu worker;while_preempted >= 150000000
// expect: cpu main;while_latched >= 150000000
#include "tests/e2e/host.h"

#include <semaphore.h>
#include <sys/signalfd.h>

#include "tests/e2e/burn.h"

static sem_t progress;
static _Atomic bool is_handled, is_finished;
static _Atomic int received;

static void on_urgent(int number, siginfo_t *info, void *context)
{
	CHECK(number == SIGURG && info->si_code == SI_TKILL && context);
	received++;
	sem_post(&progress);
}

NOINLINE void while_preempted(void)
{
	BURN(300);
}

NOINLINE void *worker(void *unused)
{
	sem_post(&progress);
	while (!is_handled)
		BURN(1);
	while_preempted();
	is_finished = true;
	while (is_handled)
		BURN(1);
	return unused;
}

NOINLINE void while_latched(int latch)
{
	struct signalfd_siginfo info;

	for (int i = 0; i < 30; i++) {
		BURN(10);
		CHECK(read(latch, &info, sizeof(info)) == -1 && errno == EAGAIN);
		CHECK(kill(getpid(), SIGURG) == 0);
		CHECK(read(latch, &info, sizeof(info)) == sizeof(info) && info.ssi_code == SI_USER);
	}
}

int main(void)
{
	struct sigaction action = { .sa_sigaction = on_urgent, .sa_flags = SA_SIGINFO };
	sigset_t urgent;
	int sent = 0;

	CHECK(sem_init(&progress, 0, 0) == 0);

	pthread_t thread = start(worker, NULL, 0);

	CHECK(sem_wait(&progress) == 0 && sigaction(SIGURG, &action, NULL) == 0);
	for (is_handled = true; !is_finished; sent++)
		CHECK(pthread_kill(thread, SIGURG) == 0 && sem_wait(&progress) == 0 &&
		      usleep(500) == 0);
	is_handled = false;
	join(thread);
	CHECK(received == sent);

	sigemptyset(&urgent);
	sigaddset(&urgent, SIGURG);
	CHECK(signal(SIGURG, SIG_DFL) != SIG_ERR && sigprocmask(SIG_BLOCK, &urgent, NULL) == 0);
	while_latched(signalfd(-1, &urgent, SFD_NONBLOCK));
	return ok();
}
