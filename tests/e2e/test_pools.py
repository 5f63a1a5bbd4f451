"""A program's own allocators: each pool is a heap beside that of malloc."""

import shutil

from harness import PROF, PROF_RUN, Capture, EndToEnd
from program import build

METRICS = "allocs", "alloc-bytes", "temp-allocs", "peak-bytes", "live-allocs", "live-bytes"
INNER = 2075, 200710, 70, 200000, 5, 500
OUTER = 11, 301000, 0, 301000, 11, 301000


def figures(totals):
    return tuple(totals[name] for name in METRICS)


def pools(report):
    return {pool["name"]: figures(pool["totals"]) for pool in report["pools"]}


class Pools(EndToEnd):
    def record(self, scene, *options):
        program = build("programs/pools.c").path
        command = PROF_RUN, "-q", "-o", self.capture.path, *options, program, scene
        self.assert_ended(self.execute(*command))
        return self.capture.json()

    def test_pools_on_pools_count_once_with_all_heap_metrics(self):
        report = self.record("nest")
        self.assertEqual(pools(report), {"inner": INNER, "outer": OUTER})
        self.assertEqual(report["coverage"]["gaps"], [])
        self.assertEqual(self.capture.figure("peak-bytes", "nest"), 1 << 20)
        self.assertEqual(self.capture.figure("allocs", "nest"), 1)
        self.assertLess(report["totals"]["peak-bytes"], (1 << 20) + 10000)

    def test_the_filter_makes_a_pool_the_heap(self):
        self.record("nest")
        inner = "--pool", "inner"
        report = self.capture.json(*inner)
        self.assertEqual((report["pool"], figures(report["totals"])), ("inner", INNER))
        self.assertEqual([site["function"] for site in report["sites"]], ["parse", "scratch"])
        self.assertIsNone(report["totals"]["mapped-bytes"])
        stacks = dict(self.capture.folded("peak-bytes", *inner))
        self.assertEqual(list(stacks.values()), [200000])
        self.assertRegex(*stacks, "main;nest;parse;arena_alloc$")
        self.assertEqual(self.capture.json(*inner, "--zone", "again")["totals"]["allocs"], 5)
        self.assertEqual(list(pools(self.capture.json("--focus", "scratch"))), ["inner"])
        outcome = self.execute(PROF, "report", "--pool", "iner", self.capture.path)
        self.assert_refused(outcome, 2, "names no pool")

    def test_they_are_exact_between_markers(self):
        self.record("phases")
        for n in range(1, 9):
            window = "--from", f"phase#{n}", "--to", "phase"
            expected = n, 100 * n, 0, 50 * n * (n + 1), n * (n + 1) // 2, 50 * n * (n + 1)
            self.assertEqual(pools(self.capture.json(*window)), {"phased": expected})
        alone = self.capture.json("--pool", "phased", *window)
        self.assertEqual(figures(alone["totals"]), expected)

    def test_reports_list_them(self):
        self.record("nest")
        self.assertRegex(self.capture.ask("report", "--summary"), r"POOLS +2 pools.*\n.* outer")
        table = self.capture.ask("report", "--pools")
        self.assertRegex(table, r"195 KiB +2,075 .* inner\n +195 KiB +2,005 .* parse ")

    def test_arenas_of_one_name_are_discarded_apart_in_threads_and_children(self):
        report = self.record("share")
        allocs, _, _, _, live_allocs, _ = pools(report)["request"]
        self.assertEqual((allocs, live_allocs), (3 * (1 + 300 * 20), 3))
        # The children never live at once.
        self.assertEqual(pools(report)["forked"], (15, 2400, 0, 1700, 15, 2400))
        self.assertEqual(report["coverage"]["gaps"], [])

    def test_they_are_exact_in_a_sampled_heap_and_off_without_one(self):
        self.assertEqual(pools(self.record("nest", "--heap=sampled"))["inner"], INNER)
        self.assertIsNone(self.capture.json("--pool", "inner")["estimate"])
        self.assertEqual(self.record("nest", "--heap=off")["pools"], [])
        self.assertIn("not measured: --heap=off", self.capture.ask("report", "--pools"))

    def test_a_merge_adds_them_up(self):
        self.record("nest")
        first = shutil.copy(self.capture.path, self.folder / "first.prof")
        self.record("nest")
        self.execute(PROF, "merge", "-o", "both.prof", first, self.capture.path)
        both = pools(Capture(self.folder / "both.prof").json())
        self.assertEqual(both["outer"], (22, 602000, 0, 301000, 22, 602000))

    def test_misuse_and_limits_are_reported(self):
        found = pools(self.record("misuse"))
        self.assertEqual(self.capture.gaps(), ["pool-mismatch", "too-many-pools"])
        self.assertEqual(len(found), 1000)
        self.assertEqual(found["twice"], (2, 30, 0, 20, 1, 20))
        self.assertEqual(found["\033[31m"][-1], 5 << 32)
        self.assertLessEqual({"", "x" * 1021 + "..."}, set(found))
        self.assertNotIn("\033", self.capture.ask("report"))
