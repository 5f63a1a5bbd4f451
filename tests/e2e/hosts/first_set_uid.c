// The command is set-uid, and must keep its privilege. Only root can give the file away.
//
// build: cc -O2 -g {src} -o {out}; chown 65534 {out} || true; chmod u+s {out}
// flags: ignores-preload
// expect-gap: set-id
// expect-json: totals.allocs == null
// expect-json: processes.0.heap_coverage == "none"
#include "tests/e2e/host.h"

int main(void)
{
	if (geteuid() == getuid())
		skip("cannot make a set-uid program here");
	CHURN(100, 32);
	return ok() + 3;
}
