/* Closes the books of a process once it has ended, and brings them up to date while it runs. */
#pragma once

#include "collector/daemon/processes/process_table.h"

bool process_books_have_cpu(const struct processes *processes);
/* Asks the kernel what it has charged the process so far. */
void process_books_read_cpu(const struct processes *processes, struct process *process);

/* Ends the first `count` of the images that an exec has replaced. */
void process_books_end_replaced(struct processes *processes, guint count);
/* For one that has no records left. Its CPU time stays open, since its parent may yet tell that. */
void process_books_settle(struct processes *processes, struct process *process, uint64_t ticks);
/* Of those that were settled before `time_ns`. */
void process_books_close_cpu(struct processes *processes, uint64_t time_ns);

/* For books.h: writes what is known of a process, and then what an ending has to say of it. */
void process_books_catch_up(struct processes *processes, struct process *process);
void process_books_write_interim(struct processes *processes, struct process *process,
				 bool ends_period, uint64_t time_ns);
