"""A capture of each format version that users may have stored still opens whole."""

import unittest

from harness import ROOT, Capture

VERSION_1_TOTALS = {
    "allocs": 12,
    "alloc-bytes": 10576,
    "temp-allocs": 0,
    "peak-bytes": 10576,
    "live-allocs": 12,
    "live-bytes": 10576,
    "mapped-bytes": 33554432,
    "resident-bytes": 16777808,
    "cpu": 38467997,
    "wait": 223657679,
    "wall": 262125676,
    "lock-wait": 53156393,
    "lock-hold": 53156393,
}


class Stored(unittest.TestCase):
    def test_version_1(self):
        capture = Capture(ROOT / "tests" / "captures" / "version-1.prof")
        report = capture.json()
        self.assertTrue(report["complete"])
        self.assertEqual(
            {name: report["totals"][name] for name in VERSION_1_TOTALS}, VERSION_1_TOTALS
        )
        self.assertEqual(capture.figure("allocs", "work"), 10)
        self.assertIn("table_lock", capture.ask("report", "--locks"))
