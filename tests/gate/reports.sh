#!/bin/sh
# reports.sh PROF TREE: the reports that `make gate` holds against their baseline, each as one test.
# TREE is a capture with many stacks.
set -eu
prof=$1 tree=$2 stored=$(dirname "$0")/../captures/version-1.prof

report() {
	label=$1
	shift
	# GLib's own allocator would hide blocks, and the caller's environment would add some.
	env -i G_SLICE=always-malloc PROF_LABEL="$label" "$prof" report "$@" >/dev/null
}

report "summary of a short run" "$stored"
report "JSON of a short run" --json "$stored"
report "summary of many stacks" "$tree"
report "JSON of many stacks" --json "$tree"
report "call tree of many stacks" --top-down "$tree"
