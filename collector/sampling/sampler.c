#include "collector/sampling/sampler.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "collector/base/text.h"
#include "protocol/sys.h"

/* What may wait for a recording thread that is held up, by a slow disk for one. */
#define WAITING_BYTES_MAX (64u << 20)

/* Each may have taken most of a period from the thread that started it: see perf_events_pin(). */
#define ENDED_CHILDREN_MAX 8

struct sampled_thread {
	char name[WIRE_THREAD_NAME_SIZE];
	uint32_t creator_tid, ended_children;
	int pin_fd;
};

struct sampled_process {
	struct address_space *space;
	uint32_t thread_count;
	uint64_t losses; /* how many there had been when its mappings were last certain */
};

struct sampler {
	const struct perf_events *events;
	struct file_finder finder;
	int64_t clock_offset_ns;
	GThread *thread;
	int stop_fd;
	GQueue in_hand;
	_Atomic uint64_t lost[EVENT_KINDS];

	GMutex lock; /* for the rest */
	GQueue waiting;
	size_t waiting_bytes;
	GHashTable *processes; /* by pid */
	GHashTable *threads;   /* by tid */
	uint64_t losses;
	GArray *frames; /* of the sample in hand */
};

static void process_free(void *data)
{
	struct sampled_process *process = data;

	address_space_free(process->space);
	g_free(process);
}

/* `parent` may be NULL. */
static struct sampled_process *add_process(struct sampler *sampler, uint32_t pid,
					   const struct sampled_process *parent)
{
	struct sampled_process *process = g_new(struct sampled_process, 1);

	*process = (struct sampled_process){
		.space = address_space_new(pid, parent ? parent->space : NULL, sampler->finder),
		.thread_count = 1,
		.losses = parent ? parent->losses : sampler->losses,
	};
	g_hash_table_insert(sampler->processes, GUINT_TO_POINTER(pid), process);
	return process;
}

/* A record of its start or of a mapping may be among those lost. Then /proc has to serve. */
static struct sampled_process *find_process(struct sampler *sampler, uint32_t pid)
{
	struct sampled_process *process =
		g_hash_table_lookup(sampler->processes, GUINT_TO_POINTER(pid));

	if (process && process->losses == sampler->losses)
		return process;
	process = process ?: add_process(sampler, pid, NULL);
	process->losses = sampler->losses;
	address_space_read_maps(process->space);
	return process;
}

static void thread_free(void *data)
{
	struct sampled_thread *thread = data;

	if (thread->pin_fd >= 0)
		close(thread->pin_fd);
	g_free(thread);
}

static struct sampled_thread *find_thread(struct sampler *sampler, uint32_t tid)
{
	struct sampled_thread *thread =
		g_hash_table_lookup(sampler->threads, GUINT_TO_POINTER(tid));

	if (!thread) {
		thread = g_memdup2(&(struct sampled_thread){ .pin_fd = -1 }, sizeof(*thread));
		g_hash_table_insert(sampler->threads, GUINT_TO_POINTER(tid), thread);
	}
	return thread;
}

static void set_name(struct sampler *sampler, uint32_t tid, const char *name)
{
	g_strlcpy(find_thread(sampler, tid)->name, name, WIRE_THREAD_NAME_SIZE);
}

static struct sighting *add_sighting(struct sampler *sampler, enum sighting_kind kind,
				     const struct perf_record *record, uint32_t depth)
{
	size_t size = sizeof(struct sighting) + depth * sizeof(struct sampled_frame);
	struct sighting *sighting = g_malloc(size);

	*sighting = (struct sighting){
		.link.data = sighting,
		.kind = kind,
		.time_ns = record->time_ns + (uint64_t)sampler->clock_offset_ns,
		.pid = record->pid,
		.tid = record->tid,
		.depth = depth,
	};
	g_strlcpy(sighting->name, find_thread(sampler, record->tid)->name, sizeof(sighting->name));
	g_queue_push_tail_link(&sampler->waiting, &sighting->link);
	sampler->waiting_bytes += size;
	return sighting;
}

static void on_sample(struct sampler *sampler, const struct perf_record *record)
{
	GArray *frames = g_array_set_size(sampler->frames, 0);
	enum stack_outcome outcome = STACK_WHOLE;

	if (sampler->waiting_bytes > WAITING_BYTES_MAX) {
		sampler->lost[record->event]++;
		return;
	}
	for (uint64_t i = 0; i < record->sample.kernel_depth; i++) {
		/* All but the first are return addresses. */
		struct sampled_frame frame = { NULL,
					       record->sample.kernel_chain[i] - (frames->len > 0) };

		if (record->sample.kernel_chain[i] < (uint64_t)PERF_CONTEXT_MAX)
			g_array_append_val(frames, frame);
	}

	uint32_t kernel_depth = frames->len;

	if (record->sample.has_registers)
		outcome = unwinder_walk(find_process(sampler, record->pid)->space,
					&record->sample.stack, frames);
	/* Within exec, the registers are still those of a program that is gone. */
	if (outcome == STACK_CUT && kernel_depth && frames->len == kernel_depth)
		outcome = STACK_WHOLE;

	struct sighting *sighting = add_sighting(sampler, SIGHTING_SAMPLE, record, frames->len);

	sighting->event = record->event;
	sighting->outcome = frames->len || outcome != STACK_WHOLE ? outcome : STACK_CUT;
	sighting->weight = record->sample.weight;
	sighting->kernel_depth = kernel_depth;
	memcpy(sighting->frames, frames->data, frames->len * sizeof(struct sampled_frame));
}

static void on_fork(struct sampler *sampler, const struct perf_record *record)
{
	struct sampled_process *parent = find_process(sampler, record->parent.pid);

	set_name(sampler, record->tid, find_thread(sampler, record->parent.tid)->name);
	find_thread(sampler, record->tid)->creator_tid = record->parent.tid;
	if (record->pid == record->parent.pid) {
		parent->thread_count++;
		return;
	}
	add_process(sampler, record->pid, parent);
	add_sighting(sampler, SIGHTING_PROCESS, record, 0)->parent_pid = record->parent.pid;
}

static void on_exit_of_thread(struct sampler *sampler, const struct perf_record *record)
{
	void *pid = GUINT_TO_POINTER(record->pid);
	struct sampled_process *process = g_hash_table_lookup(sampler->processes, pid);
	uint32_t creator_tid = find_thread(sampler, record->tid)->creator_tid;
	struct sampled_thread *creator =
		g_hash_table_lookup(sampler->threads, GUINT_TO_POINTER(creator_tid));

	if (creator && ++creator->ended_children == ENDED_CHILDREN_MAX)
		creator->pin_fd = perf_events_pin(creator_tid);
	g_hash_table_remove(sampler->threads, GUINT_TO_POINTER(record->tid));
	if (process && !--process->thread_count)
		g_hash_table_remove(sampler->processes, pid);
}

static void on_map(struct sampler *sampler, const struct perf_record *record)
{
	const char *path = record->map.file.path;

	address_space_map(find_process(sampler, record->pid)->space, record->map.start,
			  record->map.size, record->map.offset, &record->map.file);
	if (g_pattern_match_simple("jit-*.dump", text_basename(path)))
		add_sighting(sampler, SIGHTING_JITDUMP, record, 0)->path = g_strdup(path);
}

static void on_record(void *context, const struct perf_record *record)
{
	struct sampler *sampler = context;

	/* A task that is nearly gone has no id any more. */
	if (record->kind != RECORD_LOST && (int32_t)record->pid <= 0)
		return;
	switch (record->kind) {
	case RECORD_SAMPLE:
		on_sample(sampler, record);
		break;
	case RECORD_FORK:
		on_fork(sampler, record);
		break;
	case RECORD_EXIT:
		on_exit_of_thread(sampler, record);
		break;
	case RECORD_EXEC:
		set_name(sampler, record->tid, record->name);
		add_process(sampler, record->pid, NULL);
		add_sighting(sampler, SIGHTING_EXEC, record, 0);
		break;
	case RECORD_RENAME:
		set_name(sampler, record->tid, record->name);
		break;
	case RECORD_MAP:
		on_map(sampler, record);
		break;
	case RECORD_LOST:
		if (!sampler->events->grants[record->event].counts_losses)
			sampler->lost[record->event] += record->lost_count;
		sampler->losses++;
		break;
	}
}

static void drain(struct sampler *sampler)
{
	uint64_t now_ns = monotonic_ns() - (uint64_t)sampler->clock_offset_ns;

	machine_fence();
	perf_records_drain(sampler->events, now_ns, on_record, sampler);
}

static void *drain_when_full(void *data)
{
	struct sampler *sampler = data;
	unsigned count = sampler->events->buffer_count;
	g_autofree struct pollfd *watched = g_new(struct pollfd, count + 1);

	for (unsigned i = 0; i < count; i++)
		watched[i] = (struct pollfd){ sampler->events->buffers[i].owner_fd, POLLIN, 0 };
	watched[count] = (struct pollfd){ sampler->stop_fd, POLLIN, 0 };
	while (poll(watched, count + 1, -1) < 0 || !watched[count].revents) {
		/* Once the whole tree has ended, each stays ready for good. */
		for (unsigned i = 0; i < count; i++)
			if (watched[i].revents & ~POLLIN)
				watched[i].fd = -1;
		g_mutex_lock(&sampler->lock);
		drain(sampler);
		g_mutex_unlock(&sampler->lock);
	}
	return NULL;
}

/* How far a time namespace has moved our monotonic clock from the one that perf reads. */
static int64_t read_clock_offset_ns(void)
{
	static const char label[] = "monotonic";
	g_autofree char *text = NULL;
	char *next;

	if (!g_file_get_contents("/proc/self/timens_offsets", &text, NULL, NULL) ||
	    !g_str_has_prefix(text, label))
		return 0;

	int64_t seconds = g_ascii_strtoll(text + strlen(label), &next, 10);

	return seconds * 1000000000 + g_ascii_strtoll(next, NULL, 10);
}

struct sampler *sampler_start(const struct perf_events *events, uint32_t pid,
			      struct file_finder finder)
{
	struct sampler *sampler = g_new0(struct sampler, 1);

	sampler->events = events;
	sampler->finder = finder;
	sampler->clock_offset_ns = read_clock_offset_ns();
	sampler->processes = g_hash_table_new_full(NULL, NULL, NULL, process_free);
	sampler->threads = g_hash_table_new_full(NULL, NULL, NULL, thread_free);
	sampler->frames = g_array_sized_new(FALSE, FALSE, sizeof(struct sampled_frame), 256);
	g_mutex_init(&sampler->lock);
	find_process(sampler, pid);
	/* Without the thread, the recording's own rounds still empty the buffers. */
	if ((sampler->stop_fd = eventfd(0, EFD_CLOEXEC)) >= 0)
		sampler->thread = g_thread_try_new("prof-sampler", drain_when_full, sampler, NULL);
	return sampler;
}

static void take_waiting(struct sampler *sampler)
{
	for (GList *link; (link = g_queue_pop_head_link(&sampler->waiting));)
		g_queue_push_tail_link(&sampler->in_hand, link);
	sampler->waiting_bytes = 0;
}

void sampler_free(struct sampler *sampler)
{
	eventfd_write(sampler->stop_fd, 1);
	if (sampler->thread)
		g_thread_join(sampler->thread);
	close(sampler->stop_fd);
	take_waiting(sampler);
	while (sampler_peek(sampler))
		sampler_pop(sampler);
	g_hash_table_unref(sampler->processes);
	g_hash_table_unref(sampler->threads);
	g_array_unref(sampler->frames);
	g_mutex_clear(&sampler->lock);
	g_free(sampler);
}

void sampler_collect(struct sampler *sampler)
{
	g_mutex_lock(&sampler->lock);
	drain(sampler);
	take_waiting(sampler);
	g_mutex_unlock(&sampler->lock);
}

const struct sighting *sampler_peek(const struct sampler *sampler)
{
	return sampler->in_hand.head ? sampler->in_hand.head->data : NULL;
}

void sampler_pop(struct sampler *sampler)
{
	struct sighting *sighting = g_queue_pop_head_link(&sampler->in_hand)->data;

	g_free(sighting->path);
	g_free(sighting);
}

uint64_t sampler_lost(const struct sampler *sampler, enum event_kind event)
{
	return sampler->lost[event];
}
