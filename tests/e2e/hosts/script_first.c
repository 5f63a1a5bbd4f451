// The command is a #! script, whose interpreter takes an argument.
//
// build: cc -O2 -g {src} -o {out}
// build: printf '#!/bin/sh -e\n"$@"\nexit 4\n' >{dir}/script; chmod +x {dir}/script
// run: {dir}/script {out} 'a b'
// expect: allocs main;below_script == 12
#include "tests/e2e/host.h"

NOINLINE void below_script(void)
{
	CHURN(12, 10);
}

int main(int argc, char **argv)
{
	CHECK(argc == 2 && !strcmp(argv[1], "a b"));
	below_script();
	return ok();
}
