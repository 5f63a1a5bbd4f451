/* Escaping, fitting and figures. */
#include "collector/base/text.h"
#include "collector/base/units.h"
#include "tests/unit/unit.h"

static void assert_text(char *got, const char *expected)
{
	assert_string_equal(got, expected);
	g_free(got);
}

static void test_host_text_cannot_drive_the_terminal(G_GNUC_UNUSED void **state)
{
	assert_text(text_escape("a\033[2J\n\r\x7f", true), "a\\x1b[2J\\n\\x0d\\x7f");
	assert_text(text_escape("\xc2\x9b", true), "\\xc2\\x9b"); /* the one-character CSI */
	assert_text(text_escape("\xe2\x80\xa8", true), "\\xe2\\x80\\xa8"); /* a line separator */
	assert_text(text_escape("\xff\xed\xa0\x80\xe2\x82", true),
		    "\\xff\\xed\\xa0\\x80\\xe2\\x82");
}

static void test_other_scripts_need_a_utf8_locale(G_GNUC_UNUSED void **state)
{
	assert_text(text_escape("größe", true), "größe");
	assert_text(text_escape("é", false), "\\xc3\\xa9");
}

static void test_fitted_text_is_never_wider_than_asked(G_GNUC_UNUSED void **state)
{
	const char *text = "ab日本語cd";

	assert_int_equal(text_width(text), 10);
	for (unsigned width = 0; width <= 11; width++) {
		for (enum text_keep keep = TEXT_KEEP_START; keep <= TEXT_KEEP_END; keep++) {
			g_autofree char *fitted = text_fit(text, width, keep, true);

			assert_true(text_width(fitted) <= width);
			assert_true(g_utf8_validate(fitted, -1, NULL));
		}
	}
	assert_text(text_fit("abcdefgh", 6, TEXT_KEEP_END, false), "...fgh");
	assert_text(text_fit("abcdefgh", 6, TEXT_KEEP_START, true), "abcde…");
}

static void test_figures_keep_three_digits(G_GNUC_UNUSED void **state)
{
	assert_string_equal(units_count(1234567).text, "1,234,567");
	assert_string_equal(units_count(-123456).text, "-123,456");
	assert_string_equal(units_bytes(1023).text, "1023 B");
	assert_string_equal(units_bytes(1536).text, "1.50 KiB");
	assert_string_equal(units_bytes((1 << 20) - 1).text, "1.00 MiB");
	assert_string_equal(units_bytes(INT64_MAX).text, "8.00 EiB");
	assert_string_equal(units_time(41 * 1000 * 1000).text, "41.0 ms");
	assert_string_equal(units_time(999999999).text, "1.00 s");
}

static void test_shares_never_round_to_none_or_all(G_GNUC_UNUSED void **state)
{
	assert_string_equal(units_share(0, 5).text, "0%");
	assert_string_equal(units_share(1, 100000).text, "<1%");
	assert_string_equal(units_share(99999, 100000).text, ">99%");
	assert_string_equal(units_share(5, 5).text, "100%");
	assert_string_equal(units_share(0, 0).text, "");
}

static void test_times_are_read_with_their_units(G_GNUC_UNUSED void **state)
{
	static const char *const wrong[] = { "", "s", "-1s", "1x", "nan", "inf", "1e30s", "1,5s" };
	uint64_t ns;

	assert_true(units_parse_time("1.5s", &ns) && ns == 1500000000);
	assert_true(units_parse_time("200ms", &ns) && ns == 200000000);
	assert_true(units_parse_time("1d", &ns) && ns == 86400000000000);
	assert_true(units_parse_time("1H", &ns) && ns == 3600000000000);
	assert_true(units_parse_time("2", &ns) && ns == 2000000000);
	for (size_t i = 0; i < G_N_ELEMENTS(wrong); i++)
		assert_false(units_parse_time(wrong[i], &ns));
}

static void test_a_name_is_cut_between_its_scopes(G_GNUC_UNUSED void **state)
{
	static const struct {
		unsigned width;
		const char *fitted;
	} cases[] = { { 24, "v8::internal::Heap::Grow" },
		      { 23, "…internal::Heap::Grow" },
		      { 21, "…internal::Heap::Grow" },
		      { 17, "…Heap::Grow" },
		      { 12, "…Heap::Grow" },
		      { 10, "…eap::Grow" } };

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		g_autofree char *fitted =
			text_fit(cases[0].fitted, cases[i].width, TEXT_KEEP_END, true);

		assert_string_equal(fitted, cases[i].fitted);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_host_text_cannot_drive_the_terminal),
		cmocka_unit_test(test_other_scripts_need_a_utf8_locale),
		cmocka_unit_test(test_fitted_text_is_never_wider_than_asked),
		cmocka_unit_test(test_figures_keep_three_digits),
		cmocka_unit_test(test_shares_never_round_to_none_or_all),
		cmocka_unit_test(test_times_are_read_with_their_units),
		cmocka_unit_test(test_a_name_is_cut_between_its_scopes),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
