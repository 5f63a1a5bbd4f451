#include "collector/daemon/messages.h"

#include "collector/daemon/heap/backlog.h"
#include "collector/daemon/heap/pools.h"
#include "collector/daemon/heap/sampled_heap.h"
#include "collector/daemon/leaks/leak_books.h"
#include "collector/daemon/pauses.h"
#include "collector/daemon/processes/programs.h"
#include "collector/daemon/time/locks.h"
#include "collector/daemon/timeline/timeline_books.h"

/* Three days, which no one sample stands for. */
#define SAMPLE_BITS_MAX 48
#define ADDRESS_BITS_MAX 57

union body {
#define AS_MEMBER(id, NAME, name, size) struct wire_##name name;
	WIRE_MESSAGES(AS_MEMBER)
};

static const uint8_t fixed_sizes[] = {
#define AS_SIZE(id, NAME, name, size) [id] = (size),
	WIRE_MESSAGES(AS_SIZE)
};

struct capture_command message_command(char *bytes, size_t size)
{
	if (size)
		bytes[size - 1] = 0;
	return (struct capture_command){ bytes, (uint32_t)size };
}

static bool add_timer_sample(struct source *source, struct ledger *ledger,
			     const struct wire_sample *wire, uint64_t time_ns)
{
	struct samples *samples = &ledger->samples;
	struct image *image = source->image;

	if (!source->thread || samples->events[EVENT_CPU].entry.sampler != CAPTURE_SAMPLER_TIMER ||
	    (wire->host_ns | wire->profiler_ns) >> SAMPLE_BITS_MAX)
		return false;

	if (pause_covers(&ledger->pause, time_ns))
		return true;
	if (wire->host_ns) {
		uint32_t node = path_node_at(&source->path, &ledger->call_tree, &image->stacks,
					     image->roster->generated, time_ns);

		cpu_books_add(&image->process->cpu,
			      samples_make(samples, EVENT_CPU,
					   thread_account(source->thread, node, 0), time_ns,
					   wire->host_ns));
	}
	if (wire->profiler_ns) {
		uint32_t node = samples_node_of_kind(samples, CAPTURE_FRAME_PROFILER);

		cpu_books_add(&image->process->cpu,
			      samples_make(samples, EVENT_CPU,
					   thread_account(source->thread, node, 0), time_ns,
					   wire->profiler_ns));
	}
	return true;
}

static void inherit_memory(struct processes *processes, struct image *image,
			   const struct wire_image *wire, uint64_t time_ns)
{
	const struct image *parent =
		g_hash_table_lookup(processes->images, GUINT_TO_POINTER(wire->origin));

	if (parent && parent != image && parent->phase != IMAGE_UNREPORTED)
		image_inherit_memory(image, parent, wire->last_map_call, time_ns);
}

static bool add_mapping(struct source *source, struct ledger *ledger, const struct wire_map *wire,
			uint64_t time_ns)
{
	struct image *image = source->image;
	struct address_range range = { wire->start, wire->start + wire->size };

	if (!source->thread || (wire->start | wire->size) >> ADDRESS_BITS_MAX)
		return false;
	image->mappings.call = wire->call;
	if (wire->is_allocators)
		mappings_add(&image->mappings, range, (struct capture_account){ 0 }, time_ns);
	else
		mappings_add(
			&image->mappings, range,
			thread_account(source->thread,
				       path_node(&source->path, &ledger->call_tree, &image->stacks),
				       0),
			time_ns);
	return true;
}

/* The range is the host's argument, so it may be anything. */
static void remove_mapping(struct source *source, const struct wire_unmap *wire, uint64_t time_ns)
{
	struct mappings *mappings = &source->image->mappings;

	mappings->call = wire->call;
	if (wire->has_failed)
		mappings_restore(mappings, source->unmapped, time_ns);
	g_array_set_size(source->unmapped, 0);
	if (!wire->has_failed)
		mappings_remove(mappings,
				(struct address_range){ wire->start, wire->start + wire->size },
				source->unmapped);
}

static void begin_thread(struct source *source, struct ledger *ledger,
			 const struct wire_thread *wire, uint64_t time_ns)
{
	struct image *image = source->image;

	source->thread =
		roster_add_thread(image->roster, ledger, image->process->name.pid, wire, time_ns);
	source->thread->heap.image = &image->heap;
	g_array_set_size(source->known_accounts, 0);
	source->last_account = 0;
}

static bool expect_thread(struct source *source, struct ledger *ledger,
			  const struct wire_thread_create *wire)
{
	struct image *image = source->image;

	if (!source->thread)
		return false;
	roster_expect_thread(image->roster, wire->birth, source->thread,
			     path_node(&source->path, &ledger->call_tree, &image->stacks));
	return true;
}

static bool end_thread(struct source *source, const struct wire_thread_end *wire, uint64_t time_ns)
{
	if (!source->thread || source->thread->end_ns)
		return false;
	source->thread->end_ns = MAX(time_ns, source->thread->entry.start_ns + 1);
	source->thread->cpu_ns = wire->cpu_ns;
	g_queue_push_tail(&source->image->process->ended_threads, source->thread);
	return true;
}

/* NOLINTNEXTLINE(readability-function-size): in one switch, the compiler finds a missing type */
static bool dispatch(struct source *source, struct ledger *ledger, struct processes *processes,
		     enum wire_message_type type, const union body *body, char *text,
		     size_t text_size)
{
	struct image *image = source->image;
	uint64_t ticks = source->ticks, time_ns = clock_to_ns(&ledger->clock, ticks);

	switch (type) {
	case MESSAGE_IMAGE:
		programs_on_image(processes, image, &body->image, message_command(text, text_size),
				  ticks);
		if (body->image.forked)
			inherit_memory(processes, image, &body->image, time_ns);
		break;
	case MESSAGE_LABEL:
		if (body->label.is_first && !processes->outer_label)
			processes->outer_label = g_strdup(text);
		else if (g_strcmp0(text, processes->outer_label) != 0)
			process_set_label(processes, image->process, text);
		break;
	case MESSAGE_THREAD:
		begin_thread(source, ledger, &body->thread, time_ns);
		break;
	case MESSAGE_THREAD_CREATE:
		return expect_thread(source, ledger, &body->thread_create);
	case MESSAGE_THREAD_END:
		return end_thread(source, &body->thread_end, time_ns);
	case MESSAGE_THREAD_NAME:
		roster_name_thread(image->roster, ledger, &body->thread_name);
		break;
	case MESSAGE_MODULE:
		return image_add_module(image, ledger, image->process->outer_pid, &body->module,
					text);
	case MESSAGE_FRAME:
		return image_add_frame(image, ledger, &body->frame, time_ns);
	case MESSAGE_EXEC:
		programs_on_exec(processes, image, &body->exec, message_command(text, text_size),
				 ticks);
		break;
	case MESSAGE_EXEC_FAILED:
		programs_on_exec_failed(processes, image, body->exec_failed.pid);
		mappings_set_counted(&image->mappings, image->heap.is_counted, time_ns);
		break;
	case MESSAGE_EXIT:
		processes_on_exit(processes, image, source->thread, &body->exit, ticks);
		break;
	case MESSAGE_REAPED:
		processes_on_reaped(processes, image, &body->reaped, ticks);
		break;
	case MESSAGE_GAP:
		process_add_gap(processes, image->process, body->gap.obstacle);
		break;
	case MESSAGE_SAMPLE:
		return add_timer_sample(source, ledger, &body->sample, time_ns);
	case MESSAGE_TIMELINE:
		return timeline_books_apply(ledger->timeline, source, &body->timeline, text);
	case MESSAGE_MAP:
		return add_mapping(source, ledger, &body->map, time_ns);
	case MESSAGE_UNMAP:
		remove_mapping(source, &body->unmap, time_ns);
		break;
	case MESSAGE_PAUSE_TURN:
		pauses_on_turn(processes, image->process, &body->pause_turn, time_ns);
		break;
	case MESSAGE_PAUSE_SEEN:
		if (!source->thread)
			return false;
		source->thread->pause_turns = body->pause_seen.turns;
		break;
	case MESSAGE_POOL_ALLOC:
		return pools_on_alloc(source, processes, &body->pool_alloc, text);
	case MESSAGE_POOL_FREE:
		return pools_on_free(source, processes, &body->pool_free, text);
	case MESSAGE_POOL_DISCARD:
		return pools_on_discard(source, &body->pool_discard, text);
	case MESSAGE_SAMPLED_ALLOC:
		return sampled_heap_on_alloc(source, ledger, &body->sampled_alloc);
	case MESSAGE_SAMPLED_FREE:
		return sampled_heap_on_free(source, ledger, &body->sampled_free);
	case MESSAGE_LEAK_SCAN:
		return leak_books_on_scan(image, ledger, &body->leak_scan);
	case MESSAGE_LEAK_THREAD:
		return leak_books_on_thread(image, &body->leak_thread);
	case MESSAGE_LEAK_FORK:
		return leak_books_on_fork(image, &body->leak_fork);
	case MESSAGE_LEAK_EXEMPTION:
		return leak_books_on_exemption(image, &body->leak_exemption);
	case MESSAGE_LOCK_WAIT:
		return locks_on_wait(ledger->locks, source, &body->lock_wait, time_ns);
	case MESSAGE_LOCK_DONE:
		return locks_on_done(ledger->locks, source, &body->lock_done, time_ns);
	case MESSAGE_LOCK_RELEASE:
		return locks_on_release(ledger->locks, source, &body->lock_release, time_ns);
	}
	return true;
}

bool message_apply(struct source *source, struct ledger *ledger, struct processes *processes,
		   struct wire_message message, const char *body)
{
	size_t fixed_size = message.type < LENGTH(fixed_sizes) ? fixed_sizes[message.type] : 0;
	size_t text_size = message.size - fixed_size;
	char text[WIRE_COMMAND_MAX + 1];
	union body copy;

	if (!fixed_size || message.size < fixed_size || text_size >= sizeof(text) ||
	    source->image->phase !=
		    (message.type == MESSAGE_IMAGE ? IMAGE_UNREPORTED : IMAGE_RUNNING))
		return false;
	if (ledger->heap.backlog && !backlog_may_pass(message.type))
		backlog_settle(ledger->heap.backlog);
	memcpy(&copy, body, fixed_size);
	memcpy(text, body + fixed_size, text_size);
	text[text_size] = 0;
	return dispatch(source, ledger, processes, message.type, &copy, text, text_size);
}
