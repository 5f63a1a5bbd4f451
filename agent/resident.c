#include "agent/resident.h"

#include <string.h>

#include "agent/state.h"

uint64_t resident_peak(void)
{
	char text[2048];
	int fd = agent.confined ? -1 : sys_open("/proc/self/status", O_RDONLY);
	uint64_t kib = 0;

	if (fd < 0)
		return 0;

	long size = sys(read, fd, text, sizeof(text) - 1);

	sys(close, fd);
	text[size > 0 ? size : 0] = 0;
	for (const char *next = strstr(text, "\nVmHWM:"); next && *next && *next != 'k'; next++)
		if (*next >= '0' && *next <= '9')
			kib = kib * 10 + (uint64_t)(*next - '0');
	return kib << 10;
}

uint64_t resident_mark(void)
{
	struct rusage usage = { 0 };

	if (!agent.confined)
		sys(getrusage, RUSAGE_SELF, &usage);
	return (uint64_t)usage.ru_maxrss << 10;
}

uint64_t resident_growth(void)
{
	uint64_t mark = resident_mark();

	return mark > image.first_resident_mark ? mark - image.first_resident_mark : 0;
}
