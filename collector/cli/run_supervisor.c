#include "collector/cli/run_supervisor.h"

#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <termios.h>
#include <unistd.h>

#include "collector/daemon/processes/procfs.h"
#include "protocol/sys.h"

#define NAP_MIN_NS 1000000
#define NAP_MAX_NS 500000000

static long longer(long nap_ns)
{
	return MIN(nap_ns * 2, NAP_MAX_NS);
}

static bool take_pending(const sigset_t *signals)
{
	return sigtimedwait(signals, NULL, &(struct timespec){ 0 }) > 0;
}

static bool is_pending(int number)
{
	sigset_t pending;

	return sigpending(&pending) == 0 && sigismember(&pending, number);
}

static sigset_t only(int number)
{
	sigset_t signals;

	sigemptyset(&signals);
	sigaddset(&signals, number);
	return signals;
}

static _Noreturn void bear_witness(int socket)
{
	/* Or `pkill prof-run` would look like a signal to the group. */
	prctl(PR_SET_NAME, "prof-witness");
	memset(program_invocation_name, 0, strlen(program_invocation_name));
	for (unsigned char number; read(socket, &number, 1) == 1;) {
		sigset_t signals = only(number);

		send(socket, &(bool){ take_pending(&signals) }, 1, MSG_NOSIGNAL);
	}
	_exit(0);
}

static struct witness witness_start(void)
{
	int pair[2] = { -1, -1 };
	pid_t pid = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) == 0 ? fork() : -1;

	if (pid == 0) {
		close(pair[0]);
		bear_witness(pair[1]);
	}
	close(pair[1]);
	return (struct witness){ pid, pair[0] };
}

static bool witness_saw(struct witness witness, int number)
{
	bool saw = false;

	/* It may have been stopped along with its group, and not continued with us. */
	setsockopt(witness.socket, SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){ .tv_sec = 1 },
		   sizeof(struct timeval));
	while (recv(witness.socket, &saw, 1, MSG_DONTWAIT) == 1)
		;
	return send(witness.socket, &(unsigned char){ (unsigned char)number }, 1, MSG_NOSIGNAL) ==
		       1 &&
	       recv(witness.socket, &saw, 1, 0) == 1 && saw;
}

static void end_helper(pid_t pid)
{
	if (pid > 0 && kill(pid, SIGKILL) == 0)
		waitpid(pid, NULL, 0);
}

static bool is_pipe(int fd)
{
	struct stat status;

	return fstat(fd, &status) == 0 && (S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode));
}

void supervisor_begin(struct supervisor *supervisor)
{
	sigset_t all;

	/* In a pipeline, the group has other members that may need it. */
	supervisor->may_lend_terminal = getpgrp() == getpid() && tcgetsid(STDIN_FILENO) > 0 &&
					!is_pipe(STDOUT_FILENO) && !is_pipe(STDERR_FILENO);
	sigfillset(&all);
	sigprocmask(SIG_SETMASK, &all, &supervisor->mask);
	/* If it were ignored, the command's status would be thrown away. */
	sigaction(SIGCHLD, &(struct sigaction){ .sa_handler = SIG_DFL }, &supervisor->child_action);
}

void supervisor_restore(const struct supervisor *supervisor)
{
	sigaction(SIGCHLD, &supervisor->child_action, NULL);
	sigprocmask(SIG_SETMASK, &supervisor->mask, NULL);
}

/* Takes the signal's default action. */
static void suffer(int number)
{
	sigset_t signals = only(number);

	(void)signal(number, SIG_DFL);
	(void)raise(number);
	sigprocmask(SIG_UNBLOCK, &signals, NULL);
	sigprocmask(SIG_BLOCK, &signals, NULL);
}

/* Gives the terminal to the group `to`, if `from` has it. Returns whether that was so. */
static bool pass_terminal(pid_t from, pid_t to)
{
	int terminal = open("/dev/tty", O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	bool had_it = terminal >= 0 && tcgetpgrp(terminal) == from;

	if (had_it)
		tcsetpgrp(terminal, to);
	close(terminal);
	return had_it;
}

/*
 * Alone, the command would lead this group, and making its own would change nothing. So the group
 * that it has made, as timeout and shells do, is owed what this one gets.
 */
static bool has_moved_out(pid_t command)
{
	return getpgrp() == getpid() && getpgid(command) == command;
}

static bool lend_terminal(const struct supervisor *supervisor, pid_t command)
{
	/* Some of it may have been stopped for using the terminal too early. */
	return supervisor->may_lend_terminal && has_moved_out(command) &&
	       pass_terminal(getpgrp(), command) && killpg(command, SIGCONT) == 0;
}

static void pass_on(const siginfo_t *info, pid_t command)
{
	if (info->si_code == SI_QUEUE)
		sigqueue(command, info->si_signo, info->si_value);
	else
		kill(command, info->si_signo);
}

void supervisor_watch_group(struct supervisor *supervisor)
{
	supervisor->witness = witness_start();
}

/* Nothing tells when the command makes a group, so this looks, less and less often. */
static void await_signal(const struct supervisor *supervisor, pid_t command, siginfo_t *info)
{
	sigset_t all;

	sigfillset(&all);
	for (long nap_ns = NAP_MIN_NS;
	     sigtimedwait(&all, info,
			  supervisor->may_lend_terminal ? &(struct timespec){ .tv_nsec = nap_ns } :
							  NULL) < 0;
	     nap_ns = longer(nap_ns))
		lend_terminal(supervisor, command);
}

/* SIGCONT and the signals that stop discard each other, so one that is pending came later. */
static bool is_overtaken(int number)
{
	if (number == SIGCONT)
		return is_pending(SIGTSTP) || is_pending(SIGTTIN) || is_pending(SIGTTOU);
	return (number == SIGTSTP || number == SIGTTIN || number == SIGTTOU) && is_pending(SIGCONT);
}

static void relay(const struct supervisor *supervisor, const siginfo_t *info, pid_t command,
		  pid_t waker)
{
	bool was_for_group = witness_saw(supervisor->witness, info->si_signo);

	if (is_overtaken(info->si_signo) || (info->si_signo == SIGCONT && info->si_pid == waker))
		return;
	/* What the command sends to its parent is not for itself. */
	if (info->si_code <= 0 && info->si_pid == command)
		return;
	if (!was_for_group) {
		pass_on(info, command);
	} else if (has_moved_out(command)) {
		lend_terminal(supervisor, command);
		killpg(command, info->si_signo);
	}
}

/* Continues prof-run when the command alone has been continued, or killed. */
static _Noreturn void be_waker(pid_t sleeper, pid_t command)
{
	g_autofree char *self = g_file_read_link("/proc/self", NULL);
	/* /proc may be that of an outer PID namespace. */
	uint32_t parent =
		procfs_read_identity((uint32_t)g_ascii_strtoull(self ?: "", NULL, 10)).ppid;
	uint32_t watched = procfs_find_child(parent, (uint32_t)command) ?: (uint32_t)command;
	/* The run lasts until prof-run tells of the command's end, so no nap may outlast that. */
	struct pollfd ending = { .fd = (int)sys(pidfd_open, command, 0), .events = POLLIN };

	for (long nap_ns = NAP_MIN_NS; getppid() == sleeper; nap_ns = longer(nap_ns)) {
		if (procfs_is_past_stop(watched))
			kill(sleeper, SIGCONT);
		if (ppoll(&ending, 1, &(struct timespec){ .tv_nsec = nap_ns }, NULL) > 0)
			ending.fd = -1;
	}
	_exit(0);
}

/* A shell must see its job stop. Returns the waker, whose signal is not for the command. */
static pid_t stop_as(pid_t command, int number)
{
	pid_t self = getpid(), waker = fork();

	if (waker == 0)
		be_waker(self, command);
	/* Stopping would discard a SIGCONT that has yet to be passed on. */
	if (waker > 0 && !is_pending(SIGCONT))
		suffer(number);
	end_helper(waker);
	return waker;
}

/*
 * Returns whether the command has ended or stopped. Other children are reaped on the way: as the
 * first process of a container, prof-run gets the orphans that the command would get.
 */
static bool reap(struct supervisor *supervisor, pid_t command, int *status, struct rusage *usage)
{
	pid_t pid;

	while ((pid = wait4(-1, status, WNOHANG | WUNTRACED, usage)) > 0 && pid != command)
		if (pid == supervisor->witness.pid && !WIFSTOPPED(*status))
			supervisor->witness.pid = -1;
	return pid == command;
}

int supervisor_wait(struct supervisor *supervisor, pid_t command, struct rusage *usage)
{
	pid_t waker = -1;
	sigset_t all;
	int status;

	for (siginfo_t info;;) {
		await_signal(supervisor, command, &info);
		if (info.si_signo != SIGCHLD || info.si_code <= 0)
			relay(supervisor, &info, command, waker);
		if (!reap(supervisor, command, &status, usage))
			continue;
		if (!WIFSTOPPED(status))
			break;
		if ((WSTOPSIG(status) != SIGTTIN && WSTOPSIG(status) != SIGTTOU) ||
		    !lend_terminal(supervisor, command))
			waker = stop_as(command, WSTOPSIG(status));
	}
	if (supervisor->may_lend_terminal)
		pass_terminal(command, getpgrp());
	close(supervisor->witness.socket);
	end_helper(supervisor->witness.pid);
	sigfillset(&all);
	while (take_pending(&all))
		;
	return status;
}

void supervisor_end_as(int wait_status)
{
	if (WIFSIGNALED(wait_status)) {
		/* A core of prof-run could replace the command's. */
		prctl(PR_SET_DUMPABLE, 0);
		suffer(WTERMSIG(wait_status));
	}
	_exit(WIFSIGNALED(wait_status) ? 128 + WTERMSIG(wait_status) : WEXITSTATUS(wait_status));
}
