#include "collector/daemon/history/allowance.h"

#include "tests/unit/unit.h"

#define MIB (UINT64_C(1) << 20)

/* A MiB in each nanosecond, on no disk. Returns how many there were once it was spent. */
static uint64_t grow(struct allowance *allowance, uint64_t table_share, unsigned *fallbacks)
{
	uint64_t count = 0;

	while (!allowance_is_spent(allowance) && count++ < 8192)
		*fallbacks += allowance_note(allowance, -1, count * MIB, count * MIB * table_share,
					     count);
	return count;
}

static void check_limit(uint64_t asked, uint64_t table_share, uint64_t reached, uint64_t kept)
{
	struct allowance allowance;
	unsigned fallbacks = 0;

	allowance_init(&allowance, asked * MIB);
	allowance.most_bytes = UINT64_MAX;
	assert_int_equal(grow(&allowance, table_share, &fallbacks), reached);
	assert_int_equal(fallbacks, !asked);
	assert_int_equal(allowance.keep_bytes, kept * MIB);
	assert_int_equal(allowance.cause, asked ? CAPTURE_KEEP_ASKED : CAPTURE_KEEP_LIMIT);
	assert_in_range(reached - allowance_choose_border(&allowance, reached), kept / 2 - 4,
			kept / 2);
	allowance_restart(&allowance, kept / 2 * MIB);
	assert_false(allowance_is_spent(&allowance));
	assert_false(allowance_note(&allowance, -1, kept * MIB, 0, reached + 1));
	assert_true(allowance_is_spent(&allowance));
	allowance_deinit(&allowance);
}

static void test_no_capture_passes_a_limit_unasked(G_GNUC_UNUSED void **state)
{
	check_limit(0, 0, 1024, 256);
	check_limit(0, 4, 128, 32);
}

static void test_a_larger_keep_lifts_the_limits(G_GNUC_UNUSED void **state)
{
	check_limit(2048, 4, 1792, 2048);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_no_capture_passes_a_limit_unasked),
		cmocka_unit_test(test_a_larger_keep_lifts_the_limits),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
