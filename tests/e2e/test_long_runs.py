"""Snapshots, --keep and rotation give the figures that one whole capture of the run would."""

import json
import os
import shutil
import signal
import time

from harness import (
    PROF,
    PROF_RUN,
    PROFD,
    Capture,
    EndToEnd,
    in_shell,
    read_until,
    require,
    wait_for,
)
from program import build, steps

COUNTS = "allocs", "alloc-bytes", "temp-allocs"
LEVELS = "live-allocs", "live-bytes"
SITES = "scratch", "remember", "spike", "lose", "borrow", "child"
KEEP_BYTES = 128 << 10


def by_site(report, metrics):
    """Without libc's own blocks, which depend on when a thread's stack can be used again."""
    return {
        site["function"]: [site["totals"][metric] for metric in metrics]
        for site in report["sites"] or []
        if site["function"] in SITES
    }


class LongRun(EndToEnd):
    def serve(self, *options):
        """Starts programs/evergreen.c."""
        self.host = self.start(PROF_RUN, "-q", *options, build("programs/evergreen.c").path)
        self.pid, self.rounds = int(self.host.read_line()), 0

    def tell(self, line):
        self.host.stdin.write(f"{line}\n".encode())
        self.assertEqual(self.host.read_line(), "done")
        self.rounds += line if isinstance(line, int) else 0

    def snapshot(self, name="snapshot.prof"):
        self.assert_ended(self.execute(PROF, "snapshot", "-qo", name, "--pid", self.pid), 0, "")
        return Capture(self.folder / name)

    def record_whole(self, *options):
        """The same rounds again, in a capture that keeps everything."""
        program = build("programs/evergreen.c").path
        command = PROF_RUN, "-qo", "whole.prof", *options, program
        self.assertEqual(self.execute(*command, stdin=f"{self.rounds}\n").status, 0)
        return Capture(self.folder / "whole.prof")

    def assert_cpu_adds_up(self, report):
        charged = sum(each["user_ns"] + each["system_ns"] for each in report["processes"])
        self.assertEqual(charged, report["totals"]["cpu"] + report["coverage"]["cpu"]["profiler"])


class Snapshots(LongRun):
    def test_a_snapshot_is_whole_and_leaves_the_recording_as_it_was(self):
        self.serve("-o", self.capture.path)
        self.tell(11)
        first = self.snapshot("first.prof")
        self.tell(30)
        second, report = self.snapshot("second.prof"), first.json()
        self.assertEqual(
            (report["complete"], report["running"], report["exit"]), (True, True, None)
        )
        self.assertEqual(by_site(report, ["allocs", "live-allocs"])["remember"], [11, 11])
        self.assertEqual(first.figure("live-allocs", "remember", "--pool", "slab"), 11)
        zones = {zone["name"]: zone["count"] for zone in report["zones"]}
        self.assertEqual(zones, {"serve": 1, "round": 11, "remember": 11})
        self.assert_cpu_adds_up(report)
        self.assertEqual(first.path.stat().st_mode & 0o777, 0o600)
        diff = self.execute(PROF, "diff", "--metric", "live-allocs", first.path, second.path)
        self.assertRegex(diff.stdout, r"\+30 .* remember ")
        self.assertEqual(diff.stdout.count("   recorded "), 2)
        self.assertFalse(self.capture.json()["complete"])
        self.assert_ended(self.host.finish(), 0, "")
        report, metrics = self.capture.json(), COUNTS + LEVELS
        self.assertEqual(by_site(report, metrics), by_site(self.record_whole().json(), metrics))
        self.assertEqual((report["complete"], report["running"]), (True, False))
        self.assertEqual([z["count"] for z in report["zones"] if z["name"] == "serve"], [1])
        self.assert_cpu_adds_up(report)

    def test_an_open_span_is_in_a_snapshot_and_goes_on(self):
        self.serve("-o", self.capture.path)
        self.tell("begin")
        (early,) = self.snapshot().json()["spans"]
        self.tell("end")
        self.assert_ended(self.host.finish(), 0, "")
        (late,) = self.capture.json()["spans"]
        self.assertEqual([(s["count"], s["unfinished"]) for s in (early, late)], [(1, 1), (1, 0)])
        self.assertLess(early["total_ns"], late["total_ns"])

    def test_a_merge_does_not_get_a_snapshot_past_the_gate(self):
        self.serve()
        self.execute(PROF, "merge", "-o", "merged.prof", self.snapshot().path)
        outcome = self.execute(PROF, "check", "--max", "allocs=1G", "merged.prof")
        self.assertEqual(outcome.status, 2, outcome.stdout)
        self.assert_one_line(outcome.stderr, "only part of a run")

    def test_a_snapshot_that_cannot_be_had_spoils_nothing(self):
        self.serve("-o", self.capture.path)
        for path, problem in ("none/a.prof", "cannot write"), ("run.prof", "a run is writing it"):
            outcome = self.execute(PROF, "snapshot", "-o", path, "--pid", self.pid)
            self.assert_refused(outcome, 2, problem)
        self.assertIn("saved", self.execute(PROF, "snapshot", "--pid", self.pid).stderr)
        self.assertEqual(self.files(), ["run.prof", f"snapshot.{self.pid}.1.prof"])
        self.host.finish()
        self.assertTrue(self.capture.json()["complete"])

    def test_redis_holds_what_it_says_it_does(self):
        require("redis-check-rdb")
        # Debian's redis-server package is this link, and a service that nobody has asked for.
        (self.folder / "redis-server").symlink_to(shutil.which("redis-check-rdb"))
        server = "./redis-server --port 0 --unixsocket redis.sock --enable-debug-command local"
        self.pid = self.start(*self.profiled, *server.split()).pid

        def ask(*words):
            return self.execute("redis-cli", "-s", "redis.sock", *words).stdout

        def measure(name):
            used = dict(line.partition(":")[::2] for line in ask("info", "memory").split())
            return int(used["used_memory"]), self.snapshot(name)

        wait_for(lambda: "PONG" in ask("ping"), "redis to listen")
        before, _ = measure("empty.prof")
        ask("debug", "populate", 50000, "key", 100)
        after, full = measure("full.prof")
        live, blocks = (full.figure(metric, "debugCommand") for metric in reversed(LEVELS))
        self.assertGreaterEqual(blocks, 3 * 50000)
        # jemalloc rounds blocks of these sizes up to a multiple of 16.
        self.assertTrue(live <= after - before < live + 16 * blocks, (live, after - before))


class Keep(LongRun):
    def run_until_folded(self):
        def has_folded():
            self.tell(24)
            time.sleep(0.1)
            processes = self.snapshot().json()["processes"]
            return any(process["count"] > 1 for process in processes)

        wait_for(has_folded, "ended processes to be folded")
        self.tell(48)

    def test_totals_peaks_and_leaks_outlast_their_history(self):
        self.serve("-o", self.capture.path, f"--keep={KEEP_BYTES}", "--leaks=on")
        self.run_until_folded()
        self.assert_ended(self.host.finish(), 0, "")
        whole, report = self.record_whole("--leaks=on"), self.capture.json()
        metrics = *COUNTS, *LEVELS, "peak-bytes"
        for options in [], ["--pool", "slab"], ["--thread", "odd"], ["--zone", "remember"]:
            kept, expected = (by_site(c.json(*options), metrics) for c in (self.capture, whole))
            self.assertEqual(kept, expected, options)
            self.assertIn("remember", kept)
        self.assertEqual(self.capture.figure("leaked-allocs", "lose"), (self.rounds + 9) // 10)
        self.assertEqual(sum(each["count"] for each in report["processes"]), 1 + self.rounds // 8)
        threads = [thread for thread in report["processes"][0]["threads"] if thread["name"]]
        self.assertEqual(sum(thread["count"] for thread in threads), 1 + self.rounds)
        self.assertEqual([counter["name"] for counter in report["counters"]], ["limit"])
        self.assertIn("none in the kept history", self.capture.ask("report", "--markers"))
        zones = {zone["name"]: zone["count"] for zone in report["zones"]}
        self.assertEqual(zones, {"serve": 1, "round": self.rounds, "remember": self.rounds})
        self.assertTrue(report["complete"])
        self.assert_cpu_adds_up(report)
        self.assertEqual(self.files(), ["run.prof", "snapshot.prof", "whole.prof"])
        self.check_readers(report, whole)

    def check_readers(self, report, whole):
        """None may draw the dropped time as if nothing had happened in it."""
        from_ns = report["history"]["from_ns"]
        self.assertGreater(from_ns, 0)
        self.assertGreaterEqual(report["timeline"][0]["from_ns"], from_ns)
        self.assertEqual(report["activity"][0]["from_ns"], from_ns)
        self.assertIn("History is kept from", self.capture.ask("report"))
        for option in "--from", "--to", "--at":
            outcome = self.execute(PROF, "report", option, "1ms", self.capture.path)
            self.assert_refused(outcome, 2, "history was dropped")
        for name in "massif", "chrome", "firefox":
            self.assertIn("History is kept from", self.capture.ask("export", "--format", name))
        events = json.loads(self.capture.ask("export", "--format", "chrome"))["traceEvents"]
        levels = [e["ts"] for e in events if e["ph"] == "C" and "heap" in e["name"].lower()]
        self.assertGreaterEqual(min(levels), from_ns // 1000)
        self.assert_refused(self.execute(PROF, "baseline", "run.prof"), 2, "without --keep")
        self.execute(PROF, "merge", "-o", "both.prof", whole.path, self.capture.path)
        self.assertGreater(Capture(self.folder / "both.prof").json()["history"]["from_ns"], from_ns)

    def test_fibers_that_have_ended_are_folded_like_threads(self):
        self.serve("-o", self.capture.path, "--keep=64K")
        visits = []

        def fibers_of(capture):
            return [each for each in capture.json()["processes"][0]["threads"] if each["fiber"]]

        def has_folded():
            visits.append(self.tell("visit"))
            time.sleep(0.2)
            return any(fiber["count"] > 1 for fiber in fibers_of(self.snapshot()))

        wait_for(has_folded, "ended fibers to be folded")
        self.tell("visit")
        self.assert_ended(self.host.finish(), 0, "")
        fibers, count = fibers_of(self.capture), 2000 * (len(visits) + 1)
        self.assertEqual(sum(fiber["count"] for fiber in fibers), count)
        self.assertEqual(sum(fiber["totals"]["allocs"] for fiber in fibers), count)
        self.assertEqual(self.capture.figure("live-bytes", "visit"), 24)

    def test_a_killed_program_leaves_its_totals_and_newest_history(self):
        self.serve("-o", self.capture.path, "--keep=64K", "--heap=sampled", "--sample-bytes=1")
        self.tell(400)
        os.kill(self.pid, signal.SIGKILL)
        self.host.finish()
        report = self.capture.json()
        self.assertEqual((report["complete"], report["exit"]["signal"]), (True, 9))
        self.assertGreater(report["history"]["from_ns"], 0)
        self.assertEqual(by_site(report, ["allocs", "peak-bytes"])["spike"], [500, 2000000])

    def tick(self, count, due_bytes):
        """Each adds some 10 KB of history, which the collector has read once it sets the marker."""
        for _ in range(count):
            self.tell("tick")
            self.execute(PROF, "mark", "--pid", self.pid, "tick")
            wait_for(lambda: self.capture.path.stat().st_size < due_bytes, "a replacement")

    def test_a_busy_program_keeps_its_newest_history(self):
        self.serve("-o", self.capture.path, f"--keep={KEEP_BYTES}")
        self.tick(40, KEEP_BYTES * 7 // 8)
        self.assert_ended(self.host.finish(), 0, "")
        (kept,) = self.capture.json()["markers"]
        self.assertTrue(2 <= kept["count"] < 20, kept)
        self.assertLessEqual(self.capture.path.stat().st_size, KEEP_BYTES)

    def test_a_limit_on_file_sizes_costs_only_history(self):
        limited = in_shell('ulimit -f 2048; exec "$@"')
        program = build("programs/evergreen.c").path
        self.host = self.start(*limited, PROF_RUN, "-o", self.capture.path, program)
        self.pid, self.rounds = int(self.host.read_line()), 0
        self.tick(150, 512 << 10)
        self.assertIn("half of what ulimit -f allows", self.host.finish().stderr)
        report = self.capture.json()
        self.assertEqual((report["complete"], report["history"]["cause"]), (True, "limit"))
        self.assertEqual([each["count"] for each in report["counters"]], [1, 150000])

    def test_a_disk_that_fills_up_costs_only_history(self):
        os.mkdir(self.folder / "disk")
        script = 'mount -t tmpfs -o size=2m none disk && "$@" && cp disk/run.prof .'
        program = build("programs/evergreen.c").path
        wrapper = *self.unshared("--mount"), *in_shell(script)
        self.host = self.start(*wrapper, PROF_RUN, "-o", "disk/run.prof", "--waits=off", program)
        self.pid, self.rounds = int(self.host.read_line()), 0
        os.set_blocking(self.host.stderr.fileno(), False)
        said = wait_for(lambda: self.tell(100) or self.host.stderr.read(), "a warning")
        self.assertIn(b"disk is nearly full", said)
        self.assertEqual(self.host.finish().status, 0)
        report = self.capture.json()
        self.assertEqual((report["complete"], report["history"]["cause"]), (True, "disk"))
        self.assertEqual(by_site(report, ["allocs"])["remember"], [self.rounds])

    def test_bad_sizes_and_outputs_are_refused(self):
        for size in "0", "1K", "-1M", "32X", "2T", "":
            outcome = self.execute(PROF_RUN, f"--keep={size}", *steps("pid"))
            self.assert_refused(outcome, 125, "--keep")
        outcome = self.execute(PROF_RUN, "--keep=1M", "-o", "/dev/null", *steps("pid"))
        self.assert_refused(outcome, 125, "no regular file")


class Rotation(LongRun):
    def periods(self):
        return [Capture(path) for path in (self.folder / "captures").glob("*.prof")]

    def await_periods(self, count):
        count += len(self.periods())
        wait_for(lambda: len(self.periods()) >= count, "the next periods")

    def start_daemon(self, *options):
        daemon = self.start(PROFD, "--socket", "prof.sock", "--dir", "captures", *options)
        read_until(daemon.stderr, "\n")

    def test_a_stream_takes_its_limits_from_profd(self):
        self.start_daemon("--rotate=200ms", "--keep=64K")
        self.serve("--socket", "prof.sock", "--transport=stream")
        self.tell(20)
        self.await_periods(2)
        self.tell(20)
        self.assert_ended(self.host.finish(), 0, "")
        wait_for(lambda: any(each.json()["exit"] for each in self.periods()), "the last period")
        reports = [period.json() for period in self.periods()]
        self.assertEqual({each["history"]["keep_bytes"] for each in reports}, {64 << 10})
        self.assertTrue(all(each["complete"] for each in reports))
        self.assertEqual(sum(by_site(r, ["allocs"]).get("remember", [0])[0] for r in reports), 40)

    def test_what_spans_periods_counts_once_with_its_whole_length(self):
        self.start_daemon("--rotate=200ms")
        self.serve("--socket", "prof.sock")
        before_ns = time.monotonic_ns()
        self.tell("begin")
        begun_ns = time.monotonic_ns()
        self.await_periods(2)
        least_ns = time.monotonic_ns() - begun_ns
        self.tell("end")
        most_ns = time.monotonic_ns() - before_ns
        self.assert_ended(self.host.finish(), 0, "")
        wait_for(lambda: any(each.json()["exit"] for each in self.periods()), "the last period")
        reports = [period.json() for period in self.periods()]
        for kind in "frames", "spans", "flows":
            ((report, row),) = ((r, row) for r in reports for row in r[kind] if row["count"])
            self.assertEqual((row["count"], row["median_ns"]), (1, row["worst_ns"]), kind)
            self.assertTrue(0.99 * least_ns < row["worst_ns"] < 1.01 * most_ns, kind)
            self.assertLessEqual(row["total_ns"], report["duration_ns"], kind)
            self.assertLess(row["total_ns"], row["worst_ns"], kind)

    def test_what_ended_in_an_earlier_period_is_not_counted_again(self):
        self.start_daemon("--rotate=200ms", "--keep=64K")
        self.serve("--socket", "prof.sock")
        self.tell("visit")

        def counts():
            report = self.snapshot().json()
            return [each["count"] for each in report["processes"][0]["threads"] if each["fiber"]]

        # The last fiber's block is still live, so it stays listed.
        wait_for(lambda: set(counts()) == {0}, "a period without fibers of its own")

    def test_periods_add_up_to_the_run(self):
        self.start_daemon("--rotate=200ms")
        self.serve("--socket", "prof.sock", "--leaks=on", "--heap=exact")
        for line in 41, "pause", "resume", 40:
            self.tell(line)
            self.await_periods(2)
        self.assert_ended(self.host.finish(), 0, "")
        periods, whole = sorted(self.periods(), key=lambda each: each.path), self.record_whole()
        reports = [period.json() for period in periods]
        self.assertEqual([each["period"] for each in reports], list(range(1, len(reports) + 1)))
        self.assertTrue(all(each["complete"] for each in reports))
        for site, expected in by_site(whole.json(), COUNTS).items():
            parts = [by_site(each, COUNTS).get(site, [0, 0, 0]) for each in reports]
            self.assertEqual([sum(column) for column in zip(*parts)], expected, site)
        for pool in [], ["--pool", "slab"]:
            options = "--metric", "live-bytes", *pool
            last, expected = (by_site(c.json(*options), LEVELS) for c in (periods[-1], whole))
            self.assertEqual(last["remember"], expected["remember"])
        self.assertEqual(periods[-1].figure("peak-bytes", "spike"), 0)
        # A round that is open at a border counts in both periods.
        zones = [zone for each in reports for zone in each["zones"] if zone["name"] == "round"]
        self.assertEqual(sum(zone["count"] - zone["unfinished"] for zone in zones), 81)
        levels = [(each["counters"][0]["count"], each["counters"][0]["last"]) for each in reports]
        self.assertEqual(levels, [(1, 7)] + [(0, 7)] * (len(reports) - 1))
        paused = [each["coverage"]["paused_ns"] / each["duration_ns"] for each in reports]
        self.assertEqual((paused[0], round(max(paused), 2), paused[-1]), (0, 1, 0))
        self.assertEqual(reports[-1]["coverage"]["pauses"], [])
        self.assertEqual(sum(len(each["processes"]) - 1 for each in reports), 81 // 8)
        for each in reports:
            if each["totals"]["cpu"] is not None:  # as in a period that was all paused
                self.assert_cpu_adds_up(each)
        diff = self.execute(PROF, "diff", "--pool", "slab", periods[0].path, periods[-1].path)
        self.assertRegex(diff.stdout, r"\n +Only: --pool slab\n +Period 1 of the run")
        merge = self.execute(PROF, "merge", "-o", "all.prof", periods[0].path, periods[1].path)
        self.assert_refused(merge, 2, "periods of one run")
