#include "agent/rules.h"

#include "agent/memory.h"
#include "agent/modules.h"

#pragma weak makecontext

#define FIRST_CAPACITY 1024
#define WORD ((int32_t)sizeof(uintptr_t))
/* No code is at these addresses. */
enum { ENTRY_RESERVED = 1, ENTRY_FORGOTTEN = 2 };

static size_t table_size(uint64_t capacity)
{
	return sizeof(struct rule_table) + capacity * sizeof(struct rule_entry);
}

static struct rule_table *table_new(uint64_t capacity)
{
	struct rule_table *table = memory_allocate(table_size(capacity));

	if (table)
		table->mask = capacity - 1;
	return table;
}

bool rules_init(void)
{
	if (!agent.rules)
		atomic_store(&agent.rules, table_new(FIRST_CAPACITY));
	return agent.rules != NULL;
}

/* A cache may lose an entry, so this gives up rather than wait for a thread that is rebuilding. */
static void insert(struct rule_table *table, uintptr_t address, union rule rule)
{
	uint64_t mask = table->mask;

	if (atomic_load(&table->used) >= mask / 4 * 3)
		return;
	for (uint64_t index = rule_hash(address);; index++) {
		struct rule_entry *entry = &table->entries[index & mask];
		uintptr_t found = atomic_load(&entry->address);

		if (found == address)
			return;
		if ((found && found != ENTRY_FORGOTTEN) ||
		    !atomic_compare_exchange_strong(&entry->address, &found, ENTRY_RESERVED))
			continue;
		atomic_store_explicit(&entry->rule, rule.bits, memory_order_relaxed);
		atomic_store_explicit(&entry->address, address, memory_order_release);
		atomic_fetch_add(&table->used, !found);
		return;
	}
}

static bool try_lock(void)
{
	return !atomic_exchange(&image.rules_locked, true);
}

static void unlock(void)
{
	atomic_store(&image.rules_locked, false);
}

static void grow_if_crowded(void)
{
	struct rule_table *old = atomic_load(&agent.rules), *new;
	uint64_t capacity = old->mask + 1;

	if (atomic_load(&old->used) < capacity / 8 * 3 || !try_lock())
		return;
	if (old == atomic_load(&agent.rules) && (new = table_new(capacity * 4))) {
		for (struct rule_entry *entry = old->entries; entry < old->entries + capacity;
		     entry++) {
			uintptr_t address = atomic_load(&entry->address);

			if (address > ENTRY_FORGOTTEN)
				insert(new, address,
				       (union rule){ .bits = atomic_load(&entry->rule) });
		}
		atomic_store(&agent.rules, new);
		/* Other threads may be in the middle of a lookup, so only the pages go. */
		if (!agent.confined)
			sys(madvise, old, table_size(capacity), MADV_DONTNEED);
	}
	unlock();
}

void rules_forget(uintptr_t start, uintptr_t end)
{
	/* Bounded, since the holder may be the very code that a signal has interrupted. */
	bool locked = false;

	for (int attempt = 0; attempt < 1000 && !(locked = try_lock()); attempt++)
		sys(nanosleep, &(struct timespec){ .tv_nsec = 100000 }, NULL);

	struct rule_table *table = atomic_load(&agent.rules);

	for (uint64_t i = 0; i <= table->mask; i++)
		if (atomic_load(&table->entries[i].address) - 1 - start < end - start)
			atomic_store(&table->entries[i].address, ENTRY_FORGOTTEN);
	if (locked)
		unlock();
}

static bool is_at(struct cfi_location where, enum cfi_how how, unsigned base)
{
	return where.how == how && where.base == base && !where.addend;
}

static union rule reduce(const struct cfi_row *row)
{
	struct cfi_location cfa = row->cfa, fp = row->registers[ARCH_FP];
	struct cfi_location return_address = row->registers[ARCH_RETURN_ADDRESS];
	union rule rule = { .kind = RULE_COMPLEX };

	if (row->is_signal_frame)
		return (union rule){ .kind = RULE_SIGNAL };
	if (return_address.how == CFI_UNDEFINED)
		return (union rule){ .kind = RULE_OUTERMOST };
	if (return_address.how != CFI_AT_CFA || return_address.offset >= 0 ||
	    row->registers[ARCH_SP].how != CFI_UNCHANGED)
		return rule;
	rule.saves = arch_saves((uint32_t)(return_address.offset / -WORD),
				fp.how == CFI_AT_CFA ? (uint32_t)(fp.offset / -WORD) : 0);
	/* The comparisons fail where an offset is not whole words, or does not fit its field. */
	if ((int32_t)arch_return_words(rule.saves) * -WORD != return_address.offset)
		return rule;
	if (is_at(cfa, CFI_AT_REGISTER, ARCH_FP)) {
		rule.cfa_words = (uint32_t)(cfa.offset / -WORD);
		if (rule.cfa_words * -WORD == cfa.offset && is_at(fp, CFI_AT_REGISTER, ARCH_FP) &&
		    !fp.offset)
			rule.kind = RULE_REALIGNED;
		return rule;
	}
	rule.cfa_words = (uint32_t)(cfa.offset / WORD);

	int32_t fp_words = (int32_t)rule_fp_words(rule);

	if (rule.cfa_words * WORD != cfa.offset ||
	    !(fp.how == CFI_UNCHANGED || (fp_words && fp_words * -WORD == fp.offset)))
		return rule;
	if (is_at(cfa, CFI_IS_REGISTER, ARCH_SP))
		rule.kind = RULE_FROM_SP;
	else if (is_at(cfa, CFI_IS_REGISTER, ARCH_FP))
		rule.kind = RULE_FROM_FP;
	return rule;
}

/* A fiber's stack ends at a return address that follows no call, and has no sound rule. */
static __attribute__((noinline)) uintptr_t fiber_entry(void)
{
	static _Atomic uintptr_t known;
	uintptr_t address = atomic_load(&known), stack[16];

	if (!address && makecontext) {
		ucontext_t context = { .uc_stack = { .ss_sp = stack, .ss_size = sizeof(stack) } };

		makecontext(&context, NULL, 0);
		address = arch_context_return_address(&context);
		atomic_store(&known, address);
	}
	return address;
}

static __attribute__((noinline)) union rule derive(const struct module *module, uintptr_t address)
{
	const union rule guess = { .kind = RULE_GUESSED,
				   .cfa_words = ARCH_FRAME_RECORD_WORDS,
				   .saves = arch_saves(1, ARCH_FRAME_RECORD_WORDS) };
	struct cfi_row row;

	if (module && cfi_find_row(&module->tables, address - 1, &row))
		return reduce(&row);
	if (arch_is_signal_return(address))
		return (union rule){ .kind = RULE_SIGNAL };
	/* A post-link optimiser may have moved the list of segments out of reach. */
	if (!module || !module->segment_count)
		return memory_is_readable(address - 1) ? guess : (union rule){ .bits = 0 };
	/* The loader's entry point, which runs the constructors, has no tables. */
	if (module->start == agent.loader_start)
		return (union rule){ .kind = RULE_OUTERMOST };

	const Elf64_Phdr *segment = module_segment(module, address - 1);

	return segment && segment->p_flags & PF_X ? guess : (union rule){ .bits = 0 };
}

union rule rule_learn(struct writer *writer, uintptr_t address)
{
	struct module module;
	bool in_module = module_find(address - 1, &module),
	     is_fiber_entry = address == fiber_entry();
	union rule rule = is_fiber_entry ? (union rule){ .kind = RULE_OUTERMOST } :
					   derive(in_module ? &module : NULL, address);
	/* A return address is named by the call before it, where there is one. */
	struct wire_frame frame = { .address = address -
					       !(is_fiber_entry || rule.kind == RULE_SIGNAL) };

	if (rule.kind == RULE_NONE || writer->ring.image != image.id)
		return (union rule){ .bits = 0 };
	if (!in_module || module.map->l_ld != _DYNAMIC) {
		if (in_module && !(frame.module = module_id(writer, &module)))
			return (union rule){ .bits = 0 };
		frame.address -= in_module ? module.map->l_addr : 0;
		frame.id = rule.frame = WIRE_FRAME_FIRST + atomic_fetch_add(&agent.last_frame, 1);
		/* First the definition, so that any other thread's use of it comes later. */
		if (!message_send(writer, MESSAGE_FRAME, &frame, sizeof(frame)))
			return (union rule){ .bits = 0 };
	}
	grow_if_crowded();
	insert(atomic_load(&agent.rules), address, rule);
	return rule;
}

bool rule_find_row(uintptr_t address, struct cfi_row *row)
{
	struct module module;

	return module_find(address - 1, &module) && cfi_find_row(&module.tables, address - 1, row);
}
