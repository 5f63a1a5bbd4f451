/*
 * Most waiting explains nothing: workers wait for work, and parents for their children. This tells
 * those waits from the ones that hold a program up. It reads the whole capture, so a wait has the
 * same role under every filter. docs/reports.md gives the rules.
 */
#pragma once

#include "collector/analysis/wait_kinds.h"

enum wait_role {
	WAIT_IS_CAUSE,
	WAIT_IS_HOLDING,   /* it is why others wait for a lock */
	WAIT_IS_FEEDING,   /* a sleep that is why another waits for input */
	WAIT_IS_FOLLOWING, /* for threads or children whose own time is in the profile */
	WAIT_IS_IDLE,
	WAIT_ROLES
};

/* Looks place the end of a wait no more exactly than this. */
enum { SAME_INSTANT_NS = 30 * 1000 * 1000 };

/* What is known of one account's `wait`, in the whole run. */
struct judged_wait {
	int64_t ns;
	uint64_t from_ns, to_ns; /* its first start and last end */
	enum wait_kind kind;
	enum wait_role role;
	uint32_t broken_stretches; /* those in which it woke and came back */
	uint32_t held_lock;	   /* if it is holding one that the capture knows */
	uint32_t stall;		   /* if its thread was still there at the end */
};

/* By account. Free with g_free(). */
struct judged_wait *wait_roles_judge(const struct capture *capture, struct blame *blame);
