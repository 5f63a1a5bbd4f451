"""Every way of reading a real capture gives the figures that follow from programs/shop.c."""

import re
import tempfile
from pathlib import Path

from harness import PROF, PROF_RUN, Capture, EndToEnd, Process
from program import build

IMAGE = 4 << 20
CACHE = 300 * 1000
ALLOCS = {"parse": 5000, "serve": 2000, "audit": 700, "take": 300, "load_image": 1}
# libc allocates for a new thread, by rules of its own.
OURS = "--ignore", "pthread_create*"


class Report(EndToEnd):
    @classmethod
    def setUpClass(cls):
        cls.program = build("programs/shop.c")
        folder = cls.enterClassContext(tempfile.TemporaryDirectory(prefix="prof-test-"))
        cls.shop = Capture(Path(folder) / "shop.prof")
        command = [PROF_RUN, "-o", cls.shop.path, *cls.program.command]
        with Process(command, env={"PROF_CPU": "off", "PROF_WAITS": "off"}) as shop:
            # What has been written is over, so each phase gets slices of time of its own.
            for live_bytes in CACHE + IMAGE, CACHE:
                shop.read_line()
                cls.shop.wait_for_live_bytes(live_bytes)
                shop.resume()
            shop.finish()

    def assert_shows(self, options, *rows, without=None):
        """Each row is a pattern for part of a line, in order. A space stands for any gap."""
        text = self.shop.ask("report", *OURS, *options.split())
        self.assertRegex(text, r".*\n(?:.*\n)*?.*".join(row.replace(" ", " +") for row in rows))
        if without:
            self.assertNotRegex(text, without)

    def sites(self, *options, metric="allocs"):
        sites = self.shop.json(*OURS, "--metric", metric, *options)["sites"]
        return {site["function"]: site["totals"][metric] for site in sites}

    def assert_selects(self, options, *functions):
        expected = {function: ALLOCS[function] for function in functions}
        self.assertEqual(self.sites(*options), expected)
        stacks = self.shop.folded("allocs", *OURS, *options)
        self.assertEqual(sorted(value for _, value in stacks), sorted(expected.values()))

    def times_of_image(self):
        """The ends of the slices in which it was allocated and freed."""
        slices = [row for row in self.shop.json()["timeline"] if row["high_bytes"] >= IMAGE]
        return slices[0]["to_ns"], slices[-1]["to_ns"]

    def test_totals_are_exact_in_json_and_in_folded_stacks(self):
        totals = self.shop.json(*OURS)["totals"]
        for metric, expected in {
            "allocs": 8001,
            "alloc-bytes": 5000 * 24 + CACHE + IMAGE + 2000 * 200 + 700 * 64,
            "temp-allocs": 5000 + 1 + 2000,
            "peak-bytes": CACHE + IMAGE,
            "live-allocs": 300 + 700,
            "live-bytes": CACHE + 700 * 64,
        }.items():
            self.assertEqual(totals[metric], expected, metric)
            self.assertEqual(sum(dict(self.shop.folded(metric, *OURS)).values()), expected, metric)

    def test_the_default_report_has_each_main_section(self):
        headings = re.findall(r"^[A-Z]{3,}", self.shop.ask("report"), flags=re.M)
        summary = "ALLOCS TEMPORARY PEAK LIVE MEMORY COVERAGE"
        # A run with few slices of time has no chart.
        self.assertRegex(
            " ".join(headings), f"^{summary} SITES FUNCTIONS PROCESSES THREADS SIZES( TIMELINE)?$"
        )

    def test_the_summary_names_who_allocates_and_who_holds(self):
        self.assert_shows(
            "--summary",
            "ALLOCS 8,001",
            "5,000 62% parse shop.c",
            "TEMPORARY 7,001",
            "PEAK 4.29 MiB",
            r"4(\.00)? MiB 93% load_image",
            "LIVE 337 KiB in 1,000 blocks",
            "293 KiB 87% take",
            without="SITES",
        )

    def test_sites_are_ranked_and_have_their_lines(self):
        lines = self.program.source.read_text().splitlines()
        line = next(number for number, text in enumerate(lines, 1) if "parse's site" in text)
        self.assert_shows("--sites", f"5,000 .* parse shop.c:{line} via xmalloc", "2,000 .* serve")
        self.assert_shows("--sites -m peak-bytes", "load_image", "take", without="parse")
        self.assert_shows("--sites -n 2", "parse", "serve", without="audit")
        site = self.shop.json()["sites"][0]
        self.assertEqual((site["file"], site["line"]), (str(self.program.source), line))

    def test_functions_have_self_and_total(self):
        self.assert_shows("--functions --sort total", "6,001 75% main", "5,300 66% set_up")
        rows = {
            row["function"]: (row["self"], row["total"]) for row in self.shop.json()["functions"]
        }
        self.assertEqual([rows["set_up"], rows["take"]], [(0, 5300), (300, 300)])

    def test_processes_have_their_own_figures_and_peaks(self):
        self.assert_shows("--processes", "7,301 .* 4.29 MiB .*shop", "700 .* 43.8 KiB .*auditor")
        parent, child = self.shop.json()["processes"]
        self.assertEqual((child["ppid"], child["command"][1]), (parent["pid"], "auditor"))
        self.assertEqual(child["totals"]["peak-bytes"], 700 * 64)
        self.assertGreater(child["max_rss_bytes"], 700 * 64)

    def test_threads_have_their_names_and_creators(self):
        main, server = self.shop.json()["processes"][0]["threads"]
        self.assertEqual(server["created_by"]["tid"], main["tid"])
        row = f"2,000 .* {server['tid']} server .*started by {main['tid']} in start"
        self.assert_shows("--threads", "5,301 .* shop", row)

    def test_sizes_fall_into_the_right_buckets(self):
        sizes = {24: 5000, 64: 700, 200: 2000, 1000: 300, IMAGE: 1}
        buckets = [row for row in self.shop.json(*OURS)["sizes"] if row["allocs"]]
        self.assertEqual([bucket["allocs"] for bucket in buckets], list(sizes.values()))
        for bucket, size in zip(buckets, sizes):
            self.assertIn(size, range(bucket["min_bytes"], bucket["max_bytes"] + 1))
        self.assert_shows("--sizes", "32 B 5,000", "64 B 700", "256 B 2,000", "1 KiB 300")

    def test_the_timeline_rises_to_the_peak_and_falls(self):
        highs = [row["high_bytes"] for row in self.shop.json()["timeline"]]
        self.assertEqual(max(highs), CACHE + IMAGE)
        self.assertLess(highs[-1], IMAGE)
        self.assertIn("4.29 MiB", self.shop.ask("report", "--timeline"))

    def test_coverage_counts_the_processes(self):
        coverage = self.shop.ask("report", "--coverage")
        self.assertRegex(coverage, "2 of 2 processes; all (heap )?stacks complete")

    def test_trees_follow_the_calls(self):
        self.assert_shows("--top-down", "6,001 .* main", "5,300 .* set_up", "5,000 .* parse")
        self.assert_shows("--bottom-up", "5,000 .* parse", "< set_up", "< main", "2,000 .* serve")
        self.assert_shows("--callers take", "300 .* take", "< fill_cache", without="parse")
        self.assert_shows(
            "--callees set_up", "5,000 .* parse", "300 .* fill_cache", without="serve"
        )
        (tree,) = self.shop.json("--callees", "set_up")["trees"]
        self.assertEqual(
            [(row["depth"], row["function"], row["total"]) for row in tree["rows"]],
            [(0, "set_up", 5300), (1, "parse", 5000), (1, "fill_cache", 300), (2, "take", 300)],
        )

    def test_filters_by_process_thread_and_function(self):
        parent, child = self.shop.json()["processes"]
        self.assert_selects([], *ALLOCS)
        self.assert_selects(["--process", "auditor"], "audit")
        self.assert_selects(["--process", child["pid"]], "audit")
        self.assert_selects(["--thread", "serv*"], "serve")
        self.assert_selects(["--thread", parent["pid"]], "parse", "take", "load_image")
        self.assert_selects(["--focus", "set_up"], "parse", "take")
        self.assert_selects(["--focus", "a?dit", "--focus", "serve"], "audit", "serve")
        self.assert_selects(["--focus", "set_up", "--ignore", "xmalloc"], "take")

    def test_windows_of_time_share_out_every_allocation(self):
        border = f"{self.times_of_image()[0]}ns"
        before, after = self.sites("--to", border), self.sites("--from", border)
        self.assertEqual(before, {name: ALLOCS[name] for name in ("parse", "take", "load_image")})
        self.assertEqual(after, {name: ALLOCS[name] for name in ("serve", "audit")})

    def test_at_shows_what_was_live_then(self):
        held, freed = self.times_of_image()
        for time, live in (held, {"take": CACHE, "load_image": IMAGE}), (freed, {"take": CACHE}):
            self.assertEqual(self.sites("--at", f"{time}ns", metric="live-bytes"), live)
            stacks = self.shop.folded("live-bytes", *OURS, "--at", f"{time}ns")
            self.assertEqual(sorted(value for _, value in stacks), sorted(live.values()))

    def test_wrappers_are_folded_in_reports_and_kept_in_exports(self):
        self.assertEqual(self.sites("--keep-wrappers")["xmalloc"], 5000)
        self.assertEqual(self.sites("--wrapper", "take")["fill_cache"], 300)
        stacks = self.shop.folded("allocs", "--focus", "parse")
        self.assertRegex(stacks[0][0], r"^_start;.*;main;set_up;parse;xmalloc$")

    def test_the_standard_libraries_are_not_blamed(self):
        self.execute(*self.profiled, *build("programs/containers.cc").command)
        sites = self.capture.json()["sites"][:2]
        found = [(site["function"], site["totals"]["allocs"]) for site in sites]
        self.assertEqual(found, [("fill_vector()", 40), ("copy_text()", 30)])

    def test_a_value_may_follow_its_letter_at_once(self):
        apart = self.shop.ask("report", "-w", "-n", "2", "-m", "alloc-bytes", "--sites")
        self.assertIn("the top 2 of", apart)
        self.assertEqual(self.shop.ask("report", "-wn2", "-malloc-bytes", "--sites"), apart)
        self.assertEqual(self.sites("--wrapper", "-n1"), self.sites())

    def test_a_question_with_no_answer_is_an_error_and_not_zero(self):
        for option in "--process", "--thread", "--focus", "--callers", "--metric", "--at":
            outcome = self.execute(PROF, "report", option, "nonesuch", self.shop.path)
            self.assert_refused(outcome, 2, "nonesuch")
        outcome = self.execute(PROF, "report", "--metric", "leaked-bytes", self.shop.path)
        self.assert_refused(outcome, 2, "leaked-bytes")
