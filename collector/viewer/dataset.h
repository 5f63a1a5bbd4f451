/* One profile as the page's tables. page/tables.js has their types. Private to this folder. */
#pragma once

#include "collector/viewer/html.h"
#include "collector/viewer/pack.h"

struct dataset {
	struct pack *pack;
	const struct profile *profile;
	const struct capture *capture;
	/* By account: 1 if a table has costs of it that go by a heap stack, or by a sampled one. */
	int64_t *in_heap, *in_samples;
	/* Only what a table refers to gets its name, so filters keep the rest out of the file. */
	bool *used_functions, *used_sources;
};

/* `other` is the profile that it is compared with, or NULL. */
void dataset_write(struct pack *pack, struct html_subject subject, const struct profile *other,
		   const struct html_options *options);

/* Fills the columns `function source line`. */
static inline void dataset_pack_line(struct dataset *set, struct pack_table *table,
				     uint32_t function, uint32_t source, uint32_t line)
{
	set->used_functions[function] = set->used_sources[source] = true;
	PACK(table, function, source, line);
}

/* The parts, in the order in which they are written. */
void dataset_add_chance(struct dataset *set, const struct profile *other);
void dataset_add_findings(struct dataset *set);
void dataset_add_costs(struct dataset *set);
void dataset_add_waits(struct dataset *set);
void dataset_add_items(struct dataset *set);
void dataset_add_stacks(struct dataset *set);
void dataset_add_names(struct dataset *set, const struct profile *other,
		       const struct html_options *options);
