"""Waits for locks go to the waiter and to the holder, and agree with what the program measures."""

import re
import shutil
import signal
from collections import Counter

from harness import Capture, EndToEnd, require, run, wait_for
from program import build

MS = 1_000_000


def contend(ways, variant="contend"):
    return [build("programs/contend.cc").folder / variant, *ways.split()]


class Locks(EndToEnd):
    def totals(self, capture=None):
        totals = (capture or self.capture).json()["totals"]
        return totals["lock-wait"], totals["lock-hold"]

    def assert_as_measured(self, *command):
        outcome = self.execute(*command)
        self.assertEqual(outcome.status, 0, outcome)
        truth = Counter()
        for metric, function, ns in map(str.split, outcome.stdout.splitlines()):
            truth[metric, function] += int(ns)
        self.assertTrue(truth)
        for key, ns in truth.items():
            figure = self.capture.figure(*key)
            self.assertAlmostEqual(figure / MS, ns / MS, delta=0.1 * ns / MS, msg=key)
        self.assertEqual(*self.totals())

    def check(self, ways):
        self.assert_as_measured(*self.profiled, *contend(ways))

    def test_each_kind_of_mutex(self):
        self.check("mutex timed clocked checking adaptive robust inheriting c11 timed_c11")

    def test_each_way_to_take_an_rwlock(self):
        self.check("read timed_read clocked_read write timed_write clocked_write")

    def test_the_locks_of_the_cxx_library(self):
        self.check("std_mutex std_timed std_shared")
        for metric, verb in ("lock-wait", "wait"), ("lock-hold", "hold"):
            ranked = self.capture.json("--metric", metric)["functions"]
            owners = {row["function"].partition("(")[0] for row in ranked if row["self"]}
            self.assertEqual(owners, {f"{verb}_std_{way}" for way in ("mutex", "timed", "shared")})

    def test_a_holder_that_lets_go_by_waiting_for_a_condition(self):
        self.check("condition timed_condition clocked_condition c11_condition")

    def test_a_wait_that_times_out_counts_and_finds_its_holder(self):
        self.check("timeout")

    def test_only_the_outermost_unlock_of_a_recursive_mutex_releases_it(self):
        self.check("recursive")
        self.assertEqual(self.capture.figure("lock-hold", "leave_inner"), 0)

    def test_the_reader_that_keeps_a_writer_out_is_blamed_and_not_those_that_pass(self):
        self.check("readers")

    def test_a_wait_is_split_among_its_holders(self):
        self.check("crowd")

    def test_a_lock_that_two_processes_have_at_different_addresses(self):
        self.check("processes")

    def test_a_jump_or_a_cancellation_ends_a_wait(self):
        self.check("escapes")

    def test_it_takes_neither_the_heap_nor_perf_nor_a_wrapper(self):
        for options, variant in (
            (["--heap=off", "--cpu=off"], "contend"),
            (["--cpu=timer"], "own-malloc"),
        ):
            self.assert_as_measured(*self.profiled[:-1], *options, *contend("mutex", variant))
        self.assert_as_measured(*self.preloaded, *contend("mutex"))

    def test_an_error_is_no_wait(self):
        self.assert_ended(self.execute(*self.profiled, *contend("errors")), stdout="")
        self.assertEqual(self.totals(), (0, 0))

    def test_without_waits_it_is_not_measured(self):
        outcome = self.execute(*self.profiled[:-1], "--waits=off", *contend("mutex"))
        self.assertEqual((outcome.status, self.totals()), (0, (None, None)))
        self.assertEqual(self.capture.gaps(), [])

    def test_the_capture_does_not_grow_with_the_number_of_waits(self):
        self.assert_ended(self.execute(*self.profiled[:-1], "--cpu=off", *contend("storm")), 0, "")
        self.assertEqual(*self.totals())
        self.assertGreater(self.totals()[0], 0)
        self.assertLess(self.capture.path.stat().st_size, 100_000)

    def locks(self, *command):
        self.assertEqual(self.execute(*command).status, 0)
        return self.capture.json()["locks"]

    def test_a_lock_has_its_number_of_waits_and_the_worst(self):
        [lock] = self.locks(*self.profiled, *contend("mutex timeout condition"))
        waits = [self.capture.figure("lock-wait", f"wait_{way}") for way in ("mutex", "condition")]
        waits.append(lock["ns"] - sum(waits))
        self.assertEqual((lock["waits"], lock["worst_ns"]), (3, max(waits)))

    def test_a_variable_names_its_lock(self):
        locks = self.locks(*self.profiled, *contend("mutex std_mutex write"))
        self.assertCountEqual(
            [(lock["kind"], lock["symbol"], lock["offset"]) for lock in locks],
            [("mutex", "plain", 0), ("mutex", "shop::cache", 8), ("rwlock", "table_lock", 0)],
        )

    def test_without_symbols_the_file_names_it(self):
        require("nm")
        address = re.search(r"(\w+) b plain$", run(["nm", "-C", *contend("")]).stdout, re.M)[1]
        [lock] = self.locks(*self.profiled, *contend("mutex", "stripped"))
        self.assertEqual(
            (lock["symbol"], lock["module"], lock["offset"]),
            (None, str(*contend("", "stripped")), int(address, 16)),
        )

    def test_the_stack_that_allocated_a_block_names_its_lock_even_if_the_address_is_reused(self):
        locks = self.locks(*self.profiled, *contend("blocks"))
        self.assertCountEqual(
            [(lock["allocated_by"]["function"], lock["offset"], lock["waits"]) for lock in locks],
            [("new_account()", 64, 3), ("new_order()", 64, 1), ("new_table()", 512 << 10, 1)],
        )

    def test_an_array_of_locks_takes_few_entries(self):
        locks = self.locks(*self.profiled, *contend("array"))
        self.assertEqual({lock["allocated_by"]["function"] for lock in locks}, {"new_table()"})
        self.assertEqual(len(locks), 17)

    def test_any_other_lock_has_its_address(self):
        [lock] = self.locks(*self.profiled, *contend("local"))
        self.assertEqual((lock["symbol"], lock["module"], lock["allocated_by"]), (None,) * 3)
        self.assertGreater(lock["offset"], 1 << 40)

    def hang(self, way):
        """Returns the process once the capture shows that it waits."""

        def is_written():
            # A copy, since a reader may wait for the writer.
            copy = Capture(shutil.copy(self.capture.path, self.folder / "copy.prof"))
            return (self.totals(copy)[0] or 0) > 600 * MS

        process = self.start(*self.preloaded, *contend(way))
        self.assertEqual(process.read_line(), "paused")
        wait_for(is_written, "the waits in progress")
        return process

    def kill(self, process):
        process.send_signal(signal.SIGKILL)
        self.assertEqual(process.finish().status, -signal.SIGKILL)
        self.assertEqual(*self.totals())

    def test_a_deadlock_shows_while_it_lasts_and_blames_each_thread_for_the_other(self):
        self.kill(self.hang("deadlock"))
        for one, other in ("left", "right"), ("right", "left"):
            waited = self.capture.figure("lock-wait", "cross", f"--thread={one}")
            held = self.capture.figure("lock-hold", "[unknown]", f"--thread={other}")
            self.assertEqual(waited, held)
            self.assertGreater(waited, 0)

    def test_the_threads_of_a_deadlock_know_their_locks_and_holders(self):
        self.kill(self.hang("deadlock"))
        [cycle] = self.capture.json()["lock_cycles"]
        self.assertCountEqual([link["lock"] for link in cycle], ["plain", "special"])

    def test_a_holder_that_took_the_lock_unseen_is_found(self):
        self.kill(self.hang("usurped"))
        held = self.capture.figure("lock-hold", "[unknown]", "--thread=usurper")
        self.assertGreater(held, 0.5 * self.totals()[1])
