/*
 * One process's CPU time: its samples, held against what the kernel has charged it.
 *
 * Samples wait for the next reading of that. They never stand for more than it, and the rest is
 * written as such, so the two always add up. A sample can overstate: related tasks that take turns
 * on a CPU share one period, and perf's clock runs on while a hypervisor has taken the CPU away.
 */
#pragma once

#include "collector/daemon/processes/roster.h"

/* Starts from zeroes. */
struct cpu_books {
	GArray *pending;	  /* struct capture_sample */
	struct cpu_time baseline; /* charged before the recording began */
	struct cpu_time charged;  /* since then, at the latest reading */
	uint64_t charged_at_ns;
	bool is_paused; /* so `charged` stands still, and the baseline takes the rest */
	uint64_t written_ns, kernel_written_ns;
	struct cpu_time earlier; /* what the captures of earlier periods have */
	/* The profiler's time: in samples since the latest start-up, and known to be in none. */
	uint64_t profiler_sampled_ns, profiler_unsampled_ns;

	/* A wait for a process gives one total, for it and the children that it has waited for. */
	struct cpu_time total, children;
	bool has_total;
	/* Whose children this process is counted among, and with how much. */
	struct cpu_books *heir;
	struct cpu_time bequeathed;
};

void cpu_books_add(struct cpu_books *books, struct capture_sample sample);

/* An agent has started, which is mostly too brief for a sample. */
void cpu_books_note_start_up(struct cpu_books *books, uint64_t ns);
/* A reading of the process's own time. */
void cpu_books_note(struct cpu_books *books, struct cpu_time own, uint64_t time_ns);
/* Each takes such a reading, which is zero if there is none. */
void cpu_books_pause(struct cpu_books *books, struct cpu_time own, uint64_t time_ns);
void cpu_books_resume(struct cpu_books *books, struct cpu_time own, uint64_t time_ns);
/* The process has ended. `parent` and `reaper` may be NULL. */
void cpu_books_ended(struct cpu_books *books, struct cpu_books *parent);
void cpu_books_reaped(struct cpu_books *books, struct cpu_books *reaper, struct cpu_time total);

/* Writes what the latest reading covers. All samples up to that must have been added. */
void cpu_books_write(struct cpu_books *books, struct ledger *ledger, struct roster *roster,
		     uint32_t pid);
/* The same, with nothing held back for samples that may yet come. */
struct cpu_time cpu_books_write_all(struct cpu_books *books, struct ledger *ledger,
				    struct roster *roster, uint32_t pid);
/* Writes all, and returns what that adds up to. */
struct cpu_time cpu_books_close(struct cpu_books *books, struct ledger *ledger,
				struct roster *roster, uint32_t pid, uint64_t end_ns);
/* The same, but the books stay as they are: for the ending of a snapshot. */
struct cpu_time cpu_books_preview(const struct cpu_books *books, struct ledger *ledger,
				  struct roster *roster, uint32_t pid, uint64_t end_ns);
/* What has been written in this period. The rest is left to the next. */
struct cpu_time cpu_books_end_period(struct cpu_books *books);
