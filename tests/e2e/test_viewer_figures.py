"""What the viewer sums for a selection equals what `prof report` gives for the same filters."""

import json
import random
import signal
from collections import Counter
from pathlib import Path

from hanging import Hanging
from harness import PROF, PROF_RUN
from program import build, steps
from viewing import Viewing, server, window

MAIN_METRICS = "cpu", "wait", "allocs", "alloc-bytes", "peak-bytes", "leaked-bytes"
TIMINGS = {"Count": "count", "Total": "total_ns", "Median": "median_ns", "p99": "p99_ns"}
TIMINGS |= {"Worst": "worst_ns"}
CELLS = """() => [...document.querySelectorAll(".window .row")].map((row) =>
    [...row.children].map((cell) => cell.title || cell.textContent))"""


def site_name(site):
    return f"{site['function']} {Path(site['file']).name}:{site['line']}"


class Figures(Viewing, Hanging):
    def assert_totals(self, capture, *options, **state):
        expected = capture.json(*options)["totals"]
        shown = self.totals(**state)
        self.assertIn("allocs", shown)
        self.assertEqual({metric: shown.get(metric) for metric in expected}, expected, state)

    def assert_functions(self, capture, metric, *options, **state):
        report = capture.json("--idle", "--metric", metric, *options)
        self.go(tab="functions", metric=metric, idle="true", **state)
        rows = self.rows("Functions")
        own = [row["Self"] for row in rows]
        self.assertEqual(own, sorted(own, reverse=True))
        self.assertEqual(self.values(".total b")[""], report["totals"][metric])
        # The report has no rows for costs without a stack.
        shown = Counter((r["Function"], r["Self"], r["Total"]) for r in rows if r["Module"])
        expected = Counter(
            (row["function"], row["self"], row["total"])
            for row in report["functions"]
            if row["module"]
        )
        self.assertEqual(shown - expected, Counter(), metric)
        self.assertEqual(shown.total(), min(expected.total(), max(shown.total(), 15)))

    def assert_timings(self, report):
        for row in (rows := self.rows("Zones")):
            (sums,) = (each for each in report[row["Kind"] + "s"] if each["name"] == row["Name"])
            expected = {title: sums[key] for title, key in TIMINGS.items()}
            if row["Kind"] == "zone":
                expected |= {"Self": sums["self_ns"], "allocs": sums["totals"]["allocs"]}
            expected = {title: "?" if n is None else n for title, n in expected.items()}
            self.assertEqual({title: row[title] for title in expected}, expected, row["Name"])
        kinds = "zones", "frames", "spans", "flows"
        self.assertEqual(len(rows), sum(each["count"] > 0 for key in kinds for each in report[key]))

    def assert_counters(self, report):
        keys = "name", "count", "lowest", "highest", "last"
        self.assertCountEqual(
            [[row[key.title()] for key in keys] for row in self.rows("Counters")],
            [[counter[key] for key in keys] for counter in report["counters"]],
        )

    def assert_tables(self, capture, *options, **state):
        report = capture.json(*options)

        self.go(tab="zones", **state)
        self.assert_timings(report)

        self.go(tab="counters", **state)
        self.assertTrue(report["counters"])
        self.assert_counters(report)

        self.go(tab="sizes", **state)
        self.assertEqual(
            [row["Allocations"] for row in self.rows("Sizes") if row["Allocations"]],
            [size["allocs"] for size in report["sizes"] if size["allocs"]],
        )

        self.go(tab="threads", **state)
        shown = {
            row["Thread"]: (row["allocs"], row["peak-bytes"])
            for row in self.rows("Threads")
            if "fiber" not in row["Thread"]
        }
        threads = [thread for process in report["processes"] for thread in process["threads"]]
        expected = {
            f"{t['name']} (tid {t['tid']})": (t["totals"]["allocs"], t["totals"]["peak-bytes"])
            for t in threads
            if not t["fiber"]
        }
        self.assertEqual(shown, expected)

        self.go(tab="processes", **state)
        shown = {row["pid"]: [row[name] for name in MAIN_METRICS] for row in self.rows("Processes")}
        for process in report["processes"]:
            totals = (process["totals"][name] for name in MAIN_METRICS)
            self.assertEqual(shown[process["pid"]], ["?" if n is None else n for n in totals])

        for lock in (row for row in report["locks"] if row["name"] == "cache_lock"):
            self.go(tab="locks", **state)
            row = next(row for row in self.rows("Locks") if row["Lock"] == "cache_lock")
            self.assertEqual(
                (row["Time"], row["Waits"], row["Worst"]),
                (lock["ns"], lock["waits"], lock["worst_ns"]),
            )

        self.assert_waits(report, **state)

    def assert_waits(self, report, **state):
        self.go(tab="waits", idle="true", **state)
        shown = [row["Time"] for row in self.rows("Waits") if "queued" not in row["Waiting for"]]
        self.assertEqual(sorted(shown), sorted(wait["ns"] for wait in report["waits"]))

    def test_brief_waits_for_a_lock(self):
        program = build("programs/sleeper.c").folder / "sleeper"
        self.assertEqual(self.execute(*self.profiled, program, "in_brief_contention").status, 0)
        self.view(self.capture)
        self.assert_waits(report := self.capture.json())
        half_ns = report["duration_ns"] // 2
        self.assert_waits(self.capture.json(f"--to={half_ns}ns"), to=half_ns, **{"from": 0})

    def test_the_whole_run(self):
        self.view(capture := server("64"))
        self.assert_totals(capture)
        for metric in "allocs", "peak-bytes", "cpu", "wait":
            self.assert_functions(capture, metric)
        self.assert_tables(capture)

        self.go(tab="leaks")
        self.assertEqual(
            {row["Call site"]: (row["Direct"], row["Indirect"]) for row in self.rows("Leaks")},
            {
                site_name(site): (site["direct"]["bytes"], site["indirect"]["bytes"])
                for site in capture.json()["leaks"]["sites"]
            },
        )
        self.assertIn("lose_config", self.text(".site"))

    def test_a_dragged_range_filters_every_view(self):
        self.view(capture := server("64"))
        report = capture.json()
        times = {marker["text"]: marker["time_ns"] for marker in report["markers"]}
        parts = [times[name] / report["duration_ns"] for name in ("ready", "half way")]
        options = self.drag(*parts)
        state = self.state()
        for end, part in zip(("from", "to"), parts):
            self.assertAlmostEqual(int(state[end]) / report["duration_ns"], part, delta=0.002)
        self.assertEqual(self.text(".headline"), "In the selection")

        self.assert_totals(capture, *options, **state)
        self.assert_functions(capture, "allocs", *options, **state)
        self.assert_tables(capture, *options, **state)
        self.go(tab="memory", **state)
        self.assertEqual(self.texts(".headline"), ["In the selection", "In the whole run"])
        self.assertEqual(self.texts(".card h3")[:2], ["peak-bytes", "live-bytes"])

    def test_random_ranges_of_a_process_a_thread_and_a_zone(self):
        self.view(capture := server("64"), tab="threads")
        self.click(".row", "worker 1")
        thread = self.state()["thread"]
        self.go(tab="zones")
        self.click(".row", "render")
        self.browser.press("Enter")
        zone = self.state()["zone"]

        report = capture.json()
        filters = [
            ({}, []),
            ({"process": 1}, [f"--process={report['processes'][0]['pid']}"]),
            ({"thread": thread}, ["--thread=worker 1"]),
            ({"zone": zone}, ["--zone=render"]),
        ]
        chance = random.Random(8)
        for state, options in filters:
            ends = sorted(int(chance.random() * report["duration_ns"]) for _ in range(2))
            for times in {}, dict(zip(("from", "to"), ends)):
                self.assert_totals(capture, *options, *window(times), **state, **times)

    def test_the_filters_of_the_command_leave_the_rest_out_of_the_file(self):
        capture = server("64")
        middle = capture.json()["markers"][1]["time_ns"]
        options = "--focus=parse_request", f"--from={middle}ns"
        self.view(*options, capture)
        self.assertIn("--focus parse_request", self.text(".caveat"))
        self.assert_totals(capture, *options)
        self.go(tab="functions", metric="allocs")
        self.assertNotIn("cache_store", self.text("main"))
        self.go(tab="counters")
        self.assert_counters(capture.json(*options))

    def test_callers_callees_lines_and_the_chart(self):
        self.view(capture := server("64"), tab="functions", metric="allocs")
        self.click(".row", "checksum")
        callers = {"parse_value": 160, "parse_header": 64, "render_page": 64, "work": 64}
        self.assertEqual(self.values("[aria-label=Callers] a"), callers | {"run_helper": 1})
        self.click(".row", "parse_request")
        callees = {"parse_header": 64 * 11, "parse_value": 160 * 2}
        self.assertEqual(self.values("[aria-label=Callees] a"), callees)

        self.go(tab="source", metric="allocs")
        shown = {f"{r['Function']} {r['Line']}": r["Self"] for r in self.rows("Lines") if r["Self"]}
        sites = capture.json()["sites"]
        self.assertEqual(shown, {site_name(site): site["totals"]["allocs"] for site in sites})

        self.go(tab="chart")
        highest = self.values("[aria-label=Bands] a")
        self.assertEqual((highest["cache_store"], highest["run_helper"]), (6400000, 3 << 20))
        self.go(tab="chart", metric="allocs")
        self.assertEqual(self.values("[aria-label=Bands] a")["parse_header"], 640)

    def test_a_comparison(self):
        old, new = server("64"), server("64", "5")
        self.view(old, new, tab="flame")
        self.assertRegex(self.text(".total b"), r"^1,\d+ → 1,\d+$")
        self.assertEqual(self.values(".details a"), {"parse_header": 5 * 64})
        self.click_box(3)
        self.assertRegex(self.text(".status"), r"^parse_header.*704 → 1,024.*\+320")

        self.go(tab="functions", metric="alloc-bytes")
        diff = self.execute(PROF, "diff", "--json", "--metric=alloc-bytes", old.path, new.path)
        self.assertEqual(
            {r["Function"]: r["Self change"] for r in self.rows("Functions") if r["Self change"]},
            {r["function"]: r["self"]["change"] for r in json.loads(diff.stdout)["functions"]},
        )
        self.click(".choice button", "Old")
        self.assertEqual(self.values(".total b")[""], old.json()["totals"]["alloc-bytes"])

    def test_chance_is_what_prof_diff_takes_for_it(self):
        sampled = [server(count, options=("--heap=sampled",)) for count in ("64", "256")]
        for old, new in sampled, (server("64"), sampled[1]):
            self.view(old, new)
            for metric in "allocs", "peak-bytes":
                diff = json.loads(new.ask("diff", "--json", f"--metric={metric}", old.path))
                self.go(tab="functions", metric=metric)
                cells = self.browser.run(CELLS)
                shown = {row[6]: ["~" in row[0], "~" in row[4]] for row in cells}
                expected = {
                    row["function"]: [
                        row[part]["noise"] and row[part]["change"] != 0
                        for part in ("self", "total")
                    ]
                    for row in diff["functions"]
                }
                self.assertTrue(expected)
                self.assertEqual({name: shown[name] for name in expected}, expected, metric)

    def test_stuck_threads(self):
        self.interrupt("cycle", signal.SIGINT, threads=3)
        self.view(self.capture, tab="stalls")
        rows = self.rows("Stuck")
        stalls = self.capture.json()["stalls"]
        self.assertEqual([row["Waited"] for row in rows], [stall["ns"] for stall in stalls])
        self.assertEqual(sum("a lock cycle" in row["Held by"] for row in rows), 2)
        self.go(tab="stalls", to=1000, **{"from": 0})
        self.assertEqual(self.rows("Stuck"), [])

    def test_tests(self):
        script = "; ".join(" ".join(steps(f"keep={count}")) for count in (3, 7, 7))
        self.execute(*self.profiled, "sh", "-c", script)
        self.view(self.capture, tab="tests")
        shown = {row["Test"]: (row["Runs"], row["allocs"]) for row in self.rows("Tests")}
        tests = self.capture.json()["tests"]
        self.assertEqual(shown, {t["name"]: (t["repeats"], t["totals"]["allocs"]) for t in tests})
        self.assertEqual(sorted(runs for runs, _ in shown.values()), [1, 2])

        state = {"from": 0, "to": self.capture.json()["processes"][2]["end_ns"]}
        self.go(tab="tests", **state)
        shown = {row["Test"]: (row["allocs"], row["cpu"]) for row in self.rows("Tests")}
        tests = self.capture.json(*window(state))["tests"]
        expected = {t["name"]: (t["totals"]["allocs"], t["totals"]["cpu"]) for t in tests}
        self.assertEqual(shown, expected)

    def test_a_sampled_heap_shows_as_an_estimate(self):
        self.view(capture := server("64", options=("--heap=sampled",)))
        self.assertEqual(self.text(".badge"), "Coverage: estimated")
        self.assert_totals(capture)
        self.go(tab="functions", metric="allocs")
        error = capture.json()["estimate"]["errors"]["allocs"]
        self.assertRegex(self.text(".total"), rf"^≈[\d,]+estimated to ±{error:,}")
        for tab in "functions", "sizes", "processes", "zones":
            self.go(tab=tab, metric="allocs")
            self.assertIn("≈", self.text(".row"), tab)

    def test_many_truncated_stacks_lose_the_badge_its_check_mark(self):
        self.execute(*self.profiled, build("hosts/stack_depth_limit.c").path)
        self.view(self.capture)
        self.assertIn("truncated stacks", self.text(".badge.alert"))

    def test_a_pause_is_not_measured(self):
        program = build("programs/lifetime.c").path
        self.execute(*self.profiled, program, *"seen pause unseen resume seen".split())
        self.view(self.capture)
        self.assertEqual(self.text(".badge"), "Coverage: paused")
        (pause,) = self.capture.json()["coverage"]["pauses"]
        inside = {"from": pause["from_ns"], "to": pause["to_ns"]}
        self.assert_totals(self.capture, *window(inside), **inside)
        self.assertIn("was paused", self.text(".empty"))
        self.go(tab="flame")
        self.assertRegex(self.text(".total"), "without .* of pauses")

    def test_dropped_history_is_in_the_totals_but_in_no_range(self):
        program = build("programs/evergreen.c").path
        self.execute(PROF_RUN, "-qo", self.capture.path, "--keep=128K", program, stdin="800\n")
        self.view(self.capture)
        report = self.capture.json()
        self.assertIn("history", self.text(".badge"))
        self.assert_totals(self.capture)
        self.go(tab="zones")
        self.assert_timings(report)
        self.go(tab="counters")
        self.assert_counters(report)
        self.assertGreater(sum(zone["tallied"] for zone in report["zones"]), 0)

        kept = {"from": report["history"]["from_ns"], "to": report["duration_ns"]}
        if kept["from"] < kept["to"]:
            self.assert_totals(self.capture, *window(kept), **kept | {"from": 1})
            self.go(tab="counters", **kept)
            self.assert_counters(report := self.capture.json(*window(kept)))
            self.assertIn(("limit", 7), [(c["name"], c["last"]) for c in report["counters"]])
        else:
            self.assertEqual(self.texts(".timeline"), [])

    def test_pools(self):
        program = build("programs/pools.c").path
        self.execute(PROF_RUN, "-q", "-o", self.capture.path, program, "nest")
        self.view(self.capture)
        self.click("h3 a", "POOLS")
        self.assertRegex(self.text(".finding"), "2,075.*inner")
        self.view("--pool=inner", self.capture)
        self.assert_totals(self.capture, "--pool=inner")
