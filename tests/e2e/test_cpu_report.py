"""Every way of reading a real CPU profile gives the figures that follow from programs/mill.c."""

import re
import tempfile
from pathlib import Path

from harness import PROF, PROF_RUN, Capture, EndToEnd, run
from program import build

MS = 1_000_000
PHASES = {"grind": 300 * MS, "sift": 200 * MS, "pack": 100 * MS}
PARTS = "sampled", "kernel", "unsampled"


class CpuReport(EndToEnd):
    sampler = "--cpu=auto"

    @classmethod
    def setUpClass(cls):
        cls.program = build("programs/mill.c")
        folder = cls.enterClassContext(tempfile.TemporaryDirectory(prefix="prof-test-"))
        cls.mill = Capture(Path(folder) / "mill.prof")
        cls.summary = run([PROF_RUN, cls.sampler, "-o", cls.mill.path, *cls.program.command]).stderr

    def record(self, *options, command=("true",)):
        outcome = self.execute(PROF_RUN, "-o", self.capture.path, *options, "--", *command)
        self.assertEqual(outcome.status, 0, outcome.stderr)
        return outcome.stderr

    def totals_of_functions(self, *options):
        rows = self.mill.json("--metric", "cpu", *options)["functions"]
        return {row["function"]: row["total"] for row in rows}

    def assert_phases(self, options, *phases):
        totals = self.totals_of_functions(*options)
        self.assertEqual(totals.keys() & PHASES.keys(), set(phases))
        for phase in phases:
            self.assertAlmostEqual(totals[phase], PHASES[phase], delta=PHASES[phase] * 0.3)

    def test_the_parts_add_up_to_what_the_kernel_charged(self):
        report = self.mill.json()
        cpu, processes = report["coverage"]["cpu"], report["processes"]
        self.assertEqual(cpu["charged"], sum(p["user_ns"] + p["system_ns"] for p in processes))
        self.assertEqual(cpu["charged"], report["totals"]["cpu"] + cpu["profiler"])
        self.assertEqual(report["totals"]["cpu"], sum(cpu[part] for part in PARTS))
        self.assertEqual(report["coverage"]["cpu_source"], cpu["source"])

    def test_every_breakdown_adds_up(self):
        report = self.mill.json("--metric", "cpu")
        total, sampled = report["totals"]["cpu"], report["coverage"]["cpu"]["sampled"]
        self.assertEqual(sum(site["totals"]["cpu"] for site in report["sites"]), sampled)
        self.assertEqual(sum(row["self"] for row in report["functions"]), sampled)
        self.assertEqual(sum(row["cpu"] for row in report["activity"]), sampled)
        self.assertEqual(sum(p["totals"]["cpu"] for p in report["processes"]), total)
        for process in report["processes"]:
            in_threads = sum(thread["totals"]["cpu"] for thread in process["threads"])
            rest = process["of_no_thread"] or {"cpu": 0}
            self.assertEqual(in_threads + rest["cpu"], process["totals"]["cpu"])
        for options in [], ["--process-frames", "--thread-frames"]:
            stacks = self.mill.folded("cpu", *options)
            self.assertEqual(sum(value for _, value in stacks), total)
            self.assertEqual([stack for stack, _ in stacks if "[profiler]" in stack], [])

    def test_only_code_is_ranked_and_only_real_threads_are_listed(self):
        self.assertEqual(self.totals_of_functions().keys() & {"[unsampled]", "[profiler]"}, set())
        self.assertEqual([len(p["threads"]) for p in self.mill.json()["processes"]], [2, 1])

    def test_the_summary_answers_first(self):
        self.assertRegex(self.summary, r"\Aprof: .* cpu \d+ ms +2 processes, 3 threads\n")
        self.assertRegex(self.summary, r"spin takes >?\d+% of the CPU time")
        self.assertRegex(self.summary, r"\nCPU +\d+ ms.* sampled(.*\n)+.*% +spin mill\.c")

    def test_the_default_report_has_cpu_time_beside_the_heap(self):
        text = self.mill.ask("report")
        self.assertRegex(text, r"(?s)\nCPU .*\nALLOCS .*by self cpu.*by self allocs.*\nACTIVITY ")
        text = self.mill.ask("report", "--metric", "cpu")
        self.assertRegex(text, r"(?s)\nSITES .*\nFUNCTIONS .*\nPROCESSES .*\nTHREADS .*\nACTIVITY ")
        self.assertNotRegex(text, "SIZES|TIMELINE")

    def test_filters_by_process_thread_and_function(self):
        self.assert_phases([], *PHASES)
        self.assert_phases(["--process", self.mill.json()["processes"][1]["pid"]], "pack")
        self.assert_phases(["--thread", "sifter"], "sift")
        self.assert_phases(["--focus", "grind"], "grind")
        self.assert_phases(["--ignore", "grind"], "sift", "pack")

    def test_windows_of_time_share_out_every_sample(self):
        report = self.mill.json()
        border = f"{report['processes'][1]['start_ns']}ns"
        self.assert_phases(["--from", border], "pack")
        halves = [self.mill.json(side, border)["totals"]["cpu"] for side in ("--to", "--from")]
        self.assertEqual(sum(halves), report["totals"]["cpu"])

    def test_trees_follow_the_calls(self):
        (tree,) = self.mill.json("--metric", "cpu", "--callers", "spin", "--depth", "2")["trees"]
        self.assertEqual([row["function"] for row in tree["rows"]], ["spin", *PHASES])
        text = self.mill.ask("report", "--metric", "cpu", "--top-down")
        rows = re.findall(r"(\w+) mill\.c", text)
        self.assertEqual(rows[:3], ["main", "grind", "spin"])
        self.assertNotIn("__libc_start_main", text)

    def test_time_before_an_exec_is_that_of_the_program_that_ran(self):
        script = "i=0; while [ $i -lt 300000 ]; do i=$((i + 1)); done; /bin/true; exec /bin/true"
        summary = self.record(self.sampler, command=("sh", "-c", script))
        self.assertRegex(summary, r"\n +>?\d+% in sh\b")

    def test_with_no_heap_the_default_metric_is_cpu(self):
        summary = self.record(self.sampler, "--heap=off", command=self.program.command)
        report = self.capture.json()
        self.assertEqual((report["metric"], report["totals"]["allocs"]), ("cpu", None))
        self.assertEqual([report["sizes"], report["timeline"]], [None, None])
        self.assertIn(";main;grind;spin ", self.capture.ask("export", "--format", "folded"))
        self.assertNotRegex(summary, "ALLOCS|not measured")
        self.assert_refused(self.execute(PROF, "report", "--sizes", self.capture.path), 2, "allocs")

    def test_what_was_not_asked_for_is_an_error_and_not_zero(self):
        self.assertNotIn("cpu", self.record("--cpu=off").lower())
        report = self.capture.json()
        self.assertEqual([report["totals"]["cpu"], report["coverage"]["cpu"]], [None, None])
        self.assertEqual(report["coverage"]["cpu_source"], "none")
        for options, cause in (
            (["-m", "cpu"], "off"),
            (["--activity"], "off"),
            (["-m", "cycles"], "--event"),
        ):
            self.assert_refused(self.execute(PROF, "report", *options, self.capture.path), 2, cause)

    def test_an_event_is_a_metric_with_a_section_of_its_own(self):
        summary = self.record(self.sampler, "--event", "page-faults")
        report = self.capture.json()
        if problem := report["coverage"]["page-faults"]["problem"]:
            self.skipTest(problem)
        total = report["totals"]["page-faults"]
        self.assertRegex(summary, r"\nPAGE-FAULTS \d")
        self.assertGreater(total, 0)
        self.assertEqual(sum(value for _, value in self.capture.folded("page-faults")), total)


class CpuReportByTimer(CpuReport):
    sampler = "--cpu=timer"
