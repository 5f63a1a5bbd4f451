#include "protocol/program.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "protocol/environment.h"

/* The kernel's own limits on scripts. */
enum { SCRIPT_LINE_MAX = 256, SCRIPT_DEPTH_MAX = 4 };
/* The exec hooks may be on a small stack. Linkers put what is wanted here first. */
enum { SEGMENTS_READ = 16, DYNAMIC_ENTRIES_READ = 8, NAME_READ = 128 };

static int check_executable(const char *path)
{
	struct stat status;
	int result = (int)sys(newfstatat, AT_FDCWD, path, &status, 0);

	if (result < 0)
		return result;
	return S_ISREG(status.st_mode) ? (int)sys(faccessat, AT_FDCWD, path, X_OK) : -EACCES;
}

int program_search(const char *name, char *const envp[], struct line *path)
{
	const char *folders = environment_find(envp, "PATH") ?: "/bin:/usr/bin";
	int failure = -ENOENT;

	if (strchr(name, '/')) {
		line_add(path, name);
		return check_executable(name);
	}
	for (size_t length; *name; folders += length + 1) {
		length = strcspn(folders, ":");
		*path = line_over(path->text, path->capacity);
		line_add_bytes(path, folders, length);
		line_add(path, length ? "/" : "./", name);

		int result = path->overflowed ? -ENOENT : check_executable(path->text);

		if (!result)
			return 0;
		/* A folder that may not be searched says nothing about the program. */
		if (result == -EACCES && !sys(faccessat, AT_FDCWD, path->text, F_OK))
			failure = result;
		if (!folders[length])
			break;
	}
	return failure;
}

/* Their runtimes own malloc, and abort unless they are the first library. */
static bool names_sanitizer(const char *text)
{
	static const char *const runtimes[] = { "libasan.so", "libtsan.so", "liblsan.so",
						"libhwasan.so", "libclang_rt.asan" };

	for (size_t i = 0; i < LENGTH(runtimes); i++)
		if (strstr(text, runtimes[i]))
			return true;
	return false;
}

/* Zeroes whatever the file does not fill. */
static void read_at(int fd, void *buffer, size_t size, uint64_t offset)
{
	memset(buffer, 0, size);
	sys_retry(pread64, fd, buffer, size, offset);
}

static const Elf64_Phdr *find_segment(const Elf64_Phdr *segments, uint32_t type)
{
	for (size_t i = 0; i < SEGMENTS_READ; i++)
		if (segments[i].p_type == type)
			return &segments[i];
	return NULL;
}

static uint64_t file_offset(const Elf64_Phdr *segments, uint64_t address)
{
	for (const Elf64_Phdr *segment = segments; segment < segments + SEGMENTS_READ; segment++)
		if (segment->p_type == PT_LOAD && address - segment->p_vaddr < segment->p_filesz)
			return address - segment->p_vaddr + segment->p_offset;
	return 0;
}

/* Reads the name in the first dynamic entry with this tag, or an empty one. */
static void read_dynamic_name(int fd, const Elf64_Phdr *segments, int64_t tag, char name[NAME_READ])
{
	const Elf64_Phdr *dynamic = find_segment(segments, PT_DYNAMIC);
	Elf64_Dyn entries[DYNAMIC_ENTRIES_READ];
	uint64_t strings = 0, offset = 0;

	memset(name, 0, NAME_READ);
	for (size_t i = 0; dynamic && !(strings && offset); i++) {
		const Elf64_Dyn *entry = &entries[i % LENGTH(entries)];

		if (entry == entries)
			read_at(fd, entries, sizeof(entries),
				dynamic->p_offset + i * sizeof(*entry));
		if (entry->d_tag == DT_NULL)
			return;
		if (entry->d_tag == DT_STRTAB)
			strings = file_offset(segments, entry->d_un.d_ptr);
		if (entry->d_tag == tag && !offset)
			offset = entry->d_un.d_val;
	}
	if (dynamic)
		read_at(fd, name, NAME_READ - 1, strings + offset);
}

/* Whether these arguments only have the loader print something, which would list the library. */
static bool asks_loader(char *const argv[])
{
	static const char *const questions[] = { "--list", "--verify", "--help", "--version" };
	size_t count = environment_count(argv);

	/* Of its other options, only that one takes no value. */
	for (size_t at = 1; at < count && argv[at][0] == '-';
	     at += strcmp(argv[at], "--inhibit-cache") ? 2 : 1)
		for (size_t i = 0; i < LENGTH(questions); i++)
			if (!strncmp(argv[at], questions[i], strlen(questions[i])))
				return true;
	return false;
}

static enum wire_obstacle inspect_elf(int fd, const Elf64_Ehdr *header, char *const argv[])
{
	Elf64_Phdr segments[SEGMENTS_READ] = { 0 };
	size_t count = header->e_phnum < SEGMENTS_READ ? header->e_phnum : SEGMENTS_READ;
	char name[NAME_READ] = "";

	if (header->e_ident[EI_CLASS] != ELFCLASS64)
		return OBSTACLE_32_BIT;
	if (header->e_machine != MACHINE_ELF)
		return OBSTACLE_FOREIGN;
	read_at(fd, segments, count * sizeof(*segments), header->e_phoff);

	const Elf64_Phdr *loader = find_segment(segments, PT_INTERP);

	if (!loader) {
		/* The loader itself can be run as a program. */
		read_dynamic_name(fd, segments, DT_SONAME, name);
		if (!strstr(name, "ld-linux"))
			return OBSTACLE_STATIC;
		return asks_loader(argv) ? OBSTACLE_NOT_RUN : OBSTACLE_NONE;
	}
	read_at(fd, name, sizeof(name) - 1, loader->p_offset);
	if (*name && !name[sizeof(name) - 2] && sys(faccessat, AT_FDCWD, name, F_OK) == -ENOENT)
		return OBSTACLE_NO_INTERPRETER;
	if (strstr(name, "ld-musl") || strstr(name, "ld-uClibc"))
		return OBSTACLE_OTHER_LIBC;
	read_dynamic_name(fd, segments, DT_NEEDED, name);
	return names_sanitizer(name) ? OBSTACLE_SANITIZER : OBSTACLE_NONE;
}

/* The loader ignores LD_PRELOAD when the real and effective ids will differ. */
static bool changes_identity(const struct stat *status)
{
	long uid = status->st_mode & S_ISUID ? status->st_uid : sys(geteuid);
	long gid = status->st_mode & S_ISGID ? status->st_gid : sys(getegid);

	return uid != sys(getuid) || gid != sys(getgid);
}

/* access() forgets the capabilities that exec will drop, and only open() heeds Landlock. */
static bool can_be_loaded(const char *library)
{
	if (sys(faccessat, AT_FDCWD, library, R_OK) < 0)
		return false;

	int fd = sys_open(library, O_RDONLY);

	if (fd >= 0)
		sys(close, fd);
	return fd != -EACCES && fd != -EPERM;
}

static int open_program(int dirfd, const char *path)
{
	if (*path)
		return (int)sys_retry(openat, dirfd, path, O_RDONLY | O_CLOEXEC);
	if (!(sys(fcntl, dirfd, F_GETFL) & O_PATH))
		return (int)sys(fcntl, dirfd, F_DUPFD_CLOEXEC, 0);

	char link_text[48];
	struct line link = LINE_OVER(link_text);

	line_add(&link, "/proc/thread-self/fd/");
	line_add_number(&link, (uint64_t)dirfd);
	return sys_open(link_text, O_RDONLY);
}

enum wire_obstacle program_inspect(int dirfd, const char *path, char *const argv[],
				   char *const envp[], const char *library)
{
	union {
		Elf64_Ehdr elf;
		char text[SCRIPT_LINE_MAX + 1];
	} start;

	if (names_sanitizer(environment_find(envp, PRELOAD_VARIABLE) ?: ""))
		return OBSTACLE_SANITIZER;
	if (library && (!can_be_loaded(library) || !environment_library_name(envp, library)))
		return OBSTACLE_LIBRARY_UNREACHABLE;
	for (int depth = 0; depth <= SCRIPT_DEPTH_MAX; depth++, dirfd = AT_FDCWD) {
		enum wire_obstacle obstacle = OBSTACLE_NONE;
		struct stat status;
		long result = sys(newfstatat, dirfd, path, &status, AT_EMPTY_PATH);

		if (depth && result == -ENOENT)
			return OBSTACLE_NO_INTERPRETER;
		if (result < 0 || !S_ISREG(status.st_mode))
			break;

		int fd = open_program(dirfd, path);

		read_at(fd, &start, SCRIPT_LINE_MAX, 0);
		start.text[SCRIPT_LINE_MAX] = 0;
		if (!memcmp(start.text, ELFMAG, SELFMAG))
			obstacle = inspect_elf(fd, &start.elf, depth ? NULL : argv);
		if (fd >= 0)
			sys(close, fd);
		if (obstacle)
			return obstacle;
		if (environment_find(envp, "LD_TRACE_LOADED_OBJECTS"))
			return OBSTACLE_NOT_RUN;
		if (memcmp(start.text, "#!", 2) != 0)
			return changes_identity(&status) ? OBSTACLE_SET_ID : OBSTACLE_NONE;

		char *interpreter = start.text + 2 + strspn(start.text + 2, " \t");

		interpreter[strcspn(interpreter, " \t\n")] = 0;
		/* Without a name, or with one that was cut, it is for the kernel to say. */
		if (!*interpreter || strchr(interpreter, 0) == start.text + SCRIPT_LINE_MAX)
			break;
		path = interpreter;
	}
	return OBSTACLE_NONE;
}
