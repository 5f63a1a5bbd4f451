// Built with AddressSanitizer, and sets that runtime's default options itself, which hides any that
// a preloaded library offers.
//
// env: ASAN_OPTIONS=verify_asan_link_order=0
// build: cc -O1 -g -fsanitize=address {src} -o {out}
// flags: reserves-terabytes
// expect-gap: sanitizer
#include "tests/e2e/host.h"

const char *__asan_default_options(void)
{
	return "detect_leaks=0";
}

int main(void)
{
	CHURN(1000, 100);
	return ok();
}
