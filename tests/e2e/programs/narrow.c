// A 32-bit program that spends its time in the vDSO.
//
// build: cc -m32 -O2 {src} -o {out}
#include <time.h>

int main(void)
{
	struct timespec now;

	for (int i = 0; i < 3000000; i++)
		clock_gettime(CLOCK_MONOTONIC, &now);
	return 0;
}
