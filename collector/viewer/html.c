#include "collector/viewer/html.h"

#include "collector/viewer/dataset.h"

extern const char viewer_assets[];

static const char starter[] = "import \"prof/main.js\";";

/* A module in a data: URL has no folder, so its imports go by names that the map resolves. */
static void add_module(GString *map, const char *name, const char *text)
{
	g_autoptr(GString) source = g_string_new(text);

	g_string_replace(source, "from \"./", "from \"prof/", 0);
	g_string_append_printf(source, "//# sourceURL=prof/%s\n", name);

	g_autofree char *encoded = g_base64_encode((const guchar *)source->str, source->len);

	g_string_append_printf(map, "%s\n\"prof/%s\": \"data:text/javascript;base64,%s\"",
			       g_str_has_suffix(map->str, "{") ? "" : ",", name, encoded);
}

static void gather_assets(GString *map, GString *style)
{
	g_string_append(map, "{\"imports\": {");
	for (const char *name = viewer_assets, *text; *name; name = text + strlen(text) + 1) {
		text = name + strlen(name) + 1;
		if (g_str_has_suffix(name, ".js"))
			add_module(map, name, text);
		else
			g_string_append(style, text);
	}
	g_string_append(map, "}}");
}

static void put_hash(FILE *out, const char *text)
{
	g_autoptr(GChecksum) checksum = g_checksum_new(G_CHECKSUM_SHA256);
	guint8 digest[32];
	gsize size = sizeof(digest);

	g_checksum_update(checksum, (const guchar *)text, -1);
	g_checksum_get_digest(checksum, digest, &size);

	g_autofree char *encoded = g_base64_encode(digest, size);

	fprintf(out, " 'sha256-%s'", encoded);
}

/* Nothing may be fetched, and no string may become markup or code. */
static void put_policy(FILE *out, const char *map, const char *style)
{
	fputs("<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
	      "base-uri 'none'; form-action 'none'; img-src data:; "
	      "require-trusted-types-for 'script'; trusted-types 'none'; script-src data:",
	      out);
	put_hash(out, map);
	put_hash(out, starter);
	fputs("; style-src", out);
	put_hash(out, style);
	fputs("\">\n", out);
}

static void put_data(FILE *out, const char *id, struct html_subject subject,
		     const struct profile *other, const struct html_options *options)
{
	fprintf(out, "<script type=\"application/octet-stream\" id=\"%s\">", id);

	struct pack *pack = pack_begin(out);

	dataset_write(pack, subject, other, options);
	pack_end(pack);
	fputs("</script>\n", out);
}

void html_write(FILE *out, struct html_subject subject, const struct html_options *options)
{
	g_autoptr(GString) map = g_string_new(NULL), style = g_string_new(NULL);

	gather_assets(map, style);
	fputs(HTML_SIGNATURE "<html lang=\"en\">\n<meta charset=\"utf-8\">\n", out);
	put_policy(out, map->str, style->str);
	fprintf(out,
		"<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
		"<title>prof</title>\n"
		"<link rel=\"icon\" href=\"data:image/svg+xml,%%3Csvg xmlns='http://www.w3.org/2000/svg' "
		"viewBox='0 0 16 16' fill='%%23e8890c'%%3E%%3Cpath d='M1 1h14v4H1zM1 6h10v4H1zM1 11h5v4H1z'"
		"/%%3E%%3C/svg%%3E\">\n"
		"<style>%s</style>\n"
		"<script type=\"importmap\">%s</script>\n"
		"<script type=\"module\">%s</script>\n"
		"<body>\n"
		"<p id=\"notice\">Opening the profile. If this stays, scripts are blocked here: "
		"download the file, and open it in a current browser.</p>\n",
		style->str, map->str, starter);
	put_data(out, "data", subject, options->old.profile, options);
	if (options->old.profile)
		put_data(out, "old-data", options->old, subject.profile, options);
}
