/* Reads what the kernel has written to a tree's perf buffers, in order of time. */
#pragma once

#include "collector/sampling/perf_events.h"
#include "collector/sampling/unwinder.h"

enum record_kind {
	RECORD_SAMPLE,
	RECORD_FORK, /* of a process or a thread */
	RECORD_EXIT, /* of a thread */
	RECORD_EXEC,
	RECORD_RENAME,
	RECORD_MAP,
	RECORD_LOST, /* with a count of 0 where a buffer was so full that some may be */
};

/* Its pointers last only while it is being handled. */
struct perf_record {
	enum record_kind kind;
	enum event_kind event;
	uint64_t time_ns; /* on the kernel's monotonic clock */
	uint32_t pid, tid;
	union {
		struct {
			uint64_t weight;
			const uint64_t
				*kernel_chain; /* innermost first, among PERF_CONTEXT marks */
			uint64_t kernel_depth;
			bool has_registers; /* a task that is ending may have none */
			struct stack_copy stack;
		} sample;
		struct {
			uint32_t pid, tid;
		} parent;
		const char *name;
		struct {
			uint64_t start, size, offset;
			struct mapped_file file;
		} map;
		uint64_t lost_count;
	};
};

typedef void record_handler(void *context, const struct perf_record *record);

/*
 * Handles and frees the records up to `until_ns`, which must have passed. All that one of those
 * depends on, such as a mapping made on another CPU, has then been written.
 */
void perf_records_drain(const struct perf_events *events, uint64_t until_ns, record_handler *handle,
			void *context);
