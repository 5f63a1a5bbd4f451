#include "collector/daemon/memory/page_owners.h"

#include "collector/capture/records.h"
#include "collector/daemon/heap/block_walk.h"

/* Between two of glibc's blocks, less than its smallest chunk and a header is only padding. */
#define LIBC_PADDING_MAX 39
/* Other allocators give back a run of pages once it is empty, and no such run is longer. */
#define SLAB_MAX (64u << 10)
/* With less than this share inherited, a fork child's free memory can be told. */
#define INHERITED_SHARE 8

/* Whose a stretch of addresses is, apart from the blocks in it. */
enum ground {
	GROUND_UNKNOWN,
	GROUND_LIBC_HEAP,
	GROUND_ALLOCATOR,
	GROUND_PROGRAM,
	GROUND_STACK,
	GROUND_FILE,
	GROUND_PROFILER,
};

struct stretch {
	uint64_t start, end, area_end;
	enum ground ground;
	uint32_t account;
	bool is_repeat;
};

struct tally {
	GArray *holdings;
	uint32_t *indexes[CAPTURE_HOLDING_KINDS]; /* by account: in `holdings`, plus one */
	uint64_t bytes;
};

struct overlay {
	const struct page_evidence *evidence;
	/* All three only move up. */
	const struct page_run *run, *runs_end;
	const struct claim *claim, *claims_end;
	struct block_walk *walk;
	struct walked_block block; /* the first that is not yet passed */

	struct tally exact, sampled, *tally;
	uint64_t skipped_bytes, profiler_bytes;
};

static uint64_t part_of(uint64_t value, uint64_t part, uint64_t whole)
{
	return (uint64_t)((unsigned __int128)value * part / whole);
}

static uint64_t bytes_below(const struct page_run *run, uint64_t address)
{
	uint64_t offset = CLAMP(address, run->start, run->end) - run->start;

	return run->bytes == run->end - run->start ?
		       offset :
		       part_of(run->bytes, offset, run->end - run->start);
}

static ALWAYS_INLINE uint64_t resident_in(struct overlay *overlay, uint64_t start, uint64_t end)
{
	const struct page_run *run = overlay->run;
	uint64_t bytes = 0;

	if (likely(run < overlay->runs_end && run->start <= start && end <= run->end &&
		   run->bytes == run->end - run->start))
		return end - start;
	for (; overlay->run < overlay->runs_end && overlay->run->start < end; overlay->run++) {
		bytes += bytes_below(overlay->run, end) - bytes_below(overlay->run, start);
		if (overlay->run->end > end)
			break;
	}
	return bytes;
}

static COLD uint32_t add_holding(const struct page_evidence *evidence, struct tally *tally,
				 enum capture_holding_kind kind, uint32_t account)
{
	struct capture_holding holding = { evidence->image, kind, .account = account };

	if (!tally->indexes[kind])
		tally->indexes[kind] = g_new0(uint32_t, account ? evidence->account_count : 1);
	g_array_append_val(tally->holdings, holding);
	return tally->indexes[kind][account] = tally->holdings->len;
}

/* A kind has an account always, or never. */
static ALWAYS_INLINE struct capture_holding *
charge(struct overlay *overlay, enum capture_holding_kind kind, uint32_t account, uint64_t bytes)
{
	struct tally *tally = overlay->tally;
	uint32_t index = (tally->indexes[kind] ? tally->indexes[kind][account] : 0) ?:
				 add_holding(overlay->evidence, tally, kind, account);
	struct capture_holding *holding =
		&g_array_index(tally->holdings, struct capture_holding, index - 1);

	holding->bytes += bytes;
	tally->bytes += bytes;
	return holding;
}

static void count_block(struct capture_holding *holding, struct walked_block block)
{
	holding->count++;
	holding->size += block.end - block.start;
}

/* glibc gives memory back only from the top, so the block above a hole is what keeps it. */
static bool is_pinned(const struct stretch *stretch, uint64_t start, struct walked_block above)
{
	if (above.start >= stretch->area_end)
		return false;
	if (stretch->ground == GROUND_LIBC_HEAP)
		return true;
	return above.start - start < SLAB_MAX &&
	       (stretch->ground == GROUND_ALLOCATOR ||
		(stretch->ground == GROUND_UNKNOWN && above.end - above.start < SLAB_MAX));
}

static void charge_hole(struct overlay *overlay, const struct stretch *stretch, uint64_t start,
			uint64_t end)
{
	static const enum capture_holding_kind kinds[] = {
		[GROUND_UNKNOWN] = CAPTURE_HOLDING_UNEXPLAINED,
		[GROUND_LIBC_HEAP] = CAPTURE_HOLDING_KEPT,
		[GROUND_ALLOCATOR] = CAPTURE_HOLDING_KEPT,
		[GROUND_PROGRAM] = CAPTURE_HOLDING_MAPPED,
		[GROUND_STACK] = CAPTURE_HOLDING_STACKS,
		[GROUND_FILE] = CAPTURE_HOLDING_FILES,
	};
	uint64_t bytes = resident_in(overlay, start, end);

	if (!bytes)
		return;
	if (stretch->ground == GROUND_PROFILER)
		overlay->profiler_bytes += bytes;
	else if (is_pinned(stretch, start, overlay->block))
		count_block(charge(overlay, CAPTURE_HOLDING_PINNED, overlay->block.account, bytes),
			    overlay->block);
	else
		charge(overlay, kinds[stretch->ground], stretch->account, bytes);
}

/* The most that the allocator may have added to a block. Size classes are a quarter apart. */
static uint64_t padding_max(const struct stretch *stretch, struct walked_block block)
{
	return stretch->ground == GROUND_LIBC_HEAP ? LIBC_PADDING_MAX :
						     MAX((block.end - block.start) / 4, 15);
}

static void charge_stretch(struct overlay *overlay, const struct stretch *stretch)
{
	for (uint64_t address = stretch->start; address < stretch->end;) {
		struct walked_block block = overlay->block;
		uint64_t end = MIN(block.end, stretch->end);

		if (block.start > address) {
			charge_hole(overlay, stretch, address, MIN(block.start, stretch->end));
			address = block.start;
			continue;
		}
		if (block.end <= stretch->end)
			overlay->block = block_walk_next(overlay->walk);
		if (end <= address)
			continue;
		if (overlay->block.start <= stretch->end &&
		    overlay->block.start - end <= MIN(padding_max(stretch, block), SLAB_MAX))
			end = overlay->block.start;

		struct capture_holding *live = charge(overlay, CAPTURE_HOLDING_LIVE, block.account,
						      resident_in(overlay, address, end));

		if (block.start == address)
			count_block(live, block);
		address = end;
	}
}

static enum ground ground_of_area(const struct page_evidence *evidence, const struct area *area)
{
	switch (area->kind) {
	case AREA_LIBC_HEAP:
		return evidence->blocks ? GROUND_LIBC_HEAP : GROUND_UNKNOWN;
	case AREA_STACK:
		return GROUND_STACK;
	case AREA_STATIC_DATA:
	case AREA_FILE:
		return GROUND_FILE;
	case AREA_RINGS:
		return GROUND_PROFILER;
	default:
		return GROUND_UNKNOWN;
	}
}

static struct stretch stretch_at(struct overlay *overlay, const struct area *area, uint64_t address)
{
	static const enum ground grounds[] = { [CLAIM_PROGRAM] = GROUND_PROGRAM,
					       [CLAIM_ALLOCATOR] = GROUND_ALLOCATOR,
					       [CLAIM_PROFILER] = GROUND_PROFILER };
	struct stretch stretch = { address,   area->end,
				   area->end, ground_of_area(overlay->evidence, area),
				   0,	      false };

	while (overlay->claim < overlay->claims_end && overlay->claim->end <= address)
		overlay->claim++;
	if (overlay->claim == overlay->claims_end || area->kind == AREA_RINGS)
		return stretch;
	if (overlay->claim->start > address) {
		stretch.end = MIN(stretch.end, overlay->claim->start);
	} else {
		stretch.end = MIN(stretch.end, overlay->claim->end);
		stretch.ground = grounds[overlay->claim->owner];
		stretch.account = overlay->claim->account;
		stretch.is_repeat = overlay->claim->is_repeat && overlay->evidence->is_of_tree;
	}
	return stretch;
}

static void charge_area(struct overlay *overlay, const struct area *area)
{
	for (uint64_t address = area->start; address < area->end;) {
		struct stretch stretch = stretch_at(overlay, area, address);
		enum block_coverage coverage =
			block_walk_coverage(overlay->walk, address, &stretch.end);

		overlay->tally = coverage == BLOCKS_SAMPLED ? &overlay->sampled : &overlay->exact;
		if (stretch.ground == GROUND_PROGRAM && !stretch.is_repeat)
			charge(overlay, CAPTURE_HOLDING_MAPPED, stretch.account, 0)->size +=
				stretch.end - address;
		if (coverage == BLOCKS_SKIPPED)
			overlay->skipped_bytes += resident_in(overlay, address, stretch.end);
		else
			charge_stretch(overlay, &stretch);
		address = stretch.end;
	}
}

/* Scales the sample up to what was skipped, and adds it to the rest. */
static void extrapolate(struct overlay *overlay)
{
	uint64_t seen = overlay->sampled.bytes, whole = seen + overlay->skipped_bytes;
	uint64_t left = whole;

	overlay->tally = &overlay->exact;
	for (guint i = 0; seen && i < overlay->sampled.holdings->len; i++) {
		struct capture_holding sample =
			g_array_index(overlay->sampled.holdings, struct capture_holding, i);
		uint64_t bytes = part_of(sample.bytes, whole, seen);
		struct capture_holding *sum = charge(overlay, sample.kind, sample.account, bytes);

		sum->count += part_of(sample.count, whole, seen);
		sum->size += part_of(sample.size, whole, seen);
		left -= bytes;
	}
	charge(overlay, CAPTURE_HOLDING_UNEXPLAINED, 0, left);
}

/* What looks free or unowned in a fork child may hold its parent's blocks. */
static bool may_be_inherited(const struct capture_holding *holding)
{
	return holding->kind == CAPTURE_HOLDING_PINNED || holding->kind == CAPTURE_HOLDING_KEPT ||
	       holding->kind == CAPTURE_HOLDING_UNEXPLAINED;
}

static void allow_for_inheritance(struct overlay *overlay)
{
	struct capture_holding *holdings = (struct capture_holding *)overlay->exact.holdings->data;
	guint count = overlay->exact.holdings->len;
	uint64_t bytes = 0;

	for (guint i = 0; i < count; i++)
		bytes += may_be_inherited(&holdings[i]) ? holdings[i].bytes : 0;
	if (!overlay->evidence->lacks_blocks &&
	    overlay->evidence->inherited_bytes <= bytes / INHERITED_SHARE)
		return;
	for (guint i = 0; i < count; i++)
		if (may_be_inherited(&holdings[i]))
			holdings[i].bytes = 0;
	charge(overlay,
	       overlay->evidence->lacks_blocks ? CAPTURE_HOLDING_UNEXPLAINED :
						 CAPTURE_HOLDING_INHERITED,
	       0, bytes);
}

static struct tally tally_new(void)
{
	return (struct tally){ .holdings =
				       g_array_new(FALSE, FALSE, sizeof(struct capture_holding)) };
}

static void tally_clear(struct tally *tally)
{
	g_array_unref(tally->holdings);
	for (size_t i = 0; i < LENGTH(tally->indexes); i++)
		g_free(tally->indexes[i]);
}

bool page_owners_find(const struct page_evidence *evidence, GArray *holdings,
		      uint64_t *profiler_bytes)
{
	struct overlay overlay = {
		.evidence = evidence,
		.run = (const struct page_run *)evidence->runs->data,
		.claim = (const struct claim *)evidence->claims->data,
		.walk = block_walk_new(evidence->of_files ? NULL : evidence->blocks,
				       evidence->block_budget),
		.exact = tally_new(),
		.sampled = tally_new(),
	};

	overlay.runs_end = overlay.run ? overlay.run + evidence->runs->len : NULL;
	overlay.claims_end = overlay.claim ? overlay.claim + evidence->claims->len : NULL;
	overlay.block = block_walk_next(overlay.walk);
	for (guint i = 0; i < evidence->areas->len; i++) {
		const struct area *area = &g_array_index(evidence->areas, struct area, i);

		if ((area->kind >= AREA_FILE) == evidence->of_files)
			charge_area(&overlay, area);
	}
	extrapolate(&overlay);
	allow_for_inheritance(&overlay);
	for (guint i = 0; i < overlay.exact.holdings->len; i++) {
		const struct capture_holding *holding =
			&g_array_index(overlay.exact.holdings, struct capture_holding, i);

		/* A mapping with no page in memory still adds to what its site has reserved. */
		if (holding->bytes || holding->kind == CAPTURE_HOLDING_MAPPED)
			g_array_append_vals(holdings, holding, 1);
	}
	*profiler_bytes += overlay.profiler_bytes;
	block_walk_free(overlay.walk);
	tally_clear(&overlay.exact);
	tally_clear(&overlay.sampled);
	return overlay.skipped_bytes;
}
