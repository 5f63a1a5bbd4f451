/* Checks a ring's message, and hands it to whatever it concerns. */
#pragma once

#include "collector/daemon/source.h"

/* `body` has `message.size` bytes. Returns false for a message that no agent would send. */
bool message_apply(struct source *source, struct ledger *ledger, struct processes *processes,
		   struct wire_message message, const char *body);

/* A command from a host, whose last byte is made a terminator. */
struct capture_command message_command(char *bytes, size_t size);
