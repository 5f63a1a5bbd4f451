"""Holds the stacks against libunwind's, and the totals against those of valgrind's DHAT."""

import array
import json
import sys
from collections import Counter

from harness import BUILD, LIBRARY, ROOT, EndToEnd, require
from program import build

ORACLE = BUILD / "tests" / "oracle"
WORKLOADS = ROOT / "bench" / "workloads"
SQLITE = ["sqlite3", ":memory:", f".read '{WORKLOADS / 'tables.sql'}'"]
SMALL_SQL = """
    create table t(k integer primary key, v text);
    with recursive n(i) as (select 1 union all select i + 1 from n where i < 20000)
        insert into t select i, printf('%.*c', i % 300, 'x') from n;
    create index by_v on t(v);
    select count(*), max(length(g)) from (select group_concat(v) g from t group by k % 50);
"""


class Stacks(EndToEnd):
    def assert_same_stacks(self, command, least_allocs, env=None):
        outcome = self.execute(
            *self.preloading(f"{LIBRARY}:{ORACLE / 'oracle.so'}"), *command, env=env
        )
        self.assertEqual(outcome.status, 0, outcome.stderr)
        counts = array.array("Q", (self.folder / f"{outcome.pid}.counts").read_bytes())
        stacks = (self.folder / f"{outcome.pid}.stacks").read_text().splitlines()
        theirs, ours = Counter(), Counter()
        for stack, count in zip(stacks, counts):
            theirs[stack.strip()] += count
        for line in self.execute(ORACLE / "dump_stacks", self.capture.path).stdout.splitlines():
            count, _, stack = line.partition(" ")
            ours[stack] += int(count)
        self.assertGreater(theirs.total(), least_allocs)
        self.assertEqual(
            ((ours - theirs).most_common(3), (theirs - ours).most_common(3)),
            ([], []),
            "the stacks that only prof has, and those that only libunwind has",
        )

    def test_the_collector_unwinds_every_instruction_as_libunwind_does(self):
        outcome = self.execute(ORACLE / "step_unwinder")
        count, differing = map(int, outcome.stdout.split()[:2])
        self.assertGreater(count, 20_000)
        self.assertEqual(differing, 0, outcome.stderr[:2000])

    def test_every_stack_of_sqlite_is_libunwinds(self):
        require("sqlite3")
        self.assert_same_stacks(SQLITE, 1_000_000)

    def test_every_stack_of_python_is_libunwinds(self):
        command = [sys.executable, WORKLOADS / "objects.py"]
        self.assert_same_stacks(command, 1_000_000, env={"PYTHONMALLOC": "malloc"})

    def test_every_stack_of_the_cxx_compiler_is_libunwinds(self):
        require("g++")
        self.execute("g++", "-E", WORKLOADS / "templates.cc", "-o", "t.ii")
        compiler = self.execute("g++", "-print-prog-name=cc1plus").stdout.strip()
        command = [compiler, "-quiet", "-fpreprocessed", "-O1", "t.ii", "-o", "t.s"]
        self.assert_same_stacks(command, 1_000_000)

    def test_every_stack_of_random_calls_is_libunwinds(self):
        folder = build("programs/random_stacks.c").folder
        for name in ("optimized", "with-frame-pointers", "unoptimized", "clang"):
            for rounds, depth in ((100_000, 4), (40_000, 12), (1_000, 600)):
                with self.subTest(name=name, depth=depth):
                    self.assert_same_stacks([folder / name, rounds, depth], 3 * rounds)

    def test_stacks_stay_right_when_there_are_too_many_to_remember(self):
        folder = build("programs/random_stacks.c").folder
        self.assert_same_stacks([folder / "optimized", 400_000, 10], 1_200_000)


class Totals(EndToEnd):
    def test_the_totals_of_sqlite_are_dhats(self):
        require("sqlite3")
        require("valgrind")
        command = ["sqlite3", "-init", "/dev/null", ":memory:", SMALL_SQL]
        dhat = ["valgrind", "-q", "--tool=dhat", "--run-libc-freeres=no", "--dhat-out-file=dhat"]
        self.assertEqual(
            self.execute(*self.profiled, *command).stdout, self.execute(*dhat, *command).stdout
        )
        points = json.loads((self.folder / "dhat").read_text())["pps"]
        fields = {
            "allocs": "tbk",
            "alloc-bytes": "tb",
            "peak-bytes": "gb",
            "live-allocs": "ebk",
            "live-bytes": "eb",
        }
        totals = self.capture.json()["totals"]
        self.assertGreater(totals["allocs"], 50_000)
        self.assertEqual(
            {metric: totals[metric] for metric in fields},
            {metric: sum(point[field] for point in points) for metric, field in fields.items()},
        )
