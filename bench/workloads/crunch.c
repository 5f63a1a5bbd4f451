/* Computes for a few seconds, a few calls deep, without a system call or an allocation. */
#include <stdint.h>
#include <stdio.h>

static uint8_t is_composite[1 << 20];

static __attribute__((noinline)) void strike(uint32_t prime)
{
	for (uint64_t i = (uint64_t)prime * prime; i < sizeof(is_composite); i += prime)
		is_composite[i] = 1;
}

static __attribute__((noinline)) uint64_t collatz_steps(uint64_t number)
{
	uint64_t steps = 0;

	for (; number != 1; steps++)
		number = number % 2 ? 3 * number + 1 : number / 2;
	return steps;
}

int main(void)
{
	uint64_t steps = 0;

	for (uint32_t number = 2; number < sizeof(is_composite); number++) {
		if (is_composite[number])
			continue;
		strike(number);
		for (uint64_t factor = 1; factor < 200; factor += 2)
			steps += collatz_steps(number * factor);
	}
	printf("%lu\n", steps);
	return 0;
}
