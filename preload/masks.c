/* Every way to change a thread's signal mask, which its CPU timer has to follow. */

/* Or the headers would rename each longjmp() here. */
#undef _FORTIFY_SOURCE
#include "agent/timer.h"
#include "preload/next.h"

#define DEFINE_MASK(name)                                          \
	HOOK int name(int how, const sigset_t *set, sigset_t *old) \
	{                                                          \
		if (set && agent.is_timed)                         \
			timer_expect_mask(how, signal_bits(set));  \
		return NEXT(name)(how, set, old);                  \
	}
DEFINE_MASK(sigprocmask)
DEFINE_MASK(pthread_sigmask)

static uint64_t bit_if_valid(int number)
{
	return number > 0 && number < NSIG ? SIGNAL_BIT(number) : 0;
}

#define DEFINE_OLD_MASK(name, how, signals)      \
	HOOK int name(int argument)              \
	{                                        \
		timer_expect_mask(how, signals); \
		return NEXT(name)(argument);     \
	}
DEFINE_OLD_MASK(sigblock, SIG_BLOCK, (unsigned)argument)
DEFINE_OLD_MASK(sigsetmask, SIG_SETMASK, (unsigned)argument)
DEFINE_OLD_MASK(sighold, SIG_BLOCK, bit_if_valid(argument))
DEFINE_OLD_MASK(sigrelse, SIG_UNBLOCK, bit_if_valid(argument))

#define DEFINE_JUMP(name)                                                                    \
	HOOK void name(jmp_buf target, int value)                                            \
	{                                                                                    \
		if (agent.is_timed)                                                          \
			timer_expect_jump(target->__mask_was_saved ? &target->__saved_mask : \
								     NULL);                  \
		NEXT(name)(target, value);                                                   \
		__builtin_unreachable();                                                     \
	}
DEFINE_JUMP(longjmp)
DEFINE_JUMP(_longjmp)
DEFINE_JUMP(siglongjmp)
DEFINE_JUMP(__longjmp_chk)

HOOK int setcontext(const ucontext_t *target)
{
	if (agent.is_timed)
		timer_expect_jump(&target->uc_sigmask);
	return NEXT(setcontext)(target);
}

/* Called by the swapcontext hook, which then jumps to the function that this returns. */
void *swapcontext_prepare(const ucontext_t *saved, const ucontext_t *target);

void *swapcontext_prepare(const ucontext_t *saved, const ucontext_t *target)
{
	/* Where they are one, the call itself overwrites the mask with the current one. */
	if (agent.is_timed && saved != target)
		timer_expect_jump(&target->uc_sigmask);
	return NEXT(swapcontext);
}
