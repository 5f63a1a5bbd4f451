/* What this machine lets this user record, found by trying. No setting is changed. */
#pragma once

#include <glib.h>

#include "collector/sampling/perf_events.h"

/* For a setting that the kernel lacks or hides. */
#define SETTING_UNKNOWN INT64_MIN

struct event_facts {
	struct perf_grant grant;
	bool delivers; /* a sample arrived */
};

/* How a run of prof-run with the timer went. */
struct trial_facts {
	char *problem; /* why it left no capture, or NULL */
	char *gap;     /* what it could not see, or NULL */
	bool saw_heap, saw_samples;
};

struct machine_facts {
	char *user;
	bool is_root;
	char *prefix;	  /* the folder above prof's own */
	char *missing;	  /* a part of prof that is not in its place, or NULL */
	char *bad_option; /* what is wrong with a PROF_* variable, or NULL */
	struct trial_facts trial;
	char *glibc_version;

	struct event_facts events[EVENT_KINDS];
	uint32_t buffer_bytes, stack_bytes; /* what perf got for each CPU, if it opened */
	bool reads_kernel_symbols;
	bool is_in_container;
	unsigned cpu_count;
	uint64_t tick_ns;
	uint64_t memlock_bytes, memlock_hard_bytes; /* UINT64_MAX if unlimited */
	int64_t paranoid, mlock_kb, kptr_restrict, ptrace_scope;
};

/* The hidden option with which prof is the program of the trial run. */
#define DOCTOR_EXERCISE_OPTION "exercise"

/* Allocates, touches pages and computes, long enough for the slowest timer to fire. */
void doctor_exercise(void);

struct machine_facts machine_facts_gather(void);
void machine_facts_clear(struct machine_facts *facts);

typedef struct machine_facts machine_facts;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(machine_facts, machine_facts_clear)
