"""A small capture cannot make a reader do huge work: it is linear, or else refused."""

import json
import re

from harness import BUILD, PROF, EndToEnd, require

SHAPES = BUILD / "tests" / "shapes"
# Shapes of tests/shapes, with commands that a careless search or hash would make quadratic.
LINEAR = [
    ("callees", "baseline --sites=9999 -o {}.baseline {}"),
    ("renamed", "check --json -b callees{count}.baseline {}"),
    ("deep_wrappers", "baseline -o out {}"),
    ("events", "merge -o out {} {}.twin"),
    ("lock_lines", "report --locks {}"),
    ("long_command", "export -f speedscope {}"),
    ("long_name", "export -f callgrind {}"),
    ("long_zone", "export -f firefox {}"),
    ("modules", "diff {} {}.twin"),
    ("pools", "export -f chrome {}"),
    ("pools", "merge -o out {} {}.twin"),
    ("sources", "annotate --json {} main"),
]


class Proportion(EndToEnd):
    def write(self, shape, count, name="in.prof"):
        self.assert_ended(self.execute(SHAPES, shape, count, name), stdout="")

    def test_four_times_the_entries_take_four_times_the_instructions(self):
        require("valgrind")
        lines = []
        for shape, line in LINEAR:
            for count in 400, 1600:
                self.write(shape, count, f"{shape}{count}")
                self.write(shape, count, f"{shape}{count}.twin")
                lines.append(line.replace("{}", shape + "{count}").format(count=count))
        counter = "valgrind", "-q", "--tool=callgrind", "--callgrind-out-file=work"
        parts = "--zero-before=commands_run", "--dump-after=commands_run", "--dump-line=no"
        self.assert_ended(self.execute(*counter, *parts, SHAPES, "--run", *lines), stdout="")
        dumps = [(self.folder / f"work.{i + 1}").read_text() for i in range(len(lines))]
        work = [int(re.search(r"^totals: (\d+)", dump, re.M)[1]) for dump in dumps]
        for case, small, large in zip(LINEAR, work[::2], work[1::2]):
            with self.subTest(case):
                self.assertLess(large / small, 5)
                self.assertGreater(large / small, 2)

    def test_tables_that_stand_for_too_much_are_refused(self):
        for shape, what in {
            "inlined_calls": "inlined calls",
            "gaps": "gaps in processes with long commands",
            "long_zone_threads": "uses of very long names",
            "pools_of_programs": "pools for its processes",
            "snapshots": "parts in its snapshots of memory",
        }.items():
            with self.subTest(shape):
                self.write(shape, 20000)
                self.assert_refused(self.execute(PROF, "report", "in.prof"), 2, f"too many {what}")
                self.write(shape, 1000)
                self.assertEqual(self.execute(PROF, "report", "in.prof").status, 0)

    def test_an_export_of_many_gigabytes_is_refused_before_it_touches_a_file(self):
        for shape, count, *options in [
            ("recursion", 40000, "--format=folded"),
            ("recursion", 40000, "--format=pprof"),
            ("recursion", 40000, "--format=speedscope"),
            ("deep_waits", 40000, "--format=chrome"),
            ("deep_threads", 40000, "--format=speedscope"),
            ("deep_threads", 10000, "--format=chrome"),
            ("deep_threads", 40000, "--format=folded", "--thread-frames"),
            ("deep_threads", 40000, "--format=svg", "--thread-frames"),
        ]:
            with self.subTest(shape=shape, options=options):
                self.write(shape, count)
                outcome = self.execute(PROF, "export", *options, "-o", "out", "in.prof")
                self.assert_refused(outcome, 2, r"the limit of [\d.]+ GiB.* choose firefox")
                self.assertFalse((self.folder / "out").exists())

    def test_what_the_refusals_advise_works(self):
        self.write("recursion", 40000)
        self.write("recursion", 1, "old.prof")
        for name in "firefox", "callgrind", "html":
            self.assertEqual(self.execute(PROF, "export", "-f", name, "in.prof").status, 0)
        compare = PROF, "diff", "--json", "old.prof", "in.prof"
        self.assert_refused(self.execute(*compare), 2, "the limit of .* --limit ROWS")
        self.assertEqual(len(json.loads(self.execute(*compare, "-n", 3).stdout)["stacks"]), 3)

    def test_stacks_that_are_merged_are_weighed_once(self):
        self.write("deep_threads", 40000)
        lines = self.execute(PROF, "export", "-f", "folded", "in.prof").stdout.splitlines()
        self.assertEqual([line.count(";") for line in lines], [0, 40000])

    def test_a_recursion_thousands_deep_is_exported(self):
        self.write("recursion", 5000)
        for name in "folded", "pprof", "speedscope":
            outcome = self.execute(PROF, "export", "-f", name, "-o", "/dev/null", "in.prof")
            self.assert_ended(outcome, stdout="")
