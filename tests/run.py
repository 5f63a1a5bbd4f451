"""Runs the cmocka programs it is given and the end-to-end tests, and counts them as one suite."""

import argparse
import io
import json
import os
import re
import subprocess
import sys
import time
import unittest
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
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
    ending = f"{result.stdout}{program} ended with status {result.returncode}\n"
    return counts, ending if counts["failed"] else ""


def load_end_to_end(pattern, only):
    loader = unittest.TestLoader()
    loader.testNamePatterns = [f"*{only}*"]
    return loader.discover(str(END_TO_END), pattern)


def run_end_to_end_here(file, only):
    """Prints what went wrong, and then the counts as a last line of JSON."""
    runner = unittest.TextTestRunner(io.StringIO(), resultclass=CountingResult)
    result = runner.run(load_end_to_end(file.name, only))
    if not result.wasSuccessful():
        print(runner.stream.getvalue())
    for test, reason in result.skipped:
        print(f"skipped {test.id()}: {reason}")
    counts = dict(
        passed=result.successes,
        failed=len(result.failures) + len(result.errors) + len(result.unexpectedSuccesses),
        skipped=len(result.skipped) + len(result.expectedFailures),
    )
    print(json.dumps(counts))


def run_end_to_end(file, only):
    result = subprocess.run(
        [sys.executable, "-B", __file__, f"--only={only}", f"--here={file}"],
        stdout=subprocess.PIPE,
        text=True,
        errors="replace",
    )
    if result.returncode:
        return Counter(failed=1), f"{result.stdout}{file} ended with status {result.returncode}\n"
    *remarks, counts = result.stdout.splitlines(keepends=True)
    return Counter(json.loads(counts)), "".join(remarks)


def run_part(part, only):
    start = time.monotonic()
    is_file = part.suffix == ".py"
    counts, remarks = run_end_to_end(part, only) if is_file else run_unit_program(part)
    seconds = time.monotonic() - start
    sys.stdout.write(f"{remarks}{part.name}: {describe(counts)} in {seconds:.1f} s\n")
    return counts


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
    parser.add_argument("--jobs", type=int, default=1, help="files and programs to run at once")
    parser.add_argument("--here", type=Path, help="run one end-to-end file, in this process")
    parser.add_argument("programs", nargs="*", type=Path, help="cmocka programs")
    arguments = parser.parse_args()
    sys.stdout.reconfigure(line_buffering=True)

    if arguments.here:
        return run_end_to_end_here(arguments.here, arguments.only)

    sizes = {
        file: load_end_to_end(file.name, arguments.only).countTestCases()
        for file in sorted(END_TO_END.glob("test_*.py"))
    }
    # The largest first, so that none is left to run alone at the end.
    parts = sorted(filter(sizes.get, sizes), key=sizes.get, reverse=True)
    parts += [program for program in arguments.programs if arguments.only in program.name]
    with ThreadPoolExecutor(arguments.jobs) as pool:
        total = sum(pool.map(lambda part: run_part(part, arguments.only), parts), Counter())
    if not total:
        sys.exit(f"no test has '{arguments.only}' in its name")
    if total["skipped"]:
        print(f"{total.pop('skipped')} skipped")
    print(describe(total))
    return 1 if total["failed"] else 0


if __name__ == "__main__":
    sys.exit(main())
