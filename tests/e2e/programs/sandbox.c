// sandbox CALL [vfork]: under a seccomp filter that kills for that system call, starts a thread, a
// fork child and programs. With "vfork", only a vfork child has the filter.
#include "tests/e2e/host.h"

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <spawn.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

static void forbid(const char *name)
{
	int number = !strcmp(name, "socket")	       ? SYS_socket :
		     !strcmp(name, "tgkill")	       ? SYS_tgkill :
		     !strcmp(name, "getpid")	       ? SYS_getpid :
		     !strcmp(name, "mremap")	       ? SYS_mremap :
		     !strcmp(name, "remap_file_pages") ? SYS_remap_file_pages :
							 SYS_reboot;
	struct sock_filter rules[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, number, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};

	CHECK(!prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
	CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, 8) < 0);
	CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){ 4, (void *)8 }) < 0);
	CHECK(!syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &(struct sock_fprog){ 4, rules }));
}

NOINLINE void *work(void *count)
{
	CHURN((long)count, 8);
	return NULL;
}

int main(int argc, char **argv)
{
	pid_t pid;

	if (argc == 1)
		return work((void *)1000) || getenv("LD_PRELOAD");
	if (argc > 2 && !(pid = vfork())) {
		forbid(argv[1]);
		execl(argv[0], argv[0], NULL);
		_exit(127);
	}
	if (argc > 2)
		reap(pid);
	else
		forbid(argv[1]);
	work((void *)1);
	join(start(work, (void *)10, 0));
	if (!(pid = fork()))
		_exit(!!work((void *)100));
	reap(pid);
	reap(launch(argv[0], NULL));
	CHECK(!posix_spawn(&pid, argv[0], NULL, NULL, (char *[]){ argv[0], NULL }, environ));
	reap(pid);
	CHECK(system("exit 3") == W_EXITCODE(3, 0));
	return ok();
}
