/*
 * The rule cache: for each return address, how to step to its caller and the frame's id on the
 * wire. All threads of an image share it, and a lookup takes no lock.
 */
#pragma once

#include "agent/state.h"
#include "arch.h"
#include "protocol/cfi.h"

enum rule_kind {
	RULE_NONE, /* not cached, or not an address in code */
	/* The caller's stack pointer is `cfa_words` above... */
	RULE_FROM_SP,
	RULE_FROM_FP,
	RULE_GUESSED, /* as RULE_FROM_FP, in the hope that code without tables keeps a frame pointer
		       */
	/* It is stored `cfa_words` below the frame pointer, which points at its own saved value. */
	RULE_REALIGNED,
	RULE_OUTERMOST,
	RULE_SIGNAL,
	RULE_COMPLEX, /* too rare to be worth bits: the tables are read again */
};

union rule {
	struct {
		uint32_t kind : 3;
		uint32_t saves : ARCH_SAVES_BITS; /* see arch_saves() */
		uint32_t cfa_words : 29 - ARCH_SAVES_BITS;
		uint32_t frame;
	};
	uint64_t bits;
};

/* Where the caller's frame pointer is saved, in words below the CFA; 0 if it is not. */
static ALWAYS_INLINE uintptr_t rule_fp_words(union rule rule)
{
	return arch_fp_words(rule.saves);
}

static ALWAYS_INLINE uintptr_t caller_address(struct caller caller)
{
	return *arch_caller_slot(caller);
}

static ALWAYS_INLINE uintptr_t caller_slot_end(struct caller caller)
{
	return (uintptr_t)(arch_caller_slot(caller) + 1);
}

struct rule_entry {
	_Atomic uintptr_t address;
	_Atomic uint64_t rule;
};

/* Open addressing, never full. A table that has been replaced stays mapped, and reads as empty. */
struct rule_table {
	uint64_t mask;
	_Atomic uint64_t used;
	_Alignas(64) struct rule_entry entries[];
};

static ALWAYS_INLINE uint64_t rule_hash(uintptr_t address)
{
	return address * 0x9e3779b97f4a7c15 >> 40;
}

static ALWAYS_INLINE union rule rule_lookup(const struct rule_table *table, uint64_t mask,
					    uintptr_t address)
{
	for (uint64_t index = rule_hash(address);; index++) {
		const struct rule_entry *entry = &table->entries[index & mask];
		/* Pairs with the release store in insert(), which follows the rule's. */
		uintptr_t found = atomic_load_explicit(&entry->address, memory_order_acquire);

		if (likely(found == address))
			return (union rule){ .bits = atomic_load_explicit(&entry->rule,
									  memory_order_relaxed) };
		if (!found)
			return (union rule){ .bits = 0 };
	}
}

struct writer;

bool rules_init(void);

/* Works the rule out, caches it, and defines its frame on `writer`'s ring. */
COLD union rule rule_learn(struct writer *writer, uintptr_t address);

/* The row behind a rule. */
bool rule_find_row(uintptr_t address, struct cfi_row *row);

void rules_forget(uintptr_t start, uintptr_t end);
