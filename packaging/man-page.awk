# Turns a command's --help into its manual page, so that the two cannot differ.
# Variables: name, such as prof-report; purpose, a phrase; version; guide, the path of that.

function escaped(text) {
	gsub(/\\/, "\\e", text)
	gsub(/-/, "\\-", text)
	return "\\&" text
}

function trimmed(text) {
	sub(/^ +/, "", text)
	return text
}

function begin_section(title) {
	if (is_verbatim)
		print ".fi"
	is_verbatim = title == "SYNOPSIS" || title == "EXAMPLES"
	if (title != section)
		print ".SH " title
	if (is_verbatim)
		print ".nf"
	is_new = title != section
	section = title
}

BEGIN {
	printf ".TH %s 1 \"\" \"prof %s\"\n", toupper(name), version
	print ".SH NAME"
	print escaped(name " - " purpose)
}

/^$/ {
	has_gap = 1
	next
}

/^Usage:/ {
	begin_section("SYNOPSIS")
	sub(/^Usage: */, "")
	if ($0 == "")
		next
}

/^[A-Z][A-Za-z ]*:$/ && length($0) < 24 {
	begin_section(/Options:$/ ? "OPTIONS" : toupper(substr($0, 1, length($0) - 1)))
	next
}

section == "SYNOPSIS" && has_gap { begin_section("DESCRIPTION") }

{
	line = trimmed($0)
	if (is_verbatim || /^        /) {
		print escaped(line)
	} else if (/^  /) {
		# A term ends at two spaces, or at the first where it is no option and fills its column.
		end = index(line "  ", line ~ /^-/ ? "  " : " ")
		print ".TP\n\\fB" escaped(substr(line, 1, end - 1)) "\\fR"
		if (end < length(line))
			print escaped(trimmed(substr(line, end)))
	} else {
		print (has_gap && !is_new ? ".PP\n" : "") escaped(line)
	}
	has_gap = is_new = 0
}

END {
	begin_section("SEE ALSO")
	print "\\fBprof\\fR(1), \\fBprof\\-run\\fR(1), \\fBprofd\\fR(1), and the guide in"
	print escaped(guide)
}
