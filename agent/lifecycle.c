#include "agent/lifecycle.h"

#include <signal.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "agent/complaint.h"
#include "agent/dynamic.h"
#include "agent/ending.h"
#include "agent/filters.h"
#include "agent/leaks.h"
#include "agent/libc.h"
#include "agent/locks.h"
#include "agent/memory.h"
#include "agent/modules.h"
#include "agent/resident.h"
#include "agent/sampled_heap.h"
#include "agent/threads.h"
#include "protocol/client.h"
#include "protocol/environment.h"

/* glibc's own. They are weak so that another C library can still load this one. */
extern void *__libc_stack_end __attribute__((weak));
extern int __register_atfork(void (*prepare)(void), void (*parent)(void), void (*child)(void),
			     void *module) __attribute__((weak));

/* For a program that raises its limit. */
#define MAIN_STACK_MIN ((rlim_t)120 << 20)
/* The kernel maps the loader first, and all else below it or in what its alignment leaves. */
#define ABOVE_LOADER_MAX ((rlim_t)4 << 20)
#define MAIN_STACK_MAX ((rlim_t)4 << 30)

struct agent agent;
struct image_state image;

static _Atomic int late_starter; /* the process that has last tried to start after being dormant */

static enum wire_obstacle find_obstacle(void)
{
	static const char *const sanitizers[] = { "__asan_init", "__tsan_init", "__msan_init",
						  "__lsan_init" };
	const struct link_map *first = dynamic_first_module();
	const struct link_map *owner = dynamic_find_from(first, "malloc").module;

	for (size_t i = 0; i < LENGTH(sanitizers); i++)
		if (dynamic_find_from(first, sanitizers[i]).address)
			return OBSTACLE_SANITIZER;
	if (owner != dynamic_own_module())
		return owner == first ? OBSTACLE_OWN_MALLOC :
		       late_starter   ? OBSTACLE_LOADED_LATE :
					OBSTACLE_PRELOAD_ORDER;
	return libc.obstacle;
}

static bool begin_image(struct wire_image *wire, char *const argv[], uint64_t start_ns)
{
	struct tree_header *header = agent.header;
	struct writer *writer;

	image.id = agent.latest_image = atomic_fetch_add(&header->last_image, 1) + 1;
	image.pid = (int)sys(getpid);
	image.first_resident_mark = resident_mark();
	if (!tree_is_recording(header))
		return false;
	if (!rules_init() || !(writer = writer_claim())) {
		atomic_fetch_add(&header->lost_events, 1);
		return false;
	}
	wire->pid = (uint32_t)image.pid;
	wire->ppid = (uint32_t)sys(getppid);
	wire->obstacle = agent.obstacle;
	wire->watches_locks = agent.watches_locks;
	agent.sees_collector =
		wire->forked ? agent.sees_collector && wire->ppid : wire->pid == wire->outer_pid;
	if (agent.sees_collector && !agent.confined)
		client_admit_collector(&agent.tree);
	atomic_fetch_add(&header->live_images, 1);
	tree_pulse(header);
	atomic_store(&image.epoch, atomic_fetch_add(&agent.latest_epoch, 1) + 1);
	writer_adopt(writer);

	struct wire_image *room = message_begin(writer, sizeof(*wire) + wire_command_size(argv));

	if (room) {
		wire->start_up_ns = agent.confined ? 0 : (uint32_t)(thread_cpu_ns() - start_ns);
		*room = *wire;
		message_end(writer, MESSAGE_IMAGE,
			    sizeof(*wire) + wire_command_pack(argv, (char *)(room + 1)));
	}
	writer_introduce(writer);
	return true;
}

static bool reach_collector(struct client *client, char *const argv[], char *const envp[],
			    uint32_t *origin)
{
	static char text[COMPLAINT_MAX];
	struct line problem = LINE_OVER(text);
	const char *tree = environment_find(envp, TREE_VARIABLE);
	struct tree_address address = { 0 };
	struct options options = { 0 };
	struct client_request request = { &options, argv,	   envp,	agent.library,
					  0,	    OBSTACLE_NONE, late_starter };
	bool is_child = tree && environment_parse_tree(tree, &address, origin);
	bool greeted = is_child ? client_join(client, &address, &problem) :
				  options_read_environment(&options, envp, &problem) &&
					  client_open(client, &request, &problem);

	if (!is_child)
		*origin = 0;
	if (greeted && !agent.obstacle)
		modules_send_files(client->socket);
	if (greeted && client_finish(client, &problem))
		return true;
	/* A child's stderr is part of its work. The collector knows that it did not report. */
	if (!*origin) {
		line_add(&problem, "; running without the profiler");
		complain(&problem);
	}
	return false;
}

static void report_label(char *const envp[], bool is_first)
{
	const char *label = environment_find(envp, LABEL_VARIABLE) ?: "";
	size_t length = strnlen(label, HANDSHAKE_LABEL_MAX - 1);
	struct {
		struct wire_label wire;
		char text[HANDSHAKE_LABEL_MAX];
	} message;

	if (!length)
		return;
	message.wire.is_first = is_first;
	memcpy(message.text, label, length);
	message_post(MESSAGE_LABEL, &message, sizeof(message.wire) + length);
}

/* `environ` is not yet set if the loader or a preinit function made the first call. */
static char **find_environment(void)
{
	long *initial = __libc_stack_end;

	return environ ?: (char **)(initial + initial[0] + 2);
}

/* The kernel maps nothing unasked within the limit, but by chance may do so just past it. */
static uintptr_t main_stack_size(void)
{
	rlim_t room = agent.main_stack_top - agent.loader_start - agent.loader_size;
	rlim_t least = room > MAIN_STACK_MIN + ABOVE_LOADER_MAX ? MAIN_STACK_MIN : 0;
	struct rlimit limit = { 0 };

	sys(prlimit64, 0, RLIMIT_STACK, NULL, &limit);
	return limit.rlim_cur < least	       ? least :
	       limit.rlim_cur > MAIN_STACK_MAX ? MAIN_STACK_MAX :
						 limit.rlim_cur;
}

static bool start(uint64_t start_ns)
{
	long *initial = __libc_stack_end;
	char **argv = (char **)(initial + 1), **envp = find_environment();
	struct client client = { 0 };
	struct wire_image wire = { 0 };

	libc_resolve();
	modules_init();
	agent.obstacle = find_obstacle();
	if (!reach_collector(&client, argv, envp, &wire.origin))
		return false;
	agent.header = client.header;
	agent.tree = client.welcome;
	agent.heap_muted = agent.obstacle || agent.tree.flags & OPEN_HEAP_OFF;
	if (agent.tree.sample_bytes && !agent.heap_muted) {
		agent.heap_sampled = sampled_heap_init();
		agent.heap_muted = !agent.heap_sampled;
		atomic_fetch_add(&agent.header->lost_events, agent.heap_muted);
	}
	if (agent.tree.flags & OPEN_LEAKS_ON && !agent.heap_muted && !agent.heap_sampled)
		leaks_init();
	agent.watches_locks = locks_can_be_watched();
	agent.main_stack_top = (uintptr_t)initial;
	agent.main_stack_size = main_stack_size();
	sys(madvise, &image, sizeof(image), MADV_WIPEONFORK);
	atomic_store(&image.claimed, 1);
	image.is_command = agent.tree.is_command;
	wire.outer_pid = agent.tree.outer_pid;
	if (!begin_image(&wire, argv, start_ns))
		return false;
	report_label(envp, !wire.origin);
	return true;
}

static bool start_in_child(uint64_t start_ns)
{
	struct wire_image wire = { .origin = agent.latest_image,
				   .forked = 1,
				   .last_map_call = atomic_load(&agent.last_map_call) };

	writers_disown();
	image.is_fork = true;
	return begin_image(&wire, NULL, start_ns);
}

static void turn_off(void)
{
	atomic_store(&agent.status, AGENT_OFF);
	agent.heap_muted = true;
}

/* With signals blocked, since a handler that allocates would find the work half done. */
static void run_start(bool (*begin)(uint64_t start_ns))
{
	int saved_errno = errno;
	uint64_t mask = signal_mask_change(SIG_SETMASK, ~0ull);

	if (begin(agent.confined ? 0 : thread_cpu_ns())) {
		atomic_store(&agent.status, AGENT_CONNECTED);
		timers_init();
	} else {
		turn_off();
	}
	timer_expect_mask(SIG_SETMASK, mask);
	signal_mask_change(SIG_SETMASK, mask);
	errno = saved_errno;
}

static void start_after_fork(void)
{
	if (!(agent.forbidden & FORBIDS_WRITERS))
		return run_start(start_in_child);
	writers_disown();
	atomic_fetch_add(&agent.header->lost_events, 1);
	turn_off();
}

static void first_start(void)
{
	struct line library = LINE_OVER(agent.library);

	/* Another C library: the exec hooks keep out of such programs, but a user may preload us.
	 */
	if (!&__libc_stack_end)
		return turn_off();
	complaint_init();
	line_add_absolute(&library, dynamic_own_module()->l_name);
	if (sys(gettid) == sys(getpid))
		agent.main_thread = (uintptr_t)&thread_writer;
	if (environment_preloads(find_environment(), agent.library))
		return run_start(start);
	agent.heap_muted = true;
	atomic_store(&agent.status, AGENT_DORMANT);
}

void lifecycle_start_late(void)
{
	/* First, or a handler that comes here too would wait for its own thread. */
	uint64_t mask = signal_mask_change(SIG_SETMASK, ~0ull);
	enum agent_status status = AGENT_DORMANT;
	int pid = (int)sys(getpid), saved_errno = errno;

	if (atomic_load(&agent.status) == AGENT_DORMANT)
		atomic_store(&late_starter, pid);
	if (atomic_compare_exchange_strong(&agent.status, &status, AGENT_STARTING)) {
		run_start(start);
		if (atomic_load(&agent.status) == AGENT_CONNECTED)
			threads_init();
		else if (!agent.header)
			atomic_store(&agent.status, AGENT_DORMANT);
		timer_expect_mask(SIG_SETMASK, mask);
	}
	/* A fork child lacks the thread that was starting. */
	while (atomic_load(&agent.status) == AGENT_STARTING && atomic_load(&late_starter) == pid)
		sys(nanosleep, &(struct timespec){ .tv_nsec = 100000 }, NULL);
	signal_mask_change(SIG_SETMASK, mask);
	errno = saved_errno;
}

bool lifecycle_ensure_image(void)
{
	enum agent_status status = atomic_load(&agent.status);

	if (status == AGENT_UNSTARTED &&
	    atomic_compare_exchange_strong(&agent.status, &status, AGENT_STARTING))
		first_start();
	else if (status == AGENT_CONNECTED && !atomic_load(&image.claimed) &&
		 !atomic_exchange(&image.claimed, 1))
		start_after_fork();
	return atomic_load(&agent.status) == AGENT_CONNECTED && atomic_load(&image.epoch);
}

bool lifecycle_is_sharing_child(void)
{
	return !agent.confined && image.pid && sys(getpid) != image.pid;
}

void lifecycle_confine(void)
{
	if (lifecycle_is_sharing_child())
		return;
	timers_give_up();
	agent.confined = true;
}

void lifecycle_withdraw(enum wire_obstacle obstacle)
{
	message_post_gap(obstacle);
	turn_off();
	agent.watches_locks = false;
	atomic_store(&image.epoch, atomic_fetch_add(&agent.latest_epoch, 1) + 1);
}

static void before_fork(void)
{
	if (lifecycle_ensure_image())
		atomic_fetch_add(&agent.header->forks_begun, 1);
}

/* At once rather than at the first hook: the child may confine itself, or vfork, before that. */
static void in_fork_child(void)
{
	/* An emulator may accept MADV_WIPEONFORK and do nothing. */
	if (atomic_load(&image.claimed) && image.pid != sys(getpid))
		memset(&image, 0, sizeof(image));
	if (lifecycle_ensure_image())
		atomic_fetch_add(&agent.header->forks_reported, 1);
}

/* The kernel's own array stays as it is: some runtimes pass it on to children that we never see. */
static void hide_from_environment(void)
{
	size_t count = environment_count(environ), auxiliary_size = 0;
	const Elf64_auxv_t *auxiliary = (const Elf64_auxv_t *)(environ + count + 1);
	size_t preload_size = environment_preload_size(environ, "");
	long *initial = __libc_stack_end;

	/* Some programs look for the auxiliary vector just past the environment. */
	if (environ == (char **)(initial + initial[0] + 2))
		do
			auxiliary_size += sizeof(*auxiliary);
		while (auxiliary[auxiliary_size / sizeof(*auxiliary) - 1].a_type != AT_NULL);

	size_t arrays_size = (count + 1) * sizeof(char *) + auxiliary_size;
	char **restored = memory_allocate(arrays_size + preload_size);

	if (!restored)
		return;
	/* This is the host's memory: putenv() may leave its only pointer to a block here. */
	if (agent.seeks_leaks)
		sys(mprotect, restored, arrays_size + preload_size, PROT_READ | PROT_WRITE);

	struct line preload = line_over((char *)restored + arrays_size, preload_size);

	environment_restore(environ, agent.library, &preload, restored);
	memcpy(restored + environment_count(restored) + 1, auxiliary, auxiliary_size);
	environ = restored;
}

__attribute__((constructor)) static void construct(void)
{
	bool is_connected = lifecycle_ensure_image();
	bool is_dormant = atomic_load(&agent.status) == AGENT_DORMANT;

	if (&__libc_stack_end && environ && !is_dormant)
		hide_from_environment();
	if (!is_connected && !is_dormant)
		return;
	ending_init();
	if (is_connected)
		threads_init();
	__register_atfork(before_fork, NULL, in_fork_child, NULL);
}
