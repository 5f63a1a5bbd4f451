/* The costs of some running trees, by function or by process. It borrows nothing from them. */
#pragma once

#include "collector/analysis/live_tree.h"

struct live_query {
	enum live_metric sort;
	const char *filter; /* a part of the names to list, in any letter case; or empty */
	/* The keys of a function, its caller and so on. The rows are the callers of the last. */
	GPtrArray *callees;
	uint32_t pid; /* the only process that counts, or 0 */
	bool by_process;
	bool with_callees; /* a function has the costs of all that it calls */
	bool unfolded;	   /* wrappers, the runtime and the kernel keep their own costs */
	bool with_idle;	   /* waits for work count as waits */
};

struct live_figures {
	double of[LIVE_METRICS];
	unsigned measured; /* a bit for each */
};

struct live_row {
	char *key; /* stays the same from one table to the next */
	char *name;
	char *place; /* its module, or "pid 812" */
	uint32_t pid;
	struct live_figures figures;
	bool is_listed;
	uint64_t last_cost; /* the latest that it was charged */
};

struct live_table {
	GPtrArray *rows; /* highest first */
	GHashTable *by_key;
	struct live_figures total; /* of the query's process or else of all, whatever is listed */
	double idle_wait;	   /* that the query has left out */
	bool is_estimated;	   /* some heap is sampled */
	unsigned tree_count, paused_count;
	uint64_t cost_count;
};

/* `trees` holds struct live_tree. */
struct live_table *live_table_new(const GPtrArray *trees, const struct live_query *query);
void live_table_free(struct live_table *table);

/* The function's name, which is a part of its key. */
const char *live_key_name(const char *key);
