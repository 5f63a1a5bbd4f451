#include "preload/confinement.h"

#include <linux/seccomp.h>
#include <sys/prctl.h>

#include "agent/filters.h"
#include "agent/lifecycle.h"
#include "agent/timer.h"
#include "preload/next.h"

/* Syscall user dispatch turns the calls from outside a range, or from inside it, into signals. */
static bool diverts_own_calls(const unsigned long arguments[])
{
	enum { SPARES_RANGE = 1, SPARES_THE_REST = 2 };
	bool is_in_range = (uintptr_t)diverts_own_calls - arguments[1] < arguments[2];

	return arguments[0] == (is_in_range ? SPARES_THE_REST : SPARES_RANGE);
}

void confinement_before_prctl(int option, const unsigned long arguments[static 3])
{
	bool diverts = option == PR_SET_SYSCALL_USER_DISPATCH && diverts_own_calls(arguments);

	if (option == PR_SET_SECCOMP && arguments[0] == SECCOMP_MODE_FILTER)
		filters_note(arguments[1]);
	/* One of these comes before nearly every seccomp filter, which may kill on an open(). */
	if (option == PR_SET_NO_NEW_PRIVS || option == PR_SET_SECCOMP || diverts)
		lifecycle_confine();
	if (diverts || (option == PR_SET_SECCOMP && arguments[0] == SECCOMP_MODE_STRICT) ||
	    (option == PR_SET_TSC && arguments[0] == PR_TSC_SIGSEGV)) {
		timers_give_up();
		lifecycle_withdraw(OBSTACLE_CONFINED);
	}
}

void confinement_before_seccomp(unsigned operation, unsigned flags, unsigned long program)
{
	/* libseccomp probes for the call by asking for strict mode with a flag, which fails. */
	if (operation == SECCOMP_SET_MODE_STRICT && !flags && !program)
		confinement_before_prctl(PR_SET_SECCOMP, (unsigned long[3]){ SECCOMP_MODE_STRICT });
	/* Root needs no prctl() first. Without a program, it only asks what is supported. */
	else if (operation == SECCOMP_SET_MODE_FILTER && program)
		confinement_before_prctl(PR_SET_SECCOMP,
					 (unsigned long[3]){ SECCOMP_MODE_FILTER, program });
}
