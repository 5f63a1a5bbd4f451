/* What becomes of samples, stretches, slices and items when a capture is condensed. */
#include "collector/base/pairs.h"
#include "collector/capture/condense_job.h"
#include "collector/capture/items.h"

void condense_survey_history(const struct capture *part, void *data)
{
	struct job *job = data;

	for (uint32_t i = 0; i < part->slice_count; i++)
		heap_digest_survey(job_heap(job, 0), &part->slices[i]);
	for (uint32_t i = 0; i < part->pool_slice_count; i++)
		heap_digest_survey(job_heap(job, part->pool_slices[i].pool), &part->pool_slices[i]);
}

static void add_to_sum(struct job *job, struct capture_stretch part)
{
	part.account = job_map_index(job, CAPTURE_ACCOUNT, part.account);

	void *key = pairs_key(part.event, part.account);
	struct capture_stretch *sum = g_hash_table_lookup(job->sums, key);

	if (sum)
		capture_stretch_add(sum, &part);
	else
		g_hash_table_insert(job->sums, key, g_memdup2(&part, sizeof(part)));
}

static void write_costs(struct job *job, const struct capture *part)
{
	for (uint32_t i = 1; i < part->sample_count; i++) {
		const struct capture_sample *sample = &part->samples[i];

		if (job_is_past(job, sample->time_ns))
			add_to_sum(job, (struct capture_stretch){ .start_ns = sample->time_ns,
								  .weight = sample->weight,
								  .count = 1,
								  .account = sample->account,
								  .event = sample->event });
		else
			job_put(job, CAPTURE_SAMPLE, sample);
	}
	for (uint32_t i = 1; i < part->stretch_count; i++) {
		const struct capture_stretch *stretch = &part->stretches[i];

		if (job_is_past(job, stretch->start_ns + stretch->length_ns))
			add_to_sum(job, *stretch);
		else
			job_put(job, CAPTURE_STRETCH, stretch);
	}
}

static void write_item(struct job *job, const struct capture_item *item)
{
	const struct capture *capture = job->capture;
	uint32_t process = capture->images[capture->threads[item->thread].image].process;

	if (!job_is_past(job, item->end_ns)) {
		if (item->kind == ITEM_COUNTER)
			item_digest_write_level(job->items, process, item->name);
		job_put(job, CAPTURE_ITEM, item);
	} else if (item->kind == ITEM_COUNTER && !job->is_folded[process]) {
		item_digest_add_level(job->items, process, item);
	} else {
		item_digest_add(job->items, item);
	}
}

static void write_items(struct job *job, const struct capture_batch *batch)
{
	struct capture_items items;

	if (job->condensing->starts_period && !(batch->kinds & 1u << ITEM_COUNTER))
		return;
	capture_items_begin(&items, batch);
	for (struct capture_item item; capture_items_next(&items, &item);)
		write_item(job, &item);
}

static void write_slice(struct job *job, const struct capture_slice *slice)
{
	struct heap_digest *heap = job_heap(job, slice->pool);
	struct capture_rows rows = capture_rows_begin(slice);

	if (heap_digest_add(heap, slice))
		return;
	heap_digest_write(heap);
	for (struct capture_heap_row row; capture_rows_next(&rows, &row);)
		job_put(job, CAPTURE_HEAP_ROW, &row);
	job_put(job, CAPTURE_SLICE, slice);
}

void condense_write_history(const struct capture *part, void *data)
{
	struct job *job = data;

	if (!job->condensing->starts_period)
		write_costs(job, part);
	for (uint32_t i = 0; i < part->batch_count; i++)
		write_items(job, &part->batches[i]);
	for (uint32_t i = 0; i < part->slice_count; i++)
		write_slice(job, &part->slices[i]);
	for (uint32_t i = 0; i < part->pool_slice_count; i++)
		write_slice(job, &part->pool_slices[i]);
	capture_writer_flush_if_large(job->condensing->to);
}

void condense_write_sums(struct job *job)
{
	GHashTableIter iterator;

	for (uint32_t pool = 0; pool < job->capture->pool_count; pool++)
		heap_digest_write(job_heap(job, pool));
	g_hash_table_iter_init(&iterator, job->sums);
	for (void *sum; g_hash_table_iter_next(&iterator, NULL, &sum);)
		capture_add_stretch(job->condensing->to, sum);
	item_digest_write(job->items);
}
