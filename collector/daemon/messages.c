#include "collector/daemon/messages.h"

union body {
#define AS_MEMBER(id, NAME, name, size) struct wire_##name name;
	WIRE_MESSAGES(AS_MEMBER)
};

static const uint8_t fixed_sizes[] = {
#define AS_SIZE(id, NAME, name, size) [id] = (size),
	WIRE_MESSAGES(AS_SIZE)
};

struct capture_command message_command(char *bytes, size_t size)
{
	if (size)
		bytes[size - 1] = 0;
	return (struct capture_command){ bytes, (uint32_t)size };
}

static bool dispatch(struct source *source, struct ledger *ledger, struct processes *processes,
		     enum wire_message_type type, const union body *body, char *text,
		     size_t text_size)
{
	struct image *image = source->image;
	uint64_t ticks = source->ticks;

	switch (type) {
	case MESSAGE_IMAGE:
		processes_on_image(processes, image, &body->image, message_command(text, text_size),
				   ticks);
		break;
	case MESSAGE_THREAD:
		source->thread = image_add_thread(image, ledger, &body->thread, ticks);
		g_array_set_size(source->known_accounts, 0);
		break;
	case MESSAGE_THREAD_CREATE:
		if (!source->thread)
			return false;
		image_expect_thread(image, body->thread_create.birth, source->thread,
				    path_node(&source->path, &ledger->call_tree, &image->stacks));
		break;
	case MESSAGE_THREAD_NAME:
		image_name_thread(image, ledger, &body->thread_name);
		break;
	case MESSAGE_MODULE:
		return image_add_module(image, ledger, image->process->outer_pid, &body->module,
					text);
	case MESSAGE_FRAME:
		return image_add_frame(image, ledger, &body->frame);
	case MESSAGE_EXEC:
		processes_on_exec(processes, image, &body->exec, message_command(text, text_size),
				  ticks);
		break;
	case MESSAGE_EXEC_FAILED:
		processes_on_exec_failed(processes, image, body->exec_failed.pid);
		break;
	case MESSAGE_EXIT:
		processes_on_exit(processes, image, &body->exit, ticks);
		break;
	case MESSAGE_REAPED:
		processes_on_reaped(processes, image, &body->reaped, ticks);
		break;
	case MESSAGE_GAP:
		processes_add_gap(processes, image->process, body->gap.obstacle);
		break;
	case MESSAGE_SAMPLE:
		return false;
	}
	return true;
}

bool message_apply(struct source *source, struct ledger *ledger, struct processes *processes,
		   struct wire_message message, const char *body)
{
	size_t fixed_size = message.type < LENGTH(fixed_sizes) ? fixed_sizes[message.type] : 0;
	size_t text_size = message.size - fixed_size;
	char text[WIRE_COMMAND_MAX + 1];
	union body copy;

	if (!fixed_size || message.size < fixed_size || text_size >= sizeof(text) ||
	    source->image->phase !=
		    (message.type == MESSAGE_IMAGE ? IMAGE_UNREPORTED : IMAGE_RUNNING))
		return false;
	memcpy(&copy, body, fixed_size);
	memcpy(text, body + fixed_size, text_size);
	text[text_size] = 0;
	return dispatch(source, ledger, processes, message.type, &copy, text, text_size);
}
