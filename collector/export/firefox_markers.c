#include "collector/export/firefox_markers.h"

#include <inttypes.h>
#include <math.h>

#include "collector/export/curves.h"
#include "collector/export/notes.h"
#include "collector/export/output.h"

#define LISTED "\"marker-chart\",\"marker-table\""
#define IN_TIMELINE LISTED ",\"timeline-overview\""
#define FIELD(key, label, format) \
	"{\"key\":\"" key "\",\"label\":\"" label "\",\"format\":\"" format "\"}"
#define TEXT FIELD("text", "Text", "string")
#define ID FIELD("id", "Id", "string")
#define ENDED FIELD("ended", "Ended", "string")
#define FLOW_END "flow end"

static const struct schema {
	const char *name, *display, *fields;
	const char *shown; /* the field that goes beside the name, or NULL */
	bool is_graph, nests;
} schemas[] = {
	{ "zone", LISTED, TEXT "," FIELD("value", "Value", "integer") "," ENDED, "text",
	  .nests = true },
	{ "marker", IN_TIMELINE, TEXT, .shown = "text" },
	{ "counter", "\"marker-table\"", FIELD("level", "Value", "decimal"), "level",
	  .is_graph = true },
	{ "frame", IN_TIMELINE, .fields = "" },
	{ "flow", LISTED, ID "," FIELD("flow", "Flow", "flow-id"), .shown = "id" },
	{ FLOW_END, LISTED, ID "," FIELD("flow", "Flow", "terminating-flow-id"), .shown = "id" },
	{ "span", LISTED, ID "," ENDED, .shown = "id" },
	{ "track", IN_TIMELINE, .fields = "" },
	{ "wait", LISTED, FIELD("waited", "Waited", "nanoseconds"), .shown = "waited" },
	{ "rss", "\"marker-table\"", FIELD("bytes", "Resident", "bytes"), "bytes",
	  .is_graph = true },
};

void firefox_put_marker_schemas(FILE *out)
{
	firefox_open_column(out, "markerSchema");
	for (size_t i = 0; i < G_N_ELEMENTS(schemas); i++) {
		const struct schema *schema = &schemas[i];

		fprintf(out, "%s\n{\"name\":\"%s\",\"display\":[%s],\"fields\":[%s]", comma(i),
			schema->name, schema->display, schema->fields);
		if (schema->shown)
			fprintf(out,
				",\"tableLabel\":\"{marker.data.%s}\",\"chartLabel\":\"{marker.data.%s}\"",
				schema->shown, schema->shown);
		if (schema->is_graph)
			fprintf(out, ",\"graphs\":[{\"key\":\"%s\",\"type\":\"line\"}]",
				schema->shown);
		put(out, schema->nests ? ",\"isStackBased\":true}" : "}");
	}
	put(out, "]");
}

/* The table is written column by column, so its rows are gone through once for each. */
enum column { NAME, START, END, PHASE, CATEGORY, DATA, COLUMNS };

struct writer {
	FILE *out;
	const struct stacks *stacks;
	const struct firefox_strings *strings;
	enum column column;
	size_t count;
};

struct marker {
	const char *name;
	uint64_t start_ns, end_ns;
	bool is_instant;
	enum firefox_category category;
	uint32_t tag; /* has the name, if it is not 0 */
};

/* Returns true if it is the turn of the data, which the caller writes. */
static bool put_cell(struct writer *writer, struct marker marker)
{
	const char *before = comma(writer->count++);

	switch (writer->column) {
	case NAME:
		put_integer(writer->out, before,
			    marker.tag ? firefox_tag(writer->strings,
						     writer->stacks->profile->capture, marker.tag) :
					 firefox_string(writer->strings, marker.name));
		break;
	case START:
	case END:
		put_ms(writer->out, before,
		       (int64_t)(writer->column == START ? marker.start_ns : marker.end_ns));
		break;
	case PHASE:
	case CATEGORY:
		put_integer(writer->out, before,
			    writer->column == PHASE ? !marker.is_instant : marker.category);
		break;
	default:
		put(writer->out, before);
	}
	return writer->column == DATA;
}

static void put_item(struct writer *writer, const struct capture_item *item)
{
	const struct capture *capture = writer->stacks->profile->capture;
	bool is_instant =
		!item_is_pause(item) &&
		1U << item->kind & (1U << ITEM_MARKER | 1U << ITEM_COUNTER | 1U << ITEM_FLOW);
	/* The chart has a row for each name, and markers' texts are without number. */
	const char *name =
		item->kind == ITEM_MARKER && is_instant ? "marker" : item_name(capture, item);
	FILE *out = writer->out;

	if ((item->kind == ITEM_COUNTER && !isfinite(item->level)) ||
	    !put_cell(writer, (struct marker){ name, item->start_ns, item->end_ns, is_instant,
					       FIREFOX_TIMELINE,
					       item->kind == ITEM_MARKER ? 0 : item->name }))
		return;
	put(out, "{");
	if (item->kind == ITEM_FLOW) {
		char key[32];

		snprintf(key, sizeof(key), "%" PRIx64, item_flow_key(item));
		put_json(out, "\"type\":", item->flags & ITEM_LAST ? FLOW_END : "flow");
		put_integer(out, ",\"flow\":", firefox_string(writer->strings, key));
	} else {
		put_json(out, "\"type\":", item_kind_name(item->kind));
	}
	if (item->kind == ITEM_COUNTER)
		put_real(out, ",\"level\":", item->level);
	item_put_details(out, item, 1);
	put(out, "}");
}

static void put_wait(struct writer *writer, const struct charge *charge)
{
	g_autofree char *name =
		writer->column == NAME ? title_of_waiting(writer->stacks->profile, charge) : NULL;

	if (!put_cell(writer, (struct marker){ name, charge->start_ns, charge->end_ns, false,
					       FIREFOX_WAIT, 0 }))
		return;
	put_integer(writer->out, "{\"type\":\"wait\",\"waited\":", charge->cost);
	put_integer(writer->out, ",\"cause\":{\"stack\":",
		    firefox_stack(writer->stacks->sample_leaves[charge->account]));
	put(writer->out, "}}");
}

static void put_reading(struct writer *writer, const GArray *curve, guint index)
{
	struct point point = g_array_index(curve, struct point, index);
	uint64_t end_ns = curve_level_end(curve, index, writer->stacks->profile->selection);

	if (!put_cell(writer, (struct marker){ "RSS", point.ns, end_ns, false, FIREFOX_OTHER, 0 }))
		return;
	put_integer(writer->out, "{\"type\":\"rss\",\"bytes\":", point.bytes);
	put(writer->out, "}");
}

static void put_items(struct writer *writer, const struct item_list *list)
{
	struct item_reader reader = { .list = list };
	struct capture_item item;

	while (item_reader_next(&reader, &item))
		put_item(writer, &item);
}

void firefox_put_markers(FILE *out, const struct stacks *stacks,
			 const struct firefox_strings *strings, struct firefox_markers markers)
{
	static const char *const keys[COLUMNS] = { "name",  "startTime", "endTime",
						   "phase", "category",	 "data" };
	struct writer writer = { out, stacks, .strings = strings };

	put(out, ",\n\"markers\":{");
	for (; writer.column < COLUMNS; writer.column++) {
		writer.count = 0;
		fprintf(out, "\"%s\":[", keys[writer.column]);
		if (markers.lane) {
			put_items(&writer, &markers.lane->slices);
			put_items(&writer, &markers.lane->others);
		}
		for (size_t i = 0; i < markers.waits.count; i++)
			put_wait(&writer, &markers.waits.first[i]);
		for (guint i = 0; markers.rss && i < markers.rss->len; i++)
			put_reading(&writer, markers.rss, i);
		put(out, "],");
	}
	put_integer(out, "\"length\":", (int64_t)writer.count);
	put(out, "}");
}
