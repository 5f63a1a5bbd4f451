"""For tests that build a program in their own folder, to edit, strip or move it afterwards."""

import shutil
from pathlib import Path

from harness import PROF, PROF_RUN, EndToEnd, require

SOURCE = Path(__file__).parent / "programs" / "annotated.cc"


def line_of(mark):
    lines = SOURCE.read_text().splitlines()
    return next(i for i, line in enumerate(lines, 1) if line.endswith(f"// {mark}"))


class Workshop(EndToEnd):
    def setUp(self):
        super().setUp()
        self.source = Path(shutil.copy(SOURCE, self.folder / "app.cc"))
        self.binary = self.folder / "app"

    def tool(self, *argv):
        require(argv[0])
        outcome = self.execute(*argv)
        self.assertEqual(outcome.status, 0, outcome.stderr)
        return outcome.stdout

    def compile(self, *flags, out="app"):
        self.tool("c++", "-O2", "-g", *flags, self.source, "-o", out)

    def record(self, *command, options=("--cpu=off",)):
        recorder = PROF_RUN, "-q", *options, "-o", self.capture.path
        self.assertEqual(self.execute(*recorder, *command or [self.binary]).status, 0)

    def prof(self, *arguments, **options):
        return self.execute(PROF, *arguments, **options)

    def move(self, path, folder):
        (self.folder / folder).mkdir(parents=True, exist_ok=True)
        return Path(shutil.move(path, self.folder / folder))
