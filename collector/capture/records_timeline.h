/* The part of records.h that the program itself puts on the timeline. */
#pragma once

#include <stdint.h>

/* A name that the program has given to zones, a counter, frames, flows, spans or a track. */
struct capture_tag {
	const char *text;
};

/* The zones that are open in a thread. Each name is in it once, where it was last entered. */
struct capture_scope {
	uint32_t name;	 /* a tag: that of the innermost */
	uint32_t parent; /* a lower index, or 0 */
};

#define CAPTURE_ZONE_DEPTH_MAX 65536

enum item_kind {
	ITEM_ZONE,    /* with `depth` and `inner_ns`, and perhaps `text` and `value` */
	ITEM_MARKER,  /* an instant with `text` and no name. From outside, it has no thread */
	ITEM_COUNTER, /* an instant with `level`, which holds until its process's next */
	ITEM_FRAME,   /* from one frame mark to the next of its name in the process */
	/* A point, at `end_ns`, of the flow with this name and `id`. The point before it was in
	 * `origin` at `start_ns`, and the first was `age_ns` ago. */
	ITEM_FLOW,
	ITEM_SPAN,  /* with `id`. It began in `origin`, and ended in `thread` */
	ITEM_TRACK, /* a span on the `track` of that name in the thread's process */
	ITEM_KINDS
};

enum item_flag {
	ITEM_UNFINISHED = 1, /* a zone or a span that the program never ended */
	ITEM_HAS_VALUE = 2,
	ITEM_REENTERED = 4,  /* a zone inside another of its name */
	ITEM_FIRST = 8,	     /* a flow's first point, which is an instant and has no `origin` */
	ITEM_LAST = 16,	     /* and its last */
	ITEM_UNALIGNED = 32, /* a track's clock put it outside the run: only its length is known */
};

/* Something that the program has put on the timeline. Fields that its kind lacks are zero. */
struct capture_item {
	uint32_t kind;	/* enum item_kind */
	uint32_t flags; /* enum item_flag */
	uint32_t thread, origin;
	uint32_t name, track; /* tags */
	uint32_t scope;	      /* that of the thread; a zone's has the zone itself innermost */
	uint32_t depth;	      /* how many zones are around a zone */
	uint64_t start_ns, end_ns;
	uint64_t inner_ns; /* the part of a zone that zones inside it took */
	uint64_t id;
	uint64_t age_ns; /* for all but flows: how much of it lay before the capture's start */
	int64_t value;
	double level;
	const char *text; /* NULL if it has none */
};

/* The sum of items from before the kept history, which were alike in the first seven fields. */
struct capture_tally {
	uint32_t kind, is_reentered, thread, origin, name, track, scope;
	uint64_t start_ns, end_ns; /* the earliest start and the latest end */
	uint64_t count;		   /* for flows, of those that went from begin to end */
	uint64_t begun, unfinished, unaligned;
	uint64_t total_ns, self_ns;
	uint64_t whole_ns; /* with their parts before the capture's start */
	uint64_t values;
	int64_t value_sum;
	double lowest, highest;
	/* The longest, or a counter's last. A flow starts at its first point. */
	struct capture_item worst;
};

/* Items that stand by themselves, so that any batch may be left out. See items.h. */
struct capture_batch {
	uint64_t start_ns, end_ns; /* the earliest start and the latest end */
	uint32_t kinds;		   /* a bit for each that it has */
	uint32_t size;
	const uint8_t *bytes;
};
