/* The recording options. One table serves prof-run's flags, their PROF_ twins and --help. */
#pragma once

#include "protocol/line.h"
#include "protocol/sampled_heap.h"

enum heap_mode { HEAP_EXACT, HEAP_SAMPLED, HEAP_OFF };
enum waits_mode { WAITS_ON, WAITS_OFF };
enum leaks_mode { LEAKS_OFF, LEAKS_ON };
enum until_mode { UNTIL_COMMAND, UNTIL_ALL };
enum transport { TRANSPORT_SHM, TRANSPORT_STREAM };
enum cpu_mode { CPU_AUTO, CPU_PERF, CPU_TIMER, CPU_OFF };

#define LABEL_VARIABLE "PROF_LABEL"

#define FREQUENCY_DEFAULT 999
#define FREQUENCY_MAX 20000

/* What can be sampled beside CPU time. Each is also the name of a metric. */
#define EVENT_NAMES "cycles|instructions|cache-misses|branch-misses|page-faults"

struct sampling_options {
	int cpu;       /* enum cpu_mode */
	int frequency; /* 0 for the default */
	int events;    /* a bit for each of EVENT_NAMES */
};

/* All zero is the default. The strings are borrowed. */
struct options {
	const char *output, *socket, *label;
	int quiet, debuginfod, paused;
	int heap;		       /* enum heap_mode */
	int sample_bytes, sample_seed; /* 0 for the default */
	int waits;		       /* enum waits_mode */
	int leaks;		       /* enum leaks_mode */
	int until;		       /* enum until_mode */
	int transport;		       /* enum transport */
	struct sampling_options sampling;
	uint64_t keep_bytes;
};

enum option_type {
	OPTION_TEXT,
	OPTION_SWITCH,
	OPTION_CHOICE,
	OPTION_FREQUENCY,
	OPTION_EVENTS,
	OPTION_SEED,
	OPTION_KEEP,
	OPTION_SAMPLE_BYTES
};

struct option_info {
	const char *name, *variable;
	char letter;
	enum option_type type;
	const char *argument; /* for a choice, its words in order, between bars */
	size_t offset;
	const char *help;
};

/* Up to an entry without a name. */
extern const struct option_info option_infos[];

/* `spelled` is how the user named the option, for the message. */
bool options_set(struct options *options, const struct option_info *info, const char *value,
		 const char *spelled, struct line *problem);

bool options_read_keep(uint64_t *bytes, const char *value, const char *spelled,
		       struct line *problem);

/* An empty variable counts as unset. */
bool options_read_environment(struct options *options, char *const envp[], struct line *problem);
