/* A stream that compresses what is written to it. */
#pragma once

#include <stdio.h>

/* Write errors are left in `out`. Closing the result ends the gzip data, and leaves `out` open. */
FILE *gzip_open(FILE *out);
