"""Resident memory is split as the program laid it out, and the summary names the large parts."""

import ctypes.util
import json
import os
import re
import shutil
import signal
import time
from pathlib import Path

from harness import PROF, PROF_RUN, ROOT, Capture, EndToEnd, require, wait_for
from program import HERE, build

MIB = 1 << 20
SOURCE = HERE / "programs/resident.c"
# Code, libc and the first stack.
BASE = 4 * MIB


def line_of(mark):
    lines = SOURCE.read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if line.endswith(f"// {mark}"))


def resident(steps):
    return [build("programs/resident.c").path, *steps.split()]


class Memory(EndToEnd):
    def record(self, *command, flags=(), **options):
        """Returns the summary."""
        outcome = self.execute(PROF_RUN, "-o", self.capture.path, *flags, "--", *command, **options)
        self.assertEqual(outcome.status, 0, outcome.stderr)
        return outcome.stderr

    def scan(self, *filters):
        scan = self.capture.json(*filters)["memory"]["scan"]
        self.assertEqual(sum(size or 0 for size in scan["parts"].values()), scan["bytes"])
        return scan

    def memory_so_far(self):
        # A copy, since a reader may wait for the writer.
        return Capture(shutil.copy(self.capture.path, self.folder / "copy")).json()["memory"]

    def assert_parts(self, scan, slack=BASE, **mib):
        for part, size in scan["parts"].items():
            expected = mib.get(part, 0) * MIB
            self.assertAlmostEqual(size, expected, delta=max(expected / 20, slack), msg=scan)


class Findings(Memory):
    def assert_pinned_and_mapped(self, steps, note="32 B", **options):
        summary = self.record(*resident(steps), **options)
        rows = re.search(
            r"\nMEMORY +\d+ MiB resident at .*\n"
            rf" +(\d+) MiB +\d+%  freed but kept, pinned by [\d,]+ x {note} +"
            rf"session_note resident.c:{line_of('the note')}\n"
            r" +([\d.]+) MiB +\d+%  mmap, of 1.00 GiB reserved +"
            rf"arena_init resident.c:{line_of('the arena')}\n",
            summary,
        )
        self.assertTrue(rows, summary)
        self.assertAlmostEqual(float(rows[1]), 200, delta=20, msg=summary)
        self.assertAlmostEqual(float(rows[2]), 100, delta=10, msg=summary)
        self.assertIn("Most resident memory is not live data.", " ".join(summary.split()))
        # A busy machine adds a section of its own making.
        unqueued = re.sub(r"(?m)^WAITING .*\n( .*\n)*", "", summary)
        self.assertLessEqual(len(unqueued.splitlines()), 27, summary)
        self.assertEqual(self.capture.json()["totals"]["mapped-bytes"], 1024 * MIB)

    def assert_with_allocator(self, name):
        if not (library := ctypes.util.find_library(name)):
            self.skipTest(f"{name} is not installed")
        self.assert_pinned_and_mapped("pin-slabs=200 map=100", "256 B", env={"LD_PRELOAD": library})

    def test_pinned_memory_and_a_mapping_are_named(self):
        self.assert_pinned_and_mapped("pin=200 map=100")

    def test_when_the_blocks_are_freed_just_before_the_exit(self):
        self.assert_pinned_and_mapped("map=100 pin=200")

    def test_pins_that_are_freed_on_the_way_out_are_named_or_said_to_be_missed(self):
        summary = self.record(*resident("pin=200 map=100 unpin"))
        self.assertRegex(summary, "pinned by .* session_note|The heap was freed before the scan")

    def test_a_scan_after_the_heap_was_freed_says_so(self):
        summary = self.record(*resident("pin=80 unpin map=100"))
        self.assertIn("The heap was freed before the scan", summary)

    def test_in_the_arenas_of_threads(self):
        self.assert_pinned_and_mapped("pin-in-threads=200 map=100")

    def test_with_jemalloc(self):
        self.assert_with_allocator("jemalloc")

    def test_with_tcmalloc(self):
        self.assert_with_allocator("tcmalloc_minimal")

    def test_with_mimalloc(self):
        self.assert_with_allocator("mimalloc")

    def test_a_build_names_its_compiler(self):
        for tool in "make", "g++":
            require(tool)
        (self.folder / "small.cc").write_text("int main() {}\n")
        (self.folder / "large.cc").write_text(
            "#include <regex>\nbool has(const char *s) { return regex_match(s, std::regex(s)); }\n"
        )
        (self.folder / "Makefile").write_text("app: small.o large.o\n\tg++ -o $@ $^\n")
        summary = self.record("make", "-s", "-j2")
        self.assertRegex(summary, r"\nMEMORY .* in cc1plus .*large\.cc.* \(pid \d+\)\n.* mmap")
        self.assertIn("comes from mmap, not malloc", " ".join(summary.split()))
        report = self.capture.json()
        scan = report["memory"]["scan"]
        compiler = max(report["processes"], key=lambda process: process["max_rss_bytes"] or 0)
        self.assertEqual(scan["processes"][0]["pid"], compiler["pid"])
        self.assertGreater(scan["bytes"], compiler["max_rss_bytes"] * 0.85)
        self.assertLess(scan["parts"]["live"], scan["bytes"] / 4)


class Scans(Memory):
    def test_a_block_or_a_mapping_is_scanned_before_it_goes(self):
        self.record(*resident("use-block=100"))
        self.assert_parts(self.scan(), live=100)
        self.record(*resident("use-mapping=100"))
        self.assert_parts(self.scan(), mapped=100)

    def test_the_zero_page_is_not_resident(self):
        self.record(*resident("read-zeroes=200 keep=40"))
        self.assert_parts(self.scan(), live=40)
        self.assertLess(self.capture.figure("resident-bytes", "read_zeroes"), 2 * MIB)

    def test_huge_pages(self):
        self.record(*resident("map-huge=100 keep=20"))
        self.assert_parts(self.scan(), mapped=100, live=20)

    def test_terabytes_that_are_only_reserved(self):
        if Path("/proc/sys/vm/overcommit_memory").read_text().strip() == "2":
            self.skipTest("the kernel allows no such reservation")
        self.record(*resident("map-sparsely=64 keep=20"), soft_limits={})
        scan = self.scan()
        self.assert_parts(scan, mapped=64, live=20)
        self.assertFalse(scan["cut_short"])

    def test_a_threads_stack(self):
        self.record(*resident("end-on-stack=64"))
        self.assert_parts(self.scan(), stacks=64)

    def test_millions_of_blocks_are_sampled(self):
        summary = self.record(*resident("keep-tiny=160 pin=80"))
        scan = self.scan()
        # A scan stands if less than a 32nd of the memory is freed after it.
        self.assert_parts(scan, slack=9 * MIB, live=160, pinned=80)
        self.assertTrue(scan["sampled"])
        self.assertIn("Estimated:", summary)

    def test_the_profilers_pages_are_left_out(self):
        process = self.start(*resident("keep-tiny=32 pause"))
        self.assertEqual(process.read_line(), "paused")
        rollup = Path(f"/proc/{process.pid}/smaps_rollup").read_text()
        anonymous = int(re.search(r"Anonymous: +(\d+)", rollup)[1]) << 10
        self.record(*resident("keep-tiny=32"))
        scan = self.scan()
        self.assertAlmostEqual(scan["bytes"] - scan["parts"]["files"], anonymous, delta=MIB / 4)
        self.assertLess(scan["parts"]["files"], 3 * MIB)
        self.assertLess(scan["parts"]["unexplained"], MIB / 8)

    def test_rings_that_fill_while_the_collector_is_kept_waiting_are_left_out(self):
        process = self.start(*self.profiled, *resident("pause churn-in-threads=100 pause"))
        process.read_line()
        status = self.execute(PROF, "status", "--json", "--pid", process.pid)
        collector = json.loads(status.stdout)["pid"]
        process.resume()
        for turn in range(30):
            os.kill(collector, signal.SIGSTOP)
            time.sleep(0.015)
            os.kill(collector, signal.SIGCONT)
            time.sleep(turn % 5 / 2000)
        self.assert_ended(process.finish(), 0, "paused\nok\n")
        report = self.capture.json()
        readings = [reading["bytes"] for reading in report["memory"]["rss"]]
        self.assertLess(max(report["processes"][0]["max_rss_bytes"], *readings), 2 * BASE)

    def test_a_fork_child_counts_only_for_what_it_adds(self):
        self.record(*resident("keep=100 map=30 fork keep=50"))
        report = self.capture.json()
        self.assert_parts(self.scan(), live=150, mapped=30)
        self.assertLess(report["memory"]["peak_bytes"], 190 * MIB)
        child = self.scan("--process", report["processes"][1]["pid"])
        self.assert_parts(child, live=50, inherited=100, mapped=30)

    def test_pages_copied_on_write_count(self):
        self.record(*resident("copy-on-write=100"))
        memory = self.capture.json()["memory"]
        self.assertLess(memory["peak_bytes"], 260 * MIB)
        if not memory["peak_is_lower_bound"]:
            self.assertGreater(memory["peak_bytes"], 240 * MIB)

    def test_an_inherited_mapping_is_reserved_once(self):
        self.record(*resident("map=30 fork keep=50"))
        child = self.capture.json()["processes"][1]["pid"]
        for scan in self.scan(), self.scan("--process", child):
            sizes = [site["size"] for site in scan["sites"] if site["part"] == "mapped"]
            self.assertEqual(sizes, [1024 * MIB])

    def test_after_the_first_thread_has_ended(self):
        self.record(*resident("outlive-main=100"))
        self.assert_parts(self.scan(), live=100)

    def test_a_program_is_scanned_before_it_calls_exec(self):
        self.record(*resident("keep=100 exec"))
        self.assertAlmostEqual(self.scan()["parts"]["live"], 100 * MIB, delta=MIB)

    def test_shared_memory_counts_once(self):
        process = self.start(*self.profiled, *resident("map-shared=100 pause keep=20"))
        self.assertEqual([process.read_line(), process.read_line()], ["paused"] * 2)

        def has_seen_both():
            memory = self.memory_so_far()
            large = (each for each in memory["rss"] if each["bytes"] > 95 * MIB) if memory else ()
            return len({each["pid"] for each in large}) == 3

        wait_for(has_seen_both, "readings of both processes and of the tree")
        self.assertEqual(process.finish().status, 0)
        self.assert_parts(self.scan(), mapped=100, live=20)
        self.assertLess(self.capture.json()["memory"]["peak_bytes"], 130 * MIB)

    def test_a_static_program_has_a_size_and_an_unknown_heap(self):
        built = self.execute("cc", "-static", "-O2", "-I", ROOT, SOURCE, "-o", "static")
        if built.status:
            self.skipTest(built.stderr.strip())
        process = self.start(*self.profiled, "./static", "keep=64", "pause")
        self.assertEqual(process.read_line(), "paused")

        def has_been_scanned():
            memory = self.memory_so_far()
            return memory and memory["scan"] and memory["scan"]["bytes"] > 62 * MIB

        wait_for(has_been_scanned, "a scan of the resting program")
        self.assertEqual(process.finish().status, 0)
        parts = self.scan()["parts"]
        self.assertAlmostEqual(parts["unexplained"], 64 * MIB, delta=BASE)
        self.assertEqual((parts["live"], parts["pinned"]), (None, None))

    def test_a_process_that_may_not_be_looked_into_is_unexplained(self):
        require("setpriv")
        unprivileged = ["setpriv", "--bounding-set=-all"] if os.geteuid() == 0 else []
        outcome = self.execute(
            *unprivileged, PROF_RUN, "-o", self.capture.path, *resident("hide keep=64")
        )
        self.assertIn("may not be looked into, so its memory is unexplained", outcome.stderr)
        scan = self.scan()
        self.assertTrue(scan["refused"])
        self.assertAlmostEqual(scan["parts"]["unexplained"], 64 * MIB, delta=BASE)
        self.assertIsNone(scan["parts"]["live"])
        self.assertIsNone(self.capture.json()["totals"]["resident-bytes"])


class Reading(Memory):
    def test_both_metrics_go_through_filters_tables_and_exports(self):
        self.record(*resident("keep=40 map=20"))
        figure = self.capture.figure
        in_arena = figure("resident-bytes", "main;...;arena_init")
        self.assertAlmostEqual(in_arena, 20 * MIB, delta=MIB / 4)
        self.assertAlmostEqual(figure("resident-bytes", "keep_blocks"), 40 * MIB, delta=MIB / 8)
        self.assertEqual(figure("mapped-bytes", "main"), 1024 * MIB)
        focused = self.capture.json("--focus", "arena_init")
        self.assertEqual(focused["totals"]["resident-bytes"], in_arena)
        self.assertIsNone(focused["memory"])
        report = self.capture.ask("report", "-m", "resident-bytes", "--sites", "--bottom-up")
        self.assertRegex(report, r"by resident-bytes .*\n.*\n +40.0 MiB .* add_buffer resident.c")
        report = self.capture.ask("report", "--memory", "--rss")
        self.assertRegex(report, r"live heap\n +40.0 MiB .* 40,960 blocks, .* add_buffer")
        self.assertRegex(report, r"\nRSS .*\n +6\d.\d MiB")

    def test_the_peak_of_the_heap_is_not_given_to_one_of_its_sites(self):
        for steps, rows in ("keep=20 pin=60", 1), ("keep=20 keep-note=20 pin=60", 2):
            self.record(*resident(steps))
            summary = self.capture.ask("report", "--summary")
            self.assertEqual(summary.count("%  live heap"), rows, summary)
            self.assertEqual("live heap (peak" in summary, rows == 1, summary)

    def test_readings_follow_the_growth(self):
        self.record(*resident("keep=40 map=20"))
        report = self.capture.json()
        own = [each for each in report["memory"]["rss"] if each["pid"]]
        self.assertEqual(own, sorted(own, key=lambda each: each["time_ns"]))
        self.assertAlmostEqual(own[-1]["bytes"], 62 * MIB, delta=2 * MIB)

    def test_memory_from_a_pause_is_named_as_such(self):
        program = build("programs/resident.c").path
        process = self.start(PROF_RUN, "--paused", "-o", "run.prof", program, "keep=40", "pause")
        process.read_line()
        self.assertEqual(self.execute(PROF, "resume", "--pid", process.pid).status, 0)
        self.assertRegex(process.finish("\n").stderr, r"MiB +\d+%  unexplained, with .* in a pause")

    def test_what_was_not_measured_is_not_zero(self):
        self.record(*resident("keep=40"))
        early = self.capture.json("--to", "1us")
        self.assertIsNone(early["totals"]["resident-bytes"])
        self.record(*resident("keep=40"), flags=["--heap=off"])
        for metric in "resident-bytes", "mapped-bytes":
            self.assertIsNone(self.capture.json()["totals"][metric])
            outcome = self.execute(PROF, "report", "-m", metric, self.capture.path)
            self.assert_refused(outcome, 2, "heap recording was off")
