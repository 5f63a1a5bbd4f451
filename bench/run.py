"""Measures prof beside its peers. Exits with 1 if a target is missed."""

import argparse
import contextlib
import sys
import tempfile
from pathlib import Path

import cpu
import draining
import exports
import gate
import heap
import kills
import leaks
import locks
import long_runs
import naming
import sampled
import serving
import shapes
import suites
import viewer
import waits
import wide
import zones
from measure import Bench

SECTIONS = {
    section.__name__: section
    for part in (
        heap,
        wide,
        draining,
        sampled,
        cpu,
        naming,
        waits,
        locks,
        leaks,
        zones,
        exports,
        viewer,
        gate,
        serving,
        long_runs,
    )
    for section in part.SECTIONS
}
# These take minutes, so they run only when named, in full or by their first word.
ON_REQUEST = {
    section.__name__: section
    for part in (suites, long_runs, kills, shapes)
    for section in part.ON_REQUEST
}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=Path("build"))
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument(
        "--only",
        default="",
        help=f"text in some of: {', '.join(SECTIONS)}; or {', '.join(ON_REQUEST)}",
    )
    arguments = parser.parse_args()
    chosen = [section for name, section in SECTIONS.items() if arguments.only in name]
    chosen += [
        ON_REQUEST[name] for name in ON_REQUEST if arguments.only in (name, name.split("_")[0])
    ]
    if not chosen:
        parser.error(f"no section has '{arguments.only}' in its name")
    build = arguments.build.resolve()
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        bench = Bench(build, arguments.runs)
        for section in chosen:
            section(bench)
            print()
    print(f"targets missed: {len(bench.missed)}")
    return 1 if bench.missed else 0


if __name__ == "__main__":
    sys.exit(main())
