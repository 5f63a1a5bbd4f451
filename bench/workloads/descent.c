/* descent DEPTH ROUNDS: allocates at each level of a deep recursion, as a parser does. */
#include <stdlib.h>

struct node {
	struct node *child;
};

__attribute__((noipa)) static struct node *descend(int depth)
{
	struct node *node = malloc(sizeof(*node));

	node->child = depth ? descend(depth - 1) : NULL;
	return node;
}

int main(int argc, char **argv)
{
	if (argc != 3)
		return 2;
	for (long rounds = atol(argv[2]); rounds--;)
		for (struct node *node = descend(atoi(argv[1])), *child; node; node = child) {
			child = node->child;
			free(node);
		}
	return 0;
}
