#include "collector/base/gzip.h"

#include <glib.h>
#include <stdbool.h>
#define ZLIB_CONST
#include <zlib.h>

enum { GZIP_HEADER = 16, MEMORY_LEVEL = 8 };

struct gzip {
	z_stream stream;
	FILE *out;
	Bytef packed[1 << 16];
};

static bool drain(struct gzip *gzip, int flush)
{
	do {
		gzip->stream.next_out = gzip->packed;
		gzip->stream.avail_out = sizeof(gzip->packed);
		deflate(&gzip->stream, flush);
		fwrite(gzip->packed, 1, sizeof(gzip->packed) - gzip->stream.avail_out, gzip->out);
	} while (!gzip->stream.avail_out);
	return !ferror(gzip->out);
}

static ssize_t gzip_write(void *cookie, const char *bytes, size_t size)
{
	struct gzip *gzip = cookie;

	for (size_t done = 0, part; done < size; done += part) {
		part = MIN(size - done, G_MAXINT);
		gzip->stream.next_in = (const Bytef *)bytes + done;
		gzip->stream.avail_in = (uInt)part;
		if (!drain(gzip, Z_NO_FLUSH))
			return 0;
	}
	return (ssize_t)size;
}

static int gzip_close(void *cookie)
{
	g_autofree struct gzip *gzip = cookie;

	drain(gzip, Z_FINISH);
	deflateEnd(&gzip->stream);
	return 0;
}

FILE *gzip_open(FILE *out)
{
	struct gzip *gzip = g_new0(struct gzip, 1);
	FILE *stream = fopencookie(
		gzip, "w", (cookie_io_functions_t){ .write = gzip_write, .close = gzip_close });

	gzip->out = out;
	if (!stream ||
	    deflateInit2(&gzip->stream, Z_BEST_SPEED, Z_DEFLATED, MAX_WBITS + GZIP_HEADER,
			 MEMORY_LEVEL, Z_DEFAULT_STRATEGY) != Z_OK)
		g_error("out of memory");
	return stream;
}
