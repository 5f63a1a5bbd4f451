/* Call sites: the lines that are blamed for stacks, with what each of them cost. */
#pragma once

#include "collector/analysis/blame.h"
#include "collector/analysis/metric.h"

/* All zero for a stack that is empty. */
struct site {
	uint32_t function, source, line;
	uint32_t via;	    /* the wrapper or the part of the runtime that it called, or 0 */
	uint32_t caller;    /* if `function` has no name: its nearest caller with one, or 0 */
	uint32_t in_kernel; /* the cost lies in the kernel, which was entered from here */
};

struct site_costs {
	struct site site;
	struct costs costs;
	uint32_t size_classes; /* a bit for each that it has allocated in, if the heap is sampled */
};

struct site site_of_stack(const struct capture *capture, struct blame *blame, uint32_t node,
			  bool fold);
struct site site_of_sample(const struct capture *capture, struct blame *blame, uint32_t node,
			   bool fold);

/* A set of struct site_costs, which it owns. */
GHashTable *sites_new(void);
/* Finds the site's entry, or adds one with no costs. */
struct site_costs *sites_intern(GHashTable *sites, struct site site);
/* The entries whose `metric` is not zero, highest first. */
GPtrArray *sites_rank(GHashTable *sites, enum metric metric);
