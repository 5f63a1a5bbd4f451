/* Runs the commands of `prof` in this process. */
#pragma once

#include "tests/fuzz/fuzz.h"

/*
 * `line` is split at spaces, and a word that starts with @ is that file in fuzz_folder(). Returns
 * whether the command did its work. Aborts if it prints a control character, JSON that is not
 * valid, or fails without a message.
 */
bool commands_run(const char *line);

/* Aborts at a control character or a byte that is not UTF-8. */
void commands_require_plain_text(const char *line, const GString *output);
