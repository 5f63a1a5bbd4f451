/* Looks for leaks in each process that waits for that at its end. */
#pragma once

#include "collector/daemon/drain.h"

/* After each drain, whose `result` it updates if it drains again. */
void leak_scans_serve(struct ledger *ledger, struct drain *drain, const struct shared *shared,
		      struct drain_result *result);
