#include "agent/filters.h"

#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <string.h>
#include <sys/socket.h>

#include "agent/lifecycle.h"
#include "agent/memory.h"

static const short writer_calls[] = { SYS_getpid, SYS_getppid,	      SYS_gettid,
				      SYS_mremap, SYS_rt_sigprocmask, SYS_tgkill };

/* The rest of the agent's calls: a new program knows nothing of the filter, and may make any. */
static const short program_calls[] = { SYS_clock_getres,
				       SYS_clock_gettime,
				       SYS_close,
				       SYS_connect,
				       SYS_faccessat,
				       SYS_fcntl,
				       SYS_fstat,
				       SYS_futex,
				       SYS_getcwd,
				       SYS_getegid,
				       SYS_geteuid,
				       SYS_getgid,
				       SYS_getrusage,
				       SYS_getsockopt,
				       SYS_getuid,
				       SYS_madvise,
				       SYS_mmap,
				       SYS_mprotect,
				       SYS_munlock,
				       SYS_munmap,
				       SYS_nanosleep,
				       SYS_newfstatat,
				       SYS_openat,
				       SYS_prctl,
				       SYS_pread64,
				       SYS_prlimit64,
				       SYS_read,
				       SYS_readlinkat,
				       SYS_recvmsg,
				       SYS_remap_file_pages,
				       SYS_rt_sigaction,
				       SYS_rt_sigtimedwait,
				       SYS_rt_tgsigqueueinfo,
				       SYS_sendmsg,
				       SYS_setsockopt,
				       SYS_sigaltstack,
				       SYS_socket,
				       SYS_timer_create,
				       SYS_timer_delete,
				       SYS_timer_settime,
				       SYS_writev };

static __thread struct {
	int pid;
	unsigned forbidden;
} vfork_child __attribute__((tls_model("initial-exec")));

/*
 * Runs the instructions that libseccomp and its like write, and takes any other for a kill. Of
 * the call's arguments, only those are known that filters commonly tell apart.
 */
static uint32_t action_for(const struct sock_fprog *filter, int number)
{
	struct seccomp_data call = {
		.nr = number,
		.arch = MACHINE_ELF | __AUDIT_ARCH_64BIT | __AUDIT_ARCH_LE,
		.args = { number == SYS_socket ? AF_UNIX :
			  number == SYS_tgkill ? (unsigned)image.pid :
						 0 },
	};
	uint32_t value = 0;

	for (uint64_t at = 0; at < filter->len; at++) {
		struct sock_filter step = filter->filter[at];

		switch (step.code) {
		case BPF_LD | BPF_W | BPF_ABS:
			if (step.k > sizeof(call) - sizeof(value))
				return SECCOMP_RET_KILL;
			memcpy(&value, (char *)&call + step.k, sizeof(value));
			break;
		case BPF_ALU | BPF_AND:
			value &= step.k;
			break;
		case BPF_JMP | BPF_JA:
			at += step.k;
			break;
		case BPF_JMP | BPF_JEQ:
			at += value == step.k ? step.jt : step.jf;
			break;
		case BPF_JMP | BPF_JGT:
			at += value > step.k ? step.jt : step.jf;
			break;
		case BPF_JMP | BPF_JGE:
			at += value >= step.k ? step.jt : step.jf;
			break;
		case BPF_JMP | BPF_JSET:
			at += value & step.k ? step.jt : step.jf;
			break;
		case BPF_RET:
			return step.k & SECCOMP_RET_ACTION;
		default:
			return SECCOMP_RET_KILL;
		}
	}
	return SECCOMP_RET_KILL;
}

static bool is_fatal(const struct sock_fprog *filter, int number)
{
	return action_for(filter, number) <= SECCOMP_RET_TRAP;
}

static unsigned judge(const struct sock_fprog *filter)
{
	unsigned forbidden = is_fatal(filter, SYS_remap_file_pages) ? FORBIDS_REMAPPING : 0;

	for (size_t i = 0; i < LENGTH(writer_calls); i++)
		if (is_fatal(filter, writer_calls[i]))
			forbidden |= FORBIDS_WRITERS | FORBIDS_PROGRAMS;
	for (size_t i = 0; i < LENGTH(program_calls); i++)
		if (is_fatal(filter, program_calls[i]))
			forbidden |= FORBIDS_PROGRAMS;
	/* That program would come to no harm, but could not say why it is silent. */
	if (action_for(filter, SYS_socket) == SECCOMP_RET_ERRNO)
		forbidden |= FORBIDS_PROGRAMS;
	return forbidden;
}

static bool is_readable(const void *start, size_t size)
{
	for (size_t offset = 0; offset < size; offset += MACHINE_PAGE_MIN)
		if (!memory_is_readable((uintptr_t)start + offset))
			return false;
	return size && memory_is_readable((uintptr_t)start + size - 1);
}

void filters_note(uintptr_t address)
{
	const struct sock_fprog *filter = (const struct sock_fprog *)address;

	/* Then there is nothing left to give up, and even a test of the pointer may be fatal. */
	if (atomic_load(&agent.status) == AGENT_OFF || filters_forbidden() & FORBIDS_WRITERS)
		return;
	if (!is_readable(filter, sizeof(*filter)) ||
	    !is_readable(filter->filter, filter->len * sizeof(*filter->filter)))
		return;
	/* Without getpid(), a vfork child cannot be told from its parent. */
	if (!lifecycle_is_sharing_child() || is_fatal(filter, SYS_getpid)) {
		agent.forbidden |= judge(filter);
		return;
	}
	vfork_child.forbidden = filters_forbidden() | judge(filter);
	vfork_child.pid = (int)sys(getpid);
}

unsigned filters_forbidden(void)
{
	bool is_that_child = vfork_child.pid && !(agent.forbidden & FORBIDS_WRITERS) &&
			     vfork_child.pid == sys(getpid);

	return agent.forbidden | (is_that_child ? vfork_child.forbidden : 0);
}
