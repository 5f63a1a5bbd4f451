#include "agent/spawn.h"

#include <paths.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "agent/filters.h"
#include "agent/lifecycle.h"
#include "agent/memory.h"
#include "agent/resident.h"
#include "agent/sample.h"
#include "agent/writer.h"
#include "protocol/environment.h"
#include "protocol/program.h"

/* The kernel's limit on one argument. */
#define ARGUMENT_MAX (32 * (size_t)MACHINE_PAGE_SIZE)

/* A fork child that has grown by less was only on its way to the exec. */
#define FORK_GROWTH_MIN (4u << 20)

/* The caller may be a fiber or a signal handler. */
#define ENTRIES_ON_STACK 256

static bool is_following(void)
{
	return lifecycle_ensure_image() && tree_is_responsive(agent.header);
}

static void announce(const struct spawn *spawn, struct wire_exec wire)
{
	struct writer *writer = writer_is_borrowed() ? NULL : writer_take();

	if (!writer)
		return;

	struct wire_exec *room =
		message_begin(writer, sizeof(wire) + wire_command_size(spawn->argv));

	if (room) {
		*room = wire;
		message_end(writer, MESSAGE_EXEC,
			    sizeof(wire) + wire_command_pack(spawn->argv, (char *)(room + 1)));
	}
	writer_put(writer);
}

static int call_announced(const struct spawn *spawn, char *const envp[],
			  enum wire_obstacle obstacle)
{
	struct wire_exec wire = { .obstacle = obstacle,
				  .start_ticks = tree_ticks(&agent.tree.layout) };

	if (!spawn->pid) {
		wire.pid = (uint32_t)sys(getpid);
		if ((int)wire.pid == image.pid &&
		    (!image.is_fork || resident_growth() > FORK_GROWTH_MIN))
			wire.peak_rss_bytes = resident_peak();
		resident_before_end(wire.peak_rss_bytes);
		/* The wait is the old program's time. */
		wire.start_ticks = tree_ticks(&agent.tree.layout);
		sample_flush();
		announce(spawn, wire);
	}

	int error = spawn->call(spawn, envp);

	if (!spawn->pid) {
		message_post(MESSAGE_EXEC_FAILED, &(struct wire_exec_failed){ wire.pid },
			     sizeof(struct wire_exec_failed));
	} else if (!error) {
		wire.pid = (uint32_t)*spawn->pid;
		announce(spawn, wire);
	}
	return error;
}

static int call_injected_in(const struct spawn *spawn, char **envp)
{
	char preload_text[environment_preload_size(spawn->envp, agent.library)];
	char tree_text[TREE_ENTRY_MAX];
	struct line preload = LINE_OVER(preload_text), tree = LINE_OVER(tree_text);

	environment_format_preload(&preload, spawn->envp,
				   environment_library_name(spawn->envp, agent.library));
	environment_format_tree(&tree, &agent.tree.address, image.id);
	environment_inject(spawn->envp, preload_text, tree_text, envp);
	return call_announced(spawn, envp, OBSTACLE_NONE);
}

/* A vfork child's mapping stays behind in its parent, until the thread's next such child. */
static int call_injected_in_mapping(const struct spawn *spawn, size_t size)
{
	struct iovec own = { 0 };
	bool may_stay = !spawn->pid && thread_writer && sys(getpid) != image.pid;
	struct iovec *mapping = may_stay ? &thread_writer->left_by_vfork : &own;

	if (mapping->iov_base)
		sys(munmap, mapping->iov_base, mapping->iov_len);
	*mapping = (struct iovec){ memory_allocate(size), size };
	if (!mapping->iov_base)
		return E2BIG;

	int error = call_injected_in(spawn, mapping->iov_base);

	if (!may_stay)
		sys(munmap, own.iov_base, size);
	return error;
}

static int call_injected(const struct spawn *spawn)
{
	size_t count = environment_count(spawn->envp) + 3;

	if (count > ENTRIES_ON_STACK && !writer_is_borrowed())
		return call_injected_in_mapping(spawn, count * sizeof(char *));

	char *envp[count];

	return call_injected_in(spawn, envp);
}

/* `known_page` saves asking the kernel about the same page again. */
static bool is_readable(const void *address, uintptr_t *known_page)
{
	uintptr_t page = (uintptr_t)address / MACHINE_PAGE_SIZE;

	if (page != *known_page && !memory_is_readable((uintptr_t)address))
		return false;
	*known_page = page;
	return true;
}

static bool is_readable_text(const char *text, uintptr_t *known_page)
{
	for (size_t left; is_readable(text, known_page); text += left) {
		left = MACHINE_PAGE_SIZE - (uintptr_t)text % MACHINE_PAGE_SIZE;
		if (memchr(text, 0, left))
			return true;
	}
	return false;
}

static bool is_readable_list(char *const list[], uintptr_t *known_page)
{
	for (uintptr_t list_page = UINTPTR_MAX; list; list++) {
		if (!is_readable(list, &list_page))
			return false;
		if (!*list)
			break;
		if (!is_readable_text(*list, known_page))
			return false;
	}
	return true;
}

/* A wild pointer is for the kernel to refuse. */
static bool has_readable_arguments(const struct spawn *spawn)
{
	uintptr_t known_page = UINTPTR_MAX;

	return is_readable_text(spawn->path, &known_page) &&
	       is_readable_list(spawn->argv, &known_page) &&
	       is_readable_list(spawn->envp, &known_page);
}

/* Returns false if there is no such program, as when a caller tries each folder of PATH. */
static __attribute__((noinline)) bool inspect(const struct spawn *spawn,
					      enum wire_obstacle *obstacle)
{
	const char *tree = environment_find(spawn->envp, TREE_VARIABLE), *path = spawn->path;
	size_t capacity = strlen(path) + strlen(environment_find(environ, "PATH") ?: "") + 32;
	char found_text[spawn->searches && capacity < PATH_MAX ? capacity :
			spawn->searches			       ? PATH_MAX :
								 1];
	struct line found = LINE_OVER(found_text);
	bool exists = spawn->searches ?
			      program_search(path, environ, &found) == 0 :
			      !*path || sys(faccessat, spawn->dirfd, path, F_OK) != -ENOENT;

	if (tree && !strstr(tree, agent.tree.address.id))
		*obstacle = OBSTACLE_OTHER_PROFILER;
	else
		*obstacle = program_inspect(spawn->dirfd, spawn->searches ? found_text : path,
					    spawn->argv, spawn->envp, agent.library);
	/* The actions of posix_spawn may change the folder that the path starts from. */
	return exists || spawn->pid;
}

int spawn_follow(const struct spawn *spawn)
{
	enum wire_obstacle obstacle = OBSTACLE_CONFINED;

	if (!is_following())
		return spawn->call(spawn, spawn->envp);

	unsigned forbidden = filters_forbidden();

	/* Even the announcement takes calls that are then forbidden. */
	if (forbidden & FORBIDS_WRITERS) {
		message_post_gap(OBSTACLE_CONFINED);
		return spawn->call(spawn, spawn->envp);
	}
	if (!has_readable_arguments(spawn) ||
	    (!(forbidden & FORBIDS_PROGRAMS) && !inspect(spawn, &obstacle)))
		return spawn->call(spawn, spawn->envp);
	if (!obstacle) {
		int error = call_injected(spawn);

		if (error != E2BIG)
			return error;
		obstacle = OBSTACLE_TOO_LARGE;
	}
	return call_announced(spawn, spawn->envp, obstacle);
}

static void add_quoted(struct line *line, const char *text)
{
	line_add(line, "'");
	for (size_t plain; plain = strcspn(text, "'"), text[plain]; text += plain + 1) {
		line_add_bytes(line, text, plain);
		line_add(line, "'\\''");
	}
	line_add(line, text, "'");
}

static void write_wrapped(struct line *line, const char *command)
{
	const char *preloads = environment_find(environ, PRELOAD_VARIABLE);
	struct tree_address address = agent.tree.address;
	char tree_text[TREE_ENTRY_MAX];
	struct line tree = LINE_OVER(tree_text);

	/* Every user can read a command line. */
	address.token[0] = 0;
	environment_format_tree(&tree, &address, image.id);
	line_add(line, "export " PRELOAD_VARIABLE "=");
	add_quoted(line, environment_library_name(environ, agent.library));
	line_add(line, preloads ? ":\"$" PRELOAD_VARIABLE "\" " : " ");
	add_quoted(line, tree_text);
	line_add(line, "; exec " _PATH_BSHELL " -c -- ");
	add_quoted(line, command);
	line_add(line, " sh");
}

struct shell_command spawn_wrap_command(const char *command)
{
	/* Still there before our constructor has run, and then the shell needs no help. */
	if (!command || environment_find(environ, TREE_VARIABLE) || !is_following())
		return (struct shell_command){ .text = command };

	bool is_closed = filters_forbidden() & FORBIDS_PROGRAMS ||
			 program_inspect(AT_FDCWD, _PATH_BSHELL, NULL, environ, agent.library);
	char *buffer = is_closed ? NULL : memory_allocate(ARGUMENT_MAX);

	if (buffer) {
		struct line line = line_over(buffer, ARGUMENT_MAX);

		write_wrapped(&line, command);
		if (!line.overflowed)
			return (struct shell_command){ buffer, ARGUMENT_MAX };
		sys(munmap, buffer, ARGUMENT_MAX);
	}
	message_post_gap(OBSTACLE_SHELL_UNREACHED);
	return (struct shell_command){ .text = command };
}

void spawn_release_command(struct shell_command *command)
{
	if (command->mapped_size)
		sys(munmap, command->text, command->mapped_size);
}

void spawn_reaped(pid_t pid, int wait_status, struct cpu_time total)
{
	struct wire_reaped wire = { (uint32_t)pid, (uint32_t)wait_status, .total = total };

	if (pid <= 0 || !(WIFEXITED(wait_status) || WIFSIGNALED(wait_status)))
		return;
	wire.is_twin = atomic_compare_exchange_strong(
		&image.exited_twins[wire.pid % LENGTH(image.exited_twins)], &pid, 0);
	message_post(MESSAGE_REAPED, &wire, sizeof(wire));
}
