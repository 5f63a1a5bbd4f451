"""What the tests of prof baseline and prof check share."""

import json

from harness import PROF, PROF_RUN, EndToEnd
from program import build

# Naming libc's functions from its debug file, and turning perf on, are most of a short run.
RECORD = PROF_RUN, "-q", "--cpu=off", "--waits=off"


def line_with(path, text):
    lines = path.read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if text in line)


class Gating(EndToEnd):
    def record(self, name, *command, options=("--leaks=on",)):
        self.execute(*RECORD, *options, "-o", name, "--", *command)
        return name

    def budget(self, name, steps, label="unit", options=("--leaks=on",)):
        """Records programs/budget.c as one test."""
        program = build("programs/budget.c").path
        return self.record(name, program, *steps.split(), options=(*options, "--label", label))

    def baseline(self, *arguments):
        outcome = self.execute(PROF, "baseline", "-o", "base", *arguments)
        self.assertEqual(outcome.status, 0, outcome.stderr)
        return (self.folder / "base").read_text()

    def check(self, status, *arguments, **options):
        outcome = self.execute(PROF, "check", *arguments, **options)
        self.assertEqual(outcome.status, status, outcome.stdout + outcome.stderr)
        return outcome

    def verdict(self, status, *arguments):
        return json.loads(self.check(status, "--json", *arguments).stdout)

    def regressions(self, *arguments, keys=("test", "metric", "value")):
        found = self.verdict(1, *arguments)["regressions"]
        return [tuple(entry[key] for key in keys) for entry in found if not entry["implied"]]
