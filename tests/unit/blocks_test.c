/* The live table, held against a plain hash table under seeded random use. */
#include "collector/daemon/heap/blocks.h"

#include "tests/unit/unit.h"

#define REGION_SIZE (UINT64_C(1) << BLOCKS_REGION_BITS)
#define HEAP_START UINT64_C(0x55d0a0000000)

enum { SEEDS = 3 };

struct trial {
	struct blocks blocks;
	GHashTable *model; /* struct block, by address */
	GRand *random;
};

/* The addresses that a trial uses: some places, evenly spaced, in each of some regions. */
struct layout {
	uint64_t start, region_stride;
	uint32_t regions, places, spacing;
};

static void trial_init(struct trial *trial, uint32_t seed)
{
	blocks_init(&trial->blocks);
	trial->model = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	trial->random = g_rand_new_with_seed(seed);
}

static uint32_t below(struct trial *trial, uint32_t limit)
{
	return g_rand_int(trial->random) % limit;
}

/* Mostly ordinary, but also at each limit of an entry's fields. */
static struct block random_block(struct trial *trial)
{
	static const uint64_t sizes[] = { 0,
					  BLOCKS_SIZE_LARGE - 1,
					  BLOCKS_SIZE_LARGE,
					  BLOCKS_SIZE_LARGE + 1,
					  UINT64_C(1) << 32,
					  (UINT64_C(1) << 47) + 5 };
	static const uint32_t accounts[] = { 1, UINT16_MAX + 1, BLOCKS_FREED - 1 };
	struct block block;

	block.size = below(trial, 8) ? below(trial, 4096) : sizes[below(trial, LENGTH(sizes))];
	block.account =
		below(trial, 8) ? 1 + below(trial, 1000) : accounts[below(trial, LENGTH(accounts))];
	return block;
}

static void assert_modelled(struct trial *trial, uint64_t address, struct block found)
{
	const struct block *expected = g_hash_table_lookup(trial->model, GSIZE_TO_POINTER(address));

	assert_int_equal(found.account, expected ? expected->account : 0);
	assert_int_equal(found.size, expected ? expected->size : 0);
}

static void check_put(struct trial *trial, uint64_t address)
{
	struct block block = random_block(trial);

	assert_modelled(trial, address, blocks_put(&trial->blocks, address, block));
	g_hash_table_insert(trial->model, GSIZE_TO_POINTER(address),
			    g_memdup2(&block, sizeof(block)));
}

static void check_take(struct trial *trial, uint64_t address)
{
	assert_modelled(trial, address, blocks_take(&trial->blocks, address));
	g_hash_table_remove(trial->model, GSIZE_TO_POINTER(address));
}

/* Every block that is left must still be there, once. */
static void trial_finish(struct trial *trial)
{
	guint count;
	g_autofree void **addresses = g_hash_table_get_keys_as_array(trial->model, &count);

	for (guint i = 0; i < count; i++) {
		check_take(trial, GPOINTER_TO_SIZE(addresses[i]));
		check_take(trial, GPOINTER_TO_SIZE(addresses[i]));
	}
	assert_int_equal(g_hash_table_size(trial->blocks.large_sizes), 0);
	blocks_deinit(&trial->blocks);
	g_hash_table_unref(trial->model);
	g_rand_free(trial->random);
}

/* The heap grows, shrinks and grows again, so that tables are rebuilt with freed entries in them.
 */
static void churn(struct trial *trial, struct layout layout)
{
	static const uint32_t put_percents[] = { 90, 10, 60 };

	for (size_t phase = 0; phase < LENGTH(put_percents); phase++) {
		for (int step = 0; step < 8000; step++) {
			uint64_t address = layout.start;

			address += below(trial, layout.regions) * layout.region_stride;
			address += (uint64_t)below(trial, layout.places) * layout.spacing;
			if (below(trial, 100) < put_percents[phase])
				check_put(trial, address);
			else
				check_take(trial, address);
		}
	}
}

/* In a large heap a sparse region gets a hashed table; in a small one, a direct table. */
static void enlarge_heap(struct trial *trial)
{
	for (uint64_t i = 1; i <= 300; i++)
		check_put(trial, HEAP_START / 2 + i * REGION_SIZE);
}

static void check_layout(struct layout layout)
{
	for (uint32_t seed = 0; seed < 2 * SEEDS; seed++) {
		struct trial trial;

		trial_init(&trial, seed);
		if (seed >= SEEDS)
			enlarge_heap(&trial);
		churn(&trial, layout);
		trial_finish(&trial);
	}
}

static void test_dense_blocks_are_found_at_any_alignment(G_GNUC_UNUSED void **state)
{
	static const uint32_t spacings[] = { 1, 8, 16, 32, 48 };

	for (size_t i = 0; i < LENGTH(spacings); i++)
		check_layout((struct layout){ HEAP_START, REGION_SIZE, .regions = 2, .places = 3000,
					      .spacing = spacings[i] });
}

static void test_scattered_blocks_are_found(G_GNUC_UNUSED void **state)
{
	check_layout((struct layout){ HEAP_START + 16, REGION_SIZE, .regions = 1000, .places = 16,
				      .spacing = 4096 });
}

static void test_addresses_that_differ_only_in_high_bits_stay_apart(G_GNUC_UNUSED void **state)
{
	check_layout((struct layout){ 0, UINT64_C(1) << 48, .regions = 256, .places = 8,
				      .spacing = 16 });
}

static void test_a_region_holds_a_block_at_every_byte(G_GNUC_UNUSED void **state)
{
	struct trial trial;

	trial_init(&trial, 0);
	for (uint64_t offset = 0; offset < REGION_SIZE; offset++)
		check_put(&trial, HEAP_START + offset);
	trial_finish(&trial);
}

static void test_a_wandering_heap_leaves_no_regions_behind(G_GNUC_UNUSED void **state)
{
	enum { LIVE_REGIONS = 20, STEPS = 3000 };
	struct trial trial;

	trial_init(&trial, 0);
	for (uint64_t step = 0; step < STEPS; step++) {
		check_put(&trial, HEAP_START + (step + LIVE_REGIONS) * REGION_SIZE);
		check_take(&trial, HEAP_START + step * REGION_SIZE);
		assert_in_range(trial.blocks.region_count, 1, 5 * LIVE_REGIONS);
	}
	trial_finish(&trial);
}

static uint64_t table_bytes(const struct blocks *blocks)
{
	uint64_t bytes = (blocks->mask + 1) * sizeof(struct block_region);

	for (uint64_t i = 0; i <= blocks->mask; i++)
		if (blocks->regions[i].entries)
			bytes += sizeof(struct block_entry) << (32 - blocks->regions[i].shift);
	return bytes;
}

static void test_a_block_in_a_large_heap_costs_at_most_48_bytes(G_GNUC_UNUSED void **state)
{
	/* A small heap may spend this much on direct tables, however few its blocks. */
	enum { ALLOWANCE = 4 << 20, COUNT = 300000 };
	static const uint64_t spacings[] = { 32, 48, 144, 176, 272, 1040, 4112 };

	for (size_t i = 0; i < LENGTH(spacings); i++) {
		struct blocks blocks;

		blocks_init(&blocks);
		for (uint64_t n = 0; n < COUNT; n++)
			blocks_put(&blocks, HEAP_START + n * spacings[i], (struct block){ 24, 1 });
		assert_in_range(table_bytes(&blocks), COUNT * sizeof(struct block_entry),
				COUNT * 48 + ALLOWANCE);
		blocks_deinit(&blocks);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_dense_blocks_are_found_at_any_alignment),
		cmocka_unit_test(test_scattered_blocks_are_found),
		cmocka_unit_test(test_addresses_that_differ_only_in_high_bits_stay_apart),
		cmocka_unit_test(test_a_region_holds_a_block_at_every_byte),
		cmocka_unit_test(test_a_wandering_heap_leaves_no_regions_behind),
		cmocka_unit_test(test_a_block_in_a_large_heap_costs_at_most_48_bytes),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
