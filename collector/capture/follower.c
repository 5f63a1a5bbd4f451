#include "collector/capture/follower.h"

#include "collector/base/error.h"
#include "collector/capture/format.h"
#include "collector/capture/framing.h"
#include "collector/capture/proportion.h"
#include "collector/capture/storage.h"

struct follower {
	struct capture capture;
	GByteArray *unread; /* less than a whole chunk */
};

struct follower *follower_new(void)
{
	struct follower *follower = g_new0(struct follower, 1);
	struct capture_storage *storage = follower->capture.storage = storage_new();

	follower->unread = g_byte_array_new();
	storage_keep_texts(storage);
	/* These grow with time too, and no table leads to them. */
	storage->skipped_kinds = KIND_BIT(READING) | KIND_BIT(HOLDING) | KIND_BIT(SNAPSHOT) |
				 KIND_BIT(STALL) | KIND_BIT(POOL_SLICE) | KIND_BIT(ITEMS);
	storage_publish(storage, &follower->capture);
	return follower;
}

void follower_free(struct follower *follower)
{
	storage_free(follower->capture.storage);
	g_byte_array_unref(follower->unread);
	g_free(follower);
}

static void forget_history(struct capture *capture)
{
	GArray **tables = capture->storage->tables;
	uint32_t made_up = capture->place_count - capture->stored_place_count;

	/* The file's next names take the indexes of those that were made up. */
	for (uint32_t i = 1; made_up && i < capture->frame_count; i++)
		if (capture->frames[i].place >= capture->stored_place_count)
			g_array_index(tables[CAPTURE_FRAME], struct capture_frame, i).place = 0;
	g_array_set_size(tables[CAPTURE_PLACE], capture->stored_place_count);
	g_array_set_size(tables[CAPTURE_FUNCTION], capture->function_count - made_up);
	storage_drop_history(capture->storage);
}

static bool read_whole_chunks(FILE *file, struct capture *capture, GError **error)
{
	enum chunk_result result;

	if (!capture->file_size && !framing_read_header(file, error))
		return false;
	capture->file_size = MAX(capture->file_size, sizeof(struct format_header));
	do
		result = framing_read_chunk(file, capture);
	while (result == CHUNK_READ);
	return result != CHUNK_DAMAGED || error_set(error, "the capture is damaged");
}

bool follower_feed(struct follower *follower, const void *bytes, size_t size, GError **error)
{
	struct capture *capture = &follower->capture;
	GByteArray *unread = g_byte_array_append(follower->unread, bytes, (guint)size);
	uint64_t read_before = capture->file_size;

	forget_history(capture);
	if (unread->len >= sizeof(struct format_header)) {
		FILE *file = fmemopen(unread->data, unread->len, "r");

		if (!file)
			return error_set(error, "out of memory");

		bool is_sound = read_whole_chunks(file, capture, error);

		fclose(file);
		if (!is_sound)
			return false;
	}
	g_byte_array_remove_range(unread, 0, (guint)(capture->file_size - read_before));
	storage_publish(capture->storage, capture);
	return proportion_check(capture, error);
}

const struct capture *follower_capture(const struct follower *follower)
{
	return &follower->capture;
}
