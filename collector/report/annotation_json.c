#include "collector/report/annotation_json.h"

#include "collector/report/estimates.h"
#include "collector/report/json_keys.h"
#include "collector/report/json_writer.h"
#include "collector/report/labels.h"

enum { SCHEMA = 1 };

static yajl_gen begin(FILE *out, const struct profile *profile)
{
	yajl_gen json = json_writer_new(out);

	json_open_object(json, NULL);
	json_integer(json, "schema", SCHEMA);
	json_bool(json, "complete", profile->capture->complete);
	json_string(json, "metric", metrics[profile->query->metric].name);
	json_integer(json, "profile_total", profile->total.of[profile->query->metric]);
	json_integer(json, "paused_ns", profile->paused.ns);
	estimates_write(json, profile);
	return json;
}

static void end(yajl_gen json)
{
	json_close_object(json);
	yajl_gen_free(json);
}

static void put_costs(yajl_gen json, const struct capture *capture, const struct tally *tally)
{
	g_autoptr(GPtrArray) callees = tally_rank(tally->callees);

	json_integer(json, "self", tally->self);
	json_integer(json, "total", tally->total);
	json_open_array(json, "callees");
	for (guint i = 0; i < callees->len; i++) {
		const struct tally *callee = callees->pdata[i];

		json_open_object(json, NULL);
		json_write_function(json, capture, callee_function(callee));
		json_bool(json, "inlined", callee_is_inlined(callee));
		json_integer(json, "total", callee->total);
		json_close_object(json);
	}
	json_close_array(json);
}

static void put_source(yajl_gen json, const struct annotation *annotation,
		       const struct annotated_source *source)
{
	static const char *const states[] = {
		[SOURCE_MATCHES] = "matches",	      [SOURCE_UNCHECKED] = "unchecked",
		[SOURCE_NEWER] = "newer-than-binary", [SOURCE_CHANGED] = "changed",
		[SOURCE_MISSING] = "missing",
	};

	json_open_object(json, NULL);
	json_string(json, "file", source->text->path);
	json_string(json, "found_at", source->text->found_path);
	json_string(json, "state", states[source->text->state]);
	json_open_array(json, "lines");
	for (guint i = 0; i < source->lines->len; i++) {
		uint32_t line = g_array_index(source->lines, uint32_t, i);

		json_open_object(json, NULL);
		json_integer(json, "line", line);
		json_string(json, "text", source_text_line(source->text, line));
		put_costs(json, annotation->profile->capture,
			  tally_find(annotation->costs.lines, line_key(source->source, line)));
		json_close_object(json);
	}
	json_close_array(json);
	json_close_object(json);
}

static void put_place(yajl_gen json, struct code_place place)
{
	json_string(json, "file", place.source);
	json_optional(json, "line", place.line, place.line);
}

static void put_row(yajl_gen json, const struct annotation *annotation, const struct code_row *row)
{
	const struct instruction *instruction = &row->instruction;
	uint64_t target = instruction->target ?: instruction->reference;

	json_open_object(json, NULL);
	json_integer(json, "address", (int64_t)instruction->address);
	json_optional(json, "size", instruction->size, instruction->size);
	json_string(json, "mnemonic", instruction->size ? instruction->mnemonic : NULL);
	json_string(json, "operands", instruction->size ? instruction->operands : NULL);
	json_optional(json, "target", target, (int64_t)target);
	json_string(json, "target_name", row->target_name);
	put_place(json, row->own);
	if (row->inlined.function) {
		json_open_object(json, "inlined");
		json_string(json, "function", row->inlined.function);
		put_place(json, row->inlined);
		json_close_object(json);
	} else {
		json_null(json, "inlined");
	}
	put_costs(json, annotation->profile->capture,
		  tally_find(annotation->costs.instructions, instruction->address));
	json_close_object(json);
}

static void put_code(yajl_gen json, const struct annotation *annotation)
{
	json_open_array(json, "code");
	for (guint i = 0; i < annotation->code.parts->len; i++) {
		const struct code_part *part = annotation->code.parts->pdata[i];

		json_open_object(json, NULL);
		json_string(json, "function",
			    label_function(annotation->profile->capture, part->host));
		json_string(json, "suffix", part->suffix);
		json_open_array(json, "instructions");
		for (guint j = 0; j < part->rows->len; j++)
			put_row(json, annotation, &g_array_index(part->rows, struct code_row, j));
		json_close_array(json);
		json_close_object(json);
	}
	json_close_array(json);
}

static void put_copies(yajl_gen json, const struct annotation *annotation)
{
	g_autoptr(GPtrArray) hosts = tally_rank(annotation->costs.hosts);

	json_open_array(json, "copies");
	for (guint i = 0; i < hosts->len; i++) {
		const struct tally *host = hosts->pdata[i];

		json_open_object(json, NULL);
		json_string(json, "inlined_into",
			    host->key == annotation->function ?
				    NULL :
				    label_function(annotation->profile->capture, host->key));
		json_integer(json, "total", host->total);
		json_close_object(json);
	}
	json_close_array(json);
}

void annotation_write_json(FILE *out, const struct annotation *annotation)
{
	const struct capture *capture = annotation->profile->capture;
	const struct module_files *files = &annotation->files;
	yajl_gen json = begin(out, annotation->profile);

	json_write_function(json, capture, annotation->function);
	put_costs(json, capture, &annotation->costs.whole);
	estimates_write_error(json, annotation->profile, annotation->costs.whole.total);
	put_copies(json, annotation);
	json_string(json, "binary",
		    files->binary      ? "matches" :
		    files->has_changed ? "changed" :
					 "missing");
	json_open_array(json, "warnings");
	for (guint i = 0; i < annotation->warnings->len; i++)
		json_string(json, NULL, annotation->warnings->pdata[i]);
	json_close_array(json);
	json_open_array(json, "sources");
	for (guint i = 0; i < annotation->sources->len; i++)
		put_source(json, annotation,
			   &g_array_index(annotation->sources, struct annotated_source, i));
	json_close_array(json);
	json_open_object(json, "without_line");
	put_costs(json, capture, tally_find(annotation->costs.lines, 0));
	json_close_object(json);
	if (annotation->shows_code)
		put_code(json, annotation);
	else
		json_null(json, "code");
	end(json);
}

void annotation_write_candidates(FILE *out, const struct profile *profile, const GArray *candidates)
{
	yajl_gen json = begin(out, profile);

	json_open_array(json, "candidates");
	for (guint i = 0; i < candidates->len; i++) {
		const struct function_costs *costs =
			&g_array_index(candidates, struct function_costs, i);

		json_open_object(json, NULL);
		json_integer(json, "pick", i + 1);
		json_write_function(json, profile->capture, costs->function);
		json_string(json, "file", or_null(profile->capture->sources[costs->source].path));
		json_integer(json, "self", costs->self);
		json_integer(json, "total", costs->total);
		json_close_object(json);
	}
	json_close_array(json);
	end(json);
}
