"""An installed prof works from wherever it is put."""

import os

from harness import BUILD, ROOT, EndToEnd, require
from program import steps

INSTALLED = ["bin/prof", "bin/prof-run", "bin/profd", "include/prof.h", "lib/libprof.so"]


def files_below(folder):
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file())


class Install(EndToEnd):
    def make(self, *arguments):
        require("make")
        # What is installed must be what the other tests ran, so nothing is rebuilt.
        outcome = self.execute("make", "-C", ROOT, "--old-file=all", f"BUILD={BUILD}", *arguments)
        self.assertEqual(outcome.status, 0, outcome.stderr)

    def install(self, name):
        self.make("install", f"PREFIX={self.folder / name}")
        return self.folder / name

    def assert_profiles(self, *wrapper):
        self.capture.path.unlink(missing_ok=True)
        outcome = self.execute(*wrapper, *steps("keep=3 child=keep=40"))
        self.assert_ended(outcome, 0, "ok\nok\n")
        self.assertEqual(outcome.stderr, "")
        self.assertEqual(self.capture.figure("allocs", "main;keep"), 43)

    def assert_prof_run_works(self, path):
        self.assert_profiles(path, *self.profiled[1:])

    def test_destdir_stages_the_prefix_and_uninstall_removes_only_that(self):
        variables = f"DESTDIR={self.folder}/a stage", "PREFIX=/opt/prof"
        prefix = self.folder / "a stage/opt/prof"
        self.make("install", *variables)
        self.assertLessEqual(set(INSTALLED), set(files_below(prefix)))
        self.assert_prof_run_works(prefix / "bin/prof-run")
        (prefix / "bin/other").touch()
        self.make("uninstall", *variables)
        self.assertEqual(files_below(prefix), ["bin/other"])

    def test_a_prefix_may_be_relative_or_start_with_a_tilde(self):
        for prefix in "~/local", os.path.relpath(self.folder / "local", ROOT):
            variables = f"HOME={self.folder}", f"PREFIX={prefix}"
            self.make("install", *variables)
            unit = (self.folder / "local/share/systemd/user/profd.service").read_text()
            self.assertRegex(unit, 'ExecStart="/.*/local/bin/profd"')
            self.make("uninstall", *variables)
            self.assertEqual(files_below(self.folder), [])

    def test_it_works_after_being_moved(self):
        prefix = self.install("first").rename(self.folder / "second")
        self.assert_prof_run_works(prefix / "bin/prof-run")
        self.assert_profiles(*self.preloading(prefix / "lib/libprof.so"))
        self.assertIn("43 allocations", self.execute(prefix / "bin/prof", "report").stdout)

    def test_it_works_from_a_folder_that_ld_preload_cannot_name(self):
        prefix = self.install("my tools")
        self.assert_prof_run_works(prefix / "bin/prof-run")
        self.assert_prof_run_works(prefix.rename(self.folder / "a:b") / "bin/prof-run")

    def test_prof_run_works_through_a_symlink(self):
        (self.folder / "link").symlink_to(self.install("prefix") / "bin/prof-run")
        self.assert_prof_run_works("./link")

    def test_the_library_works_through_a_symlink(self):
        (self.folder / "libprof.so").symlink_to(self.install("prefix") / "lib/libprof.so")
        self.assert_profiles(*self.preloading(self.folder / "libprof.so"))

    def test_the_library_works_by_a_relative_path(self):
        self.install("prefix")
        self.assert_profiles(*self.preloading("prefix/lib/libprof.so"))

    def test_the_library_works_by_its_bare_name(self):
        folder = self.install("prefix") / "lib"
        self.assert_profiles(*self.preloading("libprof.so"), f"LD_LIBRARY_PATH={folder}")

    def test_the_library_works_by_its_bare_name_from_a_folder_with_spaces(self):
        folder = self.install("my tools") / "lib"
        self.assert_profiles(*self.preloading("libprof.so"), f"LD_LIBRARY_PATH={folder}")

    def test_a_missing_part_is_named(self):
        prefix = self.install("prefix")
        for part in "bin/profd", "lib/libprof.so":
            (prefix / part).unlink()
            self.assert_refused(self.execute(prefix / "bin/prof-run", *steps("")), 125, part)
