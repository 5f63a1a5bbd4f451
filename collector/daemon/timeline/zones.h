/* The zones that are open in each thread and fiber, and what that means for their costs. */
#pragma once

#include "collector/daemon/source.h"

/* A time that is no earlier than the last one which the thread, or its fiber, was given. */
uint64_t zones_time(struct thread *thread, uint64_t time_ns);

void zones_begin(struct source *source, struct ledger *ledger, const char *name, size_t length,
		 uint64_t time_ns);
/* Each returns false if no zone is open. */
bool zones_set_text(struct thread *thread, const char *text);
bool zones_set_value(struct thread *thread, int64_t value);

/* Ends the zones that this very thread or fiber has left open. */
void zones_close(struct thread *thread, struct ledger *ledger, uint64_t time_ns);
/* The same for a capture's ending, while they stay open. A new period has only their rest. */
void zones_write_open(struct thread *thread, struct ledger *ledger, uint64_t time_ns,
		      bool ends_period);

/* Applies the zones' records from `source->next` on. SOURCE_EMPTY means that none comes next. */
enum source_stop zones_apply(struct source *source, struct ledger *ledger);

/* The heap's account for the stack of `account`, in the thread's zones and fiber. */
uint32_t zones_account(struct ledger *ledger, struct thread *thread, uint32_t account);

static ALWAYS_INLINE bool zones_concern(const struct thread *thread)
{
	return thread->scope | (uintptr_t)thread->fiber;
}
