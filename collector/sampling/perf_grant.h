/* What the kernel allows of perf events, and why it refuses the rest. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum perf_refusal {
	PERF_GRANTED,
	PERF_PARANOID,	    /* kernel.perf_event_paranoid is above 2 */
	PERF_SECCOMP,	    /* a filter fails the call, or would kill for it */
	PERF_DENIED,	    /* by a security module, or the process may not be traced */
	PERF_NO_SYSCALL,    /* the kernel was built without perf */
	PERF_NO_COUNTER,    /* the processor or the hypervisor has no such event */
	PERF_LOCKED_MEMORY, /* not even the smallest buffers are allowed */
	PERF_FAILED,	    /* for some other reason, which `error` gives */
};

struct perf_grant {
	bool is_open, sees_kernel;
	/* Otherwise a loss shows only if another record follows on the same CPU. */
	bool counts_losses;
	enum perf_refusal refusal;
	int error;
};

/* The value of kernel.perf_event_NAME. */
int64_t perf_setting(const char *name, int64_t otherwise);

/* Ask before each perf_event_open(), since a seccomp filter may kill for that. */
bool perf_is_filtered_out(void);
/* What an errno from it means. */
enum perf_refusal perf_judge(int error, bool is_hardware);

/* Why a kind is not open, as a clause. Free with g_free(). */
char *perf_grant_explain(const struct perf_grant *grant);
