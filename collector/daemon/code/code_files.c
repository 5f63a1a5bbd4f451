#include "collector/daemon/code/code_files.h"

#include <sys/auxv.h>
#include <sys/mman.h>
#include <unistd.h>

#include "collector/base/io.h"
#include "collector/base/text.h"
#include "collector/daemon/processes/procfs.h"
#include "collector/sampling/address_space.h"
#include "collector/symbols/elf_file.h"

bool code_files_is_generated(const char *path)
{
	static const char *const prefixes[] = { "//anon",    "/memfd:", "/dev/zero",
						"/dev/shm/", "/SYSV",	"/anon_hugepage" };

	for (size_t i = 0; i < G_N_ELEMENTS(prefixes); i++)
		if (g_str_has_prefix(path, prefixes[i]))
			return true;
	return *path != '/' && !g_str_equal(path, VDSO_NAME) &&
	       !g_str_equal(path, NARROW_VDSO_NAME);
}

int code_files_open_vdso(void)
{
	const Elf64_Ehdr *header = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);
	int fd = header ? memfd_create("vdso", MFD_CLOEXEC) : -1;

	/* Its section headers come last. */
	if (fd < 0 || io_write_all(fd, header,
				   header->e_shoff + (size_t)header->e_shnum * header->e_shentsize))
		return fd;
	close(fd);
	return -1;
}

/* An overlay file system may add upper bits to the number. */
static bool has_inode(int fd, const void *inode)
{
	struct stat status;

	return fstat(fd, &status) == 0 &&
	       (uint32_t)status.st_ino == (uint32_t) * (const uint64_t *)inode;
}

static int keep_if_inode(int fd, uint64_t inode)
{
	if (fd < 0 || has_inode(fd, &inode))
		return fd;
	close(fd);
	return -1;
}

int code_files_open(uint32_t pid, const char *path, uint64_t inode, struct wire_module *wire)
{
	int fd = g_str_equal(path, VDSO_NAME) ? code_files_open_vdso() :
						keep_if_inode(procfs_open_as(pid, path), inode);

	/* /proc gives paths from our root, and perf from the process's. */
	if (fd < 0)
		fd = keep_if_inode(procfs_open_as(0, path), inode);
	if (fd < 0)
		fd = procfs_open_deleted(pid, path, has_inode, &inode);

	Elf *elf = elf_begin(fd, ELF_C_READ, NULL);
	struct cursor build_id = elf_build_id(elf);

	*wire = (struct wire_module){ 0 };
	if (cursor_left(&build_id) <= sizeof(wire->build_id)) {
		wire->build_id_size = (uint32_t)cursor_left(&build_id);
		memcpy(wire->build_id, build_id.next, wire->build_id_size);
	}
	elf_end(elf);
	return fd;
}

char *code_files_usual_name(const char *path)
{
	const char *version = strstr(text_basename(path), ".so.");
	const char *minor = version ? strchr(version + strlen(".so."), '.') : NULL;
	g_autofree char *link = minor ? g_strndup(path, (size_t)(minor - path)) : NULL;
	g_autofree char *target = link ? g_file_read_link(link, NULL) : NULL;

	return g_strdup(target && g_str_equal(target, text_basename(path)) ? link : path);
}
