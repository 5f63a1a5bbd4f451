#include "collector/sampling/perf_events.h"

#include <glib.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "collector/sampling/task.h"
#include "protocol/sys.h"

#define STACK_MAX 65528u
#define STACK_MIN (16u << 10)
/* A sample takes the room of the whole copy, however shallow its stack is. */
#define SAMPLES_PER_BUFFER 16
#define CPUS_MAX 8192
/* Each takes a descriptor. */
#define EXTRAS_MAX 16384
/* PERF_FORMAT_LOST, which older headers lack. */
#define READS_LOSSES (1u << 4)

static const struct {
	const char *name;
	uint32_t type, config;
} kinds[EVENT_KINDS] = {
	[EVENT_CPU] = { "cpu", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK },
	[EVENT_CYCLES] = { "cycles", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES },
	[EVENT_INSTRUCTIONS] = { "instructions", PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS },
	[EVENT_CACHE_MISSES] = { "cache-misses", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_MISSES },
	[EVENT_BRANCH_MISSES] = { "branch-misses", PERF_TYPE_HARDWARE,
				  PERF_COUNT_HW_BRANCH_MISSES },
	[EVENT_PAGE_FAULTS] = { "page-faults", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS },
};

const char *perf_event_name(enum event_kind kind)
{
	return kinds[kind].name;
}

/* Those of the cpuset: the host may widen its affinity that far, and each more slows its forks. */
static void list_cpus(struct perf_events *events)
{
	cpu_set_t own[CPUS_MAX / CPU_SETSIZE], usable[LENGTH(own)];

	memset(usable, 0xff, sizeof(usable));
	sched_getaffinity(0, sizeof(own), own);
	sched_setaffinity(0, sizeof(usable), usable);
	sched_getaffinity(0, sizeof(usable), usable);
	sched_setaffinity(0, sizeof(own), own);
	events->buffers = g_new0(struct perf_buffer, CPU_COUNT_S(sizeof(usable), usable));
	for (int cpu = 0; cpu < CPUS_MAX; cpu++) {
		if (!CPU_ISSET_S(cpu, sizeof(usable), usable))
			continue;

		struct perf_buffer *buffer = &events->buffers[events->buffer_count++];

		buffer->cpu = cpu;
		memset(buffer->fds, -1, sizeof(buffer->fds));
	}
}

static struct perf_event_attr describe(const struct perf_events *events,
				       const struct perf_request *request, enum event_kind kind,
				       bool is_owner)
{
	struct perf_event_attr attributes = {
		.size = sizeof(attributes),
		.type = kinds[kind].type,
		.config = kinds[kind].config,
		.sample_period = 1000000000 / request->frequency,
		/* perf_records.c reads these. */
		.sample_type = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_TID | PERF_SAMPLE_TIME |
			       PERF_SAMPLE_PERIOD | PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_REGS_USER |
			       PERF_SAMPLE_STACK_USER,
		.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING |
			       READS_LOSSES,
		.sample_id_all = 1,
		.sample_regs_user = MACHINE_PERF_REGISTER_MASK,
		.sample_stack_user = events->stack_bytes,
		.exclude_callchain_user = 1,
		.exclude_hv = 1,
		.disabled = 1,
		.enable_on_exec = request->starts_at_exec,
		.inherit = 1,
		.use_clockid = 1,
		.clockid = CLOCK_MONOTONIC,
		.watermark = 1,
		.wakeup_watermark = events->buffer_bytes / 4,
		.task = is_owner,
		.comm = is_owner,
		.comm_exec = is_owner,
		.mmap = is_owner,
		.mmap2 = is_owner,
		.build_id = is_owner,
	};

	if (kind != EVENT_CPU) {
		int64_t most = perf_setting("max_sample_rate", request->frequency);

		attributes.freq = 1;
		attributes.sample_freq = (uint64_t)MIN(request->frequency, most);
	}
	return attributes;
}

/* Gives up something that can be done without, if `error` may be about that. */
static bool concede(struct perf_event_attr *attributes, int error)
{
	if ((error == EACCES || error == EPERM) && !attributes->exclude_kernel) {
		attributes->exclude_kernel = attributes->exclude_callchain_kernel = 1;
		return true;
	}
	if (error != EINVAL && error != EOPNOTSUPP)
		return false;
	/* Linux knows these since 6.0 and 5.12, and some counters cannot do the third. */
	if (attributes->read_format & READS_LOSSES)
		attributes->read_format &= ~READS_LOSSES;
	else if (attributes->build_id)
		attributes->build_id = 0;
	else if (attributes->exclude_hv)
		attributes->exclude_hv = 0;
	else
		return false;
	return true;
}

/* Returns an errno, or 0. */
static int open_on(struct perf_buffer *buffer, struct perf_event_attr *attributes, uint32_t pid,
		   enum event_kind kind)
{
	int *fd = &buffer->fds[kind];

	while ((*fd = (int)syscall(SYS_perf_event_open, attributes, pid, buffer->cpu, -1,
				   PERF_FLAG_FD_CLOEXEC)) < 0)
		if (!concede(attributes, errno))
			return errno;
	if (ioctl(*fd, PERF_EVENT_IOC_ID, &buffer->ids[kind]) != 0 ||
	    (buffer->page && ioctl(*fd, PERF_EVENT_IOC_SET_OUTPUT, buffer->owner_fd) != 0))
		return errno;
	return 0;
}

static void close_kind(struct perf_events *events, enum event_kind kind)
{
	for (unsigned i = 0; i < events->buffer_count; i++) {
		if (events->buffers[i].fds[kind] >= 0)
			close(events->buffers[i].fds[kind]);
		events->buffers[i].fds[kind] = -1;
	}
}

static void unmap_buffers(struct perf_events *events)
{
	for (unsigned i = 0; i < events->buffer_count && events->buffers[i].page; i++)
		munmap(g_steal_pointer(&events->buffers[i].page),
		       MACHINE_PAGE_SIZE + events->buffer_bytes);
}

static bool map_buffers(struct perf_events *events, enum event_kind kind)
{
	for (unsigned i = 0; i < events->buffer_count; i++) {
		struct perf_buffer *buffer = &events->buffers[i];

		buffer->owner_fd = buffer->fds[kind];
		buffer->page =
			sys_address(sys(mmap, 0, MACHINE_PAGE_SIZE + events->buffer_bytes,
					PROT_READ | PROT_WRITE, MAP_SHARED, buffer->owner_fd, 0));
		if (!buffer->page) {
			unmap_buffers(events);
			return false;
		}
	}
	return true;
}

static struct perf_grant try_kind(struct perf_events *events, const struct perf_request *request,
				  enum event_kind kind)
{
	bool is_owner = !events->buffers[0].page;
	struct perf_event_attr attributes = describe(events, request, kind, is_owner);
	struct perf_grant grant = { 0 };

	for (unsigned i = 0; i < events->buffer_count && !grant.error; i++)
		grant.error = open_on(&events->buffers[i], &attributes, request->pid, kind);
	if (grant.error)
		grant.refusal = perf_judge(grant.error, kinds[kind].type == PERF_TYPE_HARDWARE);
	else if (is_owner && !map_buffers(events, kind))
		grant.refusal = PERF_LOCKED_MEMORY;
	if (grant.refusal)
		close_kind(events, kind);
	grant.is_open = !grant.refusal;
	grant.sees_kernel = grant.is_open && !attributes.exclude_kernel;
	grant.counts_losses = grant.is_open && attributes.read_format & READS_LOSSES;
	return grant;
}

static struct perf_grant open_kind(struct perf_events *events, const struct perf_request *request,
				   enum event_kind kind)
{
	if (perf_is_filtered_out())
		return (struct perf_grant){ .refusal = PERF_SECCOMP };
	for (;; events->buffer_bytes /= 2) {
		events->stack_bytes =
			CLAMP(events->buffer_bytes / SAMPLES_PER_BUFFER, STACK_MIN, STACK_MAX);

		struct perf_grant grant = try_kind(events, request, kind);

		if (grant.refusal != PERF_LOCKED_MEMORY || events->buffer_bytes <= PERF_BUFFER_MIN)
			return grant;
	}
}

static void control(const struct perf_events *events, enum event_kind kind, unsigned long command)
{
	for (unsigned i = 0; i < events->buffer_count; i++) {
		const struct perf_buffer *buffer = &events->buffers[i];

		ioctl(buffer->fds[kind], command, 0);
		for (unsigned j = 0; j < buffer->extra_count; j++)
			if (buffer->extras[j].kind == kind)
				ioctl(buffer->extras[j].fd, command, 0);
	}
}

/* A thread that cannot be had goes unsampled. */
static void add_thread(struct perf_events *events, const struct perf_request *request,
		       enum event_kind kind, uint32_t tid)
{
	struct perf_event_attr attributes = describe(
		events, request, kind, events->buffers[0].owner_fd == events->buffers[0].fds[kind]);

	for (unsigned i = 0; i < events->buffer_count; i++) {
		struct perf_buffer *buffer = &events->buffers[i], opened = *buffer;

		if (buffer->extra_count >= EXTRAS_MAX / events->buffer_count)
			return;
		if (open_on(&opened, &attributes, tid, kind)) {
			close(opened.fds[kind]);
			return;
		}
		buffer->extras =
			g_renew(struct perf_extra, buffer->extras, buffer->extra_count + 1);
		buffer->extras[buffer->extra_count++] =
			(struct perf_extra){ opened.fds[kind], kind, opened.ids[kind] };
		ioctl(opened.fds[kind], PERF_EVENT_IOC_ENABLE, 0);
	}
}

static void open_fault_counter(struct perf_events *events, const struct perf_request *request)
{
	struct perf_event_attr attributes = {
		.size = sizeof(attributes),
		.type = kinds[EVENT_PAGE_FAULTS].type,
		.config = kinds[EVENT_PAGE_FAULTS].config,
		.exclude_kernel = !events->grants[EVENT_PAGE_FAULTS].sees_kernel,
		.disabled = request->starts_at_exec,
		.enable_on_exec = request->starts_at_exec,
		.inherit = 1,
	};

	events->fault_counter_fd =
		(int)sys(perf_event_open, &attributes, request->pid, -1, -1, PERF_FLAG_FD_CLOEXEC);
}

bool perf_events_open(struct perf_events *events, const struct perf_request *request)
{
	*events = (struct perf_events){ .buffer_bytes = request->buffer_bytes,
					.fault_counter_fd = -1 };
	list_cpus(events);

	/* First, since a thread that starts later may inherit events, and must not have two. */
	g_autoptr(GArray) tids = task_list(request->pid);

	for (enum event_kind kind = 0; kind < EVENT_KINDS; kind++) {
		if (request->kinds & 1u << kind)
			events->grants[kind] = open_kind(events, request, kind);
		if (events->grants[kind].is_open && !request->starts_at_exec)
			control(events, kind, PERF_EVENT_IOC_ENABLE);
		for (guint i = 0; events->grants[kind].is_open && i < tids->len; i++)
			if (g_array_index(tids, uint32_t, i) != request->pid)
				add_thread(events, request, kind, g_array_index(tids, uint32_t, i));
	}
	if (events->grants[EVENT_PAGE_FAULTS].is_open)
		open_fault_counter(events, request);
	if (!events->buffers[0].page)
		events->buffer_count = 0;
	return events->buffer_count;
}

void perf_events_close(struct perf_events *events)
{
	for (unsigned i = 0; i < events->buffer_count; i++) {
		for (unsigned j = 0; j < events->buffers[i].extra_count; j++)
			close(events->buffers[i].extras[j].fd);
		g_free(events->buffers[i].extras);
	}
	unmap_buffers(events);
	for (enum event_kind kind = 0; kind < EVENT_KINDS; kind++)
		close_kind(events, kind);
	if (events->buffers && events->fault_counter_fd >= 0)
		close(events->fault_counter_fd);
	events->buffer_count = 0;
	g_clear_pointer(&events->buffers, g_free);
}

/* What a kernel does not know of, or a read that fails, stays 0. */
static struct perf_count read_count(int fd)
{
	struct perf_count count = { 0 };

	sys(read, fd, &count, sizeof(count));
	return count;
}

static struct perf_count read_extras(const struct perf_events *events, enum event_kind kind)
{
	struct perf_count total = { 0 };

	for (unsigned i = 0; i < events->buffer_count; i++) {
		for (unsigned j = 0; j < events->buffers[i].extra_count; j++) {
			const struct perf_extra *extra = &events->buffers[i].extras[j];

			if (extra->kind != kind)
				continue;

			struct perf_count count = read_count(extra->fd);

			total.value += count.value;
			total.lost += count.lost;
		}
	}
	return total;
}

struct perf_count perf_events_read(const struct perf_events *events, enum event_kind kind)
{
	struct perf_count total = read_extras(events, kind);
	uint64_t value = 0;

	for (unsigned i = 0; i < events->buffer_count; i++) {
		struct perf_count count = read_count(events->buffers[i].fds[kind]);

		value += count.value;
		total.lost += count.lost;
		/* Each is enabled wherever the tree runs, and running only on its own CPU. */
		total.enabled_ns = MAX(total.enabled_ns, count.enabled_ns);
		total.running_ns += count.running_ns;
	}
	if (kind == EVENT_PAGE_FAULTS && events->fault_counter_fd >= 0) {
		value = read_count(events->fault_counter_fd).value;
		total.running_ns = total.enabled_ns;
	}
	total.value += value;
	return total;
}

struct perf_count perf_events_stop(const struct perf_events *events, enum event_kind kind)
{
	control(events, kind, PERF_EVENT_IOC_DISABLE);
	return perf_events_read(events, kind);
}

int perf_events_pin(uint32_t tid)
{
	struct perf_event_attr attributes = {
		.size = sizeof(attributes),
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_DUMMY,
		.exclude_kernel = 1,
		.disabled = 1,
	};

	return (int)syscall(SYS_perf_event_open, &attributes, tid, -1, -1, PERF_FLAG_FD_CLOEXEC);
}
