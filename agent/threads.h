/* Follows threads: which made which, from where, and what they are called. */
#pragma once

#include <pthread.h>

#include "arch.h"

typedef int thread_creator(pthread_t *thread, const pthread_attr_t *attributes,
			   void *(*start)(void *), void *argument);

/* Once the agent has started. */
void threads_init(void);

int threads_create(thread_creator *create, pthread_t *thread, const pthread_attr_t *attributes,
		   void *(*start)(void *), void *argument, struct caller caller);

void threads_named(pthread_t thread, const char *name);
