/* What the condenser keeps of the timeline's items from before its border. */
#pragma once

#include "collector/capture/renumber.h"

struct item_digest;

/* Both are borrowed. Without `keeps_tallies`, only the counters' levels are carried. */
struct item_digest *item_digest_new(const struct renumberer *renumberer, struct capture_writer *to,
				    bool keeps_tallies);
void item_digest_free(struct item_digest *digest);

/* Takes in an item from before the border, or the sum that an earlier condensing left. */
void item_digest_add(struct item_digest *digest, const struct capture_item *item);
void item_digest_add_tally(struct item_digest *digest, struct capture_tally tally);

/* The same for a counter of a process that goes on. Its last level stays an item, as it holds. */
void item_digest_add_level(struct item_digest *digest, uint32_t process,
			   const struct capture_item *item);
/* Writes that level, if there is one. Call it before the counter's items after the border. */
void item_digest_write_level(struct item_digest *digest, uint32_t process, uint32_t name);

void item_digest_write(struct item_digest *digest);
