/* Mappings that overlap in every way, held against a table of pages. */
#include "collector/sampling/address_space.h"

#include "tests/unit/unit.h"

enum { PAGES = 64, PAGE = 4096, SEEDS = 50, STEPS = 60 };

struct page {
	uint64_t inode, offset; /* the first is 0 where nothing is mapped */
};

static struct code_file find_file(G_GNUC_UNUSED void *context, G_GNUC_UNUSED uint32_t pid,
				  const struct mapped_file *file)
{
	assert_string_equal(file->path, "/lib/a.so");
	return (struct code_file){ (struct module *)file->inode, NULL };
}

static void map_at_random(GRand *random, struct address_space *space, struct page *pages,
			  uint64_t inode)
{
	int first = g_rand_int_range(random, 0, PAGES),
	    end = g_rand_int_range(random, first, PAGES);
	uint64_t offset = (uint64_t)g_rand_int_range(random, 0, 1000) * PAGE;

	address_space_map(space, (uint64_t)first * PAGE, (uint64_t)(end - first) * PAGE, offset,
			  &(struct mapped_file){ .inode = inode, .path = "/lib/a.so (deleted)" });
	for (int i = first; i < end; i++)
		pages[i] = (struct page){ inode, offset + (uint64_t)(i - first) * PAGE };
}

static void assert_same(struct address_space *space, const struct page *pages)
{
	for (uint64_t i = 0; i < 2 * (uint64_t)PAGES; i++) {
		uint64_t within = i % 2 * (PAGE - 1);
		struct code_address found = { 0 };

		assert_int_equal(address_space_find(space, i / 2 * PAGE + within, &found),
				 pages[i / 2].inode != 0);
		assert_int_equal((uintptr_t)found.file.module, pages[i / 2].inode);
		if (found.file.module)
			assert_int_equal(found.address, pages[i / 2].offset + within);
	}
}

static void test_the_latest_mapping_wins_and_a_fork_goes_its_own_way(G_GNUC_UNUSED void **state)
{
	for (uint32_t seed = 0; seed < SEEDS; seed++) {
		g_autoptr(GRand) random = g_rand_new_with_seed(seed);
		struct address_space *spaces[2] = { address_space_new(
			1, NULL, (struct file_finder){ find_file, NULL }) };
		struct page pages[2][PAGES] = { 0 };

		for (uint64_t step = 1; step <= STEPS; step++) {
			int which = spaces[1] && g_rand_boolean(random);

			map_at_random(random, spaces[which], pages[which], step);
			if (step == STEPS / 2) {
				spaces[1] = address_space_new(
					2, spaces[0], (struct file_finder){ find_file, NULL });
				memcpy(pages[1], pages[0], sizeof(pages[0]));
			}
			for (int i = 0; i < 2 && spaces[i]; i++)
				assert_same(spaces[i], pages[i]);
		}
		address_space_free(spaces[0]);
		address_space_free(spaces[1]);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_the_latest_mapping_wins_and_a_fork_goes_its_own_way),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
