/* dump_leaves CAPTURE: for each sample outside the kernel, the symbol that it fell in, if any. */
#include <stdio.h>

#include "collector/capture/reader.h"

int main(int argc, char **argv)
{
	g_autoptr(capture) capture = argc == 2 ? capture_open(argv[1], NULL) : NULL;

	for (uint32_t i = 1; capture && i < capture->sample_count; i++) {
		uint32_t node = capture->accounts[capture->samples[i].account].node;
		const struct capture_frame *frame = &capture->frames[capture->nodes[node].frame];
		const struct capture_place *place = &capture->places[frame->place];

		if (frame->kind != CAPTURE_FRAME_CODE ||
		    capture->modules[frame->module].kind == CAPTURE_MODULE_KERNEL)
			continue;
		while (place->caller)
			place = &capture->places[place->caller];

		const struct capture_function *function = &capture->functions[place->function];

		puts(function->named ? function->name : "");
	}
	return !capture;
}
