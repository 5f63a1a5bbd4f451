/* The agent's global state, in two parts: what a fork child inherits, and what it starts anew. */
#pragma once

#include <link.h>

#include "protocol/handshake.h"

#define MAX_MODULES 4096
#define LOCK_SLOT_BITS 10

enum agent_status {
	AGENT_UNSTARTED,
	AGENT_STARTING,
	AGENT_CONNECTED,
	AGENT_OFF,
	AGENT_DORMANT, /* linked or opened, not preloaded, so it waits for prof_start() */
};

struct known_module {
	_Atomic(const struct link_map *) map; /* NULL for a free entry */
	uintptr_t start, end;
	uint32_t id;
};

struct agent {
	/* Each takes the heap hooks off their usual path, which so has one test for all. */
	union {
		struct {
			/* They only forward. It is false before the start, which they may cause. */
			bool heap_muted;
			bool heap_sampled;
			bool heap_paused; /* as last seen in the header */
			bool seeks_leaks;
		};
		uint32_t heap_is_unusual;
	};
	struct sampled_blocks *sampled_blocks;
	/* The host has restricted its own system calls, so those that can be done without are. */
	bool confined;
	bool watches_locks;	   /* otherwise their hooks only forward */
	bool is_timed;		   /* threads are sampled by their CPU timers */
	bool locks_memory;	   /* the host has called mlockall() */
	bool sees_collector;	   /* they share a PID namespace */
	_Atomic uint8_t forbidden; /* see agent/filters.h */
	_Atomic enum agent_status status;
	struct tree_header *header;
	uintptr_t loader_start, loader_size;
	struct packet_welcome tree;
	enum wire_obstacle obstacle;
	uint32_t latest_image; /* in a new fork child, still the parent's */
	_Atomic uint32_t latest_epoch;
	uintptr_t main_thread; /* the address of its thread_writer */
	uintptr_t main_stack_top, main_stack_size;
	_Atomic uint64_t timer_signals; /* a bit for each signal that a timer may send */
	/* What is known of the code. The collector, too, starts a fork child with its parent's. */
	_Atomic(struct rule_table *) rules;
	_Alignas(64) _Atomic uint32_t last_frame, last_module;
	_Atomic uint32_t modules_used;
	_Atomic uint64_t last_map_call;
	char library[PATH_MAX];
	struct known_module modules[MAX_MODULES];
};

/* The kernel zeroes this in a fork child, however the child was made. */
struct image_state {
	/* Changes when a module is unloaded, which voids each thread's previous stack. */
	_Alignas(MACHINE_PAGE_MAX) _Atomic uint32_t epoch;
	uint32_t id;

	_Alignas(128) _Atomic uint32_t claimed; /* some thread has begun to set this up */
	int pid;
	bool is_command, is_fork;
	_Atomic bool exiting;
	_Atomic uint32_t leak_scan; /* enum scan_stage, in agent/leaks.c */
	_Atomic bool has_started;   /* by prof_start() */
	_Atomic(struct writer *) writers, next_to_probe;
	_Atomic uint32_t writer_count;
	_Atomic uint32_t solo_turn; /* odd during a solo: see agent/solo.h */
	_Atomic(struct writer *) last_refreshed;
	_Atomic uint32_t last_birth;
	_Atomic uint32_t last_sampler;
	_Atomic bool rules_locked;
	uint64_t first_resident_mark;
	_Atomic uint64_t scanned_mark; /* when it last waited for a scan of its pages */
	_Atomic uint64_t vain_looks;   /* at the mark since then */
	_Atomic uint64_t ring_bytes;

	/* By pid: twins that have called _exit(), which the one that reaps them has to tell. */
	_Atomic int exited_twins[64];

	_Atomic bool lacks_timer; /* and the collector has been told */
	_Atomic uint32_t timer_count;
	_Atomic int signals_owner; /* the thread that is changing a signal's action */

	_Alignas(128) _Atomic uint32_t lock_slots[1 << LOCK_SLOT_BITS]; /* see agent/locks.h */
};

extern __attribute__((visibility("hidden"))) struct agent agent;
extern __attribute__((visibility("hidden"))) struct image_state image;
