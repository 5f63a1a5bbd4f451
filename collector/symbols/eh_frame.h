/* .eh_frame: where functions start and end, which even a stripped file tells. */
#pragma once

#include "collector/symbols/elf_file.h"
#include "collector/symbols/range_map.h"

struct eh_frame {
	const unsigned char *ident;
	Elf_Data *data; /* NULL once indexed */
	uint64_t address;
	struct range_map functions;
};

/* Reads the section. `file` must outlive `frame`. */
void eh_frame_init(struct eh_frame *frame, struct elf_file *file);
void eh_frame_deinit(struct eh_frame *frame);

/* The function that holds `address`, or NULL. Its value is its entry's offset in the section. */
const struct range *eh_frame_find(struct eh_frame *frame, uint64_t address);

/* The start of the function that holds `address`, or else `address`. */
uint64_t eh_frame_function_start(struct eh_frame *frame, uint64_t address);
