// Has libc run a command from inside wordexp(), past every hook.
//
// expect-gap: shell
// allow-gap: unannounced
#include "tests/e2e/host.h"

#include <wordexp.h>

int main(void)
{
	wordexp_t words;

	CHECK(wordexp("$(echo a b)", &words, 0) == 0 && words.we_wordc == 2);
	return ok();
}
