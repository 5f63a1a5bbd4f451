// The command itself is statically linked. Its heap is unknown, but not how it ended.
//
// build: cc -O2 -g -static {src} -o {out}
// flags: ignores-preload
// expect-gap: static
// expect-json: totals.allocs == null
// expect-json: processes.0.heap_coverage == "none"
#include "tests/e2e/host.h"

int main(void)
{
	CHURN(100, 32);
	return ok() + 3;
}
