// The command itself is a 32-bit program, whose loader would complain of a 64-bit library.
//
// build: cc -O2 -g -m32 {src} -o {out}
// flags: ignores-preload
// expect-gap: 32-bit
// expect-json: totals.allocs == null
// expect-json: processes.0.heap_coverage == "none"
#include "tests/e2e/host.h"

int main(void)
{
	CHURN(100, 32);
	return ok() + 3;
}
