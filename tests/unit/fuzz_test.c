/* Each fuzz target takes its seeds, and survives seeded mutations of them. */
#include "tests/fuzz/fuzz.h"

#include "tests/unit/unit.h"

enum { MUTATIONS_MAX = 3 };

struct pass {
	const struct fuzz_target *target;
	unsigned rounds;
};

/* NOLINTNEXTLINE: ASan asks for it by this name */
const char *__asan_default_options(void)
{
	return "max_allocation_size_mb=64";
}

static void test_mutations_do_no_harm(void **state)
{
	const struct pass *pass = *state;
	g_autoptr(GPtrArray) seeds = fuzz_seeds(pass->target);
	g_autoptr(GRand) random = g_rand_new_with_seed(1);
	unsigned taken = 0;

	g_assert_cmpuint(seeds->len, >, 0);
	for (guint i = 0; i < seeds->len; i++) {
		const GByteArray *seed = seeds->pdata[i];

		if (!fuzz_run(pass->target, seed->data, seed->len))
			fail_msg("seed %u is refused", i);
	}
	for (unsigned round = 0; round < pass->rounds; round++) {
		const GByteArray *seed = seeds->pdata[round % seeds->len];
		g_autoptr(GByteArray) input =
			g_byte_array_append(g_byte_array_new(), seed->data, seed->len);

		for (guint i = g_rand_int(random) % MUTATIONS_MAX; i < MUTATIONS_MAX; i++)
			fuzz_mutate(pass->target, input, random);
		taken += fuzz_run(pass->target, input->data, input->len);
	}
	/* Otherwise the mutations either stop at the door, or change nothing that matters. */
	assert_in_range(taken, pass->rounds / 20, pass->rounds - 1);
}

#define PASS(name, rounds)                                                   \
	{                                                                    \
#name, test_mutations_do_no_harm, NULL, NULL, &(struct pass) \
		{                                                            \
			&fuzz_##name, rounds                                 \
		}                                                            \
	}

int main(void)
{
	const struct CMUnitTest tests[] = {
		PASS(capture, 2500),	 PASS(rings, 200),     PASS(connections, 300),
		PASS(eh_frame, 10000),	 PASS(jit, 5000),      PASS(baseline, 400),
		PASS(suppressions, 200), PASS(condense, 1000), PASS(answers, 400),
	};

	fuzz_abort_at_warnings();
	return cmocka_run_group_tests(tests, NULL, NULL);
}
