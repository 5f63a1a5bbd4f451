"""Runs the cmocka programs it is given and the end-to-end tests, and counts them as one suite."""

import argparse
import os
import re
import subprocess
import sys
import unittest
from collections import Counter
from pathlib import Path

END_TO_END = Path(__file__).resolve().parent / "e2e"
UNIT_TIMEOUT_S = 300
CMOCKA_VERDICTS = {"OK": "passed", "FAILED": "failed", "SKIPPED": "skipped"}


def count_verdicts(output):
    # cmocka names the failed and skipped tests again after its totals.
    before_totals = re.split(r"^\[=+\] .*\d+ test\(s\) run", output, flags=re.M)[0]
    verdicts = re.findall(r"^\[ +(OK|FAILED|SKIPPED) +\]", before_totals, flags=re.M)
    return Counter(CMOCKA_VERDICTS[verdict] for verdict in verdicts)


def run_unit_program(program):
    result = subprocess.run(
        ["timeout", str(UNIT_TIMEOUT_S), program],
        # GLib's own allocator would hide errors and leaks from the sanitizers.
        env={**os.environ, "G_SLICE": "always-malloc", "CMOCKA_MESSAGE_OUTPUT": "STDOUT"},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
    )
    counts = count_verdicts(result.stdout)
    # A crash, a leak or a timeout ends the program with no test to blame.
    if (result.returncode or not counts) and not counts["failed"]:
        counts["failed"] = 1
    if counts["failed"]:
        print(f"{result.stdout}{program} ended with status {result.returncode}")
    return counts


def run_end_to_end(only):
    loader = unittest.TestLoader()
    loader.testNamePatterns = [f"*{only}*"]
    suite = loader.discover(str(END_TO_END)) if END_TO_END.is_dir() else unittest.TestSuite()
    if not suite.countTestCases():
        return Counter()
    result = unittest.TextTestRunner(sys.stdout, resultclass=CountingResult).run(suite)
    for test, reason in result.skipped:
        print(f"skipped {test.id()}: {reason}")
    return Counter(
        passed=result.successes,
        failed=len(result.failures) + len(result.errors) + len(result.unexpectedSuccesses),
        skipped=len(result.skipped) + len(result.expectedFailures),
    )


class CountingResult(unittest.TextTestResult):
    successes = 0

    def addSuccess(self, test):
        super().addSuccess(test)
        self.successes += 1


def describe(counts):
    skipped = f"{counts['skipped']} skipped, " if counts["skipped"] else ""
    return f"{skipped}{counts['passed']} passed, {counts['failed']} failed"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="text in the names of the tests to run")
    parser.add_argument("programs", nargs="*", type=Path, help="cmocka programs")
    arguments = parser.parse_args()
    sys.stdout.reconfigure(line_buffering=True)

    total = Counter()
    for program in arguments.programs:
        if arguments.only in program.name:
            counts = run_unit_program(program)
            print(f"{program.name}: {describe(counts)}")
            total += counts
    total += run_end_to_end(arguments.only)
    if not total:
        sys.exit(f"no test has '{arguments.only}' in its name")
    if total["skipped"]:
        print(f"{total.pop('skipped')} skipped")
    print(describe(total))
    return 1 if total["failed"] else 0


if __name__ == "__main__":
    sys.exit(main())
