#include "agent/ending.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "agent/complaint.h"
#include "agent/leaks.h"
#include "agent/lifecycle.h"
#include "agent/resident.h"
#include "agent/sample.h"
#include "agent/writer.h"

/* glibc's own. They are weak so that another C library can still load this one. */
/* NOLINTNEXTLINE(cert-fio38-c,misc-non-copyable-objects): only its address is used. */
extern FILE _IO_2_1_stdout_ __attribute__((weak));
#pragma weak on_exit

void ending_report(int code, bool may_be_vfork_child)
{
	static char text[COMPLAINT_MAX];

	/* A filter may kill for asking which process this is. Its parent will tell how it ended. */
	if (!lifecycle_ensure_image() || atomic_load(&image.exiting) ||
	    (may_be_vfork_child && agent.confined))
		return;

	struct wire_exit wire = { .pid = (uint32_t)(may_be_vfork_child ? sys(getpid) : image.pid),
				  .code = (uint32_t)code & 0xff };
	bool is_vfork_child = (int)wire.pid != image.pid;
	struct rusage usage;

	if (is_vfork_child && writer_is_borrowed()) {
		atomic_store(&image.exited_twins[wire.pid % LENGTH(image.exited_twins)],
			     (int)wire.pid);
		return;
	}
	if (!is_vfork_child && atomic_exchange(&image.has_started, false))
		atomic_fetch_sub(&agent.header->starters, 1);
	timer_change_holds(0, HOLD_ENDED);
	sample_flush();
	wire.peak_rss_bytes = is_vfork_child ? 0 : resident_peak();
	resident_before_end(wire.peak_rss_bytes);
	if (agent.seeks_leaks && !is_vfork_child)
		leaks_await_scan(!may_be_vfork_child);
	if (!agent.confined && sys(getrusage, RUSAGE_SELF, &usage) == 0)
		wire.own = cpu_time_of(&usage);
	message_post(MESSAGE_EXIT, &wire, sizeof(wire));
	if (is_vfork_child || !image.is_command || agent.tree.flags & OPEN_SUPERVISED)
		return;
	tree_report_end(agent.header, W_EXITCODE((int)wire.code, 0));
	/* The descendants may be waiting for this very process to end. */
	if (agent.tree.flags & OPEN_UNTIL_ALL || atomic_exchange(&image.exiting, true))
		return;

	struct line problem = LINE_OVER(text);

	if (!tree_wait_finished(agent.header, &problem))
		complain(&problem);
}

static void handle_exit(int code, void *unused)
{
	(void)unused;
	/* exit() does this next, which would put the program's last words after the summary. */
	if (image.is_command && !(agent.tree.flags & OPEN_SUPERVISED) &&
	    agent.tree.flags & OPEN_HAS_SUMMARY && !ftrylockfile(&_IO_2_1_stdout_)) {
		(void)fflush(&_IO_2_1_stdout_);
		funlockfile(&_IO_2_1_stdout_);
	}
	ending_report(code, false);
}

void ending_init(void)
{
	if (agent.seeks_leaks)
		leaks_expect_exits();
	/* Registered before the loader's own handler, so it runs after every destructor. */
	on_exit(handle_exit, NULL);
}
