/* Exported jumps to local functions, as in the vDSO of many kernels. */
static __attribute__((noinline)) int read_clock(volatile int *clock)
{
	return *clock * 3;
}

static __attribute__((noinline)) int shared_work(volatile int *input)
{
	return *input * 5;
}

/* NOLINTNEXTLINE(bugprone-reserved-identifier) */
int __vdso_clock_gettime(int *clock)
{
	return read_clock(clock);
}

int ordinary(int *input)
{
	return shared_work(input);
}
