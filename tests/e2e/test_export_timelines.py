"""The Firefox Profiler and DevTools find the figures of `prof report`. Each format's rules are also
checked here, under every filter, since its readers let much pass."""

import json
import tempfile
from collections import Counter, defaultdict
from itertools import accumulate
from pathlib import Path

from exporting import ODD, ODD_FUNCTION, POOL, Exporting, measured, medley, npm_file, report
from harness import wait_for
from program import HERE

MS, US = 1_000_000, 1000


def lengths(*options):
    """The count and the total of all that the program timed, by name."""
    rows = (row for key in ("zones", "frames", "tracks") for row in report(*options)[key] or [])
    return {row["name"]: (row["count"], row["total_ns"]) for row in rows}


def sum_lengths(slices):
    """Of (lane, name, start, end). As in the report, a zone inside one of its name adds no time."""
    sums, ends = defaultdict(lambda: (0, 0)), Counter()
    for lane, name, start, end in slices:
        count, total = sums[name]
        sums[name] = count + 1, total + (end - start) * (start >= ends[lane, name])
        ends[lane, name] = max(ends[lane, name], end)
    return dict(sums)


def metric_of(title):
    return title.split()[0].rstrip(",")


class Firefox(Exporting):
    def assert_table(self, table, **targets):
        """Its columns have one length, and those named point into their tables."""
        columns = {key: cells for key, cells in table.items() if isinstance(cells, list)}
        self.assertEqual({len(cells) for cells in columns.values()}, {table["length"]})
        for key, count in targets.items():
            self.assertLessEqual(set(columns[key]), set(range(count)), key)

    def load(self, *options):
        profile = self.export_json("run.firefox.json", *options)
        shared = profile["shared"]
        strings = len(shared["stringArray"])
        size = {key: table["length"] for key, table in shared.items() if key != "stringArray"}
        self.assert_table(shared["resourceTable"], name=strings, lib=len(profile["libs"]))
        self.assert_table(shared["funcTable"], name=strings, resource=size["resourceTable"])
        self.assert_table(shared["frameTable"], func=size["funcTable"])
        self.assert_table(shared["stackTable"], frame=size["frameTable"])
        for row, prefix in enumerate(shared["stackTable"]["prefix"]):
            self.assertTrue(prefix is None or prefix < row)
        for thread in profile["threads"]:
            self.assert_table(thread["markers"], name=strings)
            for key in thread.keys() & {"samples", "nativeAllocations"}:
                self.assert_table(thread[key], stack=size["stackTable"])
                self.assertEqual(thread[key]["time"], sorted(thread[key]["time"]))
        mains = [thread["pid"] for thread in profile["threads"] if thread["isMainThread"]]
        self.assertCountEqual(mains, {thread["pid"] for thread in profile["threads"]})
        return profile

    def test_the_threads_add_up_to_every_total(self):
        def check(*only):
            totals, allocated, waited = Counter(), 0, 0
            for thread in self.load(*only)["threads"]:
                samples, name = thread["samples"], metric_of(thread["name"])
                scale = MS if samples["weightType"] == "tracing-ms" else 1
                metric = name if name in report()["totals"] else "cpu"
                totals[metric] += sum(round(weight * scale) for weight in samples["weight"])
                allocated += sum(thread.get("nativeAllocations", {}).get("weight", []))
                waited += sum(data.get("waited", 0) for data in thread["markers"]["data"])
            self.assertEqual(dict(totals), measured(*only))
            self.assertEqual((allocated, waited), (totals["alloc-bytes"], totals["wait"]))

        self.for_each_filter(check)

    def test_the_heap_counters_reach_each_peak_and_end_at_zero(self):
        counters = self.load()["counters"]
        pools = [each["samples"]["count"] for each in counters if each["name"] == "pool " + POOL]
        self.assertEqual(max(accumulate(pools[0])), 1500)
        counters = [counter for counter in counters if counter["name"] == "heap"]
        curves = [list(accumulate(counter["samples"]["count"])) for counter in counters]
        peaks = [part["totals"]["peak-bytes"] for part in (*report()["processes"], report())]
        self.assertEqual([(max(curve), curve[-1]) for curve in curves], [(p, 0) for p in peaks])

    def test_each_reading_of_rss_lasts_until_the_next(self):
        markers = self.load()["threads"][0]["markers"]
        rows = [row for row, data in enumerate(markers["data"]) if data["type"] == "rss"]
        starts, ends = ([markers[key][row] for row in rows] for key in ("startTime", "endTime"))
        self.assertEqual((ends[:-1], {markers["phase"][row] for row in rows}), (starts[1:], {1}))

    def test_a_pause_is_a_marker_of_the_whole_run(self):
        profile = self.load()
        markers = next(each for each in profile["threads"] if each["name"] == "Whole run")[
            "markers"
        ]
        row = markers["name"].index(profile["shared"]["stringArray"].index("recording paused"))
        length = markers["endTime"][row] - markers["startTime"][row]
        self.assertEqual(
            (markers["phase"][row], round(length * MS)), (1, report()["coverage"]["paused_ns"])
        )

    def test_the_real_reader_agrees(self):
        cli = npm_file("@firefox-devtools/profiler-cli/dist/profiler-cli.js")
        # It holds a socket, whose path must be short.
        sessions = self.enterContext(tempfile.TemporaryDirectory(prefix="prof-"))
        env = {"PROFILER_CLI_SESSION_DIR": sessions, "HOME": sessions}

        def command(words):
            return "node", cli, *words.split(), "--session", "test", "--json"

        def ask(words):
            return json.loads(self.consume(*command(words), env=env))

        # `load` gives the daemon half a second to start, which a busy machine misses.
        path = self.export("run.firefox.json.gz", "--metric", "allocs")
        self.start("node", cli, "--daemon", path, "--session", "test", env=env)
        # The daemon listens before it records its session, and a client must not come between.
        record = Path(sessions, "test.json")
        wait_for(lambda: record.exists() and record.read_text().strip().endswith("}"), "a session")
        wait_for(lambda: not self.execute(*command("profile info"), env=env).status, "the reader")
        functions = {row["name"]: row for row in ask("thread functions --limit 0")["functions"]}
        self.assertEqual(
            sum(row["selfSamples"] for row in functions.values()), measured()["allocs"]
        )
        self.assertEqual(functions[ODD_FUNCTION]["selfSamples"], 40)
        self.assertEqual(functions["ping"]["totalSamples"], 32)

        main = report()["processes"][0]["threads"][0]["totals"]
        for strategy, total in ("timing", main["cpu"] / MS), (
            "native-allocations",
            main["alloc-bytes"],
        ):
            rows = ask(f"thread functions --thread t-0 --limit 0 --strategy {strategy}")
            self.assertAlmostEqual(sum(row["selfSamples"] for row in rows["functions"]), total)
        markers = {row["markerName"]: row for row in ask("thread markers --thread t-0")["byType"]}
        counts = {"hoard": 1, "marker": 2, "depth": 3, "job": 1, "request": 1}
        self.assertEqual({name: markers[name]["count"] for name in counts}, counts)
        self.assertAlmostEqual(markers["hoard"]["durationStats"]["max"], lengths()["hoard"][1] / MS)


class Chrome(Exporting):
    def events(self, *options, **more):
        events = self.export_json("run.trace.json", *options, **more)["traceEvents"]
        for event in events:
            self.assertLessEqual({"ph", "name", "cat", "pid", "tid", "ts", "args"}, event.keys())
        return events

    def slices(self, events):
        """Perfetto drops those of one thread that do not nest."""
        slices, open_ends = [], defaultdict(list)
        for event in sorted((e for e in events if e["ph"] == "X"), key=lambda e: e["ts"]):
            start, ends = round(event["ts"] * US), open_ends[event["tid"]]
            end = start + round(event["dur"] * US)
            while ends and ends[-1] <= start:
                ends.pop()
            self.assertLessEqual(end, min(ends, default=end))
            ends.append(end)
            if event["cat"] != "flow":
                slices.append((event["tid"], event["name"], start, end))
        return slices

    def test_slices_nest_in_the_window_and_waits_add_up(self):
        def check(*only):
            events, window = self.events(*only), report(*only)["window"]
            for _, _, start, end in self.slices(events):
                self.assertTrue(
                    window["samples_from_ns"] <= start <= end <= window["samples_to_ns"]
                )
            waited = sum(event["args"].get("waited_ns", 0) for event in events)
            self.assertEqual(waited, measured(*only)["wait"])
            phases = Counter(event["ph"] for event in events)
            self.assertEqual(phases["b"], phases["e"])
            self.assertTrue(phases["s"] or not phases["t"] + phases["f"])

        self.for_each_filter(check)

    def test_it_has_all_that_the_program_said(self):
        events = self.events()
        self.assertEqual(sum_lengths(self.slices(events)), lengths())
        arguments = defaultdict(list)
        for event in events:
            arguments[event["ph"], event["name"]].append(event["args"])
        self.assertEqual(arguments["X", "z" + ODD], [{"text": "t" + ODD, "value": -5}])
        self.assertEqual(arguments["b", "request"], [{"id": str(2**64 - 1)}])
        self.assertEqual(arguments["C", "depth"], [{"value": value} for value in (1.5, 3, 4.5)])
        heaps = [point["bytes"] for point in arguments["C", "heap"]]
        self.assertEqual(max(heaps), measured()["peak-bytes"])
        self.assertEqual(max(point["bytes"] for point in arguments["C", "pool " + POOL]), 1500)
        readings = {reading["bytes"] for reading in report()["memory"]["rss"]}
        self.assertEqual({point["bytes"] for point in arguments["C", "RSS"]} | {0}, readings | {0})

    def test_a_heap_that_was_not_measured_has_no_curve(self):
        names = {event["name"] for event in self.events(capture=medley("--heap=off"))}
        self.assertEqual(names & {"heap", "hoard"}, {"hoard"})

    def test_devtools_agrees(self):
        npm_file("@paulirish/trace_engine")
        found = json.loads(self.consume("node", HERE / "devtools.mjs", self.export("a.trace.json")))
        self.assertLessEqual({"w" + ODD, "strand", "track gpu"}, set(found["threads"]))
        names = Counter(entry["name"] for entry in found["entries"] if entry["cat"])
        expected = {name: count for name, (count, _) in lengths().items()} | {"m" + ODD: 1}
        self.assertEqual({name: names[name] for name in expected}, expected)
        self.assertEqual([len({point["tid"] for point in flow}) for flow in found["flows"]], [3])
        timings = {timing["name"]: timing["dur"] for timing in found["timings"]}
        self.assertAlmostEqual(timings["request"] * US, report()["spans"][0]["total_ns"], delta=1)
        sampled = report()["coverage"]["cpu"]["sampled"]
        self.assertAlmostEqual(found["busy"] * US, sampled, delta=sampled * 0.3)
        self.assertAlmostEqual(
            timings["recording paused"] * US, report()["coverage"]["paused_ns"], delta=1
        )


class Speedscope(Exporting):
    def replay(self, lane, events, frames):
        """Time never goes back, and each closes the innermost that is open."""
        slices, opened = [], []
        self.assertEqual(events, sorted(events, key=lambda event: event["at"]))
        for event in events:
            name = frames[event["frame"]]["name"]
            if event["type"] == "O":
                opened.append([lane, name, event["at"]])
                slices.append(opened[-1])
            else:
                self.assertEqual(opened[-1][1], name)
                opened.pop().append(event["at"])
        self.assertEqual(opened, [])
        return slices

    def test_the_profiles_add_up_to_every_total(self):
        def check(*only):
            file, totals, slices = self.export_json("run.speedscope.json", *only), Counter(), []
            frames = file["shared"]["frames"]
            for profile in file["profiles"]:
                if profile["type"] == "evented":
                    slices += self.replay(profile["name"], profile["events"], frames)
                    continue
                self.assertEqual(len(profile["samples"]), len(profile["weights"]))
                self.assertLess(max(map(max, profile["samples"]), default=-1), len(frames))
                is_thread = "(pid " in profile["name"]
                totals["threads" if is_thread else metric_of(profile["name"])] += sum(
                    profile["weights"]
                )
            self.assertEqual(totals.pop("threads", 0), totals["cpu"])
            self.assertEqual(dict(totals), measured(*only))
            if not only:
                self.assertEqual(sum_lengths(slices), lengths())

        self.for_each_filter(check)

    def test_its_stacks_are_the_folded_ones(self):
        options = (
            "--metric",
            "wall",
            "--process-frames",
            "--process",
            "medley",
            "--ignore",
            "worker",
        )
        file = self.export_json("run.speedscope.json", *options)
        names, first = [frame["name"] for frame in file["shared"]["frames"]], file["profiles"][0]
        stacks = Counter()
        for sample, weight in zip(first["samples"], first["weights"]):
            stacks[";".join(names[frame] for frame in sample)] += weight
        self.assertEqual(dict(stacks), dict(medley().folded(*options[1:])))
