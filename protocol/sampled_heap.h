/*
 * What both sides know of --heap=sampled: each block has a chance of exactly one in its scale to be
 * recorded, whatever came before it, and then stands for that many.
 */
#pragma once

#include <stdint.h>

#define SAMPLE_BYTES_DEFAULT (512u << 10)
/* A slice counts an account's blocks in 32 bits. */
#define SAMPLE_BYTES_MAX (64u << 20)
/* Added to each block's size, so that tiny blocks cannot hide in any number. */
#define SAMPLE_BLOCK_CHARGE 64

/* A whole number, so that counts stay whole. It is never below 1 / (1 - exp(-weight / mean)). */
static inline uint32_t sample_scale(uint64_t size, uint32_t sample_bytes)
{
	uint64_t weight = size + SAMPLE_BLOCK_CHARGE;

	if (size >= sample_bytes || weight >= sample_bytes)
		return 1;
	return (uint32_t)((5 * (uint64_t)sample_bytes + 3 * weight) / (5 * weight) + 1);
}
