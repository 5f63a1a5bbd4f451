// Runs a 32-bit child, whose loader rejects a 64-bit preload. It must run unharmed,
// and the report must say that something went unseen.
//
// build: cc -O2 -g -m32 -DCHILD {src} -o {out}.32
// build: cc -O2 -g {src} -o {out}
// run: {out} {out}.32
// expect: allocs main;in_parent == 20
// expect-gap: 32-bit
#define IF_IT_CANNOT_RUN "cannot execute 32-bit programs"
#include "tests/e2e/closed_child.h"
