/* The start and the naming of threads. */
#include "agent/threads.h"

#include <stdarg.h>

#include "agent/timer.h"
#include "preload/confinement.h"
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

HOOK int prctl(int option, ...)
{
	unsigned long arguments[4];
	va_list list;

	va_start(list, option);
	for (size_t i = 0; i < LENGTH(arguments); i++)
		arguments[i] = va_arg(list, unsigned long);
	va_end(list);
	confinement_before_prctl(option, arguments);

	int result = NEXT(prctl)(option, arguments[0], arguments[1], arguments[2], arguments[3]);

	if (option == PR_SET_NAME && result == 0)
		threads_named(pthread_self(), (const char *)arguments[0]);
	return result;
}
