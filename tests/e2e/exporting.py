"""For the tests of exports: one capture of programs/medley.c, and the filters to read it with."""

import atexit
import functools
import json
import shutil
import tempfile
import unittest
from pathlib import Path

from harness import PROF, PROF_RUN, ROOT, Capture, EndToEnd, require, run
from program import build

POOL = 'p"\\<b>&#\n'
FILTERS = (
    (),
    ("--from", "half"),
    ("--from", "15ms", "--to", "half"),
    ("--thread", "w*"),
    ("--focus", "pong"),
    ("--ignore", "hoard", "--no-idle"),
    ("--zone", "hoard"),
    ("--pool", POOL),
)
# The names in the program, as JSON has them and as they are escaped elsewhere.
ODD = '"\\<b>&#;\n\x1b\ufffd'
ESCAPED_ODD = '"\\<b>&#;\\n\\x1b\\xff'
ODD_FUNCTION = 'a;b"c\\<i>&amp;]]>#\n\x1b[1m\ufffdz'
ESCAPED_FUNCTION = 'a;b"c\\<i>&amp;]]>#\\n\\x1b[1m\\xffz'


@functools.cache
def medley(*options, pauses=True):
    folder = Path(tempfile.mkdtemp(prefix="prof-test-"))
    atexit.register(shutil.rmtree, folder)
    capture = Capture(folder / "medley.prof")
    command = [*build("programs/medley.c").command, *["pause"] * pauses]
    outcome = run([PROF_RUN, "-q", *(options or ["--leaks=on"]), "-o", capture.path, *command])
    assert outcome.status == 0, outcome
    return capture


@functools.cache
def report(*options):
    return medley().json(*options)


def measured(*options):
    totals = report(*options)["totals"]
    return {metric: total for metric, total in totals.items() if total is not None}


def npm_file(path):
    require("node")
    if not (file := ROOT / "node_modules" / path).exists():
        raise unittest.SkipTest(f"{path} is not installed; `npm ci` does that")
    return file


def refuse_constant(name):
    raise ValueError(f"{name} is not JSON")


class Exporting(EndToEnd):
    def export(self, name, *options, capture=None):
        """Returns the file, whose name gives its format."""
        outcome = self.execute(PROF, "export", "-o", name, *options, (capture or medley()).path)
        self.assert_ended(outcome, stdout="")
        return self.folder / name

    def export_json(self, name, *options, **more):
        text = self.export(name, *options, **more).read_text(encoding="utf-8")
        return json.loads(text, parse_constant=refuse_constant)

    def consume(self, *argv, **options):
        """Readers only warn of much that is wrong."""
        require(argv[0])
        outcome = self.execute(*argv, **options)
        self.assertEqual((outcome.status, outcome.stderr), (0, ""), outcome.stdout)
        return outcome.stdout

    def for_each_filter(self, check):
        child = str(report()["processes"][1]["pid"])
        for options in *FILTERS, ("--process", child):
            with self.subTest(options=options):
                check(*options)
