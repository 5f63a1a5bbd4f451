#include "protocol/records.h"

#include <string.h>

size_t wire_command_size(char *const argv[])
{
	size_t size = 0;

	for (; argv && *argv && size < WIRE_COMMAND_MAX; argv++)
		size += strnlen(*argv, WIRE_COMMAND_MAX) + 1;
	return size < WIRE_COMMAND_MAX ? size : WIRE_COMMAND_MAX;
}

size_t wire_command_pack(char *const argv[], char *buffer)
{
	static const char cut[] = "...";
	size_t size = wire_command_size(argv);

	for (size_t used = 0; used < size && *argv; argv++) {
		size_t length = strnlen(*argv, size - used - 1);

		memcpy(buffer + used, *argv, length);
		used += length;
		buffer[used++] = 0;
	}
	if (size == WIRE_COMMAND_MAX)
		memcpy(buffer + size - sizeof(cut), cut, sizeof(cut));
	return size;
}
