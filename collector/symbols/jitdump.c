/* A jitdump, as tools/perf/Documentation/jitdump-specification.txt in Linux describes it. */
#include "collector/base/order.h"
#include "collector/symbols/jit_formats.h"

#define JITDUMP_MAGIC 0x4a695444
#define V8_PADDING 0xdeadbeef

enum { RECORD_LOAD, RECORD_MOVE, RECORD_LINES };

enum {
	FLAG_OWN_CLOCK = 1,
	/* V8 adds the size of an ELF header to the address of each line, to suit `perf inject`. */
	V8_LINE_BIAS = 64,
	V8_SPOILT_SIZE = 16,
	MAX_PADDING = 7,
	MAX_LINES_SIZE = 512 << 10,
};

struct dump_header {
	uint32_t magic, version, size, machine, padding, pid;
	uint64_t time, flags;
};

struct dump_record {
	uint32_t kind, size;
	uint64_t time_ns;
};

/* Then come the name and the code. */
struct dump_load {
	uint32_t pid, tid;
	uint64_t mapping, start, size, index;
};

struct dump_move {
	uint32_t pid, tid;
	uint64_t mapping, old_start, start, size, index;
};

/* Then come the lines, each followed by its file's name. */
struct dump_lines {
	uint64_t start, count;
};

struct dump_line {
	uint64_t address;
	uint32_t line, column;
};

static int64_t parse_header(struct jit_parser *parser, struct cursor bytes)
{
	struct dump_header header;

	if (!cursor_read(&bytes, sizeof(header), &header))
		return JIT_ENTRY_UNFINISHED;
	if (header.magic != JITDUMP_MAGIC || header.size < sizeof(header))
		return JIT_ENTRY_DAMAGED;
	parser->has_own_clock = header.flags & FLAG_OWN_CLOCK;
	parser->is_v8 = header.padding == V8_PADDING;
	return header.size;
}

/* A time that cannot be right is of another clock, or from another time namespace. */
static struct jit_span time_of(const struct jit_parser *parser, const struct dump_record *record)
{
	if (parser->has_own_clock || record->time_ns < parser->start_ns ||
	    record->time_ns > parser->written.last_ns)
		return parser->written;
	return (struct jit_span){ record->time_ns, record->time_ns };
}

/* The script in V8's `name script:line:column`, or NULL. */
static char *script_of(const char *name)
{
	const char *space = strstr(name, " /") ?: strrchr(name, ' ');
	const char *column = space ? strrchr(space, ':') : NULL;
	const char *line = column ? memrchr(space, ':', column - space) : NULL;

	return line ? g_strndup(space + 1, line - space - 1) : NULL;
}

/* The V8 of Node 20 frees a script's name before it writes it, which spoils how the name starts. */
static bool skip_spoilt_name(struct cursor *entries, const char *script)
{
	const char *bytes = (const char *)entries->next;
	size_t size = strlen(script) + 1, spoilt = MIN(size - 1, V8_SPOILT_SIZE);

	return size <= cursor_left(entries) && memchr(bytes, '\0', spoilt) &&
	       !memcmp(bytes + spoilt, script + spoilt, size - spoilt) &&
	       cursor_take(entries, size);
}

static int compare_offsets(const void *left, const void *right)
{
	const struct jit_line *a = left, *b = right;

	return ORDER(a->offset, b->offset);
}

/* NULL unless the last record of lines is sound and this code's. `script` may be NULL. */
static GArray *parse_lines(struct jit_parser *parser, const struct jit_code *code,
			   const char *script)
{
	g_autoptr(GArray) lines = g_array_new(FALSE, FALSE, sizeof(struct jit_line));
	struct cursor entries =
		cursor_over(g_bytes_get_data(parser->lines, NULL), g_bytes_get_size(parser->lines));
	struct jit_line line = { 0 };
	struct dump_lines header;
	struct dump_line entry;

	if (!cursor_read(&entries, sizeof(header), &header) || header.start != code->start)
		return NULL;
	while (lines->len < header.count && cursor_read(&entries, sizeof(entry), &entry)) {
		uint64_t offset = entry.address - code->start - (parser->is_v8 ? V8_LINE_BIAS : 0);
		const char *source = script && skip_spoilt_name(&entries, script) ?
					     script :
					     cursor_string(&entries);

		if (!source || offset > code->size)
			return NULL;
		/* That byte alone stands for the file before. */
		if (!g_str_equal(source, "\xff"))
			line.source = *source ? jit_table_intern(parser->table, source) : NULL;
		line.offset = offset;
		line.line = line.source ? entry.line : 0;
		g_array_append_val(lines, line);
	}
	if (entries.failed || cursor_left(&entries) > MAX_PADDING)
		return NULL;
	g_array_sort(lines, compare_offsets);
	return g_steal_pointer(&lines);
}

static GArray *take_lines(struct jit_parser *parser, const struct jit_code *code)
{
	if (!parser->lines)
		return NULL;

	g_autofree char *script = parser->is_v8 ? script_of(code->name) : NULL;
	GArray *lines = script ? parse_lines(parser, code, script) : NULL;

	if (!lines)
		lines = parse_lines(parser, code, NULL);
	g_clear_pointer(&parser->lines, g_bytes_unref);
	return lines;
}

static void parse_load(struct jit_parser *parser, struct cursor *body, struct jit_span loaded)
{
	struct dump_load load;
	const char *name = cursor_read(body, sizeof(load), &load) ? cursor_string(body) : NULL;

	if (!name)
		return;

	struct jit_code code = { load.start, load.size, loaded, .name = name };
	g_autoptr(GArray) lines = take_lines(parser, &code);

	code.lines = lines;
	jit_table_add(parser->table, &code);
}

static void parse_move(struct jit_parser *parser, struct cursor *body, struct jit_span loaded)
{
	struct dump_move move;

	if (!cursor_read(body, sizeof(move), &move))
		return;

	const struct jit_code *old = jit_table_latest(parser->table, move.old_start);

	if (old && old->start == move.old_start)
		jit_table_add(parser->table, &(struct jit_code){ .start = move.start,
								 .size = move.size,
								 .loaded = loaded,
								 .name = old->name,
								 .lines = old->lines });
}

static void keep_lines(struct jit_parser *parser, struct cursor *body, size_t size)
{
	const void *record = cursor_take(body, size);

	g_bytes_unref(parser->lines);
	parser->lines = record ? g_bytes_new(record, size) : NULL;
}

int64_t jitdump_parse(struct jit_parser *parser, struct cursor bytes)
{
	struct dump_record record;

	if (parser->is_at_start)
		return parse_header(parser, bytes);
	if (!cursor_read(&bytes, sizeof(record), &record))
		return JIT_ENTRY_UNFINISHED;
	if (record.size < sizeof(record))
		return JIT_ENTRY_DAMAGED;

	/* A load is of use once its name is there, which may be long before its code is. */
	size_t size = record.size - sizeof(record);
	struct cursor body = cursor_over(bytes.next, MIN(size, cursor_left(&bytes)));

	if (record.kind == RECORD_LOAD)
		parse_load(parser, &body, time_of(parser, &record));
	else if (record.kind == RECORD_MOVE)
		parse_move(parser, &body, time_of(parser, &record));
	else if (record.kind == RECORD_LINES && size <= MAX_LINES_SIZE)
		keep_lines(parser, &body, size);
	if (body.failed)
		return size > cursor_left(&bytes) ? JIT_ENTRY_UNFINISHED : JIT_ENTRY_DAMAGED;
	return record.size;
}
