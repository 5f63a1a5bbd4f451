/* Folded stacks: `outer;inner COST`, once for each stack that has a cost. */
#pragma once

#include "collector/export/formats.h"

void folded_write(FILE *out, const struct profile *profile, const struct export_options *options);
