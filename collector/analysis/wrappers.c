#include "collector/analysis/wrappers.h"

#include <glib.h>
#include <string.h>

#include "collector/analysis/names.h"
#include "collector/base/text.h"

#define LIST(...) ((const char *const[]){ __VA_ARGS__, NULL })

static const char *const *const allocators =
	LIST("malloc", "calloc", "realloc", "reallocarray", "memalign", "posix_memalign",
	     "aligned_alloc", "valloc", "pvalloc", "mallocx", "rallocx", "operator new",
	     "operator new[]");
/* Other names that allocators export the same functions under. */
static const char *const *const allocator_prefixes =
	LIST("__libc_", "__GI___libc_", "je_", "tc_", "mi_");

static const char *const *const runtime_names = LIST("_start", "[truncated]");
static const char *const *const runtime_scopes =
	LIST("std::", "__gnu_cxx::", "__cxxabiv1::", "__cxa_",
	     "alloc::", "core::", "hashbrown::", "__rust_", "__rdl_", "__rg_", "__rustc");
static const char *const *const runtime_modules =
	LIST("libc.so", "libc-2.", "ld-linux", "ld-2.", "libpthread", "libdl.so", "libstdc++",
	     "libc++", "libgcc_s", "libstd-", "[vdso]", "linux-vdso");
static const char *const *const runtime_sources =
	LIST("/include/c++/", "-linux-gnu/c++/", "-linux-gnu/bits/", "/usr/include/bits/",
	     "/rustc/", "/usr/src/rustc-", "/rust/deps/");
/* In a static program only names tell libc: its private ones, and those of the calls that wait. */
static const char *const *const libc_prefixes =
	LIST("__libc_", "__GI_", "_IO_", "__pthread_", "___pthread_", "__futex_", "__lll_",
	     "__new_sem_", "__syscall_cancel", "__internal_syscall_cancel", "__vfprintf",
	     "__vfscanf", "__isoc99_", "__printf_buffer", "pthread_mutex_", "pthread_cond_",
	     "pthread_rwlock_", "pthread_barrier_");
static const char *const *const libc_names = LIST(
	"start_thread", "clone", "clone3", "syscall", "read", "write", "pread", "pwrite", "pread64",
	"pwrite64", "readv", "writev", "recv", "recvfrom", "recvmsg", "send", "sendto", "sendmsg",
	"accept", "accept4", "connect", "fsync", "fdatasync", "open", "open64", "flock", "poll",
	"ppoll", "select", "pselect", "epoll_wait", "epoll_pwait", "sleep", "usleep", "nanosleep",
	"clock_nanosleep", "pause", "sigwait", "sigtimedwait", "sigsuspend", "wait", "wait4",
	"waitpid", "waitid", "system", "do_system", "pthread_join", "sem_wait", "sem_timedwait",
	"do_futex_wait", "fread", "fwrite", "fgets", "fputs", "puts", "getc", "fgetc", "getchar",
	"getline", "getdelim", "fflush", "printf", "fprintf", "uflow", "underflow", "new_do_write");

/* A word that ends like this means an allocator wherever it stands: zmalloc_usable. */
static const char *const *const allocator_endings =
	LIST("malloc", "calloc", "realloc", "zalloc", "palloc", "memalign", "reallocarray",
	     "strdup", "strndup", "wcsdup", "memdup", "asprintf");
/* These do so only where the name does not go on to say what is allocated, as alloc_node does. */
static const char *const *const allocator_verbs =
	LIST("alloc", "allocate", "reallocate", "xalloc", "xdup", "xnew");
static const char *const *const neutral_words =
	LIST("aligned", "array", "block", "bytes", "chunk", "heap", "impl", "internal", "mem",
	     "memory", "n", "or", "die", "raw", "slow", "zero", "zeroed");

static const char *skip_any_prefix(const char *text, const char *const *prefixes)
{
	for (; *prefixes; prefixes++)
		if (g_str_has_prefix(text, *prefixes))
			return text + strlen(*prefixes);
	return NULL;
}

static bool has_any_suffix(const char *text, const char *const *suffixes)
{
	for (; *suffixes; suffixes++)
		if (g_str_has_suffix(text, *suffixes))
			return true;
	return false;
}

static bool contains_any(const char *text, const char *const *parts)
{
	for (; *parts; parts++)
		if (strstr(text, *parts))
			return true;
	return false;
}

/* Reads the next lower-case word of a snake_case or camelCase name. Digits only separate words. */
static bool next_word(const char **name, GString *word)
{
	const char *at = *name;

	g_string_truncate(word, 0);
	while (*at && !g_ascii_isalpha(*at))
		at++;
	for (; g_ascii_isalpha(*at); at++) {
		if (word->len && g_ascii_isupper(*at) && g_ascii_islower(at[-1]))
			break;
		g_string_append_c(word, g_ascii_tolower(*at));
	}
	*name = at;
	return word->len > 0;
}

static bool is_named_like_allocator(const char *short_name)
{
	const char *scope_end = g_strrstr(short_name, "::");
	const char *name = scope_end ? scope_end + 2 : short_name;
	g_autoptr(GString) word = g_string_new(NULL);
	bool ends_in_verb = false;

	if (g_strv_contains(allocators, name))
		return true;
	while (next_word(&name, word)) {
		if (has_any_suffix(word->str, allocator_endings))
			return true;
		if (g_strv_contains(allocator_verbs, word->str))
			ends_in_verb = true;
		else if (!g_strv_contains(neutral_words, word->str))
			ends_in_verb = false;
	}
	return ends_in_verb;
}

static bool is_static_libc(const char *name, const char *module_path)
{
	char plain[64];

	/* A shared library's function of such a name is its own. */
	if (g_str_has_suffix(module_path, ".so") || strstr(text_basename(module_path), ".so."))
		return false;
	g_strlcpy(plain, name, MIN(sizeof(plain), strcspn(name, ".@") + 1));
	return skip_any_prefix(plain, libc_prefixes) ||
	       g_strv_contains(libc_names, plain + strspn(plain, "_"));
}

enum role wrappers_classify(const char *name, const char *module_path, const char *source_path)
{
	g_autofree char *short_name = name_shorten(name);

	if (g_strv_contains(allocators,
			    skip_any_prefix(short_name, allocator_prefixes) ?: short_name))
		return ROLE_ALLOCATOR;
	if (g_strv_contains(runtime_names, short_name) ||
	    skip_any_prefix(short_name, runtime_scopes) ||
	    skip_any_prefix(text_basename(module_path), runtime_modules) ||
	    contains_any(source_path, runtime_sources) ||
	    (!*source_path && is_static_libc(name, module_path)))
		return ROLE_RUNTIME;
	return is_named_like_allocator(short_name) ? ROLE_WRAPPER : ROLE_PROGRAM;
}
