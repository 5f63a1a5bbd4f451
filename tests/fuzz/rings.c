/* What hosts write to a tree's memory, through a running collector and into a report. */
#include "tests/fuzz/rings.h"

#include <unistd.h>

#include "protocol/control.h"

#define WORD sizeof(uint64_t)

enum { STEPS_MAX = 64, KEEP_BYTES = 64 << 10, SAMPLE_BYTES = 4096 };

struct writer {
	struct ring_control *control;
	uint32_t position;
};

#define PID(TYPE, name, field)                                      \
	{                                                           \
		MESSAGE_##TYPE, offsetof(struct wire_##name, field) \
	}
static const struct {
	uint16_t type, offset;
} pid_fields[] = {
	PID(IMAGE, image, pid),
	PID(IMAGE, image, ppid),
	PID(IMAGE, image, outer_pid),
	PID(THREAD, thread, tid),
	PID(THREAD_NAME, thread_name, tid),
	PID(EXEC, exec, pid),
	PID(EXEC_FAILED, exec_failed, pid),
	PID(EXIT, exit, pid),
	PID(REAPED, reaped, pid),
	PID(LOCK_WAIT, lock_wait, holder),
};

/* The collector may take any word for the start of a message. One that is cut off is spoilt. */
static void confine_pids(uint64_t *word, const uint64_t *end)
{
	for (struct wire_message message; word < end; word++) {
		memcpy(&message, word, sizeof(message));
		for (size_t i = 0; i < LENGTH(pid_fields); i++) {
			uint32_t *pid =
				(uint32_t *)(word + 1) + pid_fields[i].offset / sizeof(*pid);

			if (WIRE_KIND(*word) != WIRE_MESSAGE || message.type != pid_fields[i].type)
				continue;
			if ((const char *)pid < (const char *)end)
				*pid = service_confine_pid(*pid);
			else
				*word = WIRE_MESSAGE;
		}
	}
}

static void append(struct service *service, struct writer *writer, struct ring_step step,
		   struct cursor records)
{
	_Atomic uint32_t *owner = &service->header->ring_owners[step.ring % RINGS];
	size_t size = cursor_left(&records) / WORD * WORD;

	if (!atomic_load(owner)) {
		memset((char *)writer->control + RING_START, 0, writer->position - RING_START);
		writer->position = RING_START;
		atomic_store(&writer->control->size, RING_FIRST_SIZE);
		atomic_store(owner, step.image);
	}
	if (!size || size >= RING_FIRST_SIZE - writer->position)
		return;

	g_autofree uint64_t *words = g_memdup2(records.next, size);

	confine_pids(words, words + size / WORD);
	/* From the end, for a collector that has been told of a head beyond them. */
	for (size_t i = size / WORD; i--;)
		atomic_store((_Atomic uint64_t *)((char *)writer->control + writer->position) + i,
			     words[i]);
	atomic_store(&writer->control->head, writer->position += size);
}

static void scribble(void *start, size_t size, struct cursor piece)
{
	uint16_t offset = 0;

	cursor_read(&piece, sizeof(offset), &offset);
	offset %= size;
	memcpy((char *)start + offset, piece.next,
	       MIN(MIN(cursor_left(&piece), WORD), size - offset));
}

static void take_snapshot(struct service *service)
{
	struct call call = service_dial();
	struct packet_control request = { .flags = CONTROL_HAS_FD, .name = "snapshot" };
	const char *path = fuzz_write("snapshot", NULL, 0);
	struct packet_fds fds = { { open(path, O_RDWR | O_CLOEXEC) }, 1 };

	g_strlcpy(request.tree, service->welcome.address.id, sizeof(request.tree));
	packet_send(call.socket, PACKET_CONTROL, &request, offsetof(struct packet_control, text),
		    &fds);
	packet_fds_close(&fds);
	if (service_answer(service, &call, false) == PACKET_ANSWER) {
		g_autoptr(GError) error = NULL;

		capture_free(capture_open(path, &error));
		g_assert_no_error(error);
	}
}

static void take_step(struct service *service, struct writer *writers, struct cursor piece)
{
	struct ring_step step = { 0 };

	cursor_read(&piece, sizeof(step), &step);

	struct writer *writer = &writers[step.ring % RINGS];

	switch (step.action % RING_ACTIONS) {
	case RING_APPEND:
		append(service, writer, step, piece);
		break;
	case RING_APPEND_AND_AWAIT:
		append(service, writer, step, piece);
		service_await_drain(service);
		break;
	case RING_SCRIBBLE:
		scribble(writer->control, sizeof(*writer->control), piece);
		break;
	case RING_SCRIBBLE_ON_HEADER:
		scribble(service->header, offsetof(struct tree_header, ring_owners[RINGS]), piece);
		break;
	default:
		take_snapshot(service);
	}
}

static void open_tree(struct service *service, uint8_t options)
{
	g_autofree struct packet_open *open = g_new0(struct packet_open, 1);

	open->sampling.cpu = options & WITH_TIMER ? CPU_TIMER : CPU_OFF;
	open->flags = (options & WITH_WAITS ? 0 : OPEN_WAITS_OFF) |
		      (options & WITH_LEAKS ? OPEN_LEAKS_ON : 0) |
		      (options & WITH_PAUSE ? OPEN_PAUSED : 0) |
		      (options & WITHOUT_HEAP ? OPEN_HEAP_OFF : 0);
	open->sample_bytes = options & WITH_SAMPLED_HEAP ? SAMPLE_BYTES : 0;
	open->keep_bytes = options & WITH_KEEP ? KEEP_BYTES : 0;
	service_begin(service);
	service_open_tree(service, open);
}

static bool run(struct cursor input)
{
	uint8_t options = fuzz_byte(&input);
	struct writer writers[RINGS];
	struct service service;

	open_tree(&service, options);
	for (uint32_t i = 0; i < RINGS; i++) {
		writers[i] =
			(struct writer){ mmap(NULL, RING_FIRST_SIZE, PROT_READ | PROT_WRITE,
					      MAP_SHARED, service.memory,
					      (off_t)tree_ring_offset(&service.welcome.layout, i)),
					 RING_START };
		g_assert_true(writers[i].control != MAP_FAILED);
	}
	atomic_store(&service.header->rings_used, RINGS);
	for (unsigned i = 0; i < STEPS_MAX && cursor_left(&input); i++)
		take_step(&service, writers, fuzz_next_piece(&input));
	for (uint32_t i = 0; i < RINGS; i++)
		munmap(writers[i].control, RING_FIRST_SIZE);
	return service_end(&service, options & WITH_INTERRUPTION);
}

/* Whole words, of which the first starts at byte 5. A cut and a step together make one. */
static void mutate(GByteArray *input, GRand *random)
{
	enum { FIRST = 1 + sizeof(struct ring_step), RUN_MAX = 8 };
	guint count = input->len > FIRST ? (input->len - FIRST) / WORD : 0;
	guint way = count ? g_rand_int(random) % 16 : 0;

	if (!way) {
		input->data[0] ^= 1 << g_rand_int(random) % 8;
		return;
	}

	guint index = g_rand_int(random) % count, at = FIRST + index * WORD;
	guint run = (1 + g_rand_int(random) % MIN(count - index, RUN_MAX)) * WORD;
	guint other = FIRST + g_rand_int(random) % count * WORD;
	uint64_t number = fuzz_number(random);

	if (way == 1)
		fuzz_splice(input, at, run, NULL, 0);
	else if (way < 5)
		fuzz_splice(input, other, 0, input->data + at, run);
	else if (way < 7)
		memmove(input->data + at, input->data + other, WORD);
	else if (way < 10)
		memcpy(input->data + at,
		       &(uint64_t){ WIRE_WORD(WIRE_KIND(input->data[at]), number) }, WORD);
	else if (way < 12)
		memcpy(input->data + at, &number, WORD);
	else
		memcpy(input->data + at + way % 2 * sizeof(uint32_t), &number, sizeof(uint32_t));
}

const struct fuzz_target fuzz_rings = { "rings", run, rings_add_seeds, mutate };
