/* The books under --heap=sampled, in which a block stands for as many as its scale. */
#pragma once

#include "collector/daemon/source.h"

/* Both return false for a message that no agent would send. */
bool sampled_heap_on_alloc(struct source *source, struct ledger *ledger,
			   const struct wire_sampled_alloc *wire);
bool sampled_heap_on_free(struct source *source, struct ledger *ledger,
			  const struct wire_sampled_free *wire);
