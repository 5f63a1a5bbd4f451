#include "collector/report/annotation_text.h"

#include <inttypes.h>

#include "collector/base/text.h"
#include "collector/report/annotation_listing.h"
#include "collector/report/estimates.h"
#include "collector/report/fitting.h"
#include "collector/report/labels.h"
#include "collector/report/moments.h"
#include "collector/report/overview.h"

enum {
	LINE_CONTEXT = 3,
	INSTRUCTION_CONTEXT = 4,
	MAX_UNFOLDED_LINES = 60,
	MAX_UNFOLDED_INSTRUCTIONS = 60,
	MAX_HOSTS = 5,
	LABEL_WIDTH = 6,
	MNEMONIC_WIDTH = 7,
	OPERANDS_WIDTH = 26,
};

static const char *without_indent(const char *text)
{
	return text + strspn(text, " \t");
}

static void put_line(struct listing *listing, const void *data, guint index, bool follows)
{
	const struct annotated_source *source = data;
	const uint32_t *lines = (const uint32_t *)source->lines->data;
	const struct tally *tally = tally_find(listing->annotation->costs.lines,
					       line_key(source->source, lines[index]));
	const char *text = source_text_line(source->text, lines[index]);
	struct page *page = listing->page;
	int width = g_snprintf(NULL, 0, "%u", lines[source->lines->len - 1]);

	if (follows && text && lines[index] != lines[index - 1] + 1)
		page_end_line(page);
	listing_put_figures(listing, tally);
	page_printf(page, STYLE_DIM, "%*u  ", width, lines[index]);

	unsigned column = page->column;

	if (text) {
		g_autofree char *indent = g_strndup(text, without_indent(text) - text);

		column += fitting_text_width(page, indent);
		fitting_put_text(page, STYLE_PLAIN, text);
	}
	page_end_line(page);
	listing_put_callees(listing, tally, MIN(column, page->terminal.width / 2));
}

static void put_sources(struct listing *listing)
{
	const struct annotation *annotation = listing->annotation;
	const struct tally *unplaced = tally_find(annotation->costs.lines, 0);
	struct page *page = listing->page;

	for (guint i = 0; i < annotation->sources->len; i++) {
		const struct annotated_source *source =
			&g_array_index(annotation->sources, struct annotated_source, i);
		g_autoptr(GPtrArray) tallies = g_ptr_array_new();

		for (guint j = 0; j < source->lines->len; j++)
			g_ptr_array_add(tallies,
					(void *)tally_find(annotation->costs.lines,
							   line_key(source->source,
								    g_array_index(source->lines,
										  uint32_t, j))));
		listing_put_titles(listing);
		fitting_put_path(page, STYLE_HEADING,
				 source->text->lines->len ? source->text->found_path :
							    source->text->path);
		page_end_line(page);
		listing_put_rows(listing, &(struct listing_rows){
						  tallies, "line", "lines",
						  source->text->lines->len ? LINE_CONTEXT : 0,
						  MAX_UNFOLDED_LINES, put_line, source });
	}
	if (unplaced->total) {
		listing_put_figures(listing, unplaced);
		fitting_put_text(page, STYLE_DIM, "(code that the compiler gave no line)");
		page_end_line(page);
	}
}

static bool is_same_place(struct code_place a, struct code_place b)
{
	return a.line == b.line && g_strcmp0(a.source, b.source) == 0;
}

static void put_place(struct listing *listing, struct code_place place, bool is_inlined)
{
	struct page *page = listing->page;
	const char *text = annotation_text_at(listing->annotation, place);
	g_autofree char *where = place.source && place.line ?
					 g_strdup_printf("%s%s:%u  ", is_inlined ? "  " : "",
							 text_basename(place.source), place.line) :
					 g_strdup("(no line)");

	page_pad(page, listing_margin(listing));
	fitting_put_path(page, STYLE_PLACE, where);
	if (text)
		fitting_put_text(page, STYLE_PLACE, without_indent(text));
	else if (is_inlined)
		fitting_put_name(page, STYLE_PLACE, place.function);
	page_end_line(page);
}

/* `before` is the row above, or NULL if that is not shown. */
static void put_places(struct listing *listing, const struct code_row *row,
		       const struct code_row *before)
{
	bool is_new_line = !before || !is_same_place(row->own, before->own);
	bool has_left_call = before && before->inlined.source && !row->inlined.source;

	if ((is_new_line || has_left_call) && (row->own.source || before))
		put_place(listing, row->own, false);
	if (row->inlined.source && (is_new_line || !is_same_place(row->inlined, before->inlined)))
		put_place(listing, row->inlined, true);
}

static void put_jump(struct listing *listing, const struct code_part *part,
		     const struct code_row *row)
{
	static const char *const arrows[2][2] = { { "v", "^" }, { "↓", "↑" } };
	const struct instruction *last =
		&g_array_index(part->rows, struct code_row, part->rows->len - 1).instruction;
	uint64_t target = row->instruction.target;
	struct page *page = listing->page;

	page_printf(page, STYLE_BOLD, "L%u ", row->target_label);
	if (target >= part->start && target <= last->address)
		page_printf(page, STYLE_DIM, "%s %" PRIx64,
			    arrows[page->terminal.utf8][target <= row->instruction.address],
			    target);
	else
		fitting_put_name(page, STYLE_DIM, row->target_name);
}

static void put_operation(struct listing *listing, const struct code_part *part,
			  const struct code_row *row)
{
	const struct instruction *instruction = &row->instruction;
	struct page *page = listing->page;
	unsigned start = page->column;

	page_printf(page, STYLE_PLAIN, "%-*s ", MNEMONIC_WIDTH, instruction->mnemonic);
	/* On aarch64, what a branch tests comes before its target. */
	const char *comma = instruction->target ? strrchr(instruction->operands, ',') : NULL;

	if (comma)
		page_printf(page, STYLE_PLAIN, "%.*s, ", (int)(comma - instruction->operands),
			    instruction->operands);
	if (row->target_label) {
		put_jump(listing, part, row);
	} else if (instruction->target) {
		fitting_put_name(page, STYLE_BOLD, row->target_name);
	} else {
		fitting_put_text(page, STYLE_PLAIN, instruction->operands);
		if (!row->target_name || page_room(page) < OPERANDS_WIDTH / 2)
			return;
		page_pad(page, MIN(start + MNEMONIC_WIDTH + OPERANDS_WIDTH,
				   page->terminal.width * 3 / 4));
		page_put(page, STYLE_DIM, " # ");
		fitting_put_name(page, instruction->flow ? STYLE_BOLD : STYLE_DIM,
				 row->target_name);
	}
}

static void put_instruction(struct listing *listing, const void *data, guint index, bool follows)
{
	const struct code_part *part = data;
	const struct code_row *rows = (const struct code_row *)part->rows->data,
			      *row = &rows[index];
	const struct instruction *instruction = &row->instruction;
	const struct tally *tally =
		tally_find(listing->annotation->costs.instructions, instruction->address);
	int width = g_snprintf(NULL, 0, "%" PRIx64, rows[part->rows->len - 1].instruction.address);
	struct page *page = listing->page;

	/* An inlined function's instructions are mixed with those of its host. */
	if (follows && instruction->size &&
	    row[-1].instruction.address + row[-1].instruction.size != instruction->address) {
		page_pad(page, listing_margin(listing) + 4);
		page_put(page, STYLE_DIM, ":");
		page_end_line(page);
	}
	put_places(listing, row, follows ? row - 1 : NULL);
	listing_put_figures(listing, tally);
	page_printf(page, STYLE_DIM, "    %*" PRIx64 "  ", width, instruction->address);

	unsigned column = page->column + LABEL_WIDTH;

	if (row->label)
		page_printf(page, STYLE_BOLD, "L%u: ", row->label);
	page_pad(page, column);
	put_operation(listing, part, row);
	page_end_line(page);
	/* Only the run can tell where these led. */
	if (instruction->flow != FLOW_CALL ||
	    (!instruction->target && !g_str_has_suffix(row->target_name ?: "", "@got")))
		listing_put_callees(listing, tally, column);
}

static void put_part_title(struct listing *listing, const struct code_part *part)
{
	const struct annotation *annotation = listing->annotation;
	g_autofree char *name = g_strconcat(
		label_function(annotation->profile->capture, part->host), part->suffix, NULL);

	listing_put_titles(listing);
	if (part->host != annotation->function)
		page_put(listing->page, STYLE_HEADING, "inlined into ");
	fitting_put_name(listing->page, STYLE_HEADING, name);
	page_end_line(listing->page);
}

static void put_code(struct listing *listing)
{
	const struct annotation *annotation = listing->annotation;
	const GPtrArray *parts = annotation->code.parts;
	g_autoptr(GPtrArray) others = g_ptr_array_new();
	guint count = 0;

	for (guint i = 0; i < parts->len; i++)
		count += ((const struct code_part *)parts->pdata[i])->rows->len;
	for (guint i = 0; i < parts->len; i++) {
		const struct code_part *part = parts->pdata[i];
		g_autoptr(GPtrArray) tallies = g_ptr_array_new();
		bool is_shown = listing->shows_all || count <= MAX_UNFOLDED_INSTRUCTIONS;

		for (guint j = 0; j < part->rows->len; j++) {
			const struct tally *tally = tally_find(
				annotation->costs.instructions,
				g_array_index(part->rows, struct code_row, j).instruction.address);

			g_ptr_array_add(tallies, (void *)tally);
			is_shown |= listing_is_hot(listing, tally);
		}
		if (!is_shown) {
			g_ptr_array_extend(others, tallies, NULL, NULL);
			continue;
		}
		put_part_title(listing, part);
		listing_put_rows(
			listing,
			&(struct listing_rows){ tallies, "instruction", "instructions",
						annotation->code.problem ? 0 : INSTRUCTION_CONTEXT,
						count <= MAX_UNFOLDED_INSTRUCTIONS ? count : 0,
						put_instruction, part });
	}
	if (others->len) {
		page_gap(listing->page);
		listing_put_fold(listing, others, 0, others->len, "instruction in other places",
				 "instructions in other places");
	}
}

static void put_hosts(struct listing *listing)
{
	const struct annotation *annotation = listing->annotation;
	g_autoptr(GPtrArray) hosts = tally_rank(annotation->costs.hosts);
	struct page *page = listing->page;

	if (hosts->len == 1 && tally_find(annotation->costs.hosts, annotation->function)->total)
		return;
	for (guint i = 0; i < hosts->len; i++) {
		const struct tally *host = hosts->pdata[i];

		page_title(page, STYLE_HEADING, i ? "" : "COPIES");
		if (i == MAX_HOSTS && !listing->shows_all) {
			page_printf(page, STYLE_DIM, "      and in %s",
				    units_counted(hosts->len - i, "more function", "more functions")
					    .text);
			page_end_line(page);
			return;
		}
		page_printf(page, STYLE_PLAIN, "%4s  ",
			    units_share(host->total, annotation->costs.whole.total).text);
		if (host->key == annotation->function) {
			page_put(page, STYLE_PLAIN, "not inlined");
		} else {
			page_put(page, STYLE_PLAIN, "inlined into ");
			fitting_put_name(page, STYLE_PLAIN,
					 label_function(annotation->profile->capture, host->key));
		}
		page_end_line(page);
	}
}

static void put_heading(struct listing *listing)
{
	const struct annotation *annotation = listing->annotation;
	const struct profile *profile = annotation->profile;
	const struct tally *whole = &annotation->costs.whole;
	enum metric metric = profile->query->metric;
	enum unit unit = metrics[metric].unit;
	g_autofree char *counted = moment_with_name(profile, metric);
	struct page *page = listing->page;

	overview_put_header(page, profile);
	page_gap(page);
	page_title(page, STYLE_HEADING, "FUNCTION");
	fitting_put_signature(page, STYLE_BOLD,
			      label_function(profile->capture, annotation->function));
	page_end_line(page);
	page_title(page, STYLE_HEADING, "MODULE");
	fitting_put_path(page, STYLE_PLAIN, annotation->module->path);
	page_end_line(page);
	page_title(page, STYLE_HEADING, "COST");
	page_line(page, STYLE_PLAIN, PAGE_MARGIN,
		  "%s: %s%s, which is %s of all; %s self, %s in calls", counted,
		  units_format(unit, whole->total).text,
		  estimates_error_text(page, profile, whole->total).text,
		  units_share(whole->total, profile->total.of[metric]).text,
		  units_format(unit, whole->self).text,
		  units_format(unit, cost_difference(whole->total, whole->self)).text);
	put_hosts(listing);
	for (guint i = 0; i < annotation->warnings->len; i++) {
		bool whole_names = page->whole_names;

		/* A path that is cut could not be acted on. */
		page->whole_names = true;
		page_title(page, STYLE_WARNING, "WARNING");
		page_line(page, STYLE_PLAIN, PAGE_MARGIN, "%s",
			  (const char *)annotation->warnings->pdata[i]);
		page->whole_names = whole_names;
	}
}

static void put_footnotes(struct listing *listing, GHashTable *tallies)
{
	const struct annotation *annotation = listing->annotation;
	g_autoptr(GPtrArray) rows = tally_rank(tallies);
	g_autoptr(GString) notes = g_string_new("Shares are of this function's cost.");
	struct tally sum = { 0 };

	for (guint i = 0; i < rows->len; i++) {
		cost_add(&sum.self, ((const struct tally *)rows->pdata[i])->self);
		cost_add(&sum.total, ((const struct tally *)rows->pdata[i])->total);
	}
	if (sum.total != annotation->costs.whole.total)
		g_string_append(
			notes,
			" It recurses: a stack counts once in each row that it passes, so they add up to more than 100%.");
	if (sum.self != annotation->costs.whole.self)
		g_string_append(notes, " The instructions of inlined calls count as self here.");
	if (listing->has_folded)
		g_string_append(notes, " --all shows every row.");
	if (!annotation->shows_code && !annotation->code.problem)
		g_string_append(notes, " --asm shows the instructions.");
	page_gap(listing->page);
	page_wrap(listing->page, STYLE_DIM, 0, "%s", notes->str);
	page_end_line(listing->page);
}

void annotation_put(struct page *page, const struct annotation *annotation, bool shows_all)
{
	GHashTable *tallies =
		annotation->shows_code ? annotation->costs.instructions : annotation->costs.lines;
	struct listing listing = listing_new(page, annotation, tallies, shows_all);

	put_heading(&listing);
	if (annotation->shows_code)
		put_code(&listing);
	else
		put_sources(&listing);
	put_footnotes(&listing, tallies);
}
