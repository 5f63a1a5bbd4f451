/*
 * Pauses of a whole tree. Whoever asks turns the flag in the header, which the agents obey at once.
 * The books of time are closed and opened here, when word of that comes.
 */
#pragma once

#include "collector/daemon/serving/control.h"

/* Before the first process is welcomed. `flags` are those of OPEN. */
void pauses_begin(struct processes *processes, uint32_t flags);

void pauses_on_turn(struct processes *processes, struct process *sender,
		    const struct wire_pause_turn *wire, uint64_t time_ns);

/* After each drain. */
void pauses_poll(struct processes *processes, uint64_t time_ns);
/* Before each flush: a pause that goes on has lasted until now. */
void pauses_save(struct ledger *ledger, uint64_t time_ns);

/* Writes all that the books of time still hold, which a pause has made final. */
void pauses_write_books(struct processes *processes);

/* The requests of `prof pause` and `prof resume`. The answer is empty if nothing has changed. */
bool pauses_request_pause(struct control_call *call, GError **error);
bool pauses_request_resume(struct control_call *call, GError **error);
