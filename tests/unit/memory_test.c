/* The books of mappings, the reading of smaps, the overlay of pages, and the choice of scans. */
#include "collector/daemon/memory/page_owners.h"
#include "collector/daemon/memory/peak_gauge.h"

#include "tests/unit/unit.h"

#define PAGE UINT64_C(4096)
#define MIB (UINT64_C(1) << 20)
#define MS UINT64_C(1000000)
#define HEAP UINT64_C(0x55d0a0000000)

static void test_mappings_agree_with_a_table_of_pages(G_GNUC_UNUSED void **state)
{
	enum { PAGES = 200, SITES = 5 };
	g_autoptr(GRand) random = g_rand_new_with_seed(1);
	g_autoptr(GArray) removed = g_array_new(FALSE, FALSE, sizeof(struct mapped_range));
	struct ledger ledger = { 0 };
	struct mappings mappings;
	uint32_t owners[PAGES] = { 0 };
	uint64_t peak_bytes = 0;

	tree_mappings_init(&ledger.mappings);
	mappings_init(&mappings, &ledger, NULL);
	for (int step = 0; step < 5000; step++) {
		uint32_t first = g_rand_int(random) % PAGES,
			 site = g_rand_int(random) % (2 * SITES);
		uint32_t end = first + g_rand_int(random) % MIN(PAGES - first + 1, 30);
		struct address_range range = { HEAP + first * PAGE, HEAP + end * PAGE };
		uint32_t listed[PAGES] = { 0 };
		uint64_t bytes = 0;

		g_array_set_size(removed, 0);
		if (site && site < SITES)
			mappings_add(&mappings, range,
				     (struct capture_account){ .thread = 1, .node = site }, 0);
		else
			mappings_remove(&mappings, range, removed);
		if (!site)
			mappings_restore(&mappings, removed, 0);
		while (site && first < end)
			owners[first++] = site < SITES ? site : 0;

		g_autoptr(GArray) list = mappings_list(&mappings);

		for (guint i = 0; i < list->len; i++) {
			struct mapped_range mapped = g_array_index(list, struct mapped_range, i);

			bytes += mapped.end - mapped.start;
			for (; mapped.start < mapped.end; mapped.start += PAGE)
				listed[(mapped.start - HEAP) / PAGE] = mapped.site->node;
		}
		peak_bytes = MAX(peak_bytes, bytes);
		assert_memory_equal(listed, owners, sizeof(owners));
		assert_int_equal(mappings.height.bytes, bytes);
		assert_int_equal(ledger.mappings.height.peak_bytes, peak_bytes);
	}
	mappings_set_counted(&mappings, false, 0);
	assert_int_equal(ledger.mappings.height.bytes, 0);
	mappings_deinit(&mappings);
	tree_mappings_deinit(&ledger.mappings);
}

static void test_a_fork_child_has_the_mappings_of_its_instant(G_GNUC_UNUSED void **state)
{
	struct ledger ledger = { 0 };
	struct mappings parent, child;

	tree_mappings_init(&ledger.mappings);
	mappings_init(&parent, &ledger, NULL);
	parent.call = 1;
	mappings_add(&parent, (struct address_range){ HEAP, HEAP + 8 * PAGE },
		     (struct capture_account){ .thread = 1, .node = 1 }, 0);
	parent.call = 2;
	mappings_remove(&parent, (struct address_range){ HEAP, HEAP + PAGE }, NULL);
	parent.call = 3;
	mappings_add(&parent, (struct address_range){ HEAP + 4 * PAGE, HEAP + MIB },
		     (struct capture_account){ .thread = 1, .node = 2 }, 0);
	mappings_init(&child, &ledger, NULL);
	mappings_inherit(&child, &parent, 2, 0);
	assert_int_equal(child.height.peak_bytes, 7 * PAGE);
	assert_int_equal(ledger.mappings.height.peak_bytes, MIB - PAGE);
	mappings_deinit(&child);
	mappings_deinit(&parent);
	tree_mappings_deinit(&ledger.mappings);
}

static void test_areas_are_told_by_name_and_by_their_neighbours(G_GNUC_UNUSED void **state)
{
	static char text[] =
		"400000-401000 rw-p 00002000 fe:00 77    /bin/a b [heap]\n"
		"Rss:   8 kB\nPss:  6 kB\nPss_Dirty: 4 kB\nPrivate_Clean: 4 kB\n"
		"Private_Dirty: 12 kB\nAnonymous: 4 kB\nAnonHugePages: 2048 kB\n"
		"401000-409000 rw-p 00000000 00:00 0 \n"
		"500000-600000 rw-p 00000000 00:00 0     [heap]\n"
		"500000-700000 rw-p 00000000 00:00 0     [heap]\n"
		"7f0000000000-7f0000021000 rw-p 00000000 00:00 0 \n"
		"7f0000021000-7f0004000000 ---p 00000000 00:00 0 \n"
		"7f0004001000-7f0004002000 ---p 00000000 00:00 0 \n"
		"7f0004002000-7f0004802000 rw-p 00000000 00:00 0 \n"
		"7f0004802000-7f0004812000 rw-s 00400000 00:01 9 /memfd:prof 1f prof-2e /tmp/s (deleted)\n"
		"7f0008000000-7f0008100000 rw-p 00000000 00:00 0 \n";
	static const enum area_kind kinds[] = { AREA_FILE,	AREA_STATIC_DATA, AREA_LIBC_HEAP,
						AREA_LIBC_HEAP, AREA_ANONYMOUS,	  AREA_ANONYMOUS,
						AREA_STACK,	AREA_RINGS,	  AREA_ANONYMOUS };
	g_autoptr(GArray) areas = g_array_new(FALSE, FALSE, sizeof(struct area));
	FILE *smaps = fmemopen(text, strlen(text), "r");

	assert_int_equal(page_map_parse_areas(smaps, UINT64_MAX, areas), PAGE_MAP_READ);
	fclose(smaps);
	assert_int_equal(areas->len, LENGTH(kinds));
	for (guint i = 0; i < areas->len; i++)
		assert_int_equal(g_array_index(areas, struct area, i).kind, kinds[i]);

	const struct area *file = &g_array_index(areas, struct area, 0);

	assert_int_equal(file->resident_bytes, 8 << 10);
	assert_int_equal(file->proportional_bytes, 6 << 10);
	assert_int_equal(file->private_bytes, 16 << 10);
	assert_int_equal(file->anonymous_bytes, 4 << 10);
}

static void test_a_scan_stops_at_its_deadline(G_GNUC_UNUSED void **state)
{
	g_autoptr(GArray) areas = g_array_new(FALSE, FALSE, sizeof(struct area));
	g_autoptr(GArray) solids = g_array_new(FALSE, FALSE, sizeof(struct address_range));
	g_autoptr(GArray) runs = g_array_new(FALSE, FALSE, sizeof(struct page_run));
	struct page_request request = { (uint32_t)getpid(), areas, solids, .deadline_ns = 0 };

	assert_int_equal(page_map_read_areas(request.pid, UINT64_MAX, areas), PAGE_MAP_READ);
	assert_int_equal(page_map_read_runs(&request, runs), PAGE_MAP_LATE);
}

/* The bytes of each kind in a libc heap of `size`, all resident but its second page. */
static bool split_heap(const struct blocks *blocks, uint64_t size, uint64_t budget,
		       uint64_t bytes[CAPTURE_HOLDING_KINDS][3])
{
	g_autoptr(GArray) areas = g_array_new(FALSE, FALSE, sizeof(struct area));
	g_autoptr(GArray) runs = g_array_new(FALSE, FALSE, sizeof(struct page_run));
	g_autoptr(GArray) claims = g_array_new(FALSE, FALSE, sizeof(struct claim));
	g_autoptr(GArray) holdings = g_array_new(FALSE, FALSE, sizeof(struct capture_holding));
	struct page_run resident[] = { { HEAP, HEAP + PAGE, PAGE },
				       { HEAP + 2 * PAGE, HEAP + size, size - 2 * PAGE } };
	struct page_evidence evidence = { 1,
					  areas,
					  runs,
					  .claims = claims,
					  .blocks = blocks,
					  .account_count = 3,
					  .block_budget = budget };
	uint64_t profiler_bytes = 0, total = 0;

	g_array_append_vals(areas, &(struct area){ HEAP, HEAP + size, .kind = AREA_LIBC_HEAP }, 1);
	g_array_append_vals(runs, resident, LENGTH(resident));

	bool is_sampled = page_owners_find(&evidence, holdings, &profiler_bytes);

	for (guint i = 0; i < holdings->len; i++) {
		struct capture_holding holding = g_array_index(holdings, struct capture_holding, i);

		bytes[holding.kind][holding.account] += holding.bytes;
		total += holding.bytes;
	}
	assert_int_equal(total, size - PAGE);
	return is_sampled;
}

static void test_each_resident_byte_has_one_owner(G_GNUC_UNUSED void **state)
{
	uint64_t bytes[CAPTURE_HOLDING_KINDS][3] = { 0 };
	struct blocks blocks;

	blocks_init(&blocks);
	blocks_put(&blocks, HEAP, (struct block){ 24, 1 });
	blocks_put(&blocks, HEAP + 32, (struct block){ 100000, 1 });
	blocks_put(&blocks, HEAP + 200000, (struct block){ 48, 2 });
	assert_false(split_heap(&blocks, MIB, UINT64_MAX, bytes));
	assert_int_equal(bytes[CAPTURE_HOLDING_LIVE][1], 32 + 100000 - PAGE);
	assert_int_equal(bytes[CAPTURE_HOLDING_PINNED][2], 200000 - 100032);
	assert_int_equal(bytes[CAPTURE_HOLDING_LIVE][2], 48);
	assert_int_equal(bytes[CAPTURE_HOLDING_KEPT][0], MIB - 200048);
	blocks_deinit(&blocks);
}

static void test_a_sample_of_the_blocks_stands_for_all(G_GNUC_UNUSED void **state)
{
	uint64_t bytes[CAPTURE_HOLDING_KINDS][3] = { 0 };
	struct blocks blocks;

	blocks_init(&blocks);
	for (uint64_t offset = 0; offset < 200 * MIB; offset += 512)
		blocks_put(&blocks, HEAP + offset,
			   (struct block){ 500, offset < 150 * MIB ? 1 : 2 });
	assert_true(split_heap(&blocks, 200 * MIB, 200000, bytes));
	assert_in_range(bytes[CAPTURE_HOLDING_LIVE][1], 140 * MIB, 160 * MIB);
	assert_in_range(bytes[CAPTURE_HOLDING_LIVE][2], 40 * MIB, 60 * MIB);
	blocks_deinit(&blocks);
}

static enum scan_urge read_mib(struct peak_gauge *gauge, uint64_t ms, uint64_t resident,
			       uint64_t live, enum scan_wish wish)
{
	return peak_gauge_read(gauge, (struct gauge_reading){ ms * MS, resident * MIB, live * MIB,
							      live * MIB, wish });
}

/* Returns whether it is kept. */
static bool offer(struct peak_gauge *gauge, enum capture_holding_kind kind, uint64_t count)
{
	struct page_split split = { g_array_new(FALSE, FALSE, sizeof(struct capture_holding)),
				    .bytes = gauge->latest.resident_bytes };
	struct capture_holding holding = { .kind = kind, .bytes = split.bytes, .count = count };

	g_array_append_val(split.holdings, holding);
	peak_gauge_offer(gauge, &split);

	bool is_kept = !split.holdings;

	page_split_clear(&split);
	return is_kept;
}

static void test_scans_are_due_at_growth_rest_and_turn(G_GNUC_UNUSED void **state)
{
	struct peak_gauge gauge = { 0 };

	assert_int_equal(read_mib(&gauge, 1, 100, 100, SCAN_NOT_WISHED), URGE_GROWING);
	assert_true(offer(&gauge, CAPTURE_HOLDING_LIVE, 1));
	assert_int_equal(read_mib(&gauge, 2, 110, 110, SCAN_NOT_WISHED), URGE_NONE);
	assert_int_equal(read_mib(&gauge, 20, 110, 110, SCAN_NOT_WISHED), URGE_RESTING);
	assert_int_equal(read_mib(&gauge, 21, 115, 105, SCAN_NOT_WISHED), URGE_TURNING);
	assert_true(offer(&gauge, CAPTURE_HOLDING_LIVE, 1));
	assert_int_equal(read_mib(&gauge, 22, 116, 105, SCAN_BEFORE_RELEASE), URGE_NONE);
	assert_int_equal(read_mib(&gauge, 23, 116, 105, SCAN_BEFORE_END), URGE_WAITING);
	assert_int_equal(read_mib(&gauge, 30, 115, 5, SCAN_NOT_WISHED), URGE_NONE);
	assert_int_equal(read_mib(&gauge, 200, 115, 5, SCAN_NOT_WISHED), URGE_RESTING);
	assert_int_equal(read_mib(&gauge, 201, 50, 5, SCAN_BEFORE_END), URGE_NONE);
	assert_false(offer(&gauge, CAPTURE_HOLDING_LIVE, 1));
	page_split_clear(&gauge.best);
}

static void test_a_heap_freed_on_the_way_out_is_not_the_answer(G_GNUC_UNUSED void **state)
{
	struct peak_gauge gauge = { 0 };

	read_mib(&gauge, 1, 90, 90, SCAN_NOT_WISHED);
	offer(&gauge, CAPTURE_HOLDING_LIVE, 1);
	read_mib(&gauge, 2, 100, 100, SCAN_NOT_WISHED);
	assert_int_equal(read_mib(&gauge, 3, 100, 0, SCAN_BEFORE_END), URGE_WAITING);
	assert_false(offer(&gauge, CAPTURE_HOLDING_PINNED, 2));
	assert_true(offer(&gauge, CAPTURE_HOLDING_PINNED, 20000));
	page_split_clear(&gauge.best);
}

/* Returns how much is pinned in the end, if the pins are last seen live at that size. */
static uint64_t pinned_at_exit(uint64_t resident_with_pins)
{
	struct peak_gauge gauge = { 0 };
	uint64_t bytes = 0;

	read_mib(&gauge, 1, 200, 200, SCAN_NOT_WISHED);
	offer(&gauge, CAPTURE_HOLDING_LIVE, 1);
	read_mib(&gauge, 2, 200, 2, SCAN_NOT_WISHED);
	assert_int_equal(read_mib(&gauge, 3, 210, 2, SCAN_NOT_WISHED), URGE_TURNING);
	offer(&gauge, CAPTURE_HOLDING_PINNED, 50000);
	read_mib(&gauge, 4, resident_with_pins, 2, SCAN_NOT_WISHED);
	read_mib(&gauge, 5, 300, 0, SCAN_BEFORE_END);
	assert_true(offer(&gauge, CAPTURE_HOLDING_KEPT, 0));
	for (guint i = 0; i < gauge.best.holdings->len; i++) {
		struct capture_holding holding =
			g_array_index(gauge.best.holdings, struct capture_holding, i);

		bytes += holding.kind == CAPTURE_HOLDING_PINNED ? holding.bytes : 0;
	}
	page_split_clear(&gauge.best);
	return bytes;
}

static void test_pins_that_lasted_until_the_peak_are_kept(G_GNUC_UNUSED void **state)
{
	assert_int_equal(pinned_at_exit(295), 210 * MIB);
	assert_int_equal(pinned_at_exit(220), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_mappings_agree_with_a_table_of_pages),
		cmocka_unit_test(test_a_fork_child_has_the_mappings_of_its_instant),
		cmocka_unit_test(test_areas_are_told_by_name_and_by_their_neighbours),
		cmocka_unit_test(test_a_scan_stops_at_its_deadline),
		cmocka_unit_test(test_each_resident_byte_has_one_owner),
		cmocka_unit_test(test_a_sample_of_the_blocks_stands_for_all),
		cmocka_unit_test(test_scans_are_due_at_growth_rest_and_turn),
		cmocka_unit_test(test_a_heap_freed_on_the_way_out_is_not_the_answer),
		cmocka_unit_test(test_pins_that_lasted_until_the_peak_are_kept),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
