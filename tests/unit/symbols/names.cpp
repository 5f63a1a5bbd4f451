/* Built with HOW as INLINED and as NOT_INLINED: the names must not differ. */
#include "probe.h"

typedef unsigned long count_t;

namespace shop
{
struct Cart {
	HOW Cart()
	{
		probe("constructor");
	}

	HOW void add(int, const char *) const
	{
		probe("method");
	}
};

template <typename T> HOW T twice(T value)
{
	probe("template");
	return value + value;
}

static HOW void restock(const Cart &, const count_t, void (*)(int))
{
	probe("static");
}

namespace
{
struct Till {
	HOW void open(short *) const
	{
		probe("anonymous");
	}
};
} // namespace

extern "C" HOW void plain(int)
{
	probe("plain");
}

NOT_INLINED void visit(int count)
{
	auto greet = [](int) __attribute__((noinline))
	{
		twice(1.0); /* in lambda */
	};

	greet(count);
}
} // namespace shop

int main(int argc, char **)
{
	shop::Cart cart;

	cart.add(argc, "");
	shop::restock(cart, argc, nullptr);
	shop::Till().open(nullptr);
	shop::plain(argc);
	shop::visit(argc);
	for (int i = 0; i < argc; i++) {
		auto in_block = [](int) __attribute__((always_inline))
		{
			probe("first_lambda");
		};

		in_block(i);
	}

	auto after_block = [](int) __attribute__((always_inline))
	{
		probe("second_lambda");
	};

	after_block(argc);
}
