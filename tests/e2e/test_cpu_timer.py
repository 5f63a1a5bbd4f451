"""Where perf is refused, CPU timers tell where the time went, and own up to what they missed."""

import re

from harness import EndToEnd
from program import build

MS = 1_000_000


class TimerTest(EndToEnd):
    def profile(self, *command, options=(), **settings):
        """Returns what the command printed."""
        self.profiled[1:1] = ["--cpu=timer", *options]
        outcome = self.execute(*self.profiled, *command, **settings)
        if outcome.status == 77:
            self.skipTest(outcome.stdout)
        self.assertEqual(outcome.status, 0, outcome)
        return outcome.stdout

    def spend(self, *ways, options=()):
        return self.profile(build("programs/spend.c").path, *ways, options=options)

    def cpu(self):
        cpu = self.capture.json()["coverage"]["cpu"]
        self.assertEqual(cpu["source"], "timer")
        self.assertEqual(cpu["sampled"] + cpu["unsampled"] + cpu["profiler"], cpu["charged"])
        return cpu

    def assert_near(self, found, expected, error=0.25):
        self.assertAlmostEqual(found, expected, delta=error * expected)

    def assert_split(self, error=0.25):
        self.assert_near(self.capture.figure("cpu", "main;split;longer"), 600 * MS, error)
        self.assert_near(self.capture.figure("cpu", "main;split;shorter"), 200 * MS, error)
        self.assert_near(self.cpu()["sampled"], 800 * MS, error)


class Fallback(TimerTest):
    def check_refusal(self, refusal, wrapper):
        deny_perf, spend = build("programs/deny_perf.c").path, build("programs/spend.c").path
        self.assert_ended(self.execute(deny_perf, refusal, *wrapper, spend, "split"))
        self.assert_split()
        self.assertEqual(self.capture.gaps(), [])

    def test_it_takes_over_where_perf_is_forbidden(self):
        self.check_refusal("eperm", self.profiled)

    def test_it_takes_over_where_perf_is_missing(self):
        self.check_refusal("enosys", self.profiled)

    def test_it_takes_over_when_preloaded(self):
        self.check_refusal("eperm", self.preloaded)

    def test_it_needs_no_heap_profile(self):
        self.spend("split", options=["--heap=off"])
        self.assert_split()

    def test_there_is_no_timer_unless_it_samples(self):
        self.assertEqual(self.spend("count_timers"), "1\nok\n")
        command = build("programs/spend.c").path, "count_timers"
        self.assert_ended(self.execute(*self.preloaded, "PROF_CPU=off", *command), 0, "0\nok\n")

    def test_a_confined_process_says_that_it_goes_unsampled(self):
        self.profile(build("hosts/timer_seccomp.c").path)
        self.assertEqual(self.capture.gaps(), ["no-timer"])


class Weights(TimerTest):
    def test_short_threads_get_their_share_and_leave_no_timers(self):
        ticked, timers, _ = self.spend("short_threads", "count_timers").split()
        self.assertLess(int(timers), 100)
        self.assert_near(self.capture.figure("cpu", "briefly"), int(ticked))

    def test_short_stretches_between_blocks_get_their_share_and_no_more(self):
        ticked = int(self.spend("blocks_often").split()[0])
        self.assert_near(self.capture.figure("cpu", "blocks_often;briefly"), ticked)
        self.assert_near(self.cpu()["unsampled"], 1800 * MS - ticked)

    def test_blocked_time_is_unsampled_and_not_the_unblocking_calls(self):
        self.spend("blocks_long")
        self.assertLess(self.cpu()["sampled"] + self.cpu()["profiler"], 35 * MS)
        self.assertGreater(self.cpu()["unsampled"], 565 * MS)

    def test_a_long_system_call_is_its_callers_time(self):
        self.spend("in_kernel")
        self.assertGreater(self.capture.figure("cpu", "in_kernel;mmap"), self.cpu()["charged"] / 5)
        self.assertLess(self.cpu()["unsampled"], self.cpu()["charged"] / 8)

    def test_threads_that_bypass_pthread_create_are_sampled(self):
        self.spend("other_threads")
        self.assert_near(self.capture.figure("cpu", "in_c11_thread;shorter"), 200 * MS)
        self.assert_near(self.capture.figure("cpu", "in_libcs_thread;shorter"), 200 * MS)

    def test_tracking_the_heap_is_the_profilers_time_and_the_allocator_the_hosts(self):
        self.spend("allocating")
        cpu = self.cpu()
        self.assertGreater(cpu["profiler"], 0.1 * cpu["charged"])
        self.assertGreater(self.capture.figure("cpu", "main;allocating"), 0.1 * cpu["charged"])
        self.assertLess(cpu["unsampled"], 0.2 * cpu["charged"])
        ours = r"heap_|writer_|memo_|ring_|handle_tick|sample_"
        self.assertEqual([s for s, _ in self.capture.folded("cpu") if re.search(ours, s)], [])
