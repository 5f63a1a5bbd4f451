/*
 * Which of an image's blocks lead to which. Memory is read once, in order of address, and only its
 * pointers are kept: so a long list costs no more than an array, and a large buffer nothing.
 */
#pragma once

#include "collector/capture/writer.h"
#include "collector/daemon/leaks/host_memory.h"
#include "collector/daemon/leaks/leak_books.h"
#include "protocol/leak_scan.h"

struct leak_graph;

/* Borrows both. NULL without the memory for it. */
struct leak_graph *leak_graph_new(const struct image *image, struct host_memory *memory,
				  enum allocator_family family);
void leak_graph_free(struct leak_graph *graph);

typedef struct leak_graph leak_graph;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(leak_graph, leak_graph_free)

/* Whether a pointer to `address` leads to a block. */
bool leak_graph_has(struct leak_graph *graph, uint64_t address);

void leak_graph_add_root(struct leak_graph *graph, uint64_t word);
/* Every word of the tidy `ranges` that is in no block. Unless it is none, `only` limits targets. */
void leak_graph_add_roots(struct leak_graph *graph, const GArray *ranges, enum exemption only);

/* After the roots. Returns false without the memory for it. */
bool leak_graph_judge(struct leak_graph *graph);
/* Writes the verdicts and their ties. */
void leak_graph_save(const struct leak_graph *graph, struct capture_writer *writer);
