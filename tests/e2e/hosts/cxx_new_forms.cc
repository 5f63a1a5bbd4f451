// Uses plain, array, nothrow and aligned new with plain and sized delete, and lets new
// fail. Each block counts once although libstdc++ calls malloc beneath, and the new handler
// and bad_alloc must work through the profiler's frames.
//
// build: c++ -std=c++17 -O2 -g {src} -o {out}
// expect: allocs main;plain == 21
// expect: alloc-bytes plain == 2440
// expect: live-bytes plain == 40
// expect: allocs main;no_throw == 20
// expect: live-allocs no_throw == 0
// expect: allocs main;aligned == 31
// expect: alloc-bytes aligned == 12032
// expect: live-bytes aligned == 512
// expect: allocs main;sized == 30
// expect: live-allocs sized == 0
// expect: allocs main;after_bad_alloc == 5
// expect: live-allocs too_much == 0
#include "tests/e2e/host.h"

#include <new>

struct Small {
	char bytes[40];
};
struct alignas(128) Wide {
	char bytes[128];
};
static int handler_calls;

NOINLINE void plain()
{
	for (int i = 0; i < 10; i++) {
		delete opaque(new Small);
		delete[] opaque(new Small[5]);
	}
	escape(new Small);
}

NOINLINE void no_throw()
{
	for (int i = 0; i < 10; i++) {
		delete opaque(new (std::nothrow) Small);
		::operator delete[](opaque((char *)::operator new[](90, std::nothrow)),
				    std::nothrow);
	}
}

NOINLINE void aligned()
{
	for (int i = 0; i < 10; i++) {
		delete opaque(new Wide);
		delete[] opaque(new Wide[7]);
		delete opaque(new (std::nothrow) Wide);
	}
	CHECK(opaque((uintptr_t) new Wide[4]) % 128 == 0);
}

NOINLINE void sized()
{
	const std::align_val_t to64{ 64 };
	for (int i = 0; i < 10; i++) {
		::operator delete(opaque((char *)::operator new(33)), 33);
		::operator delete[](opaque((char *)::operator new[](44)), 44);
		::operator delete(opaque((char *)::operator new(64, to64)), 64, to64);
	}
}

NOINLINE void too_much()
{
	CHECK(opaque((char *)::operator new(opaque(SIZE_MAX / 4), std::nothrow)) == nullptr);
	std::set_new_handler([] {
		if (++handler_calls == 3)
			std::set_new_handler(nullptr);
	});
	try {
		escape(::operator new(opaque(SIZE_MAX / 4)));
		CHECK(false);
	} catch (const std::bad_alloc &) {
		CHECK(handler_calls == 3);
	}
}

NOINLINE void after_bad_alloc()
{
	for (int i = 0; i < 5; i++)
		delete opaque(new Small);
}

int main()
{
	plain();
	no_throw();
	aligned();
	sized();
	too_much();
	after_bad_alloc();
	return ok();
}
