"""What programs say through prof.h reaches the reports, and filters them exactly."""

import json
import sys

from harness import PROF, PROF_RUN, Capture, EndToEnd
from program import HERE, build

MS = 1_000_000
MIB = 1 << 20


def narrate(*modes):
    return [build("programs/narrate.c").path, *modes]


def by_name(rows):
    return {row.get("name", row.get("text")): row for row in rows}


class Timeline(EndToEnd):
    def record(self, mode, *options):
        outcome = self.execute(PROF_RUN, *options, *self.profiled[1:], *narrate(mode))
        self.assert_ended(outcome)
        self.stderr = outcome.stderr
        return self.capture.json()

    def total(self, metric, *options):
        return self.capture.json(*options)["totals"][metric]

    def assert_report_refuses(self, pattern, *options):
        self.assert_refused(self.execute(PROF, "report", *options, self.capture.path), 2, pattern)

    def test_without_the_profiler_a_program_runs_and_leaves_nothing(self):
        self.assert_ended(self.execute(*narrate("heap", "markers", "others", "unbalanced")))
        self.assertEqual(self.files(), [])

    def test_the_heap_inside_each_zone_is_exact(self):
        zones = by_name(self.record("heap")["zones"])
        expected = {
            "request": (2000, 6000, 240_000),
            "parse": (2000, 4000, 40_000),
            "odd": (50, 100, 800),
            "even": (50, 99, 792),
            "keep": (1, 1, 5000),
        }
        for name, figures in expected.items():
            for zone in zones[name], by_name(self.capture.json("--zone", name)["zones"])[name]:
                totals = zone["totals"]
                self.assertEqual((zone["count"], totals["allocs"], totals["alloc-bytes"]), figures)
            self.assertEqual(self.total("allocs", "--zone", name), figures[1])
        self.assertEqual(self.total("allocs", "--zone", "pa*", "--zone", "keep"), 4001)
        self.assertEqual(self.total("temp-allocs", "--zone", "request"), 6000)
        self.assertEqual(self.total("live-bytes", "--zone", "keep"), 5000)
        self.assertEqual(self.total("mapped-bytes", "--zone", "keep"), MIB)
        self.assertEqual(self.capture.figure("allocs", "serve;churn", "--zone", "parse"), 4000)
        request, parse, odd, even = (zones[name] for name in ("request", "parse", "odd", "even"))
        self.assertEqual(request["self_ns"], request["total_ns"] - parse["total_ns"])
        self.assertEqual(odd["total_ns"], odd["worst_ns"])
        self.assertEqual(odd["self_ns"] + even["self_ns"], odd["total_ns"])
        self.assert_report_refuses("--zone 'prase' matches no zone", "--zone", "prase")

    def test_a_merged_capture_keeps_the_zones(self):
        self.record("heap")
        first = self.capture.path.rename(self.folder / "first.prof")
        self.record("heap")
        self.assertEqual(self.execute(PROF, "merge", "-o", "m", first, "run.prof").status, 0)
        parse = by_name(Capture(self.folder / "m").json()["zones"])["parse"]
        self.assertEqual((parse["count"], parse["totals"]["allocs"]), (4000, 8000))

    def test_cpu_time_and_waits_go_to_their_zones(self):
        for sampler in "auto", "timer":
            zones = by_name(self.record("times", "--cpu", sampler)["zones"])
            compute, nap, blocked = (
                zones[name]["totals"] for name in ("compute", "nap", "blocked")
            )
            self.assertGreater(compute["cpu"], 80 * MS)
            self.assertLess(nap["cpu"], 20 * MS)
            self.assertGreater(nap["wait"], 100 * MS)
            self.assertGreaterEqual(zones["nap"]["worst_ns"], 199 * MS)
            self.assertGreaterEqual(min(blocked["lock-wait"], nap["lock-hold"]), 199 * MS)
            self.assertEqual(compute["lock-wait"], 0)
        self.assertRegex(self.capture.ask("report", "--zones"), "with value -42: the long one")

    def test_the_heap_between_markers_is_exact(self):
        markers = by_name(self.record("markers")["markers"])
        self.assertEqual(list(markers), ["tick", "phase 2", "threads", "freed at once"])
        self.assertEqual(markers["tick"]["count"], 200)
        for first, last, allocs, rounds in [
            ("tick", "tick", 1, 1),
            ("tick#77", "tick", 77, 1),
            ("tick#100", "tick#103", 303, 3),
            ("tick", "phase 2", 20100, 200),
            ("phase 2", "threads", 100, 0),
        ]:
            report = self.capture.json("--from", first, "--to", last)
            self.assertEqual(report["totals"]["allocs"], allocs)
            self.assertEqual(sum(zone["count"] for zone in report["zones"]), rounds)
        window = "--from", "threads", "--to", "freed at once"
        self.assertEqual(self.capture.figure("allocs", "churn", *window), 300)
        self.assertEqual(self.total("allocs", "--from", "freed at once"), 9)
        self.assert_report_refuses("'tock' is neither a time .* nor a marker", "--from", "tock")
        self.assert_report_refuses("last is #200", "--to", "tick#201")
        self.assert_report_refuses("no marker 'tick' comes after", "--from=threads", "--to=tick")

    def test_counters_frames_flows_spans_and_tracks(self):
        report = self.record("others")
        self.assertEqual(report["coverage"]["gaps"], [])
        counters = by_name(report["counters"])
        queue = [counters["queue"][key] for key in ("count", "lowest", "highest", "last")]
        self.assertEqual((queue, counters["odd"]["last"]), ([4, -2.5, 1e300, 4], None))
        (frames,) = report["frames"]
        self.assertEqual(frames["count"], 3)
        self.assertGreaterEqual(frames["median_ns"], MS)
        self.assertAlmostEqual(frames["per_second"], 3e9 / frames["total_ns"])
        (flow,) = report["flows"]
        parent, child = report["processes"]
        self.assertEqual((flow["begun"], flow["count"], flow["worst"]["pid"]), (2, 1, child["pid"]))
        spans = by_name(report["spans"])
        self.assertLess(2 * MS, spans["upload"]["worst_ns"])
        self.assertLess(spans["upload"]["worst_ns"], flow["worst_ns"])
        self.assertEqual(spans["upload"]["worst"]["tid"], parent["threads"][1]["tid"])
        self.assertEqual((spans["upload"]["unfinished"], spans["forgotten"]["unfinished"]), (0, 1))
        tracks = by_name(report["tracks"])
        self.assertEqual(
            {
                name: (row["track"], row["total_ns"], row["unaligned"])
                for name, row in tracks.items()
            },
            {"write": ("disk", 1234567, 0), "copy": ("lost", 500, 1), "draw": ("gpu", 2500000, 0)},
        )
        before, after = (marker["time_ns"] for marker in report["markers"])
        self.assertTrue(before + 7 * MS < tracks["draw"]["worst"]["start_ns"] < after - 2.9 * MS)
        self.assertLess(tracks["write"]["worst"]["start_ns"], frames["worst"]["start_ns"] + 10_000)
        for width in 40, 80:
            text = self.execute(PROF, "report", "run.prof", env={"COLUMNS": width}).stdout
            self.assertRegex(text, r"(?s)FRAMES.*SPANS.*never\s+ended.*FLOWS.*gpu: draw.*MARKERS")

    def test_costs_follow_a_fiber_between_threads(self):
        for sampler in "auto", "timer":
            report = self.record("fibers", "--cpu", sampler)
            threads = report["processes"][0]["threads"]
            fibers = by_name(thread for thread in threads if thread["fiber"])
            traveller = fibers["a traveller with a long name"]
            self.assertEqual((len(fibers), fibers["heir"]["totals"]["allocs"]), (2, 3))
            zones = by_name(report["zones"])
            self.assertEqual(zones["journey"]["worst"]["tid"], traveller["tid"])
            for totals in traveller["totals"], zones["journey"]["totals"]:
                self.assertEqual((totals["alloc-bytes"], totals["temp-allocs"]), (20_000, 20))
                self.assertGreater(totals["cpu"], 50 * MS)
                self.assertGreater(totals["wait"], 50 * MS)
            self.assertEqual(zones["scheduler"]["totals"]["alloc-bytes"], 10)
        self.assertEqual(self.capture.figure("allocs", "run_fiber", "--thread", "a trav*"), 20)

    def test_strings_arrive_whole_up_to_the_limit_and_are_then_cut_and_marked(self):
        report = self.record("texts")
        letters = "abcdefghijklmnopqrstuvw" * (MIB // 23 + 1)
        sizes = 0, 1, 3, 7, 8, 9, 255, 256, 4096, 4097, 65535, 65536, 70000, MIB
        expected = {letters[:size]: 1 for size in sizes} | {letters[:MIB] + "...[cut]": 2}
        for kind, each in ("zones", 1), ("markers", 2), ("counters", 1):
            counts = {name: row["count"] / each for name, row in by_name(report[kind]).items()}
            self.assertTrue(counts == expected, kind)
        self.assertTrue(all(zone["worst"]["text"] == zone["name"] for zone in report["zones"]))
        self.assertTrue(report["complete"])
        self.assertLess(max(map(len, self.capture.ask("report").splitlines())), 200)

    def test_random_calls_of_every_kind_come_back_as_they_were_made(self):
        outcome = self.execute(*self.profiled, sys.executable, HERE / "programs/babble.py", 6)
        expected, report = json.loads(outcome.stdout), self.capture.json()
        views = {
            "zones": lambda row: [row["worst"]["text"], row["worst"]["value"]],
            "markers": lambda row: row["count"],
            "counters": lambda row: float(row["last"]),
            "frames": lambda row: row["count"],
            "flows": lambda row: row["worst"]["id"],
            "spans": lambda row: row["worst"]["id"],
            "tracks": lambda row: [row["track"], row["total_ns"]],
        }
        for kind, view in views.items():
            found = {name: view(row) for name, row in by_name(report[kind]).items()}
            self.assertTrue(len(found) > 50 and found == expected[kind], kind)
        threads = report["processes"][0]["threads"]
        self.assertTrue(sorted(t["name"] for t in threads if t["fiber"]) == expected["fibers"])
        self.assertEqual((report["complete"], report["coverage"]["gaps"]), (True, []))

    def test_unbalanced_zones_are_closed_and_reported(self):
        report = self.record("unbalanced")
        unfinished = {zone["name"]: zone["unfinished"] for zone in report["zones"]}
        self.assertEqual(unfinished, {"thread": 1, "outer": 1, "whole": 0, "inner": 1})
        self.assertEqual(self.capture.gaps(), ["unbalanced"])
        self.assertIn("outer (1 never ended)", self.capture.ask("report", "--summary", "--zones"))

    def test_a_fork_child_may_end_its_parents_zone_and_exec_ends_its_own(self):
        zones = by_name(self.record("forks")["zones"])
        self.assertEqual(self.capture.gaps(), [])
        self.assertEqual((zones["parent"]["count"], zones["child"]["unfinished"]), (1, 1))
        self.assertLess(zones["child"]["total_ns"], zones["parent"]["total_ns"] - 190 * MS)

    def test_running_out_of_names_or_depth_is_a_reported_loss(self):
        for mode, lost, name, count in ("names", 100, "1", 2), ("deep", 5, "deep", 65536):
            self.assert_ended(self.execute(*self.profiled, *narrate(mode)))
            report = self.capture.json("--zone", name)
            self.assertEqual((report["complete"], report["coverage"]["lost_events"]), (False, lost))
            self.assertEqual(
                [gap["kind"] for gap in report["coverage"]["gaps"]], ["timeline-limit"]
            )
            self.assertEqual([(z["count"], z["unfinished"]) for z in report["zones"]], [(count, 0)])

    def test_a_signal_handler_may_mark_and_open_zones(self):
        report = self.record("signals")
        zones = by_name(report["zones"])
        self.assertEqual(report["coverage"]["gaps"], [])
        self.assertEqual((report["markers"][0]["count"], zones["handler"]["count"]), (300, 300))
        work = zones["work"]
        self.assertEqual([work["count"], work["totals"]["allocs"]], [int(self.stderr)] * 2)

    def test_calls_that_race_with_exit_are_harmless(self):
        for wrapper in self.profiled, self.preloaded:
            self.assert_ended(self.execute(*wrapper, *narrate("race")))
            report = self.capture.json()
            self.assertEqual((report["complete"], report["coverage"]["gaps"]), (True, []))
            self.assertGreaterEqual(report["zones"][0]["count"], 1000)
