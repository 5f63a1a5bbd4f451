"""Builds a test program as the comment that opens its source says; see README.md."""

import atexit
import functools
import os
import re
import shlex
import shutil
import tempfile
import unittest
from itertools import takewhile
from pathlib import Path

from harness import LIBRARY, ROOT, run

HERE = Path(__file__).resolve().parent
# Where programs stay once built, for a machine that has no compiler.
KEPT = os.environ.get("PROF_TEST_PROGRAMS")
COMPILERS = {".c": "cc", ".cc": "c++"}
DIRECTIVES = ("build", "run", "env", "flags", "expect", "expect-json", "expect-gap", "allow-gap")
MISSING_TOOL = re.compile(
    r".*(: (command )?not found|cannot find \S*(-l|\.[ao]\b|\.so)|unable to find library"
    r"|invalid linker name|fatal error: (bits|gnu|asm)/).*"
)


class Program:
    def __init__(self, source):
        self.source = source
        self.directives = {name: [] for name in DIRECTIVES}
        for line in takewhile(lambda line: line.startswith("//"), source.read_text().splitlines()):
            if match := re.fullmatch(r"// ([a-z-]+): (.*)", line):
                self.directives[match[1]].append(match[2])
        if KEPT:
            self.folder = Path(KEPT) / source.stem
            self.folder.mkdir(parents=True, exist_ok=True)
        else:
            self.folder = Path(tempfile.mkdtemp(prefix="prof-program-"))
            atexit.register(shutil.rmtree, self.folder)
        self.path = self.folder / source.stem
        stamp = self.folder / ".built"
        changed = max(path.stat().st_mtime for path in (source, *HERE.glob("*.h")))
        if not stamp.exists() or stamp.stat().st_mtime < changed:
            if KEPT:
                shutil.rmtree(self.folder)
                self.folder.mkdir()
            self.compile()
            stamp.touch()
        self.command = shlex.split(self.fill(*self.directives["run"] or ["{out}"]))
        self.env = dict(self.fill(line, str).split("=", 1) for line in self.directives["env"])

    def fill(self, text, quote=shlex.quote):
        paths = {"src": self.source, "out": self.path, "dir": self.folder, "lib": LIBRARY.parent}
        return re.sub(r"\{(src|out|dir|lib)\}", lambda match: quote(str(paths[match[1]])), text)

    def compile(self):
        default = COMPILERS[self.source.suffix] + " -O2 -g {src} -o {out} -pthread"
        for line in self.directives["build"] or [default]:
            outcome = run(["sh", "-c", self.fill(line)], cwd=self.folder, env={"CPATH": ROOT})
            if outcome.status and (missing := MISSING_TOOL.search(outcome.stderr)):
                raise unittest.SkipTest(missing[0])
            if outcome.status:
                raise AssertionError(f"{line}\n{outcome.stderr}")


@functools.cache
def build(source):
    return Program(HERE / source)


def steps(script):
    """The command that has programs/steps.c follow `script`."""
    return [str(build("programs/steps.c").path), *script.split()]
