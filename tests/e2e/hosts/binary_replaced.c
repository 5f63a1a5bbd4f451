// Runs a copy of itself, which is overwritten by a different build while it runs, as in
// an upgrade. Names read later from that path belong to the wrong program.
//
// build: cc -O2 -g -DWORK=old_version {src} -o {out}
// build: cc -O2 -g -DWORK=new_version {src} -o {out}.new
// run: {out} {out}.new
// expect: allocs main;old_version == 30
// expect: allocs new_version == 0
#include "tests/e2e/host.h"

NOINLINE void WORK(int count)
{
	CHURN(count, 100);
}

int main(int argc, char **argv)
{
	if (argc == 2) {
		copy_file(argv[0], "service");
		copy_file(argv[1], "service.next");
		reap(launch("./service", NULL));
		return ok();
	}
	WORK(10);
	CHECK(rename("service.next", "service") == 0);
	WORK(20);
	return 0;
}
