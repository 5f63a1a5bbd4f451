/* hold BLOCKS SIZE: allocates and never frees. */
#include <stdlib.h>

int main(int argc, char **argv)
{
	if (argc != 3)
		return 2;
	for (long left = atol(argv[1]); left; left--) {
		void *volatile block = malloc((size_t)atol(argv[2]));

		if (!block)
			return 1;
	}
	return 0;
}
