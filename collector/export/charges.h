/* A metric's costs in time. They add up to its total. */
#pragma once

#include "collector/analysis/profile.h"

/* What one account cost between two times, both in the window. */
struct charge {
	uint64_t start_ns, end_ns;
	int64_t cost;
	uint32_t account;
	bool is_cpu; /* time on a CPU, which `wall` has beside waits */
};

/* Whether a cost in time fills about all of its stretch. */
static inline bool charge_is_whole(const struct charge *charge)
{
	return cost_reaches(charge->cost, length_between(charge->start_ns, charge->end_ns), 90);
}

struct charges {
	struct charge *all; /* in order of their ends, within each thread if they are by thread */
	size_t count;
	size_t *starts; /* by thread: where its charges begin; then the count */
};

/*
 * Empty if the metric was not measured; otherwise the profile must have it by account. One that
 * describes an instant has a charge for each account, at that instant. Threads are the selection's
 * last entries, or else all count as 0.
 */
struct charges charges_new(const struct profile *profile, enum metric metric, bool by_thread);
/* The same for `wait`, by thread, with the pieces of one long wait joined. */
struct charges charges_of_waits(const struct profile *profile);
void charges_clear(struct charges *charges);

typedef struct charges charges;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(charges, charges_clear)

struct charge_run {
	const struct charge *first;
	size_t count;
};

static inline struct charge_run charges_of_thread(const struct charges *charges, uint32_t thread)
{
	if (!charges->count)
		return (struct charge_run){ 0 };
	return (struct charge_run){ charges->all + charges->starts[thread],
				    charges->starts[thread + 1] - charges->starts[thread] };
}
