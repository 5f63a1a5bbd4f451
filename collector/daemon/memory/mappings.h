/*
 * What each image has mapped through the hooks, and how its call sites stood when that was highest:
 * in the image, and in the whole tree. As for the heap, a site copies its balance only when it is
 * about to change after a peak.
 */
#pragma once

#include "collector/capture/writer.h"
#include "collector/daemon/history/needs.h"
#include "protocol/tree.h"

struct ledger;
struct roster;

struct mapped_height {
	uint64_t bytes, peak_bytes, peak_ns;
	uint64_t peak_at, saved_at; /* sequence numbers */
};

struct mapped_balance {
	uint64_t bytes, at_peak, changed_at;
};

/* One stack in one thread. */
struct mapping_site {
	struct roster *roster;
	uint32_t thread; /* 0 if the mappings were inherited by fork */
	uint32_t node, scope;
	struct mapped_balance in_image, in_tree;
};

struct mapped_range {
	uint64_t start, end;
	struct mapping_site *site;     /* NULL for the allocator's */
	uint64_t added_by, removed_by; /* the numbers of the calls */
};

struct tree_mappings {
	uint64_t sequence;
	struct mapped_height height; /* without what was inherited, which has been counted */
	GPtrArray *sites;
};

struct mappings {
	struct ledger *ledger;
	struct roster *roster;
	GTree *ranges;	/* of struct mapped_range, none of which overlap */
	GQueue removed; /* the latest such, which a fork child that reports late may have */
	uint64_t call;	/* the number of that which is being booked */
	GHashTable *sites;
	struct mapped_height height;
	uint64_t inherited_bytes;
	bool is_counted; /* in the tree's height */
};

void tree_mappings_init(struct tree_mappings *tree);
void tree_mappings_deinit(struct tree_mappings *tree);
/* Writes the tree's snapshot, if the capture lacks it or has an older one. */
void tree_mappings_save(struct ledger *ledger);

void mappings_init(struct mappings *mappings, struct ledger *ledger, struct roster *roster);
/* Gives a fork child what its parent had after that call. */
void mappings_inherit(struct mappings *mappings, const struct mappings *parent, uint64_t call,
		      uint64_t time_ns);
void mappings_deinit(struct mappings *mappings);

/* It replaces what was there. `owner` has no thread for the allocator's. */
void mappings_add(struct mappings *mappings, struct address_range range,
		  struct capture_account owner, uint64_t time_ns);
/* Appends each struct mapped_range that it cuts out to `removed`, which may be NULL. */
void mappings_remove(struct mappings *mappings, struct address_range range, GArray *removed);
/* Takes that back. */
void mappings_restore(struct mappings *mappings, const GArray *removed, uint64_t time_ns);

void mappings_set_counted(struct mappings *mappings, bool is_counted, uint64_t time_ns);
/* Writes the image's snapshot, if the capture has an older one or it has mapped anything. */
void mappings_save(struct mappings *mappings);

/* Of struct mapped_range, in order of address. */
GArray *mappings_list(const struct mappings *mappings);
uint32_t mappings_account(struct ledger *ledger, const struct mapping_site *site);

/* For a new period: the highest so far is the present. */
void mappings_restart_peak(struct mappings *mappings, uint64_t time_ns);
void tree_mappings_restart_peak(struct tree_mappings *tree, uint64_t time_ns);

void mapped_range_note_needs(const struct mapped_range *range, struct needs *needs);
void mappings_note_needs(const struct mappings *mappings, struct needs *needs);
void tree_mappings_note_needs(const struct tree_mappings *tree, struct needs *needs);
/* Drop the sites of the threads and the images in these sets. The tree's goes last. */
void mappings_forget(struct mappings *mappings, GHashTable *threads);
void tree_mappings_forget(struct tree_mappings *tree, GHashTable *images, GHashTable *threads);
