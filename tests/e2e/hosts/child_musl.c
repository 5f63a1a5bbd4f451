// Runs a child linked dynamically against musl. That loader honours LD_PRELOAD and
// refuses to start the program if the preloaded library wants symbols only glibc has.
//
// build: musl-gcc -O2 -g -DCHILD {src} -o {out}.musl
// build: cc -O2 -g {src} -o {out}
// run: {out} {out}.musl
// expect: allocs main;in_parent == 20
// expect-gap: other-libc
#include "tests/e2e/closed_child.h"
