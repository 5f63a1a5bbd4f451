// Blocks signals in every way that libc offers, works, and then looks for a signal that nobody
// has sent. The work after each way back must be sampled again.
//
// build: cc -O2 -g -Wno-deprecated-declarations {src} -o {out} -pthread
// expect: cpu after_sigprocmask;unblocked >= 50000000
// expect: cpu after_old_calls;unblocked >= 50000000
// expect: cpu after_handler;unblocked >= 50000000
// expect: cpu after_handler_that_blocks;unblocked >= 50000000
// expect: cpu after_siglongjmp;unblocked >= 50000000
// expect: cpu after_setcontext;unblocked >= 50000000
// expect: cpu after_swapcontext;unblocked >= 50000000
// expect: cpu after_vfork;unblocked >= 50000000
// expect: cpu in_thread;unblocked >= 50000000
// expect: cpu in_child;unblocked >= 100000000
#include "tests/e2e/host.h"

#include <poll.h>
#include <setjmp.h>
#include <sys/epoll.h>
#include <sys/select.h>
#include <sys/signalfd.h>
#include <ucontext.h>

#include "tests/e2e/burn.h"

static sigset_t all, none;
static sigjmp_buf jump;
static ucontext_t outside, inside;

NOINLINE void blocked(void)
{
	struct timespec now = { 0 }, soon = { .tv_nsec = 1000 };
	struct signalfd_siginfo info;
	struct epoll_event event;
	sigset_t found = none;
	int signals = signalfd(-1, &all, SFD_NONBLOCK), epoll = epoll_create1(0);

	BURN(25);
	CHECK(sigpending(&found) == 0 && sigisemptyset(&found));
	CHECK(read(signals, &info, sizeof(info)) == -1 && errno == EAGAIN);
	CHECK(sigtimedwait(&all, NULL, &now) == -1 && errno == EAGAIN);
	BURN(10);
	CHECK(ppoll(NULL, 0, &soon, &none) == 0);
	CHECK(pselect(0, NULL, NULL, NULL, &soon, &none) == 0);
	CHECK(epoll_pwait(epoll, &event, 1, 1, &none) == 0);
	CHECK(sigprocmask(SIG_BLOCK, NULL, &found) == 0 && sigismember(&found, SIGURG));
	CHECK(close(signals) == 0 && close(epoll) == 0);
}

NOINLINE void unblocked(void)
{
	sigset_t found = none;

	CHECK(sigprocmask(SIG_BLOCK, NULL, &found) == 0 && sigisemptyset(&found));
	BURN(100);
}

NOINLINE void after_sigprocmask(void)
{
	sigset_t swapped = all;

	CHECK(sigprocmask(SIG_BLOCK, &all, NULL) == 0);
	CHECK(sigprocmask(-1, &none, NULL) == -1 && errno == EINVAL);
	blocked();
	CHECK(pthread_sigmask(SIG_UNBLOCK, &all, NULL) == 0);
	CHECK(pthread_sigmask(SIG_SETMASK, &swapped, opaque(&swapped)) == 0);
	blocked();
	CHECK(sigprocmask(SIG_SETMASK, &none, NULL) == 0);
	unblocked();
}

NOINLINE void after_old_calls(void)
{
	sigblock(~0);
	blocked();
	sigsetmask(0);
	CHECK(sighold(SIGURG) == 0 && sigset(SIGWINCH, SIG_HOLD) == SIG_DFL);
	blocked();
	CHECK(sigrelse(SIGURG) == 0 && sigset(SIGWINCH, SIG_DFL) == SIG_HOLD);
	unblocked();
}

static void on_signal(int number)
{
	blocked();
	if (number == SIGUSR2)
		siglongjmp(jump, 1);
}

static void raise_masked(int number, int flags)
{
	struct sigaction action = { .sa_handler = on_signal, .sa_mask = all, .sa_flags = flags };

	CHECK(sigaction(number, &action, NULL) == 0 && raise(number) == 0);
}

static void handle_early(void)
{
	sigfillset(&all);
	sigaction(SIGHUP, &(struct sigaction){ .sa_handler = on_signal, .sa_mask = all }, NULL);
}

/* It runs before any library's constructor. */
__attribute__((section(".preinit_array"), used)) static const action early = handle_early;

NOINLINE void after_handler(void)
{
	CHECK(raise(SIGHUP) == 0);
	raise_masked(SIGUSR1, 0);
	raise_masked(SIGUSR1, SA_ONSTACK);
	unblocked();
}

static void block_and_return(int number)
{
	CHECK(number == SIGUSR1 && sigprocmask(SIG_BLOCK, &all, NULL) == 0);
}

static void unblock_and_return(int number)
{
	CHECK(number == SIGUSR1 && sigprocmask(SIG_SETMASK, &none, NULL) == 0);
}

static void block_on_return(int number, siginfo_t *info, void *context)
{
	CHECK(info->si_signo == number);
	memcpy(&((ucontext_t *)context)->uc_sigmask, &all, sizeof(uint64_t));
}

NOINLINE void after_handler_that_blocks(void)
{
	struct sigaction editing = { .sa_sigaction = block_on_return, .sa_flags = SA_SIGINFO };

	CHECK(sigaction(SIGUSR1, &editing, NULL) == 0 && raise(SIGUSR1) == 0);
	blocked();
	CHECK(signal(SIGUSR1, unblock_and_return) != SIG_ERR && raise(SIGUSR1) == 0);
	CHECK(sigsuspend(&none) == -1 && errno == EINTR);
	blocked();
	CHECK(sigprocmask(SIG_SETMASK, &none, NULL) == 0);
	CHECK(signal(SIGUSR1, block_and_return) != SIG_ERR && raise(SIGUSR1) == 0);
	unblocked();
}

NOINLINE void after_siglongjmp(void)
{
	CHECK(sigprocmask(SIG_BLOCK, &all, NULL) == 0);
	if (!sigsetjmp(jump, true)) {
		CHECK(sigprocmask(SIG_SETMASK, &none, NULL) == 0);
		siglongjmp(jump, 1);
	}
	blocked();
	CHECK(sigprocmask(SIG_SETMASK, &none, NULL) == 0);
	if (!sigsetjmp(jump, true))
		raise_masked(SIGUSR2, 0);
	unblocked();
}

static void in_fiber(int leaves_for_good)
{
	blocked();
	if (leaves_for_good)
		setcontext(&outside);
	swapcontext(&inside, &outside);
}

static void visit_fiber(int leaves_for_good)
{
	CHECK(getcontext(&inside) == 0);
	inside.uc_stack = (stack_t){ .ss_sp = guarded_stack(64 * KIB), .ss_size = 64 * KIB };
	inside.uc_sigmask = all;
	makecontext(&inside, (action)in_fiber, 1, leaves_for_good);
	CHECK(swapcontext(&outside, &inside) == 0);
}

NOINLINE void after_setcontext(void)
{
	visit_fiber(true);
	unblocked();
}

NOINLINE void after_swapcontext(void)
{
	visit_fiber(false);
	unblocked();
}

/* The child shares the thread's memory, but not its mask. */
NOINLINE void vfork_and_set(const sigset_t *mask)
{
	pid_t pid = vfork(); /* NOLINT */

	if (pid == 0)
		_exit(sigprocmask(SIG_SETMASK, mask, NULL)); /* NOLINT */
	reap(pid);
}

NOINLINE void after_vfork(void)
{
	sigset_t child_ended = none;

	CHECK(sigprocmask(SIG_BLOCK, &all, NULL) == 0);
	vfork_and_set(&none);
	sigaddset(&child_ended, SIGCHLD);
	CHECK(sigwaitinfo(&child_ended, NULL) == SIGCHLD);
	blocked();
	CHECK(sigprocmask(SIG_SETMASK, &none, NULL) == 0);
	vfork_and_set(&all);
	unblocked();
}

#define DEFINE_HEIR(name)                                          \
	NOINLINE void *name(void *unused)                          \
	{                                                          \
		blocked();                                         \
		CHECK(sigprocmask(SIG_SETMASK, &none, NULL) == 0); \
		unblocked();                                       \
		return unused;                                     \
	}
DEFINE_HEIR(in_thread)
DEFINE_HEIR(in_child)

int main(int argc, char **argv)
{
	if (argc > 1)
		return in_child(NULL) != NULL;
	after_sigprocmask();
	after_old_calls();
	after_handler();
	after_handler_that_blocks();
	after_siglongjmp();
	after_setcontext();
	after_swapcontext();
	after_vfork();

	CHECK(sigprocmask(SIG_BLOCK, &all, NULL) == 0);
	join(start(in_thread, NULL, 0));
	reap(launch(argv[0], "child"));

	pid_t forked = fork();

	if (forked == 0)
		_exit(in_child(NULL) != NULL);
	reap(forked);
	return ok();
}
