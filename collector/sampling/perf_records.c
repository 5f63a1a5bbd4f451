#include "collector/sampling/perf_records.h"

#include "collector/base/cursor.h"

/* What a sample takes beside its copy of the stack: mostly the kernel's frames. */
#define SAMPLE_REST_MAX 2048

/* One buffer's records that are in hand. Positions only grow. */
struct reader {
	const struct perf_buffer *buffer;
	uint64_t size, start, position, head;
	struct perf_event_header header; /* of the record at `position` */
	uint64_t time_ns;
};

static const uint8_t *bytes_at(const struct reader *reader, uint64_t position)
{
	return (const uint8_t *)reader->buffer->page + MACHINE_PAGE_SIZE + position % reader->size;
}

/* Returns false if there is no record up to `until_ns`. Words are aligned, so they never wrap. */
static bool peek(struct reader *reader, uint64_t until_ns)
{
	struct perf_event_header *header = &reader->header;

	if (reader->position >= reader->head)
		return false;
	memcpy(header, bytes_at(reader, reader->position), sizeof(*header));

	/* A sample starts with its id, thread and time. Other records end with the time and id. */
	uint64_t offset = header->type == PERF_RECORD_SAMPLE ?
				  sizeof(*header) + 2 * sizeof(uint64_t) :
				  header->size - 2 * sizeof(uint64_t);

	memcpy(&reader->time_ns, bytes_at(reader, reader->position + offset), sizeof(uint64_t));
	return reader->time_ns <= until_ns;
}

static enum event_kind kind_of(const struct perf_buffer *buffer, uint64_t id)
{
	enum event_kind kind = 0;

	for (unsigned i = 0; i < buffer->extra_count; i++)
		if (buffer->extras[i].id == id)
			return buffer->extras[i].kind;
	while (kind < EVENT_KINDS - 1 && (buffer->fds[kind] < 0 || buffer->ids[kind] != id))
		kind++;
	return kind;
}

static uint64_t read_u64(struct cursor *body)
{
	uint64_t value = 0;

	cursor_read(body, sizeof(value), &value);
	return value;
}

static uint32_t read_u32(struct cursor *body)
{
	uint32_t value = 0;

	cursor_read(body, sizeof(value), &value);
	return value;
}

static void read_sample(const struct reader *reader, struct cursor *body,
			struct perf_record *record)
{
	static const uint8_t register_numbers[ARCH_REGISTERS] = MACHINE_PERF_REGISTER_ORDER;
	struct stack_copy *stack = &record->sample.stack;

	record->event = kind_of(reader->buffer, read_u64(body));
	record->pid = read_u32(body);
	record->tid = stack->tid = read_u32(body);
	read_u64(body);
	record->sample.weight = read_u64(body);
	record->sample.kernel_depth = read_u64(body);
	record->sample.kernel_chain =
		cursor_take(body, record->sample.kernel_depth * sizeof(uint64_t));

	uint64_t abi = read_u64(body);

	record->sample.has_registers = abi != PERF_SAMPLE_REGS_ABI_NONE;
	for (unsigned i = 0; record->sample.has_registers && i < ARCH_REGISTERS; i++)
		stack->registers[register_numbers[i]] = read_u64(body);

	uint64_t room = read_u64(body);

	stack->bytes = cursor_take(body, room);
	/* Only 64-bit code is unwound. */
	stack->size = room && abi == PERF_SAMPLE_REGS_ABI_64 ? read_u64(body) : 0;
	stack->size = MIN(stack->size, room);
	stack->is_in_system_call =
		(reader->header.misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_KERNEL &&
		machine_shows_system_call(stack->registers);
}

static void read_map(const struct reader *reader, struct cursor *body, struct perf_record *record)
{
	struct mapped_file *file = &record->map.file;
	union {
		struct {
			uint8_t size, padding[3], bytes[20];
		} build_id;
		struct {
			uint64_t device, inode, generation;
		} file;
	} identity = { 0 };

	record->map.start = read_u64(body);
	record->map.size = read_u64(body);
	record->map.offset = read_u64(body);
	cursor_read(body, sizeof(identity), &identity);
	read_u64(body); /* the protection and the flags */
	file->path = cursor_string(body);
	if (reader->header.misc & PERF_RECORD_MISC_MMAP_BUILD_ID) {
		file->wire.build_id_size =
			MIN(identity.build_id.size, sizeof(identity.build_id.bytes));
		memcpy(file->wire.build_id, identity.build_id.bytes, file->wire.build_id_size);
	} else {
		file->inode = identity.file.inode;
	}
}

/* Returns false for a record of no interest. */
static bool read_record(const struct reader *reader, struct cursor body, struct perf_record *record)
{
	switch (reader->header.type) {
	case PERF_RECORD_SAMPLE:
		record->kind = RECORD_SAMPLE;
		read_sample(reader, &body, record);
		break;
	case PERF_RECORD_FORK:
	case PERF_RECORD_EXIT:
		record->kind = reader->header.type == PERF_RECORD_FORK ? RECORD_FORK : RECORD_EXIT;
		record->pid = read_u32(&body);
		record->parent.pid = read_u32(&body);
		record->tid = read_u32(&body);
		record->parent.tid = read_u32(&body);
		break;
	case PERF_RECORD_COMM:
	case PERF_RECORD_MMAP2:
		record->kind = reader->header.type == PERF_RECORD_MMAP2		? RECORD_MAP :
			       reader->header.misc & PERF_RECORD_MISC_COMM_EXEC ? RECORD_EXEC :
										  RECORD_RENAME;
		record->pid = read_u32(&body);
		record->tid = read_u32(&body);
		if (record->kind == RECORD_MAP)
			read_map(reader, &body, record);
		else
			record->name = cursor_string(&body);
		break;
	case PERF_RECORD_LOST:
		record->kind = RECORD_LOST;
		record->event = kind_of(reader->buffer, read_u64(&body));
		record->lost_count = read_u64(&body);
		break;
	default:
		return false;
	}
	return !body.failed;
}

static void handle_next(struct reader *reader, record_handler *handle, void *context)
{
	size_t size = reader->header.size;
	size_t before_end = MIN(size, reader->size - reader->position % reader->size);
	const uint8_t *bytes = bytes_at(reader, reader->position);
	g_autofree uint8_t *joined = before_end < size ? g_malloc(size) : NULL;
	struct perf_record record;

	if (joined) {
		memcpy(joined + before_end, bytes_at(reader, 0), size - before_end);
		bytes = memcpy(joined, bytes, before_end);
	}
	memset(&record, 0, sizeof(record));
	record.time_ns = reader->time_ns;
	if (read_record(reader,
			cursor_over(bytes + sizeof(reader->header), size - sizeof(reader->header)),
			&record))
		handle(context, &record);
	reader->position += size;
	/* The kernel may write there once it has seen this. */
	__atomic_store_n(&reader->buffer->page->data_tail, reader->position, __ATOMIC_RELEASE);
}

/* The kernel tells of a loss with its next record there, and by then a task may run elsewhere. */
static void handle_overflow(const struct reader *reader, uint32_t stack_bytes,
			    record_handler *handle, void *context)
{
	uint64_t head = __atomic_load_n(&reader->buffer->page->data_head, __ATOMIC_RELAXED);

	if (head - reader->start + stack_bytes + SAMPLE_REST_MAX > reader->size)
		handle(context, &(struct perf_record){ .kind = RECORD_LOST });
}

void perf_records_drain(const struct perf_events *events, uint64_t until_ns, record_handler *handle,
			void *context)
{
	g_autofree struct reader *readers = g_new(struct reader, events->buffer_count);
	unsigned count = 0;

	for (unsigned i = 0; i < events->buffer_count; i++) {
		const struct perf_buffer *buffer = &events->buffers[i];

		readers[count] = (struct reader){
			.buffer = buffer,
			.size = events->buffer_bytes,
			.start = buffer->page->data_tail,
			.position = buffer->page->data_tail,
			/* Pairs with the barrier before the kernel's store to it. */
			.head = __atomic_load_n(&buffer->page->data_head, __ATOMIC_ACQUIRE),
		};
		count += peek(&readers[count], until_ns);
	}
	while (count) {
		struct reader *earliest = readers;

		for (struct reader *other = readers + 1; other < readers + count; other++)
			if (other->time_ns < earliest->time_ns)
				earliest = other;
		handle_next(earliest, handle, context);
		if (peek(earliest, until_ns))
			continue;
		handle_overflow(earliest, events->stack_bytes, handle, context);
		*earliest = readers[--count];
	}
}
