// Gives system() and popen() commands that do not survive careless quoting, and prints what each
// did. The shell's name, arguments, errors and status must all be its own.
//
// expect: allocs main;in_child == 21
#include "tests/e2e/host.h"

NOINLINE void in_child(void)
{
	CHURN(7, 10);
}

static const char *const commands[] = {
	"",
	"exit 3",
	"kill -TERM $$",
	"no-such-command-anywhere",
	"echo 'it'\\''s' \"a  \\\"b\\\"\" \\$HOME `echo c` $(echo d) '\\'",
	"echo \"$0\" $# \"$@\" # it's a comment",
	"cat <<'END'\n'one'\n\t\"two\" \xff\nEND",
	"echo 'never closed",
	"echo trailing \\",
	"echo \"${LD_PRELOAD-unset}\"; test $PPID = $PARENT",
	"\"$SELF\" 'a b' | cat; exit 200",
};

int main(int argc, char **argv)
{
	char text[256];

	if (argc > 1) {
		in_child();
		return 0;
	}
	snprintf(text, sizeof(text), "%d", getpid());
	CHECK(setenv("SELF", argv[0], 1) == 0 && setenv("PARENT", text, 1) == 0);
	CHECK(system(NULL));
	for (size_t i = 0; i < sizeof(commands) / sizeof(*commands); i++) {
		say("system: %#x", system(commands[i]));

		FILE *output = popen(commands[i], "r");

		CHECK(output);
		text[fread(text, 1, sizeof(text) - 1, output)] = 0;
		say("popen: [%s] %#x", text, pclose(output));
	}

	FILE *input = popen("read word; \"$SELF\" \"$word\"; exit $word", "w");

	CHECK(input && fputs("9\n", input) >= 0 && pclose(input) == W_EXITCODE(9, 0));
	return ok();
}
