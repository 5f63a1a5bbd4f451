/* What a sleeping thread waits for, as its system call tells. */
#pragma once

#include "collector/daemon/processes/process_table.h"
#include "collector/daemon/time/sockets.h"
#include "collector/sampling/task.h"

/* An index in the capture. `tid` is as the collector sees it. */
uint32_t causes_find(struct samples *samples, struct sockets *sockets,
		     const struct process *process, uint32_t tid, const struct task_call *call);
