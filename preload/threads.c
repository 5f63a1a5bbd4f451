/* The start and the naming of threads. */
#include "agent/threads.h"

#include <linux/seccomp.h>
#include <stdarg.h>

#include "agent/lifecycle.h"
#include "agent/timer.h"
#include "preload/next.h"

HOOK int pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*start)(void *),
			void *argument)
{
	return threads_create(NEXT(pthread_create), thread, attributes, start, argument,
			      ARCH_CALLER());
}

/* A C11 thread's result is an int, and passes through a pointer's register unchanged. */
static FORWARDS int create_c11_thread(pthread_t *thread, const pthread_attr_t *none,
				      void *(*start)(void *), void *argument)
{
	(void)none;
	return NEXT(thrd_create)(thread, (thrd_start_t)(void *)start, argument);
}

HOOK int thrd_create(thrd_t *thread, thrd_start_t start, void *argument)
{
	return threads_create(create_c11_thread, thread, NULL, (void *(*)(void *))(void *)start,
			      argument, ARCH_CALLER());
}

HOOK int pthread_setname_np(pthread_t thread, const char *name)
{
	int error = NEXT(pthread_setname_np)(thread, name);

	if (!error)
		threads_named(thread, name);
	return error;
}

/* Syscall user dispatch turns the calls from outside a range, or from inside it, into signals. */
static bool diverts_own_calls(const unsigned long arguments[])
{
	enum { SPARES_RANGE = 1, SPARES_THE_REST = 2 };
	bool is_in_range = (uintptr_t)diverts_own_calls - arguments[1] < arguments[2];

	return arguments[0] == (is_in_range ? SPARES_THE_REST : SPARES_RANGE);
}

HOOK int prctl(int option, ...)
{
	unsigned long arguments[4];
	va_list list;

	va_start(list, option);
	for (size_t i = 0; i < LENGTH(arguments); i++)
		arguments[i] = va_arg(list, unsigned long);
	va_end(list);

	bool diverts = option == PR_SET_SYSCALL_USER_DISPATCH && diverts_own_calls(arguments);

	/* One of these comes before nearly every seccomp filter, which may kill on an open(). */
	if (option == PR_SET_NO_NEW_PRIVS || option == PR_SET_SECCOMP || diverts)
		lifecycle_confine();
	if (diverts || (option == PR_SET_SECCOMP && arguments[0] == SECCOMP_MODE_STRICT) ||
	    (option == PR_SET_TSC && arguments[0] == PR_TSC_SIGSEGV)) {
		timers_give_up();
		lifecycle_withdraw(OBSTACLE_CONFINED);
	}

	int result = NEXT(prctl)(option, arguments[0], arguments[1], arguments[2], arguments[3]);

	if (option == PR_SET_NAME && result == 0)
		threads_named(pthread_self(), (const char *)arguments[0]);
	return result;
}
