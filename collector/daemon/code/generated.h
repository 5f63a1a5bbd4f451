/* The frames of the code that one program makes as it runs. */
#pragma once

#include "collector/daemon/ledger.h"

struct generated;

/*
 * `pid` is as the collector sees it, or 0 if unknown. `parent` is that of the program which forked
 * this one, or NULL; it must last as long.
 */
struct generated *generated_new(struct ledger *ledger, uint32_t pid, struct generated *parent);
void generated_free(struct generated *generated);

/* The index in the capture of the frame that was at `address` then. */
uint32_t generated_frame(struct generated *generated, uint64_t address, uint64_t time_ns);

/* The same for a frame that will stand for the address from then on. Reuse costs it its name. */
uint32_t generated_lasting_frame(struct generated *generated, uint64_t address, uint64_t time_ns);

/* Whether it, or a program that it was forked from, has any lasting frame. */
bool generated_has_lasting_frames(const struct generated *generated);
/* For a lasting frame, the one that was at its address then. Any other is returned as it is. */
uint32_t generated_frame_at(struct generated *generated, uint32_t frame, uint64_t time_ns);

/* The program has mapped a jitdump. `path` is as it sees it. */
void generated_note_dump(struct generated *generated, const char *path);

/* Called up to 20 times a second while the program runs, and once more when it has ended. */
void generated_update(struct generated *generated, bool has_ended);
