"""prof diff and prof merge, on real runs whose figures follow from their programs."""

import json
import shutil

from harness import PROF, PROF_RUN, ROOT, Capture, EndToEnd
from program import steps

SOURCE = """#include <stdlib.h>
void *volatile sink;
{shift}
{inlining} static void look_up(void)
{{
    free(sink = malloc(10));
    {extra}
}}
__attribute__((noinline)) static void load(void)
{{
    for (int i = 0; i < {loaded}; i++)
        sink = malloc(1000);
}}
int main(void)
{{
    for (int i = 0; i < 100; i++)
        look_up();
    load();
    return 0;
}}
"""
PLAIN = {"shift": "", "inlining": "__attribute__((noinline))", "extra": "", "loaded": 7}
SUMMED = "allocs", "alloc-bytes", "temp-allocs", "live-bytes", "cpu", "wait", "lock-wait"


class Comparing(EndToEnd):
    def record(self, name, *command, options=()):
        self.execute(PROF_RUN, "-q", *options, "-o", name, "--", *command)
        return Capture(self.folder / name)

    def prof(self, *arguments):
        return self.execute(PROF, *arguments)


class Diff(Comparing):
    def version(self, name, *flags, options=("--cpu=off",), **changes):
        (self.folder / "app.c").write_text(SOURCE.format(**PLAIN | changes))
        flags = "-O2", "-g", "-fno-optimize-sibling-calls", *flags
        self.assertEqual(self.execute("cc", *flags, "app.c", "-o", "app").status, 0)
        return self.record(name, "./app", options=options)

    def diff(self, *options):
        return json.loads(self.prof("diff", "--json", *options, "old", "new").stdout)

    def test_shifted_lines_and_other_inlining_are_no_change(self):
        self.version("old")
        self.version("new", shift="\n" * 9, inlining="__attribute__((always_inline)) inline")
        diff = self.diff()
        self.assertEqual(diff["totals"]["allocs"], {"old": 107, "new": 107, "change": 0})
        self.assertEqual((diff["functions"], diff["stacks"]), ([], []))

    def test_changes_are_ranked_by_size_with_their_lines_and_stacks(self):
        self.version("old")
        self.version("new", shift="\n", extra="free(sink = malloc(20));", loaded=2)
        diff = self.diff("--metric", "alloc-bytes")
        self.assertEqual(
            [(row["function"], row["line"], row["self"]["change"]) for row in diff["functions"]],
            [("load", 13, -5000), ("look_up", 8, 2000)],
        )
        self.assertEqual(
            [(row["frames"], row["old"], row["new"]) for row in diff["stacks"]],
            [(["main", "load"], 7000, 2000), (["main", "look_up"], 1000, 3000)],
        )
        top = self.diff("--sort", "total")["functions"]
        changes = {row["function"]: row["total"]["change"] for row in top}
        self.assertEqual(changes, {"look_up": 100, "main": 95, "load": -5})
        text = self.prof("diff", "old", "new").stdout
        self.assertRegex(text, r"allocs +\+95 +\+89% +107 +202\n")
        self.assertRegex(text, r"PEAK-BYTES\n +-4.88 KiB +-71% .* load app.c:13\n")

    def test_a_longer_wait_is_that_of_the_programs_function(self):
        self.version("old")
        self.version("new", "-include", "unistd.h", extra="usleep(4000);")
        ranked = self.diff("--metric=wait")
        slept = next(row for row in ranked["stacks"] if row["frames"][0][0] != "[")
        self.assertEqual(slept["frames"], ["main", "look_up"])
        self.assertRegex(self.prof("diff", "old", "new").stdout, r"\nWAIT\n(.+\n)*.* look_up")
        self.assertIn("nanosleep", str(self.diff("--metric=wait", "--keep-wrappers")["functions"]))
        self.assertNotIn("WAIT", self.prof("diff", "new", "new").stdout)

    def test_a_change_in_a_lesser_metric_is_not_denied(self):
        two = "void *volatile a = malloc(8), *volatile b;"
        self.version("old", extra=two + "b = malloc(8); free(a); free(b);")
        self.version("new", extra=two + "free(a); b = malloc(8); free(b);")
        text = self.prof("diff", "old", "new").stdout
        self.assertRegex(text, r"\nTEMP-ALLOCS\n +\+\d+ .* look_up")
        self.assertNotIn("No function changed", text)

    def test_a_function_may_be_in_one_capture_only(self):
        self.version("old")
        self.version("new", "-Dload=reload")
        self.assertEqual(self.diff("--focus", "reload")["totals"]["allocs"]["change"], 7)
        self.assert_refused(self.prof("diff", "--focus", "lod", "old", "new"), 2, "no function")

    def test_rebuilt_code_without_symbols_gives_no_false_rows(self):
        self.version("old", "-s")
        self.version("new", "-s", "-falign-functions=512")
        self.assertEqual(self.diff()["functions"], [])

    def test_what_one_capture_did_not_measure_is_unknown(self):
        self.version("old")
        self.version("new", options=("--heap=off",))
        self.assertEqual(self.diff()["totals"]["allocs"], {"old": 107, "new": None, "change": None})
        self.assertRegex(self.prof("diff", "old", "new").stdout, r"allocs +\? +107 +unmeasured")
        refusal = self.prof("diff", "-m", "allocs", "old", "new")
        self.assert_refused(refusal, 2, "new: allocs was not measured")
        self.assert_refused(self.prof("diff", "old"), 2, "two captures")
        self.assertNotIn("Without CAPTURE", self.prof("diff", "--help").stdout)


class Merge(Comparing):
    def merge(self, *names):
        outcome = self.prof("merge", "-o", self.capture.path, *names)
        self.assertEqual(outcome.status, 0, outcome.stderr)
        return self.capture.json()

    def test_totals_and_stacks_add_up_and_the_peak_is_the_highest(self):
        stored = shutil.copy(ROOT / "tests" / "captures" / "version-1.prof", self.folder / "c")
        parts = [
            self.record("a", *steps("keep=300 child=churn=40")),
            self.record("b", *steps("churn=5 keep=200 exit=3")),
            Capture(stored),
        ]
        merged = self.merge("a", "b", "c")
        reports = [part.json() for part in parts]
        for metric in SUMMED:
            self.assertEqual(merged["totals"][metric], sum(r["totals"][metric] for r in reports))
        for metric in "peak-bytes", "mapped-bytes":
            self.assertEqual(merged["totals"][metric], max(r["totals"][metric] for r in reports))
        self.assertEqual(
            [(process["command"], process["totals"]) for process in merged["processes"]],
            [(p["command"], p["totals"]) for report in reports for p in report["processes"]],
        )
        self.assertEqual(self.capture.figure("allocs", "main;keep"), 500)
        self.assertEqual(self.capture.figure("peak-bytes", "main;keep"), 300 * 100)
        self.assertEqual((merged["complete"], merged["exit"]["code"]), (True, 3))
        self.assertEqual(self.prof("symbolize", self.capture.path).status, 0)

    def test_what_outlived_its_run_is_not_part_of_the_next_peak(self):
        self.start(PROF_RUN, "-q", "-o", "a", *steps("child=keep=1 orphan hang")).wait()
        self.record("b", *steps("keep=900"))
        self.merge("a", "b")
        self.assertEqual(self.capture.figure("peak-bytes", "..."), 900 * 100)

    def test_a_cut_part_makes_the_whole_incomplete(self):
        self.record("a", *steps("keep=1"))
        whole = self.record("b", *steps("keep=2")).path
        whole.write_bytes(whole.read_bytes() + b"half")
        self.assertFalse(self.merge("a", "b")["complete"])
        self.assertIn("incomplete-part", self.capture.gaps())

    def test_a_forgotten_name_for_the_output_costs_no_capture(self):
        first = self.record("a", *steps("keep=1")).path
        self.record("b", *steps("keep=2"))
        before = first.read_bytes()
        for command in "merge -o", "view -o", "export -f svg -o", "baseline -o", "check --junit":
            outcome = self.prof(*command.split(), "a", "b")
            self.assertEqual((outcome.status, first.read_bytes()), (2, before), command)
            self.assertIn("a is a capture", outcome.stderr)
        for inputs in ["./a", "b"], ["b"]:
            self.assertEqual(self.prof("merge", "-o", "a", *inputs).status, 0)

    def test_a_refusal_leaves_the_output_as_it_was(self):
        self.record("a", *steps("keep=1"))
        self.record("b", *steps("keep=1"), options=["--cpu=off"])
        self.record("c", *steps("keep=1"))
        self.merge("a", "c")
        before = self.capture.path.read_bytes()
        for names, words in (
            (["run.prof", "c"], "hold the same run"),
            (["a", "b"], "cpu was measured in a but not in b"),
            (["a", "d"], "d: No such file"),
        ):
            self.assert_refused(self.prof("merge", "-o", "run.prof", *names), 2, words)
        self.assertEqual(self.capture.path.read_bytes(), before)
        self.assertEqual(self.files(), ["a", "b", "c", "run.prof"])
