#include "collector/daemon/timeline/zones.h"

#include "collector/daemon/timeline/timeline_books.h"

#define WORD sizeof(uint64_t)
#define PREFETCH_DISTANCE 1024

struct open_zone {
	uint64_t start_ns, inner_ns;
	uint32_t name; /* 0 if the zone is lost */
	uint32_t outer_scope, flags, depth;
	uint32_t pause_turns;
	int64_t value;
	char *text;
};

uint64_t zones_time(struct thread *thread, uint64_t time_ns)
{
	struct zone_stack *stack = &thread_actor(thread)->zones;

	return stack->last_ns = MAX(stack->last_ns, time_ns);
}

static ALWAYS_INLINE void begin(struct source *source, struct ledger *ledger, const char *name,
				size_t length, uint64_t time_ns)
{
	struct thread *actor = thread_actor(source->thread);
	struct zone_stack *stack = &actor->zones;

	if (unlikely(stack->depth == CAPTURE_ZONE_DEPTH_MAX)) {
		stack->excess++;
		timeline_books_lose(ledger->timeline, source->image);
		return;
	}
	if (unlikely(stack->depth == stack->capacity))
		stack->open = g_renew(struct open_zone, stack->open,
				      stack->capacity = MAX(stack->capacity * 2, 4));

	const struct zone_entrance *entrance =
		tags_enter(&ledger->timeline->tags, actor->scope, name, length);
	struct open_zone *zone = &stack->open[stack->depth];

	*zone = (struct open_zone){ .start_ns = zones_time(actor, time_ns),
				    .outer_scope = actor->scope,
				    .pause_turns = source->thread->pause_turns,
				    .depth =
					    stack->depth++ ? zone[-1].depth + !!zone[-1].name : 0 };
	if (unlikely(!entrance)) {
		timeline_books_lose(ledger->timeline, source->image);
		return;
	}
	zone->name = entrance->name;
	zone->flags = entrance->is_reentry ? ITEM_REENTERED : 0;
	actor->scope = entrance->scope;
}

void zones_begin(struct source *source, struct ledger *ledger, const char *name, size_t length,
		 uint64_t time_ns)
{
	begin(source, ledger, name, length, time_ns);
}

/* A zone that a pause has touched is left out, since its length is not that of recorded work. */
static ALWAYS_INLINE void pop(struct thread *actor, struct ledger *ledger, uint64_t time_ns,
			      uint32_t flags, uint32_t pause_turns)
{
	struct zone_stack *stack = &actor->zones;
	struct open_zone *zone = &stack->open[--stack->depth];
	/* No zone is an instant, which would belong to the windows on both sides of it. */
	uint64_t end_ns = stack->last_ns = MAX(MAX(stack->last_ns, time_ns), zone->start_ns + 1);
	struct capture_item *item = &ledger->timeline->zone;

	item->flags = zone->flags | flags;
	item->thread = actor->heap.index;
	item->name = zone->name;
	item->scope = actor->scope;
	item->depth = zone->depth;
	item->start_ns = zone->start_ns;
	item->end_ns = end_ns;
	item->inner_ns = zone->inner_ns;
	item->value = zone->value;
	item->text = zone->text;
	if (likely(zone->name && zone->pause_turns == pause_turns && pause_turns % 2 == 0))
		capture_add_item(ledger->writer, item);
	if (stack->depth)
		zone[-1].inner_ns += zone->name ? end_ns - zone->start_ns : zone->inner_ns;
	if (unlikely(zone->text))
		g_free(zone->text);
	actor->scope = zone->outer_scope;
}

static ALWAYS_INLINE void end(struct source *source, struct ledger *ledger, uint64_t time_ns)
{
	struct thread *actor = thread_actor(source->thread);

	if (unlikely(actor->zones.excess))
		actor->zones.excess--;
	else if (likely(actor->zones.depth))
		pop(actor, ledger, time_ns, 0, source->thread->pause_turns);
	else
		timeline_books_note_stray(ledger->timeline, source->image);
}

void zones_close(struct thread *thread, struct ledger *ledger, uint64_t time_ns)
{
	struct zone_stack *stack = &thread->zones;

	while (stack->depth)
		pop(thread, ledger, time_ns, ITEM_UNFINISHED, ledger->pause.turns);
	g_free(stack->open);
	*stack = (struct zone_stack){ .last_ns = stack->last_ns };
}

void zones_write_open(struct thread *thread, struct ledger *ledger, uint64_t time_ns,
		      bool ends_period)
{
	struct thread copy = *thread;
	struct open_zone *open = thread->zones.open;

	copy.zones.open = g_memdup2(open, thread->zones.depth * sizeof(*open));
	for (uint32_t i = 0; i < thread->zones.depth; i++) {
		copy.zones.open[i].text = g_strdup(open[i].text);
		if (ends_period) {
			open[i].start_ns = thread->zones.last_ns =
				MAX(thread->zones.last_ns, time_ns);
			open[i].inner_ns = 0;
		}
	}
	zones_close(&copy, ledger, time_ns);
}

bool zones_set_text(struct thread *thread, const char *text)
{
	struct zone_stack *stack = &thread_actor(thread)->zones;

	if (stack->depth && !stack->excess) {
		g_free(stack->open[stack->depth - 1].text);
		stack->open[stack->depth - 1].text = g_strdup(text);
	}
	return stack->depth;
}

bool zones_set_value(struct thread *thread, int64_t value)
{
	struct zone_stack *stack = &thread_actor(thread)->zones;

	if (stack->depth && !stack->excess) {
		stack->open[stack->depth - 1].value = value;
		stack->open[stack->depth - 1].flags |= ITEM_HAS_VALUE;
	}
	return stack->depth;
}

/*
 * One thread's zones are nothing to another's, so they need not be merged with the other rings.
 * They only wait for the next sample, which is charged to the zones that are then open.
 */
enum source_stop zones_apply(struct source *source, struct ledger *ledger)
{
	uint64_t until_ticks = ledger->timeline->until_ticks;

	for (const char *next; (next = source->next) < source->end;) {
		uint64_t word = *(const volatile uint64_t *)next, ticks = WIRE_VALUE(word);

		if (WIRE_KIND(word) != WIRE_ZONE_BEGIN && WIRE_KIND(word) != WIRE_ZONE_END)
			break;
		__builtin_prefetch(next + PREFETCH_DISTANCE);
		if (unlikely(source->has_waited)) {
			/* The drain has brought forward a time that will never come. */
			ticks = MIN(ticks, source->ticks);
			source->has_waited = false;
		} else if (unlikely(ticks > until_ticks)) {
			source->ticks = ticks;
			source->has_waited = true;
			return SOURCE_LATER;
		}

		uint64_t time_ns =
			(uint64_t)(int64_t)((double)(int64_t)ticks * ledger->clock.ns_per_tick);

		thread_pass_time(source->thread, time_ns);
		if (WIRE_KIND(word) == WIRE_ZONE_END) {
			end(source, ledger, time_ns);
			source->next += WORD;
			continue;
		}

		size_t left = (size_t)(source->end - next);
		size_t length = left > WORD ? *(const volatile uint8_t *)(next + WORD) : 0;

		if (unlikely(WIRE_ZONE_BEGIN_SIZE(length) > left))
			return SOURCE_DAMAGED;
		begin(source, ledger, next + WORD + 1, length, time_ns);
		source->next += WIRE_ZONE_BEGIN_SIZE(length);
	}
	return SOURCE_EMPTY;
}

uint32_t zones_account(struct ledger *ledger, struct thread *thread, uint32_t account)
{
	if (!zones_concern(thread))
		return account;

	struct thread *actor = thread_actor(thread);
	struct stack_table *accounts = &ledger->timeline->accounts;
	uint32_t node = g_array_index(ledger->heap.node_of_account, uint32_t, account);
	uint64_t key =
		stack_mix(stack_mix((uint64_t)node << 32 | actor->scope) + actor->heap.index);
	struct stack_slot *slot = stack_table_find(accounts, key, actor->heap.index);

	if (likely(slot->value))
		return slot->value;
	account = heap_add_scoped_account(&ledger->heap, &actor->heap, node, actor->scope);
	stack_table_add(accounts, slot, (struct stack_slot){ key, actor->heap.index, account });
	return account;
}
