// Lets itself read only the system's folders and its own, and runs a child. Landlock does not
// govern access(), so the library looks readable; the child's loader would complain that it is not.
//
// expect-gap: library-unreachable
// allow-gap: no-timer
#include "tests/e2e/host.h"

#include <linux/landlock.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

static void allow(int rules, const char *path)
{
	struct landlock_path_beneath_attr rule = { LANDLOCK_ACCESS_FS_READ_FILE,
						   open(path, O_PATH | O_CLOEXEC) };

	CHECK(rule.parent_fd < 0 ||
	      !syscall(SYS_landlock_add_rule, rules, LANDLOCK_RULE_PATH_BENEATH, &rule, 0));
}

int main(int argc, char **argv)
{
	if (argc > 1)
		return getenv("LD_PRELOAD") != NULL;

	struct landlock_ruleset_attr handled = { .handled_access_fs =
							 LANDLOCK_ACCESS_FS_READ_FILE };
	int rules = (int)syscall(SYS_landlock_create_ruleset, &handled, sizeof(handled), 0);

	if (rules < 0)
		skip("no Landlock here");
	allow(rules, "/usr/lib");
	allow(rules, "/usr/lib64");
	allow(rules, "/lib");
	allow(rules, "/lib64");
	allow(rules, "/etc");
	allow(rules, argv[0]);
	CHECK(!prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) &&
	      !syscall(SYS_landlock_restrict_self, rules, 0));
	reap(launch(argv[0], "child"));
	return ok();
}
