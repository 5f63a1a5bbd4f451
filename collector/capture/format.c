#include "collector/capture/format.h"

#include <glib.h>
#include <lz4.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

const uint64_t capture_size_limits[CAPTURE_SIZE_CLASSES] = {
	16,	 32,	   64,	     128,	256,	 512,	  1 << 10,  2 << 10,
	4 << 10, 16 << 10, 64 << 10, 256 << 10, 1 << 20, 4 << 20, 16 << 20, UINT64_MAX,
};

static uint32_t checksum(const void *data, size_t size, uint64_t seed)
{
	return GUINT32_TO_LE((uint32_t)XXH3_64bits_withSeed(data, size, seed));
}

static uint32_t header_checksum(const struct format_chunk *header, uint64_t offset)
{
	return checksum(header, offsetof(struct format_chunk, header_check), offset);
}

struct format_chunk format_chunk_header(const void *packed, uint32_t packed_size, uint32_t raw_size,
					uint64_t offset)
{
	struct format_chunk header = {
		.packed_size = GUINT32_TO_LE(packed_size),
		.raw_size = GUINT32_TO_LE(raw_size),
		.packed_check = checksum(packed, packed_size, 0),
	};

	header.header_check = header_checksum(&header, offset);
	return header;
}

bool format_header_is_sound(const struct format_chunk *header, uint64_t offset)
{
	uint64_t packed_size = GUINT32_FROM_LE(header->packed_size);
	uint32_t raw_size = GUINT32_FROM_LE(header->raw_size);

	return header->header_check == header_checksum(header, offset) && raw_size > 0 &&
	       raw_size <= MIN(FORMAT_CHUNK_MAX, packed_size * FORMAT_RATIO_MAX) &&
	       packed_size <= LZ4_COMPRESSBOUND(raw_size);
}

bool format_contents_are_sound(const struct format_chunk *header, const void *packed)
{
	return header->packed_check == checksum(packed, GUINT32_FROM_LE(header->packed_size), 0);
}

/* New fields go at the end: a reader ignores those it does not know, and zeroes those missing. */
#define FIELD(table, member, TYPE, target, BOUND)                                               \
	{                                                                                       \
		FORMAT_##TYPE, offsetof(struct capture_##table, member), target, FORMAT_##BOUND \
	}
#define VALUE(table, member, TYPE) FIELD(table, member, TYPE, 0, WHOLE)
#define LINK(table, member, TYPE, TARGET) FIELD(table, member, TYPE, CAPTURE_##TARGET, WHOLE)
#define NAME(table, member) FIELD(table, member, STRING, 0, AS_NAME)
#define PATH(table, member) FIELD(table, member, STRING, 0, AS_PATH)

static const struct format_field run_fields[] = {
	VALUE(run, command, COMMAND),	   VALUE(run, label, STRING),
	VALUE(run, recorder, STRING),	   VALUE(run, start_unix_ns, U64),
	VALUE(run, duration_ns, TIME),	   VALUE(run, pid, U32),
	VALUE(run, ending, U32),	   VALUE(run, ending_code, U32),
	VALUE(run, closed, U32),	   VALUE(run, interrupted, U32),
	VALUE(run, lost_events, U64),	   VALUE(run, heap_off, U32),
	VALUE(run, sample_bytes, U32),	   VALUE(run, sample_charge, U32),
	VALUE(run, seeks_leaks, U32),	   VALUE(run, running, U32),
	VALUE(run, period, U32),	   VALUE(run, history_from_ns, TIME),
	VALUE(run, keep_bytes, U64),	   VALUE(run, keep_cause, U32),
	VALUE(run, streamed_from, STRING), { 0 },
};

static const struct format_field part_fields[] = {
	VALUE(part, command, COMMAND), VALUE(part, start_unix_ns, U64), VALUE(part, start_ns, TIME),
	VALUE(part, duration_ns, U64), VALUE(part, pid, U32),		{ 0 },
};

static const struct format_field module_fields[] = {
	PATH(module, path),
	NAME(module, build_id),
	VALUE(module, symbols, U32),
	VALUE(module, kind, U32),
	VALUE(module, size, U64),
	VALUE(module, mtime_ns, U64),
	{ 0 },
};

static const struct format_field source_fields[] = {
	PATH(source, path),
	VALUE(source, size, U64),
	VALUE(source, mtime_ns, U64),
	VALUE(source, hash, U64),
	{ 0 },
};

static const struct format_field function_fields[] = {
	NAME(function, name),
	NAME(function, linkage_name),
	LINK(function, module, INDEX, MODULE),
	VALUE(function, named, U32),
	NAME(function, home),
	{ 0 },
};

static const struct format_field place_fields[] = {
	LINK(place, function, OWNER, FUNCTION),
	LINK(place, source, INDEX, SOURCE),
	VALUE(place, line, U32),
	VALUE(place, caller, EARLIER),
	{ 0 },
};

static const struct format_field frame_fields[] = {
	VALUE(frame, address, U64),
	LINK(frame, module, INDEX, MODULE),
	LINK(frame, place, INDEX, PLACE),
	VALUE(frame, kind, U32),
	{ 0 },
};

static const struct format_field process_fields[] = {
	VALUE(process, pid, U32),
	VALUE(process, ppid, U32),
	VALUE(process, parent, EARLIER),
	VALUE(process, start_ns, TIME),
	VALUE(process, end_ns, TIME),
	VALUE(process, ended, U32),
	VALUE(process, ending, U32),
	VALUE(process, ending_code, U32),
	VALUE(process, peak_rss_bytes, U64),
	VALUE(process, rss, U32),
	VALUE(process, user_ns, U64),
	VALUE(process, system_ns, U64),
	LINK(process, rss_image, INDEX, IMAGE),
	NAME(process, label),
	VALUE(process, folded, U32),
	{ 0 },
};

static const struct format_field image_fields[] = {
	LINK(image, process, OWNER, PROCESS), VALUE(image, command, COMMAND),
	VALUE(image, start_ns, TIME),	      VALUE(image, heap_measured, U32),
	VALUE(image, locks_measured, U32),    { 0 },
};

static const struct format_field thread_fields[] = {
	LINK(thread, image, OWNER, IMAGE),
	VALUE(thread, tid, U32),
	NAME(thread, name),
	VALUE(thread, start_ns, TIME),
	VALUE(thread, creator, EARLIER),
	LINK(thread, creation_node, INDEX, NODE),
	VALUE(thread, is_main, U32),
	VALUE(thread, is_fiber, U32),
	VALUE(thread, folded, U32),
	VALUE(thread, ended, U32),
	VALUE(thread, end_ns, TIME),
	{ 0 },
};

static const struct format_field pause_fields[] = {
	VALUE(pause, start_ns, TIME),
	VALUE(pause, end_ns, TIME),
	LINK(pause, process, INDEX, PROCESS),
	{ 0 },
};

static const struct format_field pool_fields[] = {
	NAME(pool, name),
	{ 0 },
};

static const struct format_field gap_fields[] = {
	LINK(gap, process, INDEX, PROCESS),
	VALUE(gap, kind, STRING),
	VALUE(gap, reason, STRING),
	{ 0 },
};

static const struct format_field event_fields[] = {
	NAME(event, name),
	VALUE(event, sampler, U32),
	VALUE(event, frequency, U32),
	VALUE(event, sees_kernel, U32),
	VALUE(event, stack_bytes, U32),
	VALUE(event, lost_samples, U64),
	VALUE(event, problem, STRING),
	{ 0 },
};

static const struct format_field lock_fields[] = {
	VALUE(lock, kind, U32),	       NAME(lock, name),	 LINK(lock, module, INDEX, MODULE),
	LINK(lock, node, INDEX, NODE), VALUE(lock, offset, U64), { 0 },
};

static const struct format_field cause_fields[] = {
	VALUE(cause, kind, U32),
	NAME(cause, call),
	NAME(cause, object),
	LINK(cause, lock, INDEX, LOCK),
	{ 0 },
};

static const struct format_field stall_fields[] = {
	LINK(stall, thread, OWNER, THREAD),
	LINK(stall, node, INDEX, NODE),
	LINK(stall, cause, INDEX, CAUSE),
	VALUE(stall, since_ns, TIME),
	VALUE(stall, until_ns, TIME),
	LINK(stall, holder, INDEX, THREAD),
	{ 0 },
};

static const struct format_field tag_fields[] = {
	VALUE(tag, text, STRING),
	{ 0 },
};

static const struct format_field scope_fields[] = {
	LINK(scope, name, OWNER, TAG),
	VALUE(scope, parent, EARLIER),
	{ 0 },
};

static const struct format_field tally_fields[] = {
	VALUE(tally, kind, U32),
	VALUE(tally, is_reentered, U32),
	LINK(tally, thread, OWNER, THREAD),
	LINK(tally, origin, INDEX, THREAD),
	LINK(tally, name, INDEX, TAG),
	LINK(tally, track, INDEX, TAG),
	LINK(tally, scope, INDEX, SCOPE),
	VALUE(tally, start_ns, TIME),
	VALUE(tally, end_ns, TIME),
	VALUE(tally, count, U64),
	VALUE(tally, begun, U64),
	VALUE(tally, unfinished, U64),
	VALUE(tally, unaligned, U64),
	VALUE(tally, total_ns, U64),
	VALUE(tally, self_ns, U64),
	VALUE(tally, whole_ns, U64),
	VALUE(tally, values, U64),
	VALUE(tally, value_sum, U64),
	VALUE(tally, lowest, U64),
	VALUE(tally, highest, U64),
	VALUE(tally, worst.flags, U32),
	VALUE(tally, worst.start_ns, TIME),
	VALUE(tally, worst.end_ns, TIME),
	VALUE(tally, worst.age_ns, U64),
	VALUE(tally, worst.id, U64),
	VALUE(tally, worst.value, U64),
	VALUE(tally, worst.level, U64),
	VALUE(tally, worst.text, STRING),
	{ 0 },
};

static const struct format_field reading_fields[] = {
	LINK(reading, process, INDEX, PROCESS),
	VALUE(reading, time_ns, TIME),
	VALUE(reading, bytes, U64),
	{ 0 },
};

static const struct format_field holding_fields[] = {
	LINK(holding, image, OWNER, IMAGE),
	VALUE(holding, kind, U32),
	LINK(holding, account, INDEX, ACCOUNT),
	VALUE(holding, bytes, U64),
	VALUE(holding, count, U64),
	VALUE(holding, size, U64),
	{ 0 },
};

static const struct format_field scan_fields[] = {
	LINK(scan, image, OWNER, IMAGE),
	VALUE(scan, time_ns, TIME),
	VALUE(scan, problem, STRING),
	VALUE(scan, may_miss_leaks, U32),
	{ 0 },
};

static const struct format_field verdict_fields[] = {
	LINK(verdict, account, OWNER, ACCOUNT),
	VALUE(verdict, kind, U32),
	VALUE(verdict, count, U64),
	VALUE(verdict, bytes, U64),
	{ 0 },
};

static const struct format_field tie_fields[] = {
	LINK(tie, holder, OWNER, VERDICT),
	LINK(tie, held, OWNER, VERDICT),
	{ 0 },
};

static const struct format_field snapshot_fields[] = {
	VALUE(snapshot, subject, U32),
	LINK(snapshot, image, INDEX, IMAGE),
	VALUE(snapshot, time_ns, TIME),
	LINK(snapshot, first_holding, INDEX, HOLDING),
	LINK(snapshot, last_holding, INDEX, HOLDING),
	VALUE(snapshot, flags, U32),
	{ 0 },
};

#define AS_TABLE(id, NAME, name, plural) [id] = { sizeof(struct capture_##name), name##_fields },
const struct format_table format_tables[CAPTURE_KINDS] = {
	[CAPTURE_NODE] = { sizeof(struct capture_node), NULL },
	[CAPTURE_ACCOUNT] = { sizeof(struct capture_account), NULL },
	[CAPTURE_SAMPLE] = { sizeof(struct capture_sample), NULL },
	[CAPTURE_STRETCH] = { sizeof(struct capture_stretch), NULL },
	[CAPTURE_ITEMS] = { sizeof(struct capture_batch), NULL },
	[CAPTURE_POOL_SLICE] = { sizeof(struct capture_slice), NULL },
	[CAPTURE_SLICE] = { sizeof(struct capture_slice), NULL },
	[CAPTURE_HEAP_ROW] = { sizeof(struct capture_heap_row), NULL },
	[CAPTURE_ITEM] = { sizeof(struct capture_item), NULL },
	CAPTURE_TABLES(AS_TABLE)
};

static const struct format_field node_links[] = {
	LINK(node, parent, INDEX, NODE),
	LINK(node, frame, INDEX, FRAME),
	{ 0 },
};

static const struct format_field account_links[] = {
	LINK(account, thread, INDEX, THREAD),
	LINK(account, node, INDEX, NODE),
	LINK(account, cause, INDEX, CAUSE),
	LINK(account, scope, INDEX, SCOPE),
	{ 0 },
};
_Static_assert(sizeof(struct capture_account) == (G_N_ELEMENTS(account_links) - 1) * 4,
	       "each field of an account needs a row above");

static const struct format_field sample_links[] = {
	LINK(sample, account, OWNER, ACCOUNT),
	VALUE(sample, time_ns, TIME),
	{ 0 },
};

static const struct format_field stretch_links[] = {
	LINK(stretch, account, OWNER, ACCOUNT),
	VALUE(stretch, start_ns, TIME),
	{ 0 },
};

static const struct format_field row_links[] = { LINK(heap_row, account, OWNER, ACCOUNT), { 0 } };

static const struct format_field slice_links[] = {
	LINK(slice, pool, INDEX, POOL),
	VALUE(slice, start_ns, TIME),
	VALUE(slice, end_ns, TIME),
	{ 0 },
};

static const struct format_field item_links[] = {
	LINK(item, thread, INDEX, THREAD), LINK(item, origin, INDEX, THREAD),
	VALUE(item, start_ns, TIME),	   VALUE(item, end_ns, TIME),
	VALUE(item, text, STRING),	   { 0 },
};

const struct format_field *format_fields_of(enum capture_kind kind)
{
	static const struct format_field *const of_batches[CAPTURE_KINDS] = {
		[CAPTURE_NODE] = node_links,	 [CAPTURE_ACCOUNT] = account_links,
		[CAPTURE_SAMPLE] = sample_links, [CAPTURE_STRETCH] = stretch_links,
		[CAPTURE_HEAP_ROW] = row_links,	 [CAPTURE_SLICE] = slice_links,
		[CAPTURE_ITEM] = item_links,
	};

	return format_tables[kind].fields ?: of_batches[kind];
}
