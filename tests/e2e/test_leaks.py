"""--leaks=on: what the scan at exit finds, what it must not, and why it may not take place."""

import re
import shutil
from collections import Counter

from harness import PROF, PROF_RUN, Capture, EndToEnd, require
from program import build

SHAPES = {
    "lose_one": (1, 0),
    "lose_list": (1, 99),
    "lose_cycle": (1, 4),
    "lose_sizes": (5, 1),
    "lose_data": (2, 0),
    "lose_last": (1, 0),
}
ONE = {"lose_one": (1, 0)}
ALLOCATORS = "libjemalloc.so.2", "libtcmalloc_minimal.so.4", "libmimalloc.so.2"


def leaky(script, variant=""):
    return [f"{build('programs/leaky.c').path}{variant}", *script.split()]


def reasons(report):
    return [scan["reason"] for scan in report["leaks"]["scans"]]


class Leaking(EndToEnd):
    def record(self, command, *options, status=0, stdout="ok\n", env=None):
        recorder = PROF_RUN, "-q", "-o", self.capture.path, "--leaks=on", *options, "--"
        outcome = self.execute(*recorder, *command, env=env)
        if outcome.status == 77:
            self.skipTest("this machine forbids what the program does")
        self.assert_ended(outcome, status, stdout)
        if "cannot be preloaded" in outcome.stderr:
            self.skipTest(outcome.stderr)
        return self.capture.json()

    def lost(self, *options, capture=None):
        """The direct and the indirect blocks of each function."""
        report = (capture or self.capture).json(*options)
        self.assertTrue(report["leaks"]["all_scanned"], reasons(report))
        direct, indirect = Counter(), Counter()
        for site in report["leaks"]["sites"]:
            direct[site["function"]] += site["direct"]["blocks"]
            indirect[site["function"]] += site["indirect"]["blocks"]
        return {name: (direct[name], indirect[name]) for name in direct}

    def losers(self, *options):
        """The blocks that were leaked under each function called lose_*, or elsewhere."""
        self.assertTrue(self.capture.json(*options)["leaks"]["all_scanned"])
        found = Counter()
        for stack, blocks in self.capture.folded("leaked-allocs", *options):
            found[(re.findall(r"lose_\w+", stack) or [stack])[-1]] += blocks
        return found

    def summary(self, *options):
        return " ".join(self.capture.ask("report", "--summary", *options).split())


class Verdicts(Leaking):
    def test_they_equal_valgrinds(self):
        require("valgrind")
        containers = [build("programs/leaky_containers.cc").path]
        for command in leaky("tangle shapes roots"), leaky("threads", "-O0"), containers:
            with self.subTest(command):
                log = self.execute("valgrind", "--undef-value-errors=no", *command).stderr
                theirs = re.findall(r"(?:definite|indirect)ly lost: (\S+) bytes in (\S+)", log)
                leaks = self.record(command)["leaks"]
                ours = [leaks[kind] for kind in ("direct", "indirect")]
                self.assertEqual([(f"{k['bytes']:,}", f"{k['blocks']:,}") for k in ours], theirs)
                self.assertGreater(ours[0]["blocks"], 0)

    def test_each_leak_is_charged_to_its_function_with_any_allocator(self):
        expected = {name: sum(counts) for name, counts in SHAPES.items()}
        for allocator in "", *ALLOCATORS:
            with self.subTest(allocator):
                self.record(leaky("roots hard_roots shapes"), env={"LD_PRELOAD": allocator})
                self.assertEqual(self.losers(), expected)

    def test_what_is_kept_is_no_leak_and_neither_is_a_stdio_buffer(self):
        report = self.record(leaky("roots hard_roots vforks closes"))
        self.assertEqual(report["totals"]["leaked-bytes"], 0)
        self.assertEqual(report["leaks"]["reachable"]["bytes"], report["totals"]["live-bytes"])
        self.assertRegex(self.summary(), r"LEAKS none \([\d.]+ MiB is still reachable\)")

    def test_threads_keep_blocks_in_stacks_registers_and_tls_and_are_not_woken(self):
        self.record(leaky("threads busy_threads"))
        self.assertEqual(self.lost(), {"lose_in_thread": (2, 0)})

    def test_every_way_to_exit(self):
        for ending in "first_ends", "exit_over_dead_frames", "exit_in_handler", "exits_quickly":
            for variant in "", "-O0":
                with self.subTest(ending=ending, variant=variant):
                    self.record(leaky(f"lose_then_exit {ending}", variant))
                    self.assertEqual(self.lost(), {"lose_then_exit": (3, 0)})

    def test_threads_that_exit_together_all_wait_for_the_scan(self):
        self.assertEqual(reasons(self.record(leaky("all_exit"))), [None])

    def test_a_fork_child_answers_for_its_own_blocks_only(self):
        self.record(leaky("lose_one forks"))
        self.assertEqual(self.losers(), {"lose_one": 1, "lose_list": 100, "lose_data": 2})
        self.record(leaky("thread_forks"))
        self.assertEqual(self.lost(), ONE)
        report = self.record(leaky("forks_bare"))
        self.assertLessEqual(set(self.losers()), {"lose_list"})
        self.assertEqual([s["may_miss_leaks"] for s in report["leaks"]["scans"]], [False, True])

    def test_blocks_that_were_not_recorded_still_hold_others(self):
        for script, options in (
            ("pauses unknown_holder resumes fill_holder lose_one", []),
            ("unknown_holder resumes fill_holder lose_one stops", ["--paused"]),
        ):
            with self.subTest(script):
                self.record(leaky(script), *options)
                self.assertEqual(self.lost(), ONE)
                self.assertIn("some may be missed", self.summary())
        command = leaky("unknown_holder starts fill_holder lose_one", "-linked")
        env = {"PROF_LEAKS": "on", "PROF_QUIET": 1, "PROF_OUTPUT": self.capture.path}
        self.assert_ended(self.execute(*command, env=env))
        self.assertLessEqual(set(self.lost()), {"lose_one"})
        self.assertGreaterEqual(self.capture.json()["leaks"]["reachable"]["blocks"], 10)

    def test_a_pool_hides_no_pointer_and_is_not_judged(self):
        self.record(leaky("pools lose_one"))
        self.assertEqual(self.lost(), ONE)
        report = self.capture.json("--pool", "arena")
        self.assertEqual((report["totals"]["leaked-bytes"], report["leaks"]["sites"]), (None, None))
        self.assertIn("leave out --pool", *reasons(report))

    def test_a_preloaded_library_scans_too(self):
        self.assert_ended(self.execute(*self.preloaded, "PROF_LEAKS=on", *leaky("threads")))
        self.assertEqual(self.lost(), {"lose_in_thread": (2, 0)})

    def test_deepbind_keeps_its_hooks(self):
        report = self.record(build("hosts/loader_deepbind.c").command)
        self.assertEqual(report["coverage"]["gaps"], [])
        self.assertEqual(self.lost(), {"plugin_makes": (10, 0)})


class NotScanned(Leaking):
    def assert_not_scanned(self, report, reason):
        self.assertIsNone(report["totals"]["leaked-allocs"])
        self.assertIsNone(report["leaks"]["direct"])
        self.assertIn(f"LEAKS not scanned, because {reason}", self.summary())
        self.assertEqual(self.execute(PROF, "report", "--leaks", self.capture.path).status, 2)

    def test_the_reason_is_given_and_never_a_zero(self):
        for command, options, ending, reason in (
            (leaky("lose_one is_killed"), [], {"status": -9, "stdout": ""}, "it was killed"),
            (leaky("lose_one exits_directly"), [], {"stdout": ""}, "it ended past the hooks"),
            (leaky("lose_one"), ["--heap=sampled"], {}, "the heap was sampled"),
            (leaky("lose_one"), ["--heap=off"], {}, "heap recording was off"),
            (leaky("lose_one"), ["--paused"], {}, "recording was paused all the time"),
            (leaky("bypasses", "-bypass"), [], {}, "it calls its allocator by names"),
            (leaky("plugin_frees"), [], {}, "it calls its allocator by names"),
            (leaky("plugin_frees_and_goes"), [], {}, "it calls its allocator by names"),
            (leaky("threads plugin_allocates"), [], {}, "it calls its allocator by names"),
        ):
            with self.subTest(reason):
                self.assert_not_scanned(self.record(command, *options, **ending), reason)

    def test_exec_leaves_the_first_program_unscanned(self):
        report = self.record(leaky("lose_list calls_exec"))
        self.assertEqual(reasons(report), ["it called exec", None])
        self.assertFalse(report["leaks"]["all_scanned"])
        self.assertEqual(report["totals"]["leaked-bytes"], 6)

    def test_a_debugger_keeps_the_threads(self):
        self.assertIn("a debugger has them", reasons(self.record(leaky("threads is_traced")))[0])

    def test_it_is_off_by_default(self):
        self.assert_ended(self.execute(*self.profiled, *leaky("lose_one")))
        self.assertIsNone(self.capture.json()["leaks"])
        self.assertNotIn("LEAKS", self.summary())
        outcome = self.execute(PROF, "report", "--leaks", self.capture.path)
        self.assert_refused(outcome, 2, "--leaks=on")


class Reading(Leaking):
    def setUp(self):
        super().setUp()
        self.record(leaky("shapes", "-O0"))

    def suppress(self, content):
        (self.folder / "lsan.supp").write_bytes(content.encode())
        return "--suppressions", self.folder / "lsan.supp"

    def test_the_report_names_the_line(self):
        lines = build("programs/leaky.c").source.read_text().splitlines()
        number = 1 + next(i for i, line in enumerate(lines) if "NEW(6)" in line)
        table = self.capture.ask("report", "--leaks")
        self.assertRegex(table, rf"6 B +1 +lose_one leaky.c:{number}\n +< shapes .* < main")
        self.assertRegex(self.summary(), r"LEAKS 467 KiB in 115 blocks \(.* is still reachable\)")

    def test_a_suppression_takes_its_blocks_and_those_that_they_hold(self):
        for pattern, blocks in (
            ("lose_one", 1),
            ("^lose_l", 101),
            ("e_*cle$", 5),
            ("forget_data", 2),
            ("programs/leaky.c", 115),
            ("leaky-O0$", 115),
            ("^one", 0),
            ("LOSE_ONE", 0),
        ):
            with self.subTest(pattern):
                report = self.capture.json(*self.suppress(f"leak:{pattern}\n"))
                self.assertEqual(report["leaks"]["suppressed"]["blocks"], blocks)
                self.assertEqual(report["totals"]["leaked-allocs"], 115 - blocks)
        self.record([build("programs/leaky_containers.cc").path])
        self.assertEqual(set(self.losers(*self.suppress("leak:lose_shelf()"))), {"lose_peers"})

    def test_a_file_may_be_saved_in_any_way_and_unused_entries_are_named(self):
        options = self.suppress("\ufeffleak:lose_list \r\n\r\n# why\r\n\tLeak:gone")
        entries = self.capture.json(*options)["leaks"]["suppressions"]
        found = [(e["pattern"], e["line"], e["suppressed"]["blocks"]) for e in entries]
        self.assertEqual(found, [("lose_list", 1, 100), ("gone", 4, 0)])
        self.assertRegex(self.summary(*options), r"suppressed .* unused: leak:gone \(\S+:4\)")

    def test_a_bad_line_is_named(self):
        for line, cause in ("race:f", "leak:PATTERN"), ("leak:", "empty"), ("=======", "conflict"):
            options = self.suppress(f"# why\nleak:f\n{line}\n")
            outcome = self.execute(PROF, "report", *options, self.capture.path)
            self.assert_refused(outcome, 2, f"lsan.supp:3: .*{cause}")

    def test_a_merge_keeps_verdicts_ties_and_reasons(self):
        first = shutil.copy(self.capture.path, self.folder / "first.prof")
        self.record(leaky("is_killed"), status=-9, stdout="")
        killed = shutil.copy(self.capture.path, self.folder / "killed.prof")
        self.record([build("programs/leaky_containers.cc").path])
        merged = Capture(self.folder / "merged.prof")
        self.execute(PROF, "merge", "-o", merged.path, first, killed, self.capture.path)
        self.assertEqual(reasons(merged.json()), [None, "it was killed by a signal", None])
        # Each peer's name is suppressed only by way of its block.
        options = self.suppress("leak:lose_one\nleak:make_shared")
        parts = [part.json(*options)["leaks"] for part in (Capture(first), self.capture)]
        whole = merged.json(*options)["leaks"]
        for kind in "direct", "indirect", "suppressed", "reachable":
            for unit in "blocks", "bytes":
                self.assertEqual(whole[kind][unit], sum(part[kind][unit] for part in parts))
