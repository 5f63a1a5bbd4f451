/* Says that it runs, idles until a line comes on stdin, and then allocates `count` times. */
#include <stdlib.h>
#include <unistd.h>

int main(int argc, char **argv)
{
	long count = argc > 1 ? strtol(argv[1], NULL, 10) : 0;
	char byte = '\n';

	if (write(STDOUT_FILENO, &byte, 1) != 1 || read(STDIN_FILENO, &byte, 1) < 0)
		return 1;
	for (long i = 0; i < count; i++) {
		void *volatile block = malloc(100);

		free(block);
	}
	return 0;
}
