// Calls back into C from generated code in an anonymous mapping, which has a frame
// pointer but no file, symbol or unwind table, and is unmapped before the program ends.
//
// expect: allocs called_from_jit == 100
// expect: allocs main;enters_jit;...;called_from_jit == 100
#include "tests/e2e/host.h"

#include "tests/e2e/processor.h"

static int calls;

NOINLINE void called_from_jit(void)
{
	CHURN(1, 88);
	calls++;
}

NOINLINE void enters_jit(void)
{
	static const unsigned char thunk[] = FRAMED_CALL;
	char *code = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	CHECK(code != MAP_FAILED);
	memcpy(code, thunk, sizeof thunk);
	if (mprotect(code, 4096, PROT_READ | PROT_EXEC) != 0)
		skip("executable mappings are forbidden");
	for (int i = 0; i < 10; i++)
		((void (*)(action))code)(called_from_jit);
	CHECK(munmap(code, 4096) == 0);
}

int main(void)
{
	for (int i = 0; i < 10; i++)
		enters_jit();
	CHECK(calls == 100);
	return ok();
}
