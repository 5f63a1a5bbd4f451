// Runs a statically linked child, which no preloaded library can enter. It must run
// unharmed, and the report must say that something went unseen.
//
// build: cc -O2 -g -static -DCHILD {src} -o {out}.static
// build: cc -O2 -g {src} -o {out}
// run: {out} {out}.static
// expect: allocs main;in_parent == 20
// expect-gap: static
#include "tests/e2e/closed_child.h"
