"""prof symbolize, on captures of stripped programs whose debug files turn up later."""

import ctypes.util
import os
import re
import resource
import shutil

from harness import SOFT_LIMITS, Capture
from program import steps
from workshop import Workshop


class Symbolize(Workshop):
    def prepare(self, *flags, strip="--strip-all"):
        """Records a stripped program, and keeps what a run of the unstripped one showed."""
        self.compile(*flags)
        self.record()
        self.expected = sorted(self.capture.folded())
        (self.folder / "full").mkdir()
        (self.folder / "debug" / "deep").mkdir(parents=True)
        self.debug_file = self.folder / "debug" / "deep" / "app.debug"
        shutil.copy(self.binary, self.folder / "full" / "renamed")
        self.tool("objcopy", "--only-keep-debug", self.binary, self.debug_file)
        self.tool("objcopy", strip, f"--add-gnu-debuglink={self.debug_file}", self.binary)
        self.record()
        self.original = self.capture.path.read_bytes()
        self.assertNotEqual(sorted(self.capture.folded()), self.expected)

    def symbolize(self, *options, **settings):
        outcome = self.prof("symbolize", *options, self.capture.path, **settings)
        self.assertEqual((outcome.status, outcome.stderr), (0, ""))
        return " ".join(outcome.stdout.split())

    def assert_named(self, capture=None):
        self.assertEqual(sorted((capture or self.capture).folded()), self.expected)

    def assert_untouched(self):
        self.assertEqual(self.capture.path.read_bytes(), self.original)
        self.assertEqual([name for name in self.files() if name.startswith(".")], [])

    def build_id(self):
        return re.search(r"Build ID: (\w+)", self.tool("readelf", "-n", self.binary))[1]

    def test_names_come_from_wherever_the_files_are(self):
        self.prepare()
        build_id = self.build_id()
        in_tree = self.folder / "tree" / ".build-id" / build_id[:2] / f"{build_id[2:]}.debug"
        in_tree.parent.mkdir(parents=True)
        in_tree.symlink_to(self.debug_file)
        (self.folder / "debug" / "loop").symlink_to(".")
        os.mkfifo(self.folder / "debug" / "fifo")
        for has_binary in True, False:
            for place in "full", "debug", "tree", self.debug_file:
                with self.subTest(place=place, has_binary=has_binary):
                    self.capture.path.write_bytes(self.original)
                    self.assertRegex(self.symbolize("--debug-dir", place), "app gained names for")
                    self.assert_named()
            self.binary.unlink(missing_ok=True)

    def test_a_debug_file_beside_the_binary_needs_no_option(self):
        self.prepare()
        self.move(self.debug_file, ".")
        self.symbolize()
        self.assert_named()
        self.assertIn("helper(20)", self.prof("annotate", self.capture.path, "mixed").stdout)

    def test_without_a_build_id_the_link_decides(self):
        self.prepare("-Wl,--build-id=none")
        self.symbolize("--debug-dir", "full")
        self.assert_untouched()
        self.symbolize("--debug-dir", self.debug_file.parent)
        self.assert_named()

    def test_another_build_is_never_used(self):
        self.prepare()
        build_id = self.build_id()
        self.compile("-O1")
        shutil.copy(self.binary, self.debug_file)
        said = self.symbolize("--debug-dir", "debug")
        self.assertRegex(said, f"app gained nothing; .*has changed since the run.*{build_id}")
        self.assert_untouched()

    def test_nothing_is_lost_and_a_function_stays_one(self):
        self.prepare(strip="--strip-debug")
        self.capture.path.chmod(0o640)
        before = self.capture.json()
        self.assertRegex(self.symbolize("--debug-dir", "debug"), "app gained lines for")
        after = self.capture.json()
        for key in set(before) - {"sites", "functions"}:
            self.assertEqual(after[key], before[key])
        names = [row["function"] for row in after["functions"]]
        self.assertEqual(len(names), len(set(names)))
        self.assertEqual(self.capture.path.stat().st_mode & 0o777, 0o640)
        self.assertTrue(self.capture.path.read_bytes().startswith(self.original))
        # Now the stripped binary is all there is, and it knows less than the capture.
        self.original = self.capture.path.read_bytes()
        self.assertIn("Nothing to add", self.symbolize())
        self.assert_untouched()

    def test_names_can_come_in_two_steps(self):
        self.prepare()
        (self.folder / "names").mkdir()
        self.tool("objcopy", "--strip-debug", "full/renamed", "names/app")
        self.symbolize("--debug-dir", "names")
        self.assertEqual(self.capture.figure("allocs", "mixed"), 100)
        self.symbolize("--debug-dir", "debug")
        self.assert_named()

    def test_a_source_edited_before_the_names_came_is_withheld(self):
        self.prepare()
        self.source.write_text("\n" + self.source.read_text())
        self.symbolize("--debug-dir", "debug")
        listing = self.prof("annotate", "-w", self.capture.path, "mixed").stdout
        self.assertIn("has changed since the run", " ".join(listing.split()))
        self.assertNotIn("helper(20)", listing)

    def test_output_goes_elsewhere_or_through_a_link(self):
        self.prepare()
        self.symbolize("--debug-dir", "debug", "-o", "named.prof")
        self.assert_untouched()
        self.assert_named(Capture(self.folder / "named.prof"))
        self.assertEqual((self.folder / "named.prof").stat().st_mode & 0o777, 0o600)
        (self.folder / "link.prof").symlink_to("run.prof")
        self.prof("symbolize", "--debug-dir", "debug", "link.prof")
        self.assertTrue((self.folder / "link.prof").is_symlink())
        self.assert_named()

    def test_a_running_capture_is_refused_and_a_cut_one_stays_incomplete(self):
        program, *script = steps("keep=10 pause keep=20")
        self.tool("objcopy", "--strip-all", program, "stripped")
        run = self.start(*self.profiled, "./stripped", *script)
        run.read_line()
        self.capture.wait_for_live_bytes(1000)
        self.assert_refused(self.prof("symbolize", "run.prof"), 2, "still being written")
        run.finish()
        os.truncate(self.capture.path, self.capture.path.stat().st_size - 5)
        totals = self.capture.json()["totals"]
        self.assertEqual(self.capture.figure("allocs", "main"), 0)
        self.assertIn("stays incomplete", self.symbolize("--debug-dir", program))
        report = self.capture.json()
        self.assertEqual((report["complete"], report["totals"]), (False, totals))
        self.assertGreaterEqual(self.capture.figure("allocs", "main"), 10)

    def test_debuginfod_is_asked_only_on_request(self):
        if not ctypes.util.find_library("debuginfod"):
            self.skipTest("libdebuginfod is not installed")
        self.prepare()
        served = self.move(self.debug_file, f"server/buildid/{self.build_id()}")
        served.rename(served.with_name("debuginfo"))
        self.binary.unlink()
        env = {
            "DEBUGINFOD_URLS": (self.folder / "server").as_uri(),
            "DEBUGINFOD_CACHE_PATH": self.folder / "cache",
        }
        self.symbolize(env=env)
        self.assert_untouched()
        self.assertNotIn("cache", self.files())
        self.symbolize("--debuginfod", env=env)
        self.assert_named()

    def test_a_failure_gets_one_line_and_leaves_the_capture(self):
        self.prepare()
        os.mkfifo(self.folder / "fifo")
        for arguments, pattern in (
            ([], "name one capture"),
            (["fifo"], "not a regular file"),
            (["app"], "not a prof capture"),
            (["--debug-dir", "none", "run.prof"], "No such file"),
            (["--debuginfod", "run.prof"], "DEBUGINFOD_URLS"),
            (["-o", "fifo", "run.prof"], "not a regular file"),
            (["-o", "none/named.prof", "run.prof"], "No such file"),
        ):
            self.assert_refused(self.prof("symbolize", *arguments), 2, pattern)
        limits = SOFT_LIMITS | {resource.RLIMIT_FSIZE: len(self.original) + 10}
        outcome = self.prof("symbolize", "--debug-dir", "debug", "run.prof", soft_limits=limits)
        self.assert_refused(outcome, 2, "File too large")
        self.assert_untouched()
        self.assertIn("Examples:", self.prof("symbolize", "--help").stdout)
