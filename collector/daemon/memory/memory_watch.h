/*
 * Decides when the pages of each process and of the tree are scanned: often enough that one scan is
 * near each peak, and within a share of the run's time.
 */
#pragma once

#include "collector/daemon/memory/page_scan.h"

struct memory_watch;

struct memory_watch *memory_watch_new(struct processes *processes, struct drain *drain);
void memory_watch_free(struct memory_watch *watch);

/* After each drain. If it returns true, drain once more and call memory_watch_resume(). */
bool memory_watch_poll(struct memory_watch *watch);
void memory_watch_resume(struct memory_watch *watch);

/* Writes the snapshots that the capture lacks. */
void memory_watch_save(struct memory_watch *watch);

/* For a new period: forgets the peaks so far. */
void memory_watch_restart(struct memory_watch *watch);
void memory_watch_note_needs(const struct memory_watch *watch, struct needs *needs);
