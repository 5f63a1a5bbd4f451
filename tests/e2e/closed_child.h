// The hosts that run a child which no preloaded library can enter. -DCHILD builds the child.
#pragma once

#include "tests/e2e/host.h"

#ifdef CHILD
int main(void)
{
	CHURN(100, 100);
	say("child has %zu-bit pointers", 8 * sizeof(void *));
	return 0;
}
#else
NOINLINE void in_parent(void)
{
	CHURN(10, 100);
}

int main(int argc, char **argv)
{
	int status;

	CHECK(argc == 2);
	in_parent();
	CHECK(waitpid(launch(argv[1], NULL), &status, 0) > 0);
#ifdef IF_IT_CANNOT_RUN
	if (WIFEXITED(status) && WEXITSTATUS(status) == 127)
		skip(IF_IT_CANNOT_RUN);
#endif
	CHECK(status == 0);
	in_parent();
	return ok();
}
#endif
