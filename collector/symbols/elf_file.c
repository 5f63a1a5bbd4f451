#include "collector/symbols/elf_file.h"

#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "collector/symbols/lazy_library.h"

#define NATIVE_BYTE_ORDER (G_BYTE_ORDER == G_LITTLE_ENDIAN ? ELFDATA2LSB : ELFDATA2MSB)

enum {
	MAX_DEFLATE_RATIO = 1032,
	MAX_EMBEDDED_SIZE = 512 << 20,
	LZMA_OUTPUT_TOO_SMALL = 10,
};

struct elf_file *elf_file_new(int fd, const char *path)
{
	struct elf_file *file = g_new0(struct elf_file, 1);

	file->fd = fd;
	file->path = g_strdup(path);
	file->buffers = g_ptr_array_new_with_free_func(free);
	if (fstat(fd, &file->opened) != 0)
		file->opened.st_mode = 0;
	return file;
}

/* The change time is no guide: deleting or renaming a file moves it too. */
static bool is_unchanged(const struct elf_file *file)
{
	struct stat now;

	return fstat(file->fd, &now) == 0 && now.st_size == file->opened.st_size &&
	       now.st_mtim.tv_sec == file->opened.st_mtim.tv_sec &&
	       now.st_mtim.tv_nsec == file->opened.st_mtim.tv_nsec;
}

/* The section headers come last, so a truncated file seems to have no sections. */
static bool is_readable_elf(Elf *elf)
{
	GElf_Ehdr header;

	return gelf_getehdr(elf, &header) && header.e_ident[EI_DATA] == NATIVE_BYTE_ORDER &&
	       elf_nextscn(elf, NULL);
}

bool elf_file_begin(struct elf_file *file)
{
	if (!S_ISREG(file->opened.st_mode) || !is_unchanged(file))
		return false;
	file->elf = elf_begin(file->fd, ELF_C_READ, NULL);
	return is_readable_elf(file->elf);
}

struct elf_file *elf_file_open(const char *path)
{
	/* The path comes from an untrusted file, and may name a FIFO. */
	int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
	g_autoptr(elf_file) file = fd >= 0 ? elf_file_new(fd, path) : NULL;

	return file && elf_file_begin(file) ? g_steal_pointer(&file) : NULL;
}

static void *unpack_xz(struct cursor packed, size_t *size)
{
	LAZY_FUNCTION("liblzma.so.5", int, lzma_stream_buffer_decode, uint64_t *, uint32_t,
		      const void *, const uint8_t *, size_t *, size_t, uint8_t *, size_t *, size_t);
	int status = LZMA_OUTPUT_TOO_SMALL;

	for (size_t room = 16 * cursor_left(&packed);
	     lzma_stream_buffer_decode && status == LZMA_OUTPUT_TOO_SMALL &&
	     room <= MAX_EMBEDDED_SIZE;
	     room *= 4) {
		uint64_t memory_limit = MAX_EMBEDDED_SIZE;
		uint8_t *image = malloc(room);
		size_t used = 0;

		if (!image)
			break;
		*size = 0;
		status = lzma_stream_buffer_decode(&memory_limit, 0, NULL, packed.next, &used,
						   cursor_left(&packed), image, size, room);
		if (status == 0)
			return image;
		free(image);
	}
	return NULL;
}

struct elf_file *elf_file_open_embedded(struct elf_file *file)
{
	struct cursor packed = elf_section_bytes(elf_file_section(file, ".gnu_debugdata"));
	size_t size;
	void *image = cursor_left(&packed) ? unpack_xz(packed, &size) : NULL;

	if (!image)
		return NULL;

	g_autoptr(elf_file) embedded = elf_file_new(-1, file->path);

	g_ptr_array_add(embedded->buffers, image);
	embedded->elf = elf_memory(image, size);
	return is_readable_elf(embedded->elf) ? g_steal_pointer(&embedded) : NULL;
}

bool elf_file_finish(struct elf_file *file)
{
	if (file->fd < 0)
		return true;

	bool unchanged = is_unchanged(file);

	elf_cntl(file->elf, ELF_C_FDDONE);
	close(file->fd);
	file->fd = -1;
	return unchanged;
}

void elf_file_free(struct elf_file *file)
{
	elf_end(file->elf);
	if (file->fd >= 0)
		close(file->fd);
	g_ptr_array_unref(file->buffers);
	g_free(file->path);
	g_free(file);
}

const char *elf_file_section_name(struct elf_file *file, const GElf_Shdr *header)
{
	size_t names;

	if (elf_getshdrstrndx(file->elf, &names) != 0)
		return "";
	return elf_strptr(file->elf, names, header->sh_name) ?: "";
}

Elf_Scn *elf_file_section(struct elf_file *file, const char *name)
{
	GElf_Shdr header;

	for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));)
		if (gelf_getshdr(section, &header) && header.sh_type != SHT_NOBITS &&
		    g_str_equal(elf_file_section_name(file, &header), name))
			return section;
	return NULL;
}

Elf_Scn *elf_file_section_of_type(struct elf_file *file, GElf_Word type)
{
	GElf_Shdr header;

	for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));)
		if (gelf_getshdr(section, &header) && header.sh_type == type)
			return section;
	return NULL;
}

const char *elf_file_string(struct elf_file *file, size_t section, size_t offset)
{
	struct cursor strings = elf_section_strings(elf_getscn(file->elf, section));

	if (offset >= cursor_left(&strings) || !strings.next[offset])
		return NULL;
	return (const char *)strings.next + offset;
}

bool elf_file_read(struct elf_file *file, uint64_t offset, size_t size, void *ret)
{
	return pread(file->fd, ret, size, (off_t)offset) == (ssize_t)size;
}

unsigned elf_file_machine(struct elf_file *file)
{
	const Elf64_Ehdr *header = elf64_getehdr(file->elf);

	return header ? header->e_machine : EM_NONE;
}

/*
 * Faulting pages in one by one would add a third to the time that inflating takes. Huge pages are
 * no answer: a virtual machine may have to fetch them from its host first.
 */
static void *allocate_to_fill(size_t size)
{
	char *memory = malloc(size);
	size_t before_page = -(uintptr_t)memory % (size_t)getpagesize();

	if (memory && size > before_page)
		madvise(memory + before_page, size - before_page, MADV_POPULATE_WRITE);
	return memory;
}

static void *inflate_zlib(struct cursor packed, size_t size)
{
	static const char library[] = "libdeflate.so.0";
	LAZY_FUNCTION(library, void *, libdeflate_alloc_decompressor, void);
	LAZY_FUNCTION(library, void, libdeflate_free_decompressor, void *);
	LAZY_FUNCTION(library, int, libdeflate_zlib_decompress, void *, const void *, size_t,
		      void *, size_t, size_t *);

	if (!libdeflate_zlib_decompress || size / MAX_DEFLATE_RATIO > cursor_left(&packed))
		return NULL;

	void *decompressor = libdeflate_alloc_decompressor();
	void *contents = decompressor ? allocate_to_fill(size) : NULL;

	if (contents && libdeflate_zlib_decompress(decompressor, packed.next, cursor_left(&packed),
						   contents, size, NULL) != 0)
		g_clear_pointer(&contents, free);
	libdeflate_free_decompressor(decompressor);
	return contents;
}

void elf_file_inflate(struct elf_file *file, Elf_Scn *section)
{
	GElf_Shdr header;
	Elf64_Chdr compression;

	if (gelf_getclass(file->elf) != ELFCLASS64 || !gelf_getshdr(section, &header) ||
	    !(header.sh_flags & SHF_COMPRESSED) || header.sh_size > (size_t)file->opened.st_size)
		return;

	/* Read apart from libelf, which would keep the compressed bytes too. */
	g_autofree void *stored = allocate_to_fill(header.sh_size);
	struct cursor packed = cursor_over(stored, header.sh_size);

	if (!stored || !elf_file_read(file, header.sh_offset, header.sh_size, stored) ||
	    !cursor_read(&packed, sizeof(compression), &compression) ||
	    compression.ch_type != ELFCOMPRESS_ZLIB)
		return;

	void *contents = inflate_zlib(packed, compression.ch_size);

	if (!contents)
		return;
	g_ptr_array_add(file->buffers, contents);

	/* For an empty section libelf reads nothing, and hands out a descriptor to fill in. */
	header.sh_flags &= ~(GElf_Xword)SHF_COMPRESSED;
	header.sh_size = 0;

	Elf_Data *data = gelf_update_shdr(section, &header) ? elf_getdata(section, NULL) : NULL;

	if (data) {
		data->d_buf = contents;
		data->d_size = compression.ch_size;
	}
}

bool elf_file_has_crc(struct elf_file *file, uint32_t crc)
{
	LAZY_FUNCTION("libz.so.1", unsigned long, crc32, unsigned long, const void *, unsigned);
	uint8_t block[64 << 10];
	unsigned long sum = 0;
	off_t offset = 0;

	if (!crc32)
		return false;
	for (ssize_t size; (size = pread(file->fd, block, sizeof(block), offset)) > 0;
	     offset += size)
		sum = crc32(sum, block, size);
	return sum == crc;
}

struct cursor elf_section_bytes(Elf_Scn *section)
{
	Elf_Data *data = elf_getdata(section, NULL);

	return data && data->d_buf ? cursor_over(data->d_buf, data->d_size) : cursor_over("", 0);
}

struct cursor elf_section_strings(Elf_Scn *section)
{
	Elf_Data *data = elf_getdata(section, NULL);

	while (data && data->d_buf && data->d_size && ((char *)data->d_buf)[data->d_size - 1])
		data->d_size--;
	return elf_section_bytes(section);
}

struct cursor elf_build_id(Elf *elf)
{
	const void *build_id;
	ssize_t size = dwelf_elf_gnu_build_id(elf, &build_id);

	return size > 0 ? cursor_over(build_id, size) : cursor_over("", 0);
}

bool elf_has_build_id(Elf *elf, struct cursor build_id)
{
	struct cursor own = elf_build_id(elf);
	size_t size = cursor_left(&own);

	return size && size == cursor_left(&build_id) && memcmp(own.next, build_id.next, size) == 0;
}
