#include "collector/cli/run_supervisor.h"

#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "protocol/sys.h"

static bool take_pending(const sigset_t *signals)
{
	return sigtimedwait(signals, NULL, &(struct timespec){ 0 }) > 0;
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

static void witness_end(struct witness witness)
{
	close(witness.socket);
	if (witness.pid > 0 && kill(witness.pid, SIGKILL) == 0)
		waitpid(witness.pid, NULL, 0);
}

void supervisor_begin(struct supervisor *supervisor)
{
	sigset_t all;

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

static bool is_in_foreground(void)
{
	int terminal = open("/dev/tty", O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	bool result = tcgetpgrp(terminal) == getpgrp();

	close(terminal);
	return result;
}

static bool is_job_control(int number)
{
	return number == SIGTSTP || number == SIGTTIN || number == SIGTTOU;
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

int supervisor_wait(const struct supervisor *supervisor, pid_t command, struct rusage *usage)
{
	struct witness witness = supervisor->witness;
	bool was_told_to_stop = false;
	sigset_t all;
	int status;

	sigfillset(&all);
	for (siginfo_t info;;) {
		if (sigwaitinfo(&all, &info) < 0)
			continue;
		if (info.si_signo != SIGCHLD || info.si_code <= 0) {
			/* What the command sends to its parent is not for itself. */
			if (!witness_saw(witness, info.si_signo) &&
			    (info.si_code > 0 || info.si_pid != command))
				pass_on(&info, command);
			was_told_to_stop = is_job_control(info.si_signo);
		}
		if (wait4(command, &status, WNOHANG | WUNTRACED, usage) != command)
			continue;
		if (!WIFSTOPPED(status))
			break;
		/* A shell must see its job stop. Whoever stops only the command continues only
		 * that. */
		if (was_told_to_stop || (is_job_control(WSTOPSIG(status)) && is_in_foreground()))
			suffer(WSTOPSIG(status));
		was_told_to_stop = false;
	}
	witness_end(witness);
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
