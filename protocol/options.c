#include "protocol/options.h"

#include <string.h>
#include <strings.h>

#include "protocol/environment.h"

#define KEEP_MIN (UINT64_C(64) << 10)
#define KEEP_MAX (UINT64_C(1) << 40)
#define SEED_MAX 99999999
#define FIELD(name) offsetof(struct options, name)

const struct option_info option_infos[] = {
	{ "output", "PROF_OUTPUT", 'o', OPTION_TEXT, "FILE", FIELD(output),
	  "the capture; %p is the pid (default: NAME.PID.prof)" },
	{ "quiet", "PROF_QUIET", 'q', OPTION_SWITCH, NULL, FIELD(quiet), "print no summary" },
	{ "heap", "PROF_HEAP", 0, OPTION_CHOICE, "exact|sampled|off", FIELD(heap),
	  "record every allocation, a random sample, or none" },
	{ "sample-bytes", "PROF_SAMPLE_BYTES", 0, OPTION_SAMPLE_BYTES, "SIZE", FIELD(sample_bytes),
	  "for --heap=sampled, bytes between samples (default: 512K)" },
	{ "sample-seed", "PROF_SAMPLE_SEED", 0, OPTION_SEED, "N", FIELD(sample_seed),
	  "makes that sample repeatable" },
	{ "cpu", "PROF_CPU", 0, OPTION_CHOICE, "auto|perf|timer|off", FIELD(sampling.cpu),
	  "how to sample CPU time; auto tries perf, then a timer" },
	{ "frequency", "PROF_FREQUENCY", 'F', OPTION_FREQUENCY, "HZ", FIELD(sampling.frequency),
	  "samples for each second of CPU time (default: 999)" },
	{ "event", "PROF_EVENT", 'e', OPTION_EVENTS, "NAME,...", FIELD(sampling.events),
	  "also sample " EVENT_NAMES },
	{ "waits", "PROF_WAITS", 0, OPTION_CHOICE, "on|off", FIELD(waits),
	  "record time off the CPU, and contended locks" },
	{ "leaks", "PROF_LEAKS", 0, OPTION_CHOICE, "off|on", FIELD(leaks),
	  "at exit, find the blocks that nothing points to" },
	{ "keep", "PROF_KEEP", 0, OPTION_KEEP, "SIZE", FIELD(keep_bytes),
	  "drop the oldest history past this size; totals stay" },
	{ "until", "PROF_UNTIL", 0, OPTION_CHOICE, "command|all", FIELD(until),
	  "stop with the command, or with its last descendant" },
	{ "paused", "PROF_PAUSED", 0, OPTION_SWITCH, NULL, FIELD(paused),
	  "record nothing until `prof resume` or prof_start()" },
	{ "label", LABEL_VARIABLE, 0, OPTION_TEXT, "TEXT", FIELD(label),
	  "a name for this run, such as a test's" },
	{ "socket", "PROF_SOCKET", 0, OPTION_TEXT, "PATH", FIELD(socket),
	  "use this profd rather than a private collector" },
	{ "transport", "PROF_TRANSPORT", 0, OPTION_CHOICE, "shm|stream", FIELD(transport),
	  "stream sends only bytes, so that socket can be forwarded" },
	{ "debuginfod", "PROF_DEBUGINFOD", 0, OPTION_SWITCH, NULL, FIELD(debuginfod),
	  "download missing debug files from $DEBUGINFOD_URLS" },
	{ 0 },
};

/* The position of `word` among `words`, or -1. */
static int find_choice(const char *words, const char *word, size_t word_length)
{
	for (int index = 0; *words; index++) {
		size_t length = strcspn(words, "|");

		if (word_length == length && !strncasecmp(words, word, length))
			return index;
		words += length + (words[length] == '|');
	}
	return -1;
}

static bool set_count(int *field, const char *value, int most, const char *spelled,
		      struct line *problem)
{
	const char *next = value;

	for (*field = 0; *next >= '0' && *next <= '9' && *field <= most; next++)
		*field = *field * 10 + (*next - '0');
	if (!*next && *field >= 1 && *field <= most)
		return true;
	line_add(problem, spelled, " must be a whole number from 1 to ");
	line_add_number(problem, (uint64_t)most);
	line_add(problem, ", not '", value, "'");
	return false;
}

/* Reads a size such as `512K` or `1.5G`. Returns 0 for any other text, or for more than `most`. */
static uint64_t read_size(const char *text, uint64_t most)
{
	uint64_t whole = 0, thousandths = 0;

	for (; *text >= '0' && *text <= '9' && whole <= most; text++)
		whole = whole * 10 + (uint64_t)(*text - '0');
	if (*text == '.')
		for (unsigned worth = 100; *++text >= '0' && *text <= '9'; worth /= 10)
			thousandths += worth * (uint64_t)(*text - '0');
	text += *text == ' ';

	int choice = *text ? find_choice("b|b|b|k|kb|kib|m|mb|mib|g|gb|gib|t|tb|tib", text,
					 strlen(text)) :
			     0;
	int shift = choice / 3 * 10;

	if (choice < 0 || whole > most >> shift)
		return 0;

	uint64_t bytes = (whole << shift) + (thousandths << shift) / 1000;

	return bytes <= most ? bytes : 0;
}

static bool set_sample_bytes(int *field, const char *value, const char *spelled,
			     struct line *problem)
{
	if (!(*field = (int)read_size(value, SAMPLE_BYTES_MAX)))
		line_add(problem, spelled, " must be a size from 1 to 64M, such as 512K, not '",
			 value, "'");
	return *field;
}

bool options_read_keep(uint64_t *bytes, const char *value, const char *spelled,
		       struct line *problem)
{
	if ((*bytes = read_size(value, KEEP_MAX)) < KEEP_MIN)
		line_add(problem, spelled, " must be a size from 64K to 1T, such as 32M, not '",
			 value, "'");
	return *bytes >= KEEP_MIN;
}

static bool add_events(int *field, const char *value, const char *spelled, struct line *problem)
{
	do {
		size_t length = strcspn(value, ", ");
		int choice = find_choice(EVENT_NAMES, value, length);

		if (choice < 0) {
			line_add(problem, spelled, " takes some of " EVENT_NAMES ", not '");
			line_add_bytes(problem, value, length);
			line_add(problem, "'");
			return false;
		}
		*field |= 1 << choice;
		value += length + strspn(value + length, ", ");
	} while (*value);
	return true;
}

/* Any way to say yes or no stands for "on" or "off". */
static int find_setting(const char *words, const char *value)
{
	int answer = find_choice("0|1|off|on|no|yes|false|true", value, strlen(value));

	if (answer >= 0)
		value = answer % 2 ? "on" : "off";
	return find_choice(words, value, strlen(value));
}

bool options_set(struct options *options, const struct option_info *info, const char *value,
		 const char *spelled, struct line *problem)
{
	void *field = (char *)options + info->offset;
	bool is_switch = info->type == OPTION_SWITCH;

	if (info->type == OPTION_TEXT) {
		*(const char **)field = value;
		if (!*value)
			line_add(problem, spelled, " needs a value");
		return *value != 0;
	}
	if (info->type == OPTION_FREQUENCY)
		return set_count(field, value, FREQUENCY_MAX, spelled, problem);
	if (info->type == OPTION_SEED)
		return set_count(field, value, SEED_MAX, spelled, problem);
	if (info->type == OPTION_SAMPLE_BYTES)
		return set_sample_bytes(field, value, spelled, problem);
	if (info->type == OPTION_KEEP)
		return options_read_keep(field, value, spelled, problem);
	if (info->type == OPTION_EVENTS)
		return add_events(field, value, spelled, problem);

	int choice = find_setting(is_switch ? "off|on" : info->argument, value);

	if (choice < 0) {
		line_add(problem, spelled, " must be ", is_switch ? "0|1" : info->argument,
			 ", not '", value, "'");
		return false;
	}
	*(int *)field = choice;
	return true;
}

bool options_read_environment(struct options *options, char *const envp[], struct line *problem)
{
	for (const struct option_info *info = option_infos; info->name; info++) {
		const char *value = environment_find(envp, info->variable);

		if (value && *value && !options_set(options, info, value, info->variable, problem))
			return false;
	}
	return true;
}
