/* Text files as people save them. */
#include <unistd.h>

#include "collector/base/lines.h"
#include "tests/unit/unit.h"

/* The lines as "NUMBER=TEXT;", or else the error. */
static void assert_reads(const char *bytes, size_t size, const char *expected)
{
	g_autofree char *path = NULL;
	g_autoptr(GError) error = NULL;
	g_autoptr(GString) got = g_string_new(NULL);

	close(g_file_open_tmp(NULL, &path, NULL));
	assert_true(g_file_set_contents_full(path, bytes, (gssize)size, 0, 0600, NULL));

	g_autoptr(lines) file = lines_read(path, &error);

	unlink(path);
	for (unsigned i = 0; file && i < file->count; i++)
		g_string_append_printf(got, "%u=%s;", file->at[i].number, file->at[i].text);
	assert_string_equal(file ? got->str : error->message + strlen(path), expected);
}

#define READS(bytes, expected) assert_reads(bytes, sizeof(bytes) - 1, expected)

static void test_every_way_of_saving_reads_alike(G_GNUC_UNUSED void **state)
{
	READS("x\n\n# no\ny # z\n", "1=x;4=y # z;");
	READS("\xef\xbb\xbfx\r\n\r\n # no\r\n\ty # z\xc2\xa0 ", "1=x;4=y # z;");
	READS("x\r\r# no\ry # z\r", "1=x;4=y # z;");
	READS("\xff\xfex\0\r\0\n\0y\0", "1=x;2=y;");
	READS("", "");
}

static void test_a_bad_line_is_named(G_GNUC_UNUSED void **state)
{
	READS("x\r\n<<<<<<< HEAD\r\n", ":2: the mark of a merge conflict: resolve it first");
	READS("x\n\n=======", ":3: the mark of a merge conflict: resolve it first");
	READS("x\ny\0", ":2: a NUL byte: this is no text file");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_every_way_of_saving_reads_alike),
		cmocka_unit_test(test_a_bad_line_is_named),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
