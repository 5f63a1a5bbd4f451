// Starts a script with #!, one whose interpreter is a script, and one with no #!, which only the
// exec functions that search PATH hand to the shell.
//
// build: cc -O2 -g {src} -o {out}
// build: printf '#!/bin/sh\nexec "$SELF" below\n' >marked
// build: printf '#!%s/marked\n' {dir} >nested
// build: printf '"$SELF" below\n' >bare; chmod +x marked nested bare
// run: {out} {dir} marked nested bare
// expect: allocs main;below_script == 15
#include "tests/e2e/host.h"

NOINLINE void below_script(void)
{
	CHURN(5, 10);
}

int main(int argc, char **argv)
{
	if (argc == 2) {
		below_script();
		return 0;
	}
	CHECK(setenv("SELF", argv[0], 1) == 0 && setenv("PATH", argv[1], 1) == 0);
	for (int i = 2; i < argc; i++) {
		pid_t pid = fork();

		if (pid == 0)
			_exit(execlp(argv[i], argv[i], (char *)NULL));
		reap(pid);
	}
	CHECK(chdir(argv[1]) == 0 && execl("bare", "bare", (char *)NULL) < 0 && errno == ENOEXEC);
	return ok();
}
