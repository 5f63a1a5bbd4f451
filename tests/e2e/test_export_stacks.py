"""The real readers of pprof, callgrind, massif and dot find the figures of `prof report`."""

import gzip
import json
import re
from collections import Counter

from exporting import ESCAPED_FUNCTION, ESCAPED_ODD, POOL, Exporting, measured, medley, report
from harness import PROF, read_until
from program import HERE

GO_NAMES = {
    "alloc_objects": "allocs",
    "alloc_space": "alloc-bytes",
    "inuse_objects": "live-allocs",
    "inuse_space": "live-bytes",
}
# Own and inclusive allocations. The last two call each other.
FUNCTIONS = {"inlined": (100, 100), "hoard": (0, 100), "ping": (24, 32), "pong": (8, 24)}
SOURCE = (HERE / "programs" / "medley.c").read_text().splitlines()
INLINED_LINE = next(i for i, line in enumerate(SOURCE, 1) if line.endswith("// inlined"))


def number(text):
    return int(text.replace(",", ""))


class Pprof(Exporting):
    def pprof(self, view, *options, **more):
        path = self.export("run.pb.gz", *options, **more)
        return self.consume("go", "tool", "pprof", *view.split(), path, env={"HOME": self.folder})

    def totals(self, *options, **more):
        raw = self.pprof("-raw", *options, **more)
        types = re.findall(r"(\S+)/", raw.split("Samples:\n")[1].splitlines()[0])
        rows = [row.split() for row in re.findall(r"^([ \d-]+): [\d ]+$", raw, flags=re.M)]
        sums = (sum(int(row[i]) for row in rows) for i in range(len(types)))
        return {GO_NAMES.get(name, name): total for name, total in zip(types, sums)}

    def test_it_has_every_measured_metric_and_no_other(self):
        self.for_each_filter(lambda *only: self.assertEqual(self.totals(*only), measured(*only)))

    def test_functions_have_their_costs_and_their_inlining(self):
        top = self.pprof("-top -nodefraction=0")
        rows = re.findall(r"^ *(\d+) +\S+% +\S+% +(\d+) +\S+%  (.*)$", top, flags=re.M)
        costs = {name: (int(own), int(total)) for own, total, name in rows}
        costs["inlined"] = costs["inlined (inline)"]
        self.assertEqual({name: costs[name] for name in FUNCTIONS}, FUNCTIONS)
        self.assertEqual(costs[ESCAPED_FUNCTION], (40, 40))
        self.assertRegex(top, r"File: medley\nBuild ID: [0-9a-f]{40}\n(.*\n)*COVERAGE +2 of 2")

    def test_the_chosen_metric_opens_and_has_lines(self):
        top = self.pprof("-top -lines -unit=B", "--metric", "peak-bytes")
        self.assertRegex(top, rf"1000000B .* inlined \S*medley.c:{INLINED_LINE}\b")

    def test_cpu_opens_where_nothing_was_allocated(self):
        self.assertIn("Type: cpu\n", self.pprof("-top", "--focus", "draw"))

    def test_labels_tell_threads_zones_and_waits_apart(self):
        tags = self.pprof("-tags")
        for total, label in (49, "w" + ESCAPED_ODD), (10, "strand"), (32, "ping"):
            self.assertRegex(tags, rf" {total}\.0 \(.*\): {re.escape(label)}\n")
        self.assertIn(": lock gate\n", tags)

    def test_leaks_are_direct_or_indirect_unless_suppressed(self):
        view, whole = "-tags -tagshow=leak -unit=B", medley(pauses=False)
        tags = self.pprof(view, "--metric", "leaked-bytes", capture=whole)
        self.assertRegex(tags, r" 777\.0B .*: direct\n +55\.0B .*: indirect\n")
        (self.folder / "known.supp").write_text("leak:lose\n")
        self.assertEqual(self.totals("--suppressions", "known.supp")["leaked-bytes"], 0)

    def test_comments_name_the_pool_and_the_pause(self):
        comments = self.pprof("-comments", "--pool", POOL)
        self.assertIn('allocs, in the pool p"\\<b>&#\\n\n', comments)
        self.assertIn("PAUSED for", comments)

    def test_a_sampled_heap_is_called_an_estimate(self):
        sampled = medley("--heap=sampled", "--cpu=off")
        self.assertIn("alloc-bytes, an estimate", self.pprof("-comments", capture=sampled))
        totals = {
            name: total for name, total in sampled.json()["totals"].items() if total is not None
        }
        self.assertEqual(self.totals(capture=sampled), totals)
        self.assertFalse(totals.keys() & {"cpu", "temp-allocs"})


class Callgrind(Exporting):
    def annotate(self, *options, inclusive="no"):
        """By metric, and then by function."""
        path = self.export("callgrind.out.1", *options)
        flags = "--auto=no", "--threshold=100", "--show-percs=no", f"--inclusive={inclusive}"
        text = self.consume("callgrind_annotate", *flags, path)
        events = re.search(r"Events shown: +(.*)", text)[1].split()
        costs = {re.sub(r"\B(?=[A-Z])", "-", event).lower(): Counter() for event in events}
        for row in text.split("file:function\n")[1].splitlines()[1:-1]:
            *figures, place = row.split(maxsplit=len(events))
            function = re.sub(r"^[^:]*:| \[[^[]*\]$", "", place)
            for by_function, figure in zip(costs.values(), figures):
                by_function[function] += number(figure.replace(".", "0"))
        return costs

    def test_the_functions_add_up_to_every_total(self):
        def check(*only):
            costs = self.annotate(*only)
            self.assertEqual({name: own.total() for name, own in costs.items()}, measured(*only))

        self.for_each_filter(check)

    def test_recursion_counts_once(self):
        own, total = (self.annotate(inclusive=answer)["allocs"] for answer in ("no", "yes"))
        self.assertEqual({name: (own[name], total[name]) for name in FUNCTIONS}, FUNCTIONS)
        self.assertEqual(own[ESCAPED_FUNCTION], 40)

    def test_a_source_line_has_its_cost(self):
        text = self.consume("callgrind_annotate", "--show=Allocs", self.export("run.callgrind"))
        self.assertRegex(text, r"\n *100 \(.*// inlined\n")


class Massif(Exporting):
    def snapshots(self, *options):
        """The bytes of each, the number of the peak, and all that ms_print says."""
        text = self.consume("ms_print", "--threshold=0", self.export("run.massif", *options))
        rows = re.findall(r"^ *\d+ +[\d,]+ +([\d,]+) +[\d,]+ +0 +0$", text, flags=re.M)
        return [number(row) for row in rows], int(re.search(r"(\d+) \(peak\)", text)[1]), text

    def test_the_peak_and_the_curve_are_those_of_the_report(self):
        def check(*only):
            heaps, peak, _ = self.snapshots(*only)
            self.assertEqual(heaps[peak], report(*only)["totals"]["peak-bytes"])
            if not only:
                levels = {part["high_bytes"] for part in report()["timeline"]}
                self.assertEqual((max(heaps), levels - set(heaps)), (heaps[peak], set()))

        self.for_each_filter(check)

    def test_the_peak_leads_from_the_line_up_to_its_callers(self):
        self.assertRegex(
            self.snapshots()[2],
            rf"\(1,000,000B\) 0x\w+: inlined \(medley.c:{INLINED_LINE}\)\n"
            r".*\(1,000,000B\) 0x\w+: hoard .*\n.*\(1,000,000B\) 0x\w+: main ",
        )

    def test_a_lone_process_ends_with_what_it_left(self):
        only = "--process", str(report()["processes"][0]["pid"])
        self.assertEqual(self.snapshots(*only)[0][-1], measured(*only)["live-bytes"])


class Dot(Exporting):
    def lay_out(self, *options):
        """The lines of each box by its name, the label of each arrow, and the legend."""
        graph = json.loads(self.consume("dot", "-Tjson", self.export("run.dot", *options)))

        def lines(element):
            return [step["text"].strip() for step in element["_ldraw_"] if "text" in step]

        boxes = [lines(box) for box in graph.get("objects", [])]
        arrows = {
            (boxes[edge["tail"]][0], boxes[edge["head"]][0]): (*lines(edge), edge.get("style"))
            for edge in graph.get("edges", [])
        }
        return {box[0]: box[1:] for box in boxes}, arrows, lines(graph)

    def test_boxes_and_arrows_count_a_stack_once(self):
        boxes, arrows, legend = self.lay_out()
        for name, (own, total) in FUNCTIONS.items():
            figures = [line.split()[:2] for line in boxes[name][1:]]
            self.assertEqual(figures, [["self", str(own)]] * (own > 0) + [["total", str(total)]])
        self.assertEqual((arrows["ping", "pong"], arrows["pong", "ping"][0]), (("24", None), "20"))
        self.assertIn(f"allocs: {measured()['allocs']} in all", legend)
        self.assertIn(ESCAPED_FUNCTION.replace("<i>", ""), boxes)

    def test_small_functions_go_and_filters_are_named(self):
        boxes, _, legend = self.lay_out("--min-percent", "50", "--ignore", "ping")
        self.assertEqual(boxes.keys() & {"hoard", "worker", "ping"}, {"hoard"})
        self.assertIn("Only: --ignore ping", legend)

    def test_the_name_of_a_pool_stays_text(self):
        self.assertIn('allocs, in the pool p"\\<b>&#\\n: 5 in all', self.lay_out("--pool", POOL)[2])

    def test_an_empty_graph_is_valid(self):
        self.assertEqual(self.lay_out("--focus", "lose", "--metric", "temp-allocs")[0], {})


class Command(Exporting):
    def refuse(self, pattern, *options, capture=None):
        outcome = self.execute(PROF, "export", *options, (capture or medley()).path)
        self.assert_refused(outcome, 2, pattern)
        self.assertEqual(self.files(), [])

    def test_the_name_gives_the_format_and_the_compression(self):
        plain = medley().ask("export", "--format", "speedscope").encode()
        self.assertEqual(gzip.decompress(self.export("A.SpeedScope.json.GZ").read_bytes()), plain)
        self.assertEqual(self.export("a.svg", "--format", "speedscope").read_bytes(), plain)

    def test_mistakes_are_named_before_a_file_is_made(self):
        self.refuse("'a.json' implies none; --format takes: folded, pprof", "-o", "a.json")
        self.refuse("--thread-frames does not apply", "-o", "a.dot", "--thread-frames")
        self.refuse("--min-percent does not apply", "-o", "a.pb.gz", "--min-percent=1")
        self.refuse("not a percentage", "-o", "a.svg", "--min-percent=200")
        self.refuse("and not cpu", "-o", "a.massif", "--metric", "cpu")
        self.refuse("for allocs choose", "-o", "a.trace.json", "--metric", "allocs")
        self.refuse("cycles was not measured", "-o", "a.pb.gz", "--metric", "cycles")
        self.refuse("was not measured", "-o", "a.massif", capture=medley("--heap=off"))

    def test_binary_output_stays_off_a_terminal(self):
        process, terminal = self.start_on_terminal(PROF, "export", "-f", "pprof", medley().path)
        self.assertIn("give -o FILE", read_until(terminal, "\n"))
        self.assertEqual(process.wait(), 2)

    def test_a_full_disk_is_an_error(self):
        for name in "pprof", "firefox", "svg":
            options = "--format", name, "-o", "/dev/full"
            self.refuse("No space left.*incomplete", *options, capture=medley(pauses=False))

    def test_a_format_without_notes_has_them_on_stderr(self):
        outcome = self.execute(PROF, "export", "--format", "folded", medley().path)
        self.assert_one_line(outcome.stderr, "recording was paused for")
