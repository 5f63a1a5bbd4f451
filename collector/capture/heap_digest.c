#include "collector/capture/heap_digest.h"

#include "collector/base/cost.h"
#include "collector/base/order.h"

enum { BEFORE_PEAK, AT_PEAK, AFTER_PEAK, PARTS };

/* An image of the old file. Slices are counted from 1. */
struct surveyed {
	uint32_t first_slice, last_slice, peak_slice;
	uint64_t peak_bytes;
	bool is_counted; /* at the border */
};

/* What an image of the new file did in one part. */
struct image_sum {
	struct capture_heap_image entry;
	int64_t net;
	bool is_listed, has_own_peak;
};

struct row_sum {
	struct capture_heap_row row;
	uint64_t allocs_by_size[CAPTURE_SIZE_CLASSES];
	uint32_t image;
};

struct part {
	struct capture_slice slice;
	bool has_slices;
	GHashTable *rows; /* by new account */
	struct image_sum *images;
};

struct heap_digest {
	struct condensing *condensing;
	GArray *surveyed;
	uint32_t slice, past_count, peak_slice;
	uint64_t peak_bytes;

	const struct capture *capture;
	const bool *is_folded;
	uint32_t image_count;
	uint32_t *last_images; /* by process */
	uint32_t *highest;     /* by new image, the old one with the highest peak */
	struct part parts[PARTS];
	bool is_written;
};

struct heap_digest *heap_digest_new(struct condensing *condensing, uint32_t pool)
{
	struct heap_digest *digest = g_new0(struct heap_digest, 1);

	digest->condensing = condensing;
	digest->surveyed = g_array_new(FALSE, TRUE, sizeof(struct surveyed));
	for (struct part *part = digest->parts; part < digest->parts + PARTS; part++) {
		part->rows = g_hash_table_new_full(NULL, NULL, NULL, g_free);
		part->slice.pool = pool;
	}
	return digest;
}

void heap_digest_free(struct heap_digest *digest)
{
	for (struct part *part = digest->parts; part < digest->parts + PARTS; part++) {
		g_hash_table_unref(part->rows);
		g_free(part->images);
	}
	g_array_unref(digest->surveyed);
	g_free(digest->last_images);
	g_free(digest->highest);
	g_free(digest);
}

static struct surveyed *surveyed_of(const struct heap_digest *digest, uint32_t image)
{
	if (image >= digest->surveyed->len)
		g_array_set_size(digest->surveyed, image + 1);
	return &g_array_index(digest->surveyed, struct surveyed, image);
}

void heap_digest_survey(struct heap_digest *digest, const struct capture_slice *slice)
{
	struct condensing *condensing = digest->condensing;
	bool is_past = condensing->starts_period || (digest->past_count == digest->slice &&
						     slice->end_ns <= condensing->border_ns);

	digest->slice++;
	if (!is_past) {
		condensing->border_ns = MIN(condensing->border_ns, slice->start_ns);
	} else if (!digest->past_count++ || slice->peak_bytes > digest->peak_bytes) {
		digest->peak_slice = digest->slice;
		digest->peak_bytes = slice->peak_bytes;
	}
	for (uint32_t i = 0; i < slice->image_count; i++) {
		const struct capture_heap_image *entry = &slice->images[i];
		struct surveyed *image = surveyed_of(digest, entry->image);

		image->first_slice = image->first_slice ?: digest->slice;
		image->last_slice = digest->slice;
		if (!is_past)
			continue;
		image->is_counted = entry->counted_at_end;
		if (!image->peak_slice || entry->peak_bytes > image->peak_bytes) {
			image->peak_slice = digest->slice;
			image->peak_bytes = entry->peak_bytes;
		}
	}
}

bool heap_digest_needs(const struct heap_digest *digest, uint32_t index)
{
	const struct surveyed *image = surveyed_of(digest, index);

	return image->is_counted || image->last_slice > digest->past_count ||
	       (digest->peak_bytes && image->first_slice <= digest->peak_slice &&
		digest->peak_slice <= image->last_slice);
}

static uint32_t new_index(const struct heap_digest *digest, enum capture_kind kind, uint32_t index)
{
	return digest->condensing->result.indexes[kind][index];
}

void heap_digest_prepare(struct heap_digest *digest, const struct capture *capture,
			 const bool *is_folded)
{
	digest->capture = capture;
	digest->is_folded = is_folded;
	digest->slice = 0;
	digest->image_count = capture_writer_count(digest->condensing->to, CAPTURE_IMAGE) + 1;
	digest->highest = g_new0(uint32_t, digest->image_count);
	digest->last_images = g_new0(uint32_t, capture->process_count);
	for (uint32_t i = 1; i < capture->image_count; i++)
		digest->last_images[capture->images[i].process] = i;
	surveyed_of(digest, capture->image_count);
	for (uint32_t i = 1; i < capture->image_count && !digest->condensing->starts_period; i++) {
		uint32_t *highest = &digest->highest[new_index(digest, CAPTURE_IMAGE, i)];

		if (surveyed_of(digest, i)->peak_bytes > surveyed_of(digest, *highest)->peak_bytes)
			*highest = i;
	}
	for (struct part *part = digest->parts; part < digest->parts + PARTS; part++)
		part->images = g_new0(struct image_sum, digest->image_count);
}

static struct part *part_of_slice(struct heap_digest *digest, uint32_t slice)
{
	if (digest->condensing->starts_period || slice < digest->peak_slice)
		return &digest->parts[BEFORE_PEAK];
	return &digest->parts[slice == digest->peak_slice ? AT_PEAK : AFTER_PEAK];
}

/* A folded image is never part of the tree's heap, so all that it did can go in one place. */
static struct part *part_of_image(struct heap_digest *digest, uint32_t image, uint32_t slice)
{
	return digest->is_folded[digest->capture->images[image].process] ?
		       &digest->parts[BEFORE_PEAK] :
		       part_of_slice(digest, slice);
}

/* The blocks of a program that has ended were live in its own period. */
static bool is_left_behind(const struct heap_digest *digest, uint32_t image)
{
	const struct capture *capture = digest->capture;
	const struct capture_image *entry = &capture->images[image];

	/* One that is calling exec may yet fail to, and come back. */
	return !new_index(digest, CAPTURE_IMAGE, image) ||
	       (digest->condensing->starts_period && !surveyed_of(digest, image)->is_counted &&
		(capture->processes[entry->process].ended ||
		 digest->last_images[entry->process] != image));
}

static void add_row(struct heap_digest *digest, const struct capture_heap_row *row)
{
	const struct capture *capture = digest->capture;
	uint32_t old_thread = capture->accounts[row->account].thread;
	uint32_t old_image = capture->threads[old_thread].image;
	uint32_t image = new_index(digest, CAPTURE_IMAGE, old_image);
	void *account = GUINT_TO_POINTER(new_index(digest, CAPTURE_ACCOUNT, row->account));
	uint32_t peak_slice = surveyed_of(digest, old_image)->peak_slice;
	struct part *part = part_of_image(digest, old_image, digest->slice);

	if (!account || !new_index(digest, CAPTURE_THREAD, old_thread) ||
	    is_left_behind(digest, old_image))
		return;

	struct row_sum *sum = g_hash_table_lookup(part->rows, account);

	if (!sum) {
		g_hash_table_insert(part->rows, account, sum = g_new0(struct row_sum, 1));
		sum->row.account = GPOINTER_TO_UINT(account);
		sum->image = image;
	}
	sum->row.allocs += row->allocs;
	sum->row.alloc_bytes += row->alloc_bytes;
	cost_add(&sum->row.frees, row->frees);
	cost_add(&sum->row.freed_bytes, row->freed_bytes);
	cost_add(&sum->row.temp_allocs, row->temp_allocs);
	cost_add(&sum->row.net_at_tree_peak, row->net_at_tree_peak);
	for (unsigned i = 0; i < CAPTURE_SIZE_CLASSES; i++)
		sum->allocs_by_size[i] += row->allocs_by_size[i];
	if (digest->highest[image] == old_image && digest->slice <= peak_slice)
		cost_add(&sum->row.net_at_image_peak,
			 digest->slice < peak_slice ? row_net_bytes(row) : row->net_at_image_peak);
	cost_add(&part->images[image].net, row_net_bytes(row));
}

static void add_image(struct heap_digest *digest, const struct capture_heap_image *entry)
{
	const struct surveyed *surveyed = surveyed_of(digest, entry->image);
	uint32_t image = new_index(digest, CAPTURE_IMAGE, entry->image);
	struct image_sum *sum = &part_of_image(digest, entry->image, digest->slice)->images[image];

	if (is_left_behind(digest, entry->image))
		return;
	sum->is_listed = true;
	sum->entry.image = image;
	sum->entry.counted_at_peak = entry->counted_at_peak;
	sum->entry.counted_at_end =
		entry->counted_at_end &&
		!digest->is_folded[digest->capture->images[entry->image].process];
	if (digest->highest[image] == entry->image && digest->slice == surveyed->peak_slice) {
		sum->has_own_peak = true;
		sum->entry.peak_bytes = entry->peak_bytes;
	}
}

bool heap_digest_add(struct heap_digest *digest, const struct capture_slice *slice)
{
	if (++digest->slice > digest->past_count)
		return false;

	struct part *part = part_of_slice(digest, digest->slice);
	struct capture_rows rows = capture_rows_begin(slice);

	for (struct capture_heap_row row; capture_rows_next(&rows, &row);)
		add_row(digest, &row);
	for (uint32_t i = 0; i < slice->image_count; i++)
		add_image(digest, &slice->images[i]);
	if (!part->has_slices)
		part->slice.start_ns = slice->start_ns;
	part->has_slices = true;
	part->slice.end_ns = slice->end_ns;
	part->slice.end_bytes = slice->end_bytes;
	return true;
}

/* A row counts sizes in 32 bits, so a sum of days may take several. */
static void write_row(struct capture_writer *writer, struct row_sum *sum)
{
	for (bool has_more = true; has_more;
	     sum->row = (struct capture_heap_row){ .account = sum->row.account }) {
		has_more = false;
		for (unsigned i = 0; i < CAPTURE_SIZE_CLASSES; i++) {
			sum->row.allocs_by_size[i] =
				(uint32_t)MIN(sum->allocs_by_size[i], UINT32_MAX);
			sum->allocs_by_size[i] -= sum->row.allocs_by_size[i];
			has_more |= sum->allocs_by_size[i] != 0;
		}
		capture_add_row(writer, &sum->row);
	}
}

/* Frees below zero make blocks live without counting them as allocated again. */
static void write_carried_row(struct capture_writer *writer, struct capture_heap_row row)
{
	row.frees = cost_difference(row.frees, (int64_t)row.allocs);
	row.freed_bytes = cost_difference(0, row_net_bytes(&row));
	row.allocs = row.alloc_bytes = 0;
	row.temp_allocs = 0;
	if (row.frees || row.freed_bytes)
		capture_add_row(writer, &row);
}

static int compare_accounts(const void *left, const void *right)
{
	const struct row_sum *a = left, *b = right;

	return ORDER(a->row.account, b->row.account);
}

static void write_rows(const struct heap_digest *digest, const struct part *part, bool rises)
{
	g_autoptr(GList) sums = g_list_sort(g_hash_table_get_values(part->rows), compare_accounts);

	for (const GList *link = sums; link; link = link->next) {
		struct row_sum *sum = link->data;
		const struct image_sum *image = &part->images[sum->image];

		if (part != &digest->parts[AT_PEAK])
			sum->row.net_at_tree_peak = rises ? row_net_bytes(&sum->row) : 0;
		if (!image->has_own_peak)
			sum->row.net_at_image_peak = image->net > 0 ? row_net_bytes(&sum->row) : 0;
		if (digest->condensing->starts_period)
			write_carried_row(digest->condensing->to, sum->row);
		else
			write_row(digest->condensing->to, sum);
	}
}

struct level {
	int64_t bytes;
	bool is_counted;
};

/* Where no true peak lies in a part, its higher end stands in. `levels[0]` is the tree's. */
static void write_part(const struct heap_digest *digest, struct part *part, struct level *levels)
{
	g_autoptr(GArray) entries = g_array_new(FALSE, FALSE, sizeof(struct capture_heap_image));
	bool is_peak = part == &digest->parts[AT_PEAK];
	bool rises = (int64_t)part->slice.end_bytes > levels[0].bytes;

	for (uint32_t i = 1; i < digest->image_count; i++) {
		struct image_sum sum = part->images[i];

		if (!sum.is_listed)
			continue;
		if (!sum.has_own_peak)
			sum.entry.peak_bytes = (uint64_t)cost_sum(levels[i].bytes, MAX(sum.net, 0));
		if (!is_peak)
			sum.entry.counted_at_peak =
				rises ? sum.entry.counted_at_end : levels[i].is_counted;
		levels[i] = (struct level){ cost_sum(levels[i].bytes, sum.net),
					    sum.entry.counted_at_end };
		g_array_append_val(entries, sum.entry);
	}
	if (!entries->len)
		return;
	write_rows(digest, part, rises);
	part->slice.peak_bytes = is_peak ? digest->peak_bytes :
					   MAX(part->slice.end_bytes, (uint64_t)levels[0].bytes);
	part->slice.images = (const void *)entries->data;
	part->slice.image_count = entries->len;
	if (digest->condensing->starts_period)
		part->slice.start_ns = part->slice.end_ns = 0;
	capture_add_slice(digest->condensing->to, &part->slice);
	levels[0].bytes = (int64_t)part->slice.end_bytes;
}

void heap_digest_write(struct heap_digest *digest)
{
	if (digest->is_written)
		return;

	g_autofree struct level *levels = g_new0(struct level, digest->image_count);

	for (struct part *part = digest->parts; part < digest->parts + PARTS; part++)
		write_part(digest, part, levels);
	digest->is_written = true;
}
