/*
 * Reads .eh_frame: for one address, how to find the caller's frame and registers. It takes no lock,
 * allocates nothing, and reads nothing outside the bounds that it is given.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "machine.h"

struct cfi_tables {
	const uint8_t *header;	    /* .eh_frame_hdr, or NULL */
	const uint8_t *start, *end; /* around it and .eh_frame */
};

enum cfi_how {
	CFI_UNCHANGED,
	CFI_UNDEFINED,
	CFI_AT_CFA,	 /* in memory, at the CFA plus `offset` */
	CFI_AT_REGISTER, /* in memory, at register `base` plus `offset` */
	CFI_IS_REGISTER, /* register `base` plus `offset` */
	CFI_UNSUPPORTED,
};

struct cfi_location {
	uint8_t how, base;
	int16_t addend; /* for the CFA: added to the word that is read */
	int32_t offset;
};

struct cfi_row {
	struct cfi_location cfa; /* the caller's stack pointer */
	struct cfi_location registers[ARCH_REGISTERS];
	bool is_signal_frame;
};

/* Returns false if no entry covers `address`, or if the entry is malformed. */
bool cfi_find_row(const struct cfi_tables *tables, uintptr_t address, struct cfi_row *row);

/* The same for a copy of .eh_frame, given the entry of the function that begins at `start`. */
bool cfi_read_row(const struct cfi_tables *tables, uint32_t entry_offset, uintptr_t start,
		  uintptr_t address, struct cfi_row *row);
