/* The quick walk, for the usual case: ordinary frames on the thread's own stack. */
#pragma once

#include "agent/writer.h"

#define WORD_SIZE sizeof(uintptr_t)
/* Where a guess does not tell the caller's stack pointer, the careful walk makes up for that. */
#define LAST_QUICK_RULE (ARCH_RECORD_ENDS_FRAME ? RULE_GUESSED : RULE_FROM_FP)

/* The innermost word of the previous stack that is intact, along with all outside it. */
static ALWAYS_INLINE struct stack_word *last_intact(struct stack *stack, const uintptr_t *lowest)
{
	struct stack_word *word = stack->words;

	while (word[1].slot >= lowest && *word[1].slot == word[1].value)
		word++;
	return word;
}

/* Returns false on meeting anything unusual. */
static ALWAYS_INLINE bool walk_quickly(struct writer *writer, struct caller caller,
				       struct stack_walk *walk)
{
	struct stack *stack = &writer->stack;
	uintptr_t sp = caller.sp, fp = arch_caller_fp(caller), top = stack->top;
	struct return_depth below_sp =
		arch_depth((sp - (uintptr_t)arch_caller_slot(caller)) / WORD_SIZE);

	if (unlikely(top - sp > stack->size || stack->too_deep_sp))
		return false;

	struct stack_word *joint = last_intact(stack, arch_caller_slot(caller));
	struct stack_frame *frame = stack->frames, *end = frame + stack->capacity;
	const struct rule_table *rules = atomic_load_explicit(&agent.rules, memory_order_acquire);
	uint64_t mask = rules->mask;

	for (;;) {
		const uintptr_t *slot = (const uintptr_t *)sp - arch_depth_words(below_sp);

		if (slot >= joint->slot) {
			while (unlikely(slot > joint->slot))
				joint--;
			if (likely(slot == joint->slot && joint->depth &&
				   arch_depth_words(joint->below_sp) ==
					   arch_depth_words(below_sp) &&
				   (!joint->needs_fp | (joint->fp == fp))))
				break;
		}
		if (unlikely(frame == end))
			return false;

		union rule rule = rule_lookup(rules, mask, machine_code_address(*slot));
		uintptr_t cfa, fp_slot;

		if (unlikely(rule.kind == RULE_NONE)) {
			rule = rule_learn(writer, machine_code_address(*slot));
			rules = atomic_load_explicit(&agent.rules, memory_order_acquire);
			mask = rules->mask;
		}
		*frame++ = (struct stack_frame){
			.sp = sp, .fp = fp, .rule = rule, .below_sp = below_sp
		};
		if (likely(rule.kind - 1u < LAST_QUICK_RULE)) {
			cfa = (rule.kind == RULE_FROM_SP ? sp : fp) + rule.cfa_words * WORD_SIZE;
			fp_slot = cfa - rule_fp_words(rule) * WORD_SIZE;
		} else if (rule.kind == RULE_OUTERMOST) {
			joint = stack->words;
			break;
		} else {
			uintptr_t cfa_slot = fp - rule.cfa_words * WORD_SIZE;

			if (rule.kind != RULE_REALIGNED || cfa_slot < sp || cfa_slot > fp ||
			    fp >= top)
				return false;
			cfa = *(const uintptr_t *)cfa_slot;
			fp_slot = fp;
		}
		below_sp = arch_depth(arch_return_words(rule.saves));
		if (unlikely(cfa - sp - 1 >= top - sp ||
			     (!ARCH_RECORD_ENDS_FRAME &&
			      cfa - sp < arch_depth_words(below_sp) * WORD_SIZE)))
			return false;

		/* Read even where nothing was saved: that is cheaper than a branch. */
		uintptr_t saved_fp = *(const uintptr_t *)fp_slot;

		frame[-1].fp_slot = fp_slot != cfa ? (const uintptr_t *)fp_slot : NULL;
		fp = fp_slot != cfa ? saved_fp : fp;
		sp = cfa;
	}
	*walk = (struct stack_walk){ joint, (uint32_t)(frame - stack->frames) };
	return likely(joint->depth + walk->count <= stack->capacity);
}

static ALWAYS_INLINE struct stack_walk unwind(struct writer *writer, struct caller caller)
{
	struct stack_walk walk;

	if (likely(walk_quickly(writer, caller, &walk)))
		return walk;
	return (struct stack_walk){ .count = stack_walk_carefully(writer, caller) };
}

/* Writes the stack's part of `record`, and makes that stack the previous one. */
static ALWAYS_INLINE void unwind_emit(struct stack *stack, struct stack_walk walk,
				      struct wire_alloc *record)
{
	const struct stack_frame *first = stack->frames, *frame = first + walk.count;
	struct stack_word *word = walk.joint;
	uint32_t *id = record->frames;

	record->added = (uint16_t)walk.count;
	if (unlikely(!word)) {
		record->kept = 0;
		while (frame-- != first)
			*id++ = frame->rule.frame;
		stack_forget(stack);
		return;
	}

	uint32_t depth = word->depth, needs_fp = word->needs_fp;

	record->kept = (uint16_t)depth;
	while (frame-- != first) {
		const uintptr_t *slot = frame->fp_slot;
		union rule rule = frame->rule;

		if (needs_fp && slot)
			*++word = (struct stack_word){ .slot = slot, .value = *slot };
		needs_fp = (needs_fp && !slot) |
			   (rule.kind - (uint32_t)RULE_FROM_FP <= RULE_REALIGNED - RULE_FROM_FP);
		if (unlikely(rule.kind == RULE_REALIGNED)) {
			slot = (const uintptr_t *)frame->fp - rule.cfa_words;
			*++word = (struct stack_word){ .slot = slot, .value = *slot };
		}
		slot = (const uintptr_t *)frame->sp - arch_depth_words(frame->below_sp);
		*++word = (struct stack_word){ slot,	*slot,	  frame->fp,
					       ++depth, needs_fp, frame->below_sp };
		*id++ = rule.frame;
	}
	word[1].slot = NULL;
	stack->last_word = word;
}

static ALWAYS_INLINE size_t unwind_record_size(struct stack_walk walk)
{
	return sizeof(struct wire_alloc) + WIRE_PADDED(walk.count * sizeof(uint32_t));
}
