#include "collector/capture/soundness.h"

#include <glib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "collector/capture/format.h"

bool soundness_has_header(int fd)
{
	struct format_header header;

	return pread(fd, &header, sizeof(header), 0) == sizeof(header) &&
	       !memcmp(header.magic, FORMAT_MAGIC, sizeof(header.magic)) &&
	       header.version_check == ~header.version;
}

/* Mapped, since a sender may claim a chunk of any size. */
static bool has_contents(int fd, const struct format_chunk *header, uint64_t start, uint64_t end)
{
	uint64_t first = start - start % (uint64_t)getpagesize();
	char *bytes = mmap(NULL, end - first, PROT_READ, MAP_SHARED, fd, (off_t)first);

	if (bytes == MAP_FAILED)
		return false;

	bool is_sound = format_contents_are_sound(header, bytes + (start - first));

	munmap(bytes, end - first);
	return is_sound;
}

bool soundness_advance(int fd, uint64_t size, uint64_t *sound_bytes)
{
	uint64_t offset = *sound_bytes ?: sizeof(struct format_header);
	struct format_chunk header;

	if (!*sound_bytes && size >= offset && !soundness_has_header(fd))
		return false;
	for (; offset + sizeof(header) <= size; *sound_bytes = offset) {
		if (pread(fd, &header, sizeof(header), (off_t)offset) != sizeof(header) ||
		    !format_header_is_sound(&header, offset))
			return false;

		uint64_t start = offset + sizeof(header);

		if ((offset = start + GUINT32_FROM_LE(header.packed_size)) > size)
			break;
		if (!has_contents(fd, &header, start, offset))
			return false;
	}
	return true;
}
