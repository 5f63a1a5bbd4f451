#include "collector/analysis/annotation_code.h"

#include <inttypes.h>

#include "collector/analysis/annotation_costs.h"
#include "collector/base/bisect.h"
#include "collector/capture/nameless.h"
#include "collector/symbols/machine_code.h"
#include "collector/symbols/names.h"

struct reader {
	const struct capture *capture;
	uint32_t function;
	struct annotation_code *code;
	struct module_files *files;
	struct machine_code *machine; /* NULL if there is nothing to disassemble */
	struct disassembler *disassembler;
	struct names *names;
	GArray *places;	      /* the last address that was resolved */
	GHashTable *by_start; /* the parts */
	GHashTable *by_host;  /* the parts for frames whose code is unknown */
};

static const struct capture_function *function_of(const struct reader *reader)
{
	return &reader->capture->functions[reader->function];
}

/* The real function at the address. Its inlined calls follow it. */
static const struct symbol_place *resolve(struct reader *reader, uint64_t address)
{
	symbol_file_resolve(reader->files->symbols, address, reader->places);
	return &g_array_index(reader->places, struct symbol_place, 0);
}

static char *with_offset(const char *name, uint64_t offset)
{
	return offset ? g_strdup_printf("%s+0x%" PRIx64, name, offset) : g_strdup(name);
}

/* What a compiler appended to the name of a clone or a cold part. Go and Rust use dots too. */
static const char *suffix_of(const char *linkage_name)
{
	static const char *const words[] = { ".cold",	   ".part.", ".isra.",	    ".constprop.",
					     ".lto_priv.", ".llvm.", ".specialized" };

	for (const char *dot = linkage_name; dot && (dot = strchr(dot, '.')); dot++)
		for (size_t i = 0; i < G_N_ELEMENTS(words); i++)
			if (g_str_has_prefix(dot, words[i]))
				return dot;
	return "";
}

static bool find_function(struct reader *reader, uint64_t address, struct extent *ret)
{
	if (!reader->machine || !machine_code_function(reader->machine, address, ret))
		return false;
	/* A stripped binary leaves the name to its debug file. */
	if (!ret->linkage_name)
		ret->linkage_name = resolve(reader, address)->linkage_name;
	return true;
}

static char *name_code(struct reader *reader, uint64_t address)
{
	struct extent extent = { .start = address };

	/* .eh_frame takes all stubs for one function. */
	if (!machine_code_is_plt(reader->machine, address))
		find_function(reader, address, &extent);

	const char *name = resolve(reader, address)->name;
	g_autofree char *whole =
		name ? g_strconcat(name, suffix_of(extent.linkage_name), NULL) : NULL;

	return name ? with_offset(whole, address - extent.start) :
		      nameless_function(reader->capture->modules[function_of(reader)->module].path,
					address);
}

static char *name_slot(struct reader *reader, uint64_t address)
{
	struct slot slot;

	if (!machine_code_slot(reader->machine, address, &slot))
		return NULL;

	g_autofree char *name =
		slot.linkage_name ?
			g_strdup(names_demangle(reader->names, slot.linkage_name)->name) :
			name_code(reader, slot.target);

	return g_strconcat(name, "@got", NULL);
}

static char *name_target(struct reader *reader, const struct instruction *instruction)
{
	uint64_t target = instruction->target, reference = instruction->reference;
	struct extent extent;

	if (target)
		return name_code(reader, target);
	if (!reference)
		return NULL;
	if (machine_code_variable(reader->machine, reference, &extent))
		return with_offset(names_demangle(reader->names, extent.linkage_name)->name,
				   reference - extent.start);
	if (machine_code_function(reader->machine, reference, &extent))
		return name_code(reader, reference);
	return name_slot(reader, reference);
}

static bool is_the_function(const struct reader *reader, const char *name)
{
	g_autofree char *abridged = capture_abridged_name(name);

	return g_strcmp0(abridged ?: name, function_of(reader)->name) == 0;
}

/* Returns whether the instruction is the function's. */
static bool place_by_symbols(struct reader *reader, struct code_row *row, bool is_own_part)
{
	const struct symbol_place *real = resolve(reader, row->instruction.address);
	const struct symbol_place *innermost = real + reader->places->len - 1, *own = innermost;

	while (own > real && !is_the_function(reader, own->name))
		own--;
	row->own = (struct code_place){ own->name, own->source, own->line };
	if (own != innermost)
		row->inlined =
			(struct code_place){ innermost->name, innermost->source, innermost->line };
	return own > real || is_own_part;
}

static struct code_place place_in_capture(const struct capture *capture, uint32_t index)
{
	const struct capture_place *place = &capture->places[index];

	return (struct code_place){ capture->functions[place->function].name,
				    place->source ? capture->sources[place->source].path : NULL,
				    place->line };
}

static struct code_part *add_part(struct reader *reader, uint32_t host, uint64_t start,
				  const char *suffix)
{
	struct code_part *part = g_new(struct code_part, 1);

	*part = (struct code_part){ host,
				    g_string_chunk_insert_const(reader->code->strings, suffix),
				    start, g_array_new(FALSE, FALSE, sizeof(struct code_row)) };
	g_ptr_array_add(reader->code->parts, part);
	return part;
}

static struct code_part *read_part(struct reader *reader, uint32_t host, struct extent extent)
{
	struct code_part *part =
		g_hash_table_lookup(reader->by_start, GSIZE_TO_POINTER(extent.start));

	if (part)
		return part;
	part = add_part(reader, host, extent.start, suffix_of(extent.linkage_name));
	g_hash_table_insert(reader->by_start, GSIZE_TO_POINTER(extent.start), part);

	struct cursor bytes = machine_code_bytes(reader->machine, extent.start);
	struct instruction next;

	for (uint64_t address = extent.start;
	     address < extent.end &&
	     disassembler_next(reader->disassembler, &bytes, address, &next);
	     address += next.size) {
		struct code_row row = { .instruction = next };

		if (!place_by_symbols(reader, &row, host == reader->function))
			continue;

		g_autofree char *name = name_target(reader, &next);

		row.target_name =
			name ? g_string_chunk_insert_const(reader->code->strings, name) : NULL;
		g_array_append_val(part->rows, row);
	}
	return part;
}

/* The number of rows that start at or before the address. */
static guint rows_up_to(const GArray *rows, uint64_t address)
{
	return BISECT(rows->len, i,
		      g_array_index(rows, struct code_row, i).instruction.address <= address);
}

/* The row that holds the address. One with nothing but that address is added if there is none. */
static struct code_row *row_at(struct code_part *part, uint64_t address)
{
	guint index = rows_up_to(part->rows, address);
	struct code_row *row =
		index ? &g_array_index(part->rows, struct code_row, index - 1) : NULL;
	struct code_row bare = { .instruction.address = address };

	if (row && address - row->instruction.address < MAX(row->instruction.size, 1))
		return row;
	g_array_insert_val(part->rows, index, bare);
	return &g_array_index(part->rows, struct code_row, index);
}

static struct code_part *part_without_code(struct reader *reader, uint32_t host, uint64_t address)
{
	struct code_part *part = g_hash_table_lookup(reader->by_host, GUINT_TO_POINTER(host));

	if (!part) {
		part = add_part(reader, host, address, "");
		g_hash_table_insert(reader->by_host, GUINT_TO_POINTER(host), part);
	}
	part->start = MIN(part->start, address);
	return part;
}

static void add_frame(struct reader *reader, uint32_t index, uint32_t own_place)
{
	const struct capture *capture = reader->capture;
	const struct capture_frame *frame = &capture->frames[index];
	uint32_t host = frame_host(capture, index);
	struct extent extent;
	struct code_part *part = find_function(reader, frame->address, &extent) ?
					 read_part(reader, host, extent) :
					 part_without_code(reader, host, frame->address);
	struct code_row *row = row_at(part, frame->address);

	reader->code->instruction_starts[index] = row->instruction.address;
	if (row->own.source)
		return;
	row->own = place_in_capture(capture, own_place);
	if (own_place != frame->place)
		row->inlined = place_in_capture(capture, frame->place);
}

/* A cold part that never ran has no frame, but jumps lead to it. */
static void follow_jumps(struct reader *reader, const struct code_part *part)
{
	struct extent extent;

	for (guint i = 0; part->host == reader->function && i < part->rows->len; i++) {
		const struct instruction *jump =
			&g_array_index(part->rows, struct code_row, i).instruction;

		if (jump->flow == FLOW_JUMP && find_function(reader, jump->target, &extent) &&
		    is_the_function(reader, resolve(reader, jump->target)->name))
			read_part(reader, part->host, extent);
	}
}

static void open_binary(struct reader *reader, bool intel_syntax)
{
	struct module_files *files = reader->files;
	g_autoptr(GError) error = NULL;
	GElf_Ehdr header;

	if (!files->binary || !files->symbols || !gelf_getehdr(files->binary->elf, &header)) {
		reader->code->problem =
			g_strdup(files->problem ?: "its code is in no file that can be read");
		return;
	}
	reader->disassembler = disassembler_new(header.e_machine, intel_syntax, &error);
	if (reader->disassembler)
		reader->machine = machine_code_open(files->binary);
	else
		reader->code->problem = g_strdup(error->message);
}

static void part_free(void *data)
{
	struct code_part *part = data;

	g_array_unref(part->rows);
	g_free(part);
}

struct annotation_code annotation_code_read(const struct capture *capture, uint32_t function,
					    struct module_files *files, bool intel_syntax)
{
	struct annotation_code code = { .parts = g_ptr_array_new_with_free_func(part_free),
					.instruction_starts =
						g_new0(uint64_t, capture->frame_count),
					.strings = g_string_chunk_new(4096) };
	g_autoptr(GArray) places = g_array_new(FALSE, FALSE, sizeof(struct symbol_place));
	g_autoptr(GHashTable) by_start = g_hash_table_new(NULL, NULL);
	g_autoptr(GHashTable) by_host = g_hash_table_new(NULL, NULL);
	struct reader reader = { .capture = capture,
				 .function = function,
				 .code = &code,
				 .files = files,
				 .names = names_new(),
				 .places = places,
				 .by_start = by_start,
				 .by_host = by_host };

	open_binary(&reader, intel_syntax);
	for (uint32_t i = 1; i < capture->frame_count; i++) {
		uint32_t own_place = frame_place_in(capture, i, function);

		if (own_place)
			add_frame(&reader, i, own_place);
	}
	for (guint i = 0; i < code.parts->len; i++)
		follow_jumps(&reader, code.parts->pdata[i]);
	g_clear_pointer(&reader.machine, machine_code_close);
	g_clear_pointer(&reader.disassembler, disassembler_free);
	names_free(reader.names);
	return code;
}

void annotation_code_label(struct annotation_code *code)
{
	g_autoptr(GPtrArray) rows = g_ptr_array_new();
	g_autoptr(GHashTable) labels =
		g_hash_table_new(NULL, NULL); /* by target; 0 if not listed */
	uint32_t count = 0;

	for (guint i = 0; i < code->parts->len; i++) {
		const struct code_part *part = code->parts->pdata[i];

		for (guint j = 0; j < part->rows->len; j++) {
			struct code_row *row = &g_array_index(part->rows, struct code_row, j);

			g_ptr_array_add(rows, row);
			if (row->instruction.flow == FLOW_JUMP && row->instruction.target)
				g_hash_table_insert(
					labels, GSIZE_TO_POINTER(row->instruction.target), NULL);
		}
	}
	for (guint i = 0; i < rows->len; i++) {
		struct code_row *row = rows->pdata[i];
		void *address = GSIZE_TO_POINTER(row->instruction.address);

		if (g_hash_table_contains(labels, address))
			g_hash_table_insert(labels, address,
					    GUINT_TO_POINTER(row->label = ++count));
	}
	for (guint i = 0; i < rows->len; i++) {
		struct code_row *row = rows->pdata[i];

		if (row->instruction.flow == FLOW_JUMP)
			row->target_label = GPOINTER_TO_UINT(g_hash_table_lookup(
				labels, GSIZE_TO_POINTER(row->instruction.target)));
	}
}

void annotation_code_clear(struct annotation_code *code)
{
	g_ptr_array_unref(code->parts);
	g_free(code->instruction_starts);
	g_string_chunk_free(code->strings);
	g_free(code->problem);
}
