// A stripped program that keeps only its dynamic symbols. The walk must cross a nameless
// function, and must not lend it the name of the symbol that happens to precede it.
//
// build: cc -O2 -s -rdynamic -fno-toplevel-reorder {src} -o {out}
// expect: allocs main;...;exported_leaf == 14
// expect: allocs bystander == 0
// expect-json: coverage.truncated_stacks == 0
#include "tests/e2e/host.h"

NOINLINE void exported_leaf(void)
{
	CHURN(14, 100);
}
NOINLINE void bystander(void)
{
	say("never called");
}
static NOINLINE void nameless(void)
{
	exported_leaf();
}

int main(void)
{
	nameless();
	return ok();
}
