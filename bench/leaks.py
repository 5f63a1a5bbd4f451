"""What --leaks=on adds to a suite of short tests, and to the end of a program with a large heap."""

import sys
import time

from measure import Bench, Command, build_workloads, output

TESTS = 300
BLOCKS = 5_000_000


def require_leaks(bench: Bench, blocks: int) -> None:
    report = bench.report()
    if not report["leaks"]["all_scanned"] or report["totals"]["leaked-allocs"] != blocks:
        sys.exit(f"the scan did not find {blocks} leaks: {report['totals']}")


def leak_suite(bench: Bench) -> None:
    suite: Command = ["sh", "-c", f"for i in $(seq {TESTS}); do ./hold 100 $i; done; true"]
    native, plain, scanned = bench.best(
        suite, bench.profiled(suite), bench.profiled(suite, "--leaks=on")
    )
    require_leaks(bench, TESTS * 100)
    print(f"{TESTS} tests: {native:.2f} s alone, {plain:.2f} s recorded, {scanned:.2f} s scanned")
    bench.check(
        "a short test: added by prof with --leaks=on",
        (scanned - native) / TESTS * 1e3,
        "ms",
        most=2,
    )


def seconds_to_end(command: Command) -> float:
    """From the program's last line until the capture is saved."""
    last_line = float(output(command))
    return time.monotonic() - last_line


def leak_scan(bench: Bench) -> None:
    build_workloads("graph")
    for fate, leaks in ("keep", 0), ("lose", BLOCKS):
        command = bench.profiled(["./graph", str(BLOCKS), fate], "--leaks=on")
        took = min(seconds_to_end(command) for _ in range(bench.runs))
        require_leaks(bench, leaks)
        bench.check(f"scan of {BLOCKS:,} blocks, {leaks:,} leaked", took, "s", most=2)


SECTIONS = [leak_suite, leak_scan]
