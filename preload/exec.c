/* Every way to start a program. libc's own forms call each other past the hooks, so each has one.
 */
#include <stdarg.h>

#include "agent/spawn.h"
#include "agent/writer.h"
#include "preload/next.h"

static FORWARDS int call_execve(const struct spawn *spawn, char *const envp[])
{
	(spawn->searches ? NEXT(execvpe) : NEXT(execve))(spawn->path, spawn->argv, envp);
	return errno;
}

static FORWARDS int call_execveat(const struct spawn *spawn, char *const envp[])
{
	if (!next_table()->execveat)
		return (int)-sys(execveat, spawn->dirfd, spawn->path, spawn->argv, envp,
				 spawn->flags);
	next.execveat(spawn->dirfd, spawn->path, spawn->argv, envp, spawn->flags);
	return errno;
}

static FORWARDS int call_fexecve(const struct spawn *spawn, char *const envp[])
{
	NEXT(fexecve)(spawn->dirfd, spawn->argv, envp);
	return errno;
}

static FORWARDS int call_posix_spawn(const struct spawn *spawn, char *const envp[])
{
	/* Volatile rules out a tail call, after which libc's time would look like the agent's. */
	volatile int error = (spawn->searches ? NEXT(posix_spawnp) : NEXT(posix_spawn))(
		spawn->pid, spawn->path, spawn->actions, spawn->attributes, spawn->argv, envp);

	return error;
}

static int fail_with(int error)
{
	errno = error;
	return -1;
}

static int exec_vector(const char *path, bool searches, char *const argv[], char *const envp[])
{
	return fail_with(spawn_follow(&(struct spawn){ .call = call_execve,
						       .dirfd = AT_FDCWD,
						       .path = path,
						       .searches = searches,
						       .argv = argv,
						       .envp = envp }));
}

HOOK int execve(const char *path, char *const argv[], char *const envp[])
{
	return exec_vector(path, false, argv, envp);
}

HOOK int execv(const char *path, char *const argv[])
{
	return exec_vector(path, false, argv, environ);
}

HOOK int execvpe(const char *name, char *const argv[], char *const envp[])
{
	return exec_vector(name, true, argv, envp);
}

HOOK int execvp(const char *name, char *const argv[])
{
	return exec_vector(name, true, argv, environ);
}

static int exec_list(const char *path, bool searches, bool has_envp, const char *first,
		     va_list rest)
{
	size_t count = 1;
	va_list counted;

	va_copy(counted, rest);
	for (const char *argument = first; argument; argument = va_arg(counted, const char *))
		count++;
	va_end(counted);

	char *argv[count];

	argv[0] = (char *)first;
	for (size_t i = 1; i < count; i++)
		argv[i] = va_arg(rest, char *);
	return exec_vector(path, searches, argv, has_envp ? va_arg(rest, char **) : environ);
}

#define DEFINE_EXEC_LIST(name, searches, has_envp)                             \
	HOOK int name(const char *path, const char *first, ...)                \
	{                                                                      \
		va_list rest;                                                  \
                                                                               \
		va_start(rest, first);                                         \
		int result = exec_list(path, searches, has_envp, first, rest); \
		va_end(rest);                                                  \
		return result;                                                 \
	}
DEFINE_EXEC_LIST(execl, false, false)
DEFINE_EXEC_LIST(execlp, true, false)
DEFINE_EXEC_LIST(execle, false, true)

HOOK int execveat(int dirfd, const char *path, char *const argv[], char *const envp[], int flags)
{
	return fail_with(spawn_follow(&(struct spawn){ .call = call_execveat,
						       .dirfd = dirfd,
						       .flags = flags,
						       .path = path,
						       .argv = argv,
						       .envp = envp }));
}

HOOK int fexecve(int fd, char *const argv[], char *const envp[])
{
	return fail_with(spawn_follow(&(struct spawn){
		.call = call_fexecve, .dirfd = fd, .path = "", .argv = argv, .envp = envp }));
}

#define DEFINE_SPAWN(name, is_searching)                                                           \
	HOOK int name(pid_t *pid, const char *path, const posix_spawn_file_actions_t *actions,     \
		      const posix_spawnattr_t *attributes, char *const argv[], char *const envp[]) \
	{                                                                                          \
		pid_t unwanted;                                                                    \
                                                                                                   \
		return spawn_follow(&(struct spawn){ .call = call_posix_spawn,                     \
						     .dirfd = AT_FDCWD,                            \
						     .path = path,                                 \
						     .searches = (is_searching),                   \
						     .argv = argv,                                 \
						     .envp = envp,                                 \
						     .pid = pid ?: &unwanted,                      \
						     .actions = actions,                           \
						     .attributes = attributes });                  \
	}
DEFINE_SPAWN(posix_spawn, false)
DEFINE_SPAWN(posix_spawnp, true)

HOOK int system(const char *command)
{
	struct shell_command wrapped = spawn_wrap_command(command ?: "exit 0");
	int status = NEXT(system)(wrapped.text);

	spawn_release_command(&wrapped);
	/* Without a command, libc tries that one to tell whether there is a shell. */
	return command ? status : !status;
}

HOOK FILE *popen(const char *command, const char *mode)
{
	struct shell_command wrapped = spawn_wrap_command(command);
	FILE *stream = NEXT(popen)(wrapped.text, mode);

	spawn_release_command(&wrapped);
	return stream;
}

/* libc starts a shell for each substitution, in the middle of words that it parses itself. */
HOOK int wordexp(const char *words, wordexp_t *result, int flags)
{
	if (!(flags & WRDE_NOCMD) && (strstr(words, "$(") || strchr(words, '`')))
		message_post_gap(OBSTACLE_SHELL_UNREACHED);
	return NEXT(wordexp)(words, result, flags);
}
